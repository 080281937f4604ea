//! The state transition tree. A node is a variable's value under the changes before it.

use rustc_hash::FxHashMap;

pub type NodeId = u32;
/// Numbers a variable together with one of its values.
pub type PairId = u32;

pub const ROOT: NodeId = 0;

#[derive(Clone, Copy, Default)]
pub struct Node {
    pub parent: NodeId,
    pub pair: PairId,
    /// The runs that passed through.
    pub hits: u64,
    /// Whether an entry of the corpus does.
    pub kept: bool,
    has_children: bool,
}

pub struct Tree {
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, PairId), NodeId>,
    leaves: usize,
    hits: u64,
}

impl Default for Tree {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], children: FxHashMap::default(), leaves: 0, hits: 0 }
    }
}

impl Tree {
    /// The nodes, without the root.
    pub fn len(&self) -> usize {
        self.nodes.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
            + self.children.capacity() * size_of::<(NodeId, PairId, NodeId)>()
    }

    /// The paths from the root to a leaf.
    pub fn sequences(&self) -> usize {
        self.leaves
    }

    /// Every node, each after its parent, and the root first.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The child of `parent` for `pair`. It is added if the tree has fewer than `limit` nodes.
    pub fn child(&mut self, parent: NodeId, pair: PairId, limit: usize) -> Option<NodeId> {
        if let Some(&child) = self.children.get(&(parent, pair)) {
            return Some(child);
        } else if self.len() >= limit.min(NodeId::MAX as usize) {
            return None;
        }
        let forks = std::mem::replace(&mut self.nodes[parent as usize].has_children, true);
        self.leaves += usize::from(forks || parent == ROOT);
        self.nodes.push(Node { parent, pair, ..Node::default() });
        self.children.insert((parent, pair), self.len() as NodeId);
        Some(self.len() as NodeId)
    }

    pub fn hit(&mut self, node: NodeId, runs: u64) {
        self.nodes[node as usize].hits += runs;
        self.hits = self.hits.saturating_add(runs);
    }

    /// Counts `runs` as having passed through `node` and all above it.
    pub fn hit_path(&mut self, mut node: NodeId, runs: u64) {
        while node != ROOT {
            self.hit(node, runs);
            node = self.nodes[node as usize].parent;
        }
    }

    pub fn keep(&mut self, node: NodeId) {
        self.nodes[node as usize].kept = true;
    }

    /// How many nodes on the path to `node` have fewer hits than the mean, and how many there are.
    pub fn rarity(&self, mut node: NodeId) -> (usize, usize) {
        let (mut rare, mut all) = (0, 0);
        while node != ROOT {
            let Node { hits, parent, .. } = self.nodes[node as usize];
            rare += usize::from(u128::from(hits) * (self.len() as u128) < u128::from(self.hits));
            (all, node) = (all + 1, parent);
        }
        (rare, all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(tree: &mut Tree, pairs: &[PairId], runs: u64) -> NodeId {
        let end = pairs.iter().fold(ROOT, |node, &pair| tree.child(node, pair, 100).unwrap());
        tree.hit_path(end, runs);
        end
    }

    #[test]
    fn a_node_is_rare_below_the_mean_of_hits() {
        let mut tree = Tree::default();
        let common = walk(&mut tree, &[1, 2], 8);
        let deep = walk(&mut tree, &[1, 3, 4], 1);
        let even = walk(&mut tree, &[5], 6);
        // The hits are 9, 8, 1, 1 and 6, and their mean is 5.
        assert_eq!([common, deep, even].map(|node| tree.rarity(node)), [(0, 2), (2, 3), (0, 1)]);
        assert_eq!((tree.len(), tree.sequences()), (5, 3));
        assert_eq!(tree.child(even, 9, 5), None);
    }
}
