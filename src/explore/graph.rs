//! The stored states as a graph for the temporal checks. Its edges are made again from the tables.

use super::search::Search;
use super::space::{MoveStatus, Space, Worker};
use super::store::{StateId, Store};
use super::threads::{Threads, can_thread};
use crate::goals::Role;
use crate::limits::GaveUp;
use crate::model::Fairness;
use crate::observe::Truth;
use crate::reduce::Gap;
use crate::semantics::{Label, State, StepKind};
use crate::system::{Miss, Move, System};
use crate::temporal::{Cover, Edge, FairnessLabel, Graph, InnerArc, Node, SINK};
use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;
use thread_local::ThreadLocal;

fn node_of(id: StateId) -> Node {
    id + 1
}

pub fn state_of(node: Node) -> StateId {
    node - 1
}

fn fairness(system: &System, made: &Move) -> FairnessLabel {
    let step = system.step_of(made).filter(|_| made.is_fair);
    // Deliveries get the odd numbers, the tick 0, and actions and timeouts the other even ones.
    match (made.kind, made.letter, step.and_then(|step| step.class.zip(step.rule()))) {
        (StepKind::Deliver, Some(letter), _) => {
            FairnessLabel::new(2 * system.letter_number(made.instance(), letter) + 1, true)
        }
        (StepKind::Tick, ..) => FairnessLabel::new(0, true),
        (_, _, Some((class, rule))) => FairnessLabel::new(
            2 * class.index() as u32 + 2,
            system.model().rules[rule].fairness() != Some(Fairness::Weak),
        ),
        _ => FairnessLabel::NONE,
    }
}

/// An edge for each of the worker's moves, to the sink for now, and then the one of a state at rest.
fn edges(system: &System, worker: &Worker, node: Node) -> impl Iterator<Item = Edge> {
    let rest =
        (!worker.moves.list.iter().any(Move::stirs)).then_some(Edge { target: node, fairness: FairnessLabel::NONE });
    worker
        .moves
        .list
        .iter()
        .map(move |made| Edge { target: if made.is_loop { node } else { SINK }, fairness: fairness(system, made) })
        .chain(rest)
}

/// The moves whose targets must be looked up.
fn leaving(worker: &Worker) -> impl Iterator<Item = usize> {
    (0..worker.statuses.len()).filter(|&at| worker.statuses[at] == MoveStatus::Taken && !worker.moves.list[at].is_loop)
}

/// One task's share of the graph.
#[derive(Default)]
struct Piece {
    /// Each node with its letter, and where its edges end.
    nodes: Vec<(Node, usize, usize)>,
    edges: Vec<Edge>,
    letters: IndexSet<FixedBitSet, FxBuildHasher>,
    put_off: Vec<StateId>,
    misses: Vec<Miss>,
    gaps: Vec<Gap>,
}

fn piece(space: &Space, store: &Store, worker: &mut Worker, ids: &[StateId]) -> Result<Piece, GaveUp> {
    let atoms = space.roles.iter().positions(|role| *role == Role::Atom).collect_vec();
    let mut piece = Piece::default();
    let mut key = Vec::new();
    let mut letter = FixedBitSet::with_capacity(atoms.len());
    let mut targets = Vec::new();
    let mut sought = Vec::new();
    for &id in ids {
        store.read(id, &mut key);
        if !space.expand_all(worker, &key)? {
            piece.put_off.push(id);
            continue;
        }
        for at in leaving(worker) {
            sought.push(piece.edges.len() + at);
            targets.extend(worker.stored(at).iter().copied());
        }
        piece.edges.extend(edges(&space.system, worker, node_of(id)));
        for (atom, &probe) in atoms.iter().enumerate() {
            letter.set(atom, space.test(&mut worker.tester, probe, &[&key])? == Truth::True);
        }
        let letter = piece.letters.get_index_of(&letter).unwrap_or_else(|| piece.letters.insert_full(letter.clone()).0);
        piece.nodes.push((node_of(id), letter, piece.edges.len()));
    }
    let mut sought = sought.into_iter();
    store.find_all(&targets, |found| {
        sought.next().into_iter().for_each(|edge| piece.edges[edge].target = found.map_or(SINK, node_of))
    });
    piece.misses.append(&mut worker.moves.misses);
    piece.gaps.append(&mut worker.scratch.gaps);
    Ok(piece)
}

impl Search<'_, '_> {
    /// The states found so far, with every step between them, whether the search took it or not.
    pub fn graph(&mut self) -> Result<Graph, GaveUp> {
        self.store.unify();
        let mut graph = Graph::with_nodes(self.store.id_limit() + 1);
        let mut ids = self.store.ids();
        let mut batch = Vec::new();
        let workers = ThreadLocal::new();
        graph.initial = self.initial.iter().map(|&id| node_of(id)).chain(self.has_cut_start.then_some(SINK)).collect();
        loop {
            batch.extend(ids.by_ref().take((1usize << 15).saturating_sub(batch.len())));
            if batch.is_empty() {
                return Ok(graph);
            }
            self.space.system.budget().check()?;
            let space = &self.space;
            let store = &self.store;
            let task =
                |ids| piece(space, store, &mut workers.get_or(|| RefCell::new(space.worker(true))).borrow_mut(), ids);
            let pieces: Vec<Piece> = batch.par_chunks(512).map(task).collect::<Result<_, _>>()?;
            let mut misses = Vec::new();
            let mut gaps = Vec::new();
            batch.clear();
            for mut piece in pieces {
                let letters = piece.letters.into_iter().map(|letter| graph.letters.insert_full(letter).0).collect_vec();
                let mut start = 0;
                for (node, letter, end) in piece.nodes {
                    graph.set(node, letters[letter], &piece.edges[std::mem::replace(&mut start, end)..end]);
                }
                batch.append(&mut piece.put_off);
                misses.append(&mut piece.misses);
                gaps.append(&mut piece.gaps);
            }
            self.fill(&mut misses, &mut gaps)?;
        }
    }
}

/// The concrete states behind a search's graph, found as they are needed.
pub struct Concrete<'a, 'm, 'w> {
    search: &'a mut Search<'m, 'w>,
    graph: &'a Graph,
    worker: Worker<'m>,
    /// Under symmetry: each state's fields, from node 1 on, with its image. Otherwise nodes stand for themselves.
    states: Option<indexmap::IndexMap<Vec<u64>, Node, FxBuildHasher>>,
    edges: FxHashMap<Node, Vec<Edge>>,
    max_states: u64,
    threads: Option<Threads>,
}

impl<'a, 'm, 'w> Concrete<'a, 'm, 'w> {
    pub fn new(search: &'a mut Search<'m, 'w>, graph: &'a Graph, max_states: u64) -> Self {
        let worker = search.space.worker(true);
        let states = search.space.reducer.uses_symmetry().then(Default::default);
        let threads =
            (search.space.reducer.uses_symmetry() && can_thread(search.space.system.model())).then(Threads::default);
        Concrete { search, graph, threads, worker, states, edges: FxHashMap::default(), max_states }
    }

    fn fields(&self, node: Node) -> Vec<u64> {
        self.states
            .as_ref()
            .and_then(|states| states.get_index(node as usize - 1))
            .map_or_else(|| self.search.fields(state_of(node)), |(fields, _)| fields.clone())
    }

    /// The variables that the search leaves out have some value of their types.
    pub fn state(&self, node: Node) -> State {
        let system = &self.search.space.system;
        system.decode(&system.layout().pack(&self.fields(node)))
    }

    /// Whether a node is this state, but for the variables that the search leaves out.
    pub fn stands_for(&mut self, node: Node, state: &State) -> Result<bool, GaveUp> {
        let projected = self.search.project(state)?;
        Ok(projected == self.state(node))
    }

    /// Which step one of a node's edges is. `None` is rest.
    pub fn label(&mut self, node: Node, edge: usize) -> Result<Option<Label>, GaveUp> {
        self.search.expand_fully(&self.fields(node), &mut self.worker)?;
        Ok(self.worker.moves.list.get(edge).map(|made| self.search.space.system.label(made)))
    }
}

impl Cover for Concrete<'_, '_, '_> {
    fn judges_quotient(&self) -> bool {
        self.threads.is_some()
    }

    fn starving(&mut self, nodes: &[Node], arcs: &[InnerArc]) -> Result<Vec<bool>, GaveUp> {
        self.threads.get_or_insert_default().starving(self.search, &mut self.worker, nodes, arcs)
    }

    fn lift(&mut self, node: Node) -> Node {
        self.states
            .as_mut()
            .map_or(node, |states| states.insert_full(self.search.fields(state_of(node)), node).0 as Node + 1)
    }

    fn image(&self, concrete: Node) -> Node {
        self.states.as_ref().filter(|_| concrete != SINK).map_or(concrete, |states| states[concrete as usize - 1])
    }

    fn steps(&mut self, concrete: Node) -> Result<&[Edge], GaveUp> {
        if self.states.is_some() && !self.edges.contains_key(&concrete) {
            self.search.space.system.budget().check()?;
            if self.edges.len() as u64 >= self.max_states {
                return Err(GaveUp::too_many_states(self.max_states));
            }
            let fields = self.fields(concrete);
            self.search.expand_fully(&fields, &mut self.worker)?;
            let system = &self.search.space.system;
            let source = system.layout().pack(&fields);
            let worker = &self.worker;
            let mut found = edges(system, worker, concrete).collect_vec();
            for at in leaving(worker) {
                if let Some((states, image)) = self.states.as_mut().zip(self.search.store.find(worker.stored(at))) {
                    let target = self.search.space.reducer.without_dead(system, worker.moves.target(at), &source);
                    found[at].target =
                        states.insert_full(system.layout().unpack(&target), node_of(image)).0 as Node + 1;
                }
            }
            self.edges.insert(concrete, found);
        }
        Ok(self.edges.get(&concrete).map_or_else(|| self.graph.edges(concrete), Vec::as_slice))
    }
}
