//! Spreads the counts of a function's marks over its other instructions.
//!
//! Edges are counted before a sanitizer splits blocks and before the code generator copies and
//! merges them. So some code has no mark, and some marks stand in several places.

use iced_x86::{Instruction, Mnemonic};
use rustc_hash::FxHashMap;

use super::Stretch;
use crate::arch::blocks::{branch, is_last};

struct Node {
    stretch: Stretch,
    /// No other node has its mark, so the mark alone says whether it ran.
    is_sure: bool,
    has_call: bool,
    last: Instruction,
    successors: Vec<usize>,
    predecessors: Vec<usize>,
}

/// `edges` has the edge that each of the `instructions` counts.
pub(super) fn stretches(
    instructions: &[Instruction],
    edges: &[Option<u32>],
    counts: &[u32],
) -> Vec<Stretch> {
    let mut nodes = graph(instructions, edges);
    spread(&mut nodes, counts);
    prune(&mut nodes);
    if !instructions.iter().any(is_table) {
        mend(&mut nodes);
    }
    link(&mut nodes, instructions);
    nodes.into_iter().map(|node| node.stretch).collect()
}

fn is_table(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Jmp && branch(instruction).is_none()
}

/// Notes where each stretch leads. A jump through a table may lead to all that nothing else does.
fn link(nodes: &mut [Node], instructions: &[Instruction]) {
    let starts: Vec<u64> = nodes.iter().map(|node| node.stretch.range.start).collect();
    let cases = nodes.iter().skip(1).filter(|node| node.predecessors.is_empty());
    let cases: Vec<u64> = cases.map(|node| node.stretch.range.start).collect();
    for Node { stretch, last, successors, .. } in nodes {
        let own = &instructions[instructions.partition_point(|it| it.ip() < stretch.range.start)..];
        let own = own.iter().take_while(|it| it.ip() < stretch.range.end);
        let mut leads_to: Vec<u64> = own.map(Instruction::near_branch_target).collect();
        leads_to.extend(successors.iter().map(|&next| starts[next]));
        leads_to.extend(if is_table(last) { &cases[..] } else { &[] });
        leads_to.retain(|&address| address != 0);
        leads_to.sort_unstable();
        leads_to.dedup();
        stretch.leads_to = leads_to;
    }
}

fn is_call(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Call
}

fn graph(instructions: &[Instruction], edges: &[Option<u32>]) -> Vec<Node> {
    let mut targets: Vec<u64> = instructions.iter().filter_map(branch).collect();
    targets.sort_unstable();
    let is_target = |address: u64| targets.binary_search(&address).is_ok();
    let ends_block = |last: &Instruction| branch(last).is_some() || is_last(last);
    let mut copies = FxHashMap::<u32, usize>::default();
    edges.iter().flatten().for_each(|&edge| *copies.entry(edge).or_default() += 1);

    let mut nodes: Vec<Node> = Vec::new();
    for (next, &edge) in instructions.iter().zip(edges) {
        let starts = edge.is_some() || is_target(next.ip());
        match nodes.last_mut() {
            Some(node) if !starts && !ends_block(&node.last) => {
                node.stretch.range.end = next.next_ip();
                node.has_call |= is_call(next);
                node.last = *next;
            }
            // Padding has the line of whatever comes before it.
            Some(node)
                if !starts
                    && is_last(&node.last)
                    && matches!(next.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) => {}
            _ => nodes.push(Node {
                stretch: Stretch {
                    range: next.ip()..next.next_ip(),
                    function: instructions[0].ip(),
                    edge,
                    count: 0,
                    leads_to: Vec::new(),
                },
                is_sure: edge.is_some_and(|edge| copies[&edge] == 1),
                has_call: is_call(next),
                last: *next,
                successors: Vec::new(),
                predecessors: Vec::new(),
            }),
        }
    }

    let at = |nodes: &[Node], address: u64| {
        nodes.binary_search_by_key(&address, |node| node.stretch.range.start).ok()
    };
    for index in 0..nodes.len() {
        let last = nodes[index].last;
        // A call before the target of a jump may never return, as a sanitizer's reports do not.
        let may_follow = |&next: &usize| {
            let is_marked =
                |index: usize| nodes.get(index).is_some_and(|node| node.stretch.edge.is_some());
            let leads_to_mark =
                !nodes[next].has_call && !ends_block(&nodes[next].last) && is_marked(next + 1);
            !is_last(&last) && (!is_call(&last) || is_marked(next) || leads_to_mark)
        };
        let following = at(&nodes, last.next_ip()).filter(may_follow);
        let jumped = branch(&last).and_then(|target| at(&nodes, target));
        for next in following.into_iter().chain(jumped) {
            nodes[index].successors.push(next);
            nodes[next].predecessors.push(index);
        }
    }
    nodes
}

/// Takes each count as far as the next marks allow.
fn spread(nodes: &mut [Node], counts: &[u32]) {
    let own = |node: &Node| node.stretch.edge.map(|edge| counts[edge as usize]);
    for index in 0..nodes.len() {
        let node = &nodes[index];
        // What precedes the first mark ran if any mark did.
        let count = if index == 0 && own(node).is_none() {
            let first = nodes.iter().find_map(own).filter(|&count| count > 0);
            first.or_else(|| nodes.iter().filter_map(own).max())
        } else if node.is_sure || index == 0 {
            own(node)
        } else if node.predecessors.is_empty() {
            // A table or the unwinder leads here.
            let next = node.successors.iter().find(|&&next| next == index + 1);
            own(node).or_else(|| own(&nodes[*next?]).filter(|_| !is_call(&node.last)))
        } else {
            None
        };
        nodes[index].stretch.count = count.unwrap_or(0);
    }
    let mut pending: Vec<usize> = (0..nodes.len()).rev().collect();
    while let Some(index) = pending.pop() {
        for way in 0..nodes[index].successors.len() {
            let next = nodes[index].successors[way];
            let count = nodes[index].stretch.count.min(own(&nodes[next]).unwrap_or(u32::MAX));
            if count > nodes[next].stretch.count {
                nodes[next].stretch.count = count;
                pending.push(next);
            }
        }
    }
}

/// Code that could only have gone on to what never ran did not run either.
fn prune(nodes: &mut [Node]) {
    let mut pending: Vec<usize> = (0..nodes.len()).collect();
    while let Some(index) = pending.pop() {
        let node = &nodes[index];
        // It may also leave the function.
        let ways = usize::from(branch(&node.last).is_some()) + usize::from(!is_last(&node.last));
        let goes_on = ways > 0 && node.successors.len() == ways;
        let is_dead_end = node.successors.iter().all(|&next| nodes[next].stretch.count == 0);
        if node.stretch.count > 0 && !node.is_sure && !node.has_call && goes_on && is_dead_end {
            pending.extend(&node.predecessors);
            nodes[index].stretch.count = 0;
        }
    }
}

/// A counter reads 0 after 256 turns of a loop. But the only way into what ran must have run.
fn mend(nodes: &mut [Node]) {
    let mut pending: Vec<usize> = (1..nodes.len()).filter(|&index| nodes[index].is_sure).collect();
    while let Some(index) = pending.pop() {
        let count = nodes[index].stretch.count;
        let mut others = nodes[index].predecessors.iter().copied().filter(|&other| other != index);
        let (Some(only), None) = (others.next(), others.next()) else { continue };
        // What follows a call may be entered by the unwinder alone.
        if index > 0 && count > 0 && nodes[only].stretch.count == 0 && !is_call(&nodes[only].last) {
            nodes[only].stretch.count = count;
            pending.push(only);
        }
    }
}
