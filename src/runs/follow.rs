//! Looks for a run of the model that explains a log, with steps between its lines that it leaves out.

use super::claim::Claim;
use crate::describe;
use crate::eval::bytes;
use crate::limits::GaveUp;
use crate::load::Loaded;
use crate::outcome::Reason;
use crate::semantics::{Run, State, StepKind, Stepper, Target, Transition};
use crate::system::{Moves, Pool, System, Wanted, initial_states};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

/// A state, reached with the first `lines` lines explained and `gap` steps since.
#[derive(Clone, Copy)]
struct Node {
    state: u32,
    lines: u32,
    gap: u32,
    /// The node before. A start is its own.
    parent: u32,
    /// Which of that one's moves leads here.
    by: u32,
}

pub struct Follower<'a> {
    model: &'a Loaded,
    system: System<'a>,
    claims: &'a [&'a Claim],
    max_gap: Option<u32>,
    /// States as their fields, which outlast changes of layout.
    states: Pool,
    /// The least gap with which each state and count of lines has been reached.
    seen: rustc_hash::FxHashMap<(u32, u32), u32>,
    nodes: Vec<Node>,
    /// An earlier line is searched one step less deep for each line since, so that a wrong guess is undone in time.
    open: BinaryHeap<Reverse<(i64, u32)>>,
    /// The first node to get furthest.
    best: usize,
    /// For the line after it: a step that is the right one but has other effects, and how they differ.
    pub near_miss: Option<(String, Vec<String>)>,
}

impl<'a> Follower<'a> {
    pub fn new(model: &'a Loaded, system: System<'a>, claims: &'a [&'a Claim], max_gap: Option<u32>) -> Self {
        let (states, seen, nodes, open) = Default::default();
        Follower { model, system, claims, max_gap, states, seen, nodes, open, best: 0, near_miss: None }
    }

    /// How many lines some run explains.
    pub fn explained(&self) -> usize {
        self.nodes.get(self.best).map_or(0, |node| node.lines as usize)
    }

    fn add(&mut self, key: &[u64], node: Node) {
        let mut fields = Vec::new();
        self.system.layout().unpack(key).into_iter().for_each(|field| bytes::put(&mut fields, field));
        let node = Node { state: self.states.intern(&fields).0, ..node };
        // With no limit on the gap, a state can do all that it could with fewer lines explained.
        let (place, cost) = match self.max_gap {
            None => ((node.state, 0), u32::MAX - 1 - node.lines),
            Some(_) => ((node.state, node.lines), node.gap),
        };
        let least = self.seen.entry(place).or_insert(u32::MAX);
        if cost < *least {
            *least = cost;
            if node.lines as usize > self.explained() {
                self.best = self.nodes.len();
                self.near_miss = None;
            }
            self.open.push(Reverse((i64::from(node.gap) - i64::from(node.lines), self.nodes.len() as u32)));
            self.nodes.push(node);
        }
    }

    fn key(&self, node: usize) -> Vec<u64> {
        let mut rest = self.states.get(self.nodes[node].state);
        self.system
            .layout()
            .pack(&std::iter::from_fn(|| (!rest.is_empty()).then(|| bytes::take(&mut rest))).collect::<Vec<_>>())
    }

    /// Searches until every line is explained, or no run can get further.
    pub fn search(&mut self, max_states: u64) -> Result<(), GaveUp> {
        initial_states(&self.model.typed, &self.system.budget().clone(), |start| {
            if let Target::State(state) = start {
                let key = self.system.encode(&state);
                self.add(&key, Node { state: 0, lines: 0, gap: 0, parent: self.nodes.len() as u32, by: 0 });
            }
            if self.nodes.len() as u64 > max_states { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let mut moves = Moves::new(&self.system, Wanted::ALL);
        let mut actors = rustc_hash::FxHashMap::default();
        while let Some(Reverse((_, id))) = self.open.pop().filter(|_| self.explained() < self.claims.len()) {
            if self.system.budget().is_spent() {
                return Err(GaveUp::Stopped);
            } else if self.nodes.len() as u64 > max_states {
                return Err(GaveUp::too_many_states(max_states));
            }
            let node = self.nodes[id as usize];
            let key = self.key(id as usize);
            let key = self.system.expand_filling(&key, &mut moves, System::expand)?;
            let claim = self.claims[node.lines as usize];
            let actors: &Vec<bool> = actors.entry(&claim.actor).or_insert_with(|| claim.actors(self.model));
            for (at, made) in moves.list.iter().enumerate() {
                let next = Node { parent: id, by: at as u32, ..node };
                if actors[made.instance()]
                    && claim.allows(made.kind)
                    && claim.names(self.model, &self.system.label(made))
                {
                    let transition = self.system.transition(&moves, at);
                    let differences = match &transition.target {
                        Target::State(after) => claim.differences(self.model, after, &transition),
                        Target::Failure(failure) => vec![describe::failure_note(self.model, failure).text],
                        Target::Cut(_) => vec!["it spawns past the limit".into()],
                    };
                    if differences.is_empty() {
                        self.add(moves.target(at), Node { lines: node.lines + 1, gap: 0, ..next });
                    } else if node.lines as usize == self.explained()
                        && self.near_miss.as_ref().is_none_or(|(_, known)| differences.len() < known.len())
                    {
                        self.near_miss = Some((describe::headline(self.model, &transition.label), differences));
                    }
                }
                // No implementation can log what the network loses.
                let gap = node.gap + u32::from(made.kind != StepKind::Drop || self.max_gap.is_none());
                if !made.is_dead_end && moves.target(at) != key && self.max_gap.is_none_or(|most| gap <= most) {
                    self.add(moves.target(at), Node { gap, ..next });
                }
            }
        }
        Ok(())
    }

    /// The run that explains the most, with each step taken again by the plain stepper.
    pub fn run(&mut self) -> Result<Run, GaveUp> {
        let parent = |&node: &usize| Some(self.nodes[node].parent as usize).filter(|&parent| parent != node);
        let mut path: Vec<usize> =
            std::iter::successors(Some(self.best).filter(|_| !self.nodes.is_empty()), parent).collect();
        let state = |follower: &Self, node| -> State { follower.system.decode(&follower.key(node)) };
        let mut run = Run::starting(path.pop().map(|start| state(self, start)));
        let mut moves = Moves::new(&self.system, Wanted::ALL);
        let mut stepper = Stepper::new(&self.model.typed, self.system.budget().clone());
        for node in path.into_iter().rev().map(|node| self.nodes[node]).collect::<Vec<_>>() {
            let key = self.system.expand_filling(&self.key(node.parent as usize), &mut moves, System::expand)?;
            let found = self.system.transition(&moves, node.by as usize);
            let is_same = |step: &Transition| {
                (&step.label, &step.target, &step.sends, &step.emits)
                    == (&found.label, &found.target, &found.sends, &found.emits)
            };
            let step = stepper.transitions(&self.system.decode(&key))?.into_iter().find(is_same);
            let unreplayed = || GaveUp::TooLarge(None, Reason::Unreplayed(None).to_string());
            run.steps.push(Some(step.ok_or_else(unreplayed)?));
        }
        Ok(run)
    }
}
