//! Looks for a run of the model that explains a log, and keeps the safety properties if any such run does.

use super::log::{Line, Stream};
use super::unlogged::{Losses, Unlogged};
use crate::describe;
use crate::limits::{Budget, GaveUp};
use crate::load::Loaded;
use crate::replay::Replayer;
use crate::semantics::{Mail, Run, State, StepKind, Stepper, Target, Transition};
use hashbrown::HashTable;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::ops::ControlFlow;

/// What a run may do that the log does not say.
#[derive(Clone, Copy)]
pub struct Leeway {
    pub unlogged: Unlogged,
    /// How many other steps may stand between two lines. `None` is any number.
    pub max_gap: Option<u32>,
}

#[expect(clippy::large_enum_variant, reason = "nearly all are steps")]
enum Arrival<'a> {
    Start(State),
    /// From a node, with the line that it explains.
    Step(usize, Transition, Option<&'a Line>),
}

/// The end of a run.
struct Node<'a> {
    arrival: Arrival<'a>,
    /// How many lines of each stream it explains.
    explained: Box<[u32]>,
    /// Since the last line: its steps that count towards the gap,
    gap: u32,
    /// its losses,
    drops: u32,
    /// and all the rest.
    detour: u32,
    /// Whether it has broken a property.
    is_broken: bool,
}

impl Node<'_> {
    /// There is none after a step that fails.
    fn state(&self) -> Option<&State> {
        match &self.arrival {
            Arrival::Start(state) => Some(state),
            Arrival::Step(_, step, _) => step.state(),
        }
    }

    fn lines(&self) -> usize {
        self.explained.iter().map(|&count| count as usize).sum()
    }
}

/// Something to try from a node. The least comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    is_broken: bool,
    /// An earlier line is searched one step less deep for each line since, so that a wrong guess is undone in time.
    cost: i64,
    drops: u32,
    node: Reverse<usize>,
    /// Which of the next lines to explain. After them come the steps that no line tells of.
    turn: usize,
}

/// The run that explains the most.
pub struct Followed<'a> {
    pub run: Run,
    /// For each of its steps: the line that it explains.
    pub lines: Vec<Option<&'a Line>>,
    /// The next line of each stream that has more.
    pub waiting: Vec<&'a Line>,
    pub is_broken: bool,
    /// A step that is the right one for a waiting line but has other effects, and how they differ.
    pub near_miss: Option<(String, Vec<String>)>,
    /// Why the search did not come to its end.
    pub gave_up: Option<GaveUp>,
}

impl Followed<'_> {
    pub fn has_failed(&self) -> bool {
        self.run.steps.last().and_then(Option::as_ref).is_some_and(|step| step.state().is_none())
    }

    /// Whether it bears out all that the log says. A step that fails bears out no change.
    pub fn is_whole(&self) -> bool {
        let last = self.lines.last().copied().flatten();
        self.waiting.is_empty() && !(self.has_failed() && last.is_some_and(|line| line.claim.has_changes()))
    }
}

pub struct Follower<'a, 'r> {
    model: &'a Loaded,
    streams: &'a [Stream<'a>],
    leeway: Leeway,
    budget: &'a Budget,
    stepper: Stepper<'a>,
    judge: &'r mut Replayer<'a>,
    losses: Losses<'a>,
    nodes: Vec<Node<'a>>,
    /// Hashes and nodes: of those that are alike, the one that can do most.
    seen: HashTable<(u64, usize)>,
    open: BinaryHeap<Reverse<Task>>,
    best: Option<usize>,
    near_miss: Option<(String, Vec<String>)>,
}

impl<'a, 'r> Follower<'a, 'r> {
    pub fn new(
        model: &'a Loaded,
        streams: &'a [Stream<'a>],
        leeway: Leeway,
        judge: &'r mut Replayer<'a>,
        budget: &'a Budget,
    ) -> Self {
        let (nodes, seen, open) = Default::default();
        let stepper = Stepper::new(&model.typed, budget.clone());
        let losses = Losses::new(model);
        Follower {
            model,
            streams,
            leeway,
            budget,
            stepper,
            judge,
            losses,
            nodes,
            seen,
            open,
            best: None,
            near_miss: None,
        }
    }

    pub fn follow(mut self, max_states: u64) -> Followed<'a> {
        let gave_up = self.search(max_states).err();
        let best = self.best.map(|best| &self.nodes[best]);
        let waiting = self.waiting(best).into_iter().map(|(_, line)| line).collect();
        let is_broken = best.is_some_and(|best| best.is_broken);
        let mut run = Run::starting(None);
        let mut lines = Vec::new();
        let mut next = self.best;
        // A node comes after its parent.
        while let Some(node) = next.take().and_then(|id| self.nodes.drain(id..).next()) {
            match node.arrival {
                Arrival::Start(state) => run.initial = Some(state),
                Arrival::Step(parent, step, line) => {
                    run.steps.push(Some(step));
                    lines.push(line);
                    next = Some(parent);
                }
            }
        }
        run.steps.reverse();
        lines.reverse();
        Followed { run, lines, waiting, is_broken, near_miss: self.near_miss, gave_up }
    }

    /// Goes on until a run that breaks nothing explains every line, or no run can do better than the best.
    fn search(&mut self, max_states: u64) -> Result<(), GaveUp> {
        let is_full = |nodes: usize| nodes as u64 > max_states;
        let mut starts = Vec::new();
        crate::system::initial_states(&self.model.typed, self.budget, |start| {
            starts.extend(start.state().cloned());
            if is_full(starts.len()) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        for start in starts.into_iter().rev() {
            let explained = vec![0; self.streams.len()].into();
            self.add(Node {
                arrival: Arrival::Start(start),
                explained,
                gap: 0,
                drops: 0,
                detour: 0,
                is_broken: false,
            })?;
        }
        let total: usize = self.streams.iter().map(Vec::len).sum();
        while let Some(Reverse(task)) = self.open.pop() {
            let whole = self.best.map(|best| &self.nodes[best]).filter(|best| best.lines() == total);
            if whole.is_some_and(|whole| !whole.is_broken || task.is_broken) {
                break;
            } else if is_full(self.nodes.len()) {
                return Err(GaveUp::too_many_states(max_states));
            }
            self.budget.check()?;
            let id = task.node.0;
            let waiting = self.waiting(Some(&self.nodes[id]));
            match waiting.get(task.turn) {
                Some(&(stream, line)) => {
                    self.open.push(Reverse(Task { turn: task.turn + 1, ..task }));
                    self.explain(id, stream, line)?;
                }
                None => self.fill_in(id, &waiting.into_iter().map(|(_, line)| line).collect_vec())?,
            }
        }
        Ok(())
    }

    /// The next line of each stream that has more, the likeliest first.
    fn waiting(&self, node: Option<&Node>) -> Vec<(usize, &'a Line)> {
        let next = |(stream, lines): (usize, &Stream<'a>)| {
            let explained = node.map_or(0, |node| node.explained[stream]);
            Some((stream, *lines.get(explained as usize)?))
        };
        let mut waiting = self.streams.iter().enumerate().filter_map(next).collect_vec();
        waiting.sort_by(|a, b| a.1.progress.total_cmp(&b.1.progress));
        waiting
    }

    /// Takes each step from a node that a line could tell of.
    fn explain(&mut self, id: usize, stream: usize, line: &'a Line) -> Result<(), GaveUp> {
        let (model, claim) = (self.model, &line.claim);
        let node = &self.nodes[id];
        let Some(state) = node.state() else { return Ok(()) };
        let actors = claim.actors(model);
        let steps = if claim.may_be_tick(model) || claim.may_be_idle(model) {
            self.stepper.transitions(state)?
        } else {
            let delivers = |mail: &Mail| {
                claim.allows(StepKind::Deliver) && claim.takes(model, mail) || claim.kind == Some(StepKind::Duplicate)
            };
            let drops = |at: usize| claim.allows(StepKind::Drop) && claim.takes(model, &state.mail[at]);
            self.stepper.some_steps(state, &actors, &delivers, &drops)?
        };
        let is_furthest = self.best.is_some_and(|best| self.nodes[best].lines() == node.lines());
        let mut explained = node.explained.clone();
        explained[stream] += 1;
        let mut fitting = Vec::new();
        for step in steps {
            let label = &step.label;
            let is_made_up = label.kind == StepKind::Duplicate
                && claim.kind != Some(label.kind)
                && self.leeway.unlogged < Unlogged::Copies;
            if is_made_up || !actors[label.instance] || !claim.allows(label.kind) || !claim.names(model, label) {
                continue;
            }
            let differences = match &step.target {
                Target::State(after) => claim.differences(model, after, &step),
                Target::Failure(_) if claim.may_have_failed() => Vec::new(),
                Target::Failure(failure) => vec![describe::failure_note(model, failure).text],
                Target::Cut(_) => vec!["it spawns past the limit".into()],
            };
            if differences.is_empty() {
                fitting.push(step);
            } else if is_furthest && self.near_miss.as_ref().is_none_or(|(_, known)| differences.len() < known.len()) {
                self.near_miss = Some((describe::headline(model, label), differences));
            }
        }
        let is_broken = node.is_broken;
        // The newest node is tried first.
        for step in fitting.into_iter().rev() {
            let arrival = Arrival::Step(id, step, Some(line));
            self.add(Node { arrival, explained: explained.clone(), gap: 0, drops: 0, detour: 0, is_broken })?;
        }
        Ok(())
    }

    /// Takes each step from a node that the log may have left out.
    fn fill_in(&mut self, id: usize, waiting: &[&Line]) -> Result<(), GaveUp> {
        let Leeway { unlogged, max_gap } = self.leeway;
        let node = &self.nodes[id];
        let Some(state) = node.state() else { return Ok(()) };
        let has_room = max_gap.is_none_or(|most| node.gap < most);
        let next = (!has_room).then_some(waiting);
        let mut steps = self.losses.needed(&mut self.stepper, state, next)?;
        if has_room || unlogged > Unlogged::Losses {
            let is_allowed = |step: &Transition| match step.label.kind {
                StepKind::Drop => false,
                StepKind::Duplicate => has_room && unlogged >= Unlogged::Copies,
                kind => unlogged.covers(kind) || has_room && !Unlogged::Faults.covers(kind),
            };
            steps.extend(self.stepper.transitions(state)?.into_iter().filter(is_allowed));
        }
        steps.retain(|step| step.state().is_some_and(|after| after != state));
        for step in steps.into_iter().rev() {
            let node = &self.nodes[id];
            let kind = step.label.kind;
            self.add(Node {
                arrival: Arrival::Step(id, step, None),
                explained: node.explained.clone(),
                gap: node.gap + u32::from(max_gap.is_some() && !unlogged.covers(kind)),
                drops: node.drops + u32::from(kind == StepKind::Drop),
                detour: node.detour + u32::from(kind != StepKind::Drop),
                is_broken: node.is_broken,
            })?;
        }
        Ok(())
    }

    /// Whether the last step of a run breaks a property, or the state that it leaves or, at the log's end, reaches.
    fn breaks(&mut self, node: &Node) -> Result<bool, GaveUp> {
        let Some(state) = node.state() else { return Ok(true) };
        let mut before = None;
        if let Arrival::Step(parent, step, _) = &node.arrival {
            before = self.nodes[*parent].state();
            if let Some(before) = before
                && self.judge.stalls_badly(before, Some(step))?
            {
                return Ok(true);
            }
        }
        let is_last = self.streams.iter().zip(&node.explained).all(|(lines, &count)| lines.len() == count as usize);
        Ok(self.judge.is_bad(state, before)? || is_last && self.judge.stalls_badly(state, None)?)
    }

    fn add(&mut self, mut node: Node<'a>) -> Result<(), GaveUp> {
        node.is_broken = node.is_broken || self.breaks(&node)?;
        let id = self.nodes.len();
        // With no limit on the gap, a state can do all that it could with fewer lines explained.
        let lines_matter = self.leeway.max_gap.is_some() || self.streams.len() > 1;
        let key = |node: &Node| (node.is_broken, lines_matter.then(|| node.explained.clone()));
        let hash = FxBuildHasher.hash_one((node.state(), key(&node)));
        let nodes = &self.nodes;
        let is_like = |&(own, other): &(u64, usize)| {
            own == hash && nodes[other].state() == node.state() && key(&nodes[other]) == key(&node)
        };
        match self.seen.find_mut(hash, is_like) {
            Some((_, known)) if node.gap < nodes[*known].gap || node.lines() > nodes[*known].lines() => *known = id,
            Some(_) => return Ok(()),
            None => _ = self.seen.insert_unique(hash, (hash, id), |entry| entry.0),
        }
        let merit = |node: &Node| (node.lines(), !node.is_broken, node.state().is_some());
        let best = self.best.map(|best| merit(&self.nodes[best]));
        if Some(merit(&node)) > best {
            self.best = Some(id);
            self.near_miss.take_if(|_| best.is_some_and(|best| best.0 < node.lines()));
        }
        if !self.waiting(Some(&node)).is_empty() {
            let cost = i64::from(node.detour) - node.lines() as i64;
            self.open.push(Reverse(Task {
                is_broken: node.is_broken,
                cost,
                drops: node.drops,
                node: Reverse(id),
                turn: 0,
            }));
        }
        self.nodes.push(node);
        Ok(())
    }
}
