//! The snapshot tree: a cache of values keyed by the steps that led to them.

use rustc_hash::FxHashMap;
use statewalk_conversation::Step;

pub(crate) type NodeId = u64;
pub(crate) const ROOT: NodeId = 0;

/// The least that a node is taken to hold besides guest pages: its share of the kernel value and
/// the page map.
const NODE_BYTES: u64 = 24 << 10;

struct Node<T> {
    value: T,
    parent: NodeId,
    children: FxHashMap<Step, NodeId>,
    last_used: u64,
    bytes: u64,
}

pub(crate) struct Tree<T> {
    nodes: FxHashMap<NodeId, Node<T>>,
    next_id: NodeId,
    /// Counts lookups.
    now: u64,
    bytes: u64,
}

impl<T> Tree<T> {
    pub fn new(root: T) -> Self {
        let root = Node {
            value: root,
            parent: ROOT,
            children: FxHashMap::default(),
            last_used: 0,
            bytes: 0,
        };
        Self { nodes: [(ROOT, root)].into_iter().collect(), next_id: ROOT + 1, now: 0, bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// About what the nodes take, without their guest pages.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn value(&self, node: NodeId) -> &T {
        &self.nodes[&node].value
    }

    /// The deepest node on the way of `steps`, and how many of them lead to it.
    pub fn descend(&mut self, steps: &[Step]) -> (NodeId, usize) {
        self.now += 1;
        let (mut id, mut depth) = (ROOT, 0);
        while let Some(node) = self.nodes.get_mut(&id) {
            node.last_used = self.now;
            let Some(&child) = steps.get(depth).and_then(|step| node.children.get(step)) else {
                break;
            };
            (id, depth) = (child, depth + 1);
        }
        (id, depth)
    }

    /// `held` is what `value` alone keeps in memory, without guest pages.
    pub fn insert(&mut self, parent: NodeId, step: Step, value: T, held: u64) -> NodeId {
        let id = self.next_id;
        let bytes = held.max(NODE_BYTES) + step.message().map_or(0, <[u8]>::len) as u64;
        self.next_id += 1;
        self.bytes += bytes;
        self.nodes.entry(parent).and_modify(|parent| _ = parent.children.insert(step, id));
        self.nodes.insert(
            id,
            Node { value, parent, children: FxHashMap::default(), last_used: self.now, bytes },
        );
        id
    }

    /// Evicts the least recently used nodes until `fits`, or only the root is left.
    pub fn shrink(&mut self, fits: impl Fn(&Self) -> bool) {
        // A node is used whenever a descendant is, and is older, so this order takes leaves first.
        let mut order: Vec<(u64, NodeId)> =
            self.nodes.iter().map(|(&id, node)| (node.last_used, id)).collect();
        order.sort_unstable_by_key(|&(last_used, id)| (last_used, std::cmp::Reverse(id)));
        for (_, id) in order {
            if id == ROOT || fits(self) {
                return;
            }
            if let Some(node) = self.nodes.remove(&id) {
                self.bytes -= node.bytes;
                self.nodes
                    .entry(node.parent)
                    .and_modify(|parent| parent.children.retain(|_, child| *child != id));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eviction_takes_unused_leaves_and_keeps_the_path_in_use() {
        let [a, b, c] = ["a", "b", "c"].map(Step::send);
        let mut tree = Tree::new("root");
        let first = tree.insert(ROOT, a.clone(), "a", 0);
        tree.insert(first, b.clone(), "ab", 0);
        tree.insert(first, c.clone(), "ac", 0);
        let used = [a.clone(), b];
        tree.descend(&used);

        tree.shrink(|tree| tree.len() <= 3);
        let (node, depth) = tree.descend(&used);
        assert_eq!((*tree.value(node), depth), ("ab", 2));
        assert_eq!(tree.descend(&[a, c]), (first, 1));

        tree.shrink(|_| false);
        assert_eq!((tree.descend(&used), tree.bytes()), ((ROOT, 0), 0));
    }
}
