//! The explored graph, as the temporal checks see it.

use crate::limits::GaveUp;
use fixedbitset::FixedBitSet;

pub type Node = u32;

/// Where cut steps lead, and steps to states that were not explored. Nothing is known of it.
pub const SINK: Node = 0;

/// What fairness owes to a step: nothing, or a turn for its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FairnessLabel(u32);

impl FairnessLabel {
    pub const NONE: FairnessLabel = FairnessLabel(0);

    pub fn new(class: u32, is_strong: bool) -> FairnessLabel {
        FairnessLabel((class + 1) << 1 | u32::from(is_strong))
    }

    pub fn is_strong(self) -> bool {
        self.0 & 1 == 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: Node,
    pub fairness: FairnessLabel,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The start of its edges, above 24 bits for their number.
    edges: [u32; 2],
    /// Its letter plus one. Zero for the sink and for unused numbers.
    letter: u32,
}

/// Every enabled step of a state is one of its edges, and a state at rest has one more, to itself.
#[derive(Default)]
pub struct Graph {
    entries: Vec<Entry>,
    edges: Vec<Edge>,
    /// The distinct sets of true atoms.
    pub letters: indexmap::IndexSet<FixedBitSet, rustc_hash::FxBuildHasher>,
    pub initial: Vec<Node>,
    /// Whether some edge leads to the sink.
    pub has_cuts: bool,
}

impl Graph {
    pub fn with_nodes(limit: usize) -> Graph {
        Graph { entries: vec![Entry::default(); limit], ..Graph::default() }
    }

    pub fn set(&mut self, node: Node, letter: usize, edges: &[Edge]) {
        let packed = (self.edges.len() as u64) << 24 | edges.len() as u64;
        self.entries[node as usize] = Entry { edges: bytemuck::cast(packed), letter: letter as u32 + 1 };
        self.edges.extend(edges);
        self.has_cuts |= edges.iter().any(|edge| edge.target == SINK);
    }

    /// Above every node.
    pub fn limit(&self) -> usize {
        self.entries.len()
    }

    /// All but the sink.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        (0..self.limit() as Node).filter(|&node| self.letter(node).is_some())
    }

    #[inline]
    pub fn letter(&self, node: Node) -> Option<usize> {
        (self.entries[node as usize].letter as usize).checked_sub(1)
    }

    #[inline]
    pub fn edges(&self, node: Node) -> &[Edge] {
        let packed: u64 = bytemuck::cast(self.entries[node as usize].edges);
        &self.edges[(packed >> 24) as usize..][..packed as usize & 0xff_ffff]
    }
}

/// An edge within a list of nodes, by the places of its ends in that list, and its place among its source's edges.
pub struct InnerArc {
    pub source: usize,
    pub edge: usize,
    pub target: usize,
}

/// The concrete states behind a graph's nodes. On a quotient by symmetry, instances trade names from step to
/// step, so the graph's own labels say nothing of fairness. Without symmetry, a graph is its own cover.
pub trait Cover {
    /// One concrete state that a node stands for.
    fn lift(&mut self, node: Node) -> Node;
    fn image(&self, concrete: Node) -> Node;
    fn steps(&mut self, concrete: Node) -> Result<&[Edge], GaveUp>;

    /// Whether it has [`Cover::starving`], which saves unfolding a component to judge it.
    fn judges_quotient(&self) -> bool {
        false
    }

    /// For nodes of the graph that these arcs, in order of source, connect strongly: whether each has a step that a run
    /// through all the arcs would owe a turn to.
    fn starving(&mut self, nodes: &[Node], _arcs: &[InnerArc]) -> Result<Vec<bool>, GaveUp> {
        Ok(vec![false; nodes.len()])
    }
}

impl Cover for &Graph {
    fn lift(&mut self, node: Node) -> Node {
        node
    }

    fn image(&self, concrete: Node) -> Node {
        concrete
    }

    fn steps(&mut self, concrete: Node) -> Result<&[Edge], GaveUp> {
        Ok(self.edges(concrete))
    }
}

/// A run through a cover.
#[derive(Clone, Debug)]
pub struct Path {
    pub start: Node,
    /// Which of its source's edges each step is, and its target.
    pub steps: Vec<(usize, Node)>,
    pub loop_start: Option<usize>,
}

impl Path {
    pub fn at(start: Node) -> Path {
        Path { start, steps: Vec::new(), loop_start: None }
    }

    /// The node after this many steps.
    pub fn node(&self, position: usize) -> Node {
        position.checked_sub(1).map_or(self.start, |step| self.steps[step].1)
    }

    pub fn end(&self) -> Node {
        self.node(self.steps.len())
    }

    /// Goes on through states that these nodes stand for, as far as there are such steps.
    pub fn follow(&mut self, cover: &mut dyn Cover, nodes: impl IntoIterator<Item = Node>) -> Result<(), GaveUp> {
        for node in nodes {
            let edges = cover.steps(self.end())?.to_vec();
            // Of equal steps the last is best, since it may be plain rest.
            let found = edges.iter().rposition(|edge| cover.image(edge.target) == node);
            self.steps.extend(found.map(|at| (at, edges[at].target)));
        }
        Ok(())
    }

    /// Writes the same infinite run with the shortest loop, entered as early as can be.
    pub fn tighten(&mut self) {
        let Some(mut start) = self.loop_start else { return };
        let length = self.steps.len() - start;
        let repeats = |period: &usize| {
            length.is_multiple_of(*period)
                && self.steps[start..].iter().zip(&self.steps[start + period..]).all(|(a, b)| a == b)
        };
        let period = (1..length).find(repeats).unwrap_or(length);
        self.steps.truncate(start + period);
        while start > 0
            && self.steps[start - 1] == self.steps[start + period - 1]
            && self.node(start - 1) == self.node(start + period - 1)
        {
            self.steps.pop();
            start -= 1;
        }
        self.loop_start = Some(start);
    }
}
