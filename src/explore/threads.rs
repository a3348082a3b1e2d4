//! Fairness on a quotient by symmetry, without unfolding it (after Emerson and Sistla's threaded graph).
//!
//! Each edge renames the instances. A spanning tree of a component gives all its states one frame of names, and the other
//! edges then generate the renamings that a cycle can make. So a run that goes everywhere in the component takes a step
//! if and only if it takes some step in the same orbit of that group.

use super::search::Search;
use super::space::{MoveStatus, Worker};
use super::store::StateId;
use crate::limits::GaveUp;
use crate::model::{Fairness, Model};
use crate::reduce::{Permutation, Renaming};
use crate::semantics::{Label, StepKind};
use crate::temporal::{InnerArc, Node};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// The number of a step that fairness is owed to.
type StepId = usize;
type PermutationId = usize;

/// For each edge of a state: its step if that is fair, and how its target is renamed to be stored.
type Edges = Vec<(Option<StepId>, PermutationId)>;

#[derive(Default)]
pub struct Threads {
    /// Each step with whether its fairness is strong.
    steps: IndexSet<(Label, bool), FxBuildHasher>,
    permutations: IndexSet<Permutation, FxBuildHasher>,
    renamed: FxHashMap<(StepId, PermutationId), StepId>,
    edges: FxHashMap<Node, Edges>,
}

/// Actions of one name are one action, so they can be renamed alike only if they have the same types.
pub fn can_thread(model: &Model) -> bool {
    let types = |rule: usize| model.rules[rule].arguments().into_iter().map(|(_, ty)| ty).collect_vec();
    let mut actions = (0..model.rules.len()).filter(|&rule| model.rules[rule].fairness().is_some());
    actions.all(|action| {
        let [own, first] = [action, model.first_namesake(action)].map(types);
        own.len() == first.len() && own.iter().zip(first).all(|(own, first)| own.fits(first) && first.fits(own))
    })
}

fn renamed(model: &Model, label: &Label, renaming: &Renaming) -> Label {
    let types = label.rule.into_iter().flat_map(|rule| model.rules[rule].arguments());
    Label {
        instance: if label.kind == StepKind::Tick { label.instance } else { renaming.instance(model, label.instance) },
        arguments: label.arguments.iter().zip(types).map(|(value, (_, ty))| renaming.value(value, ty)).collect(),
        mail: label.mail.as_ref().map(|mail| renaming.mail(model, mail)),
        ..*label
    }
}

impl Threads {
    fn learn(&mut self, search: &mut Search, worker: &mut Worker, node: Node, id: StateId) -> Result<(), GaveUp> {
        search.space.system.budget().check()?;
        search.expand_fully(&search.fields(id), worker)?;
        let source = search.store.key(id);
        let (system, reducer) = (&search.space.system, &search.space.reducer);
        let model = system.model();
        let identity = self.permutations.insert_full(reducer.identity()).0;
        let mut edges = Vec::new();
        for (at, made) in worker.moves.list.iter().enumerate() {
            let step = made.is_fair.then(|| {
                let label = system.label(made);
                let action = label.rule.filter(|_| label.mail.is_none());
                let is_strong = action.is_none_or(|rule| model.rules[rule].fairness() != Some(Fairness::Weak));
                self.steps
                    .insert_full((Label { rule: action.map(|rule| model.first_namesake(rule)), ..label }, is_strong))
                    .0
            });
            let mut permutation = identity;
            if worker.statuses[at] == MoveStatus::Taken && !made.is_loop {
                let target = worker.moves.target(at);
                let found = reducer.normalizing_permutation(system, target, &source, &mut worker.scratch);
                permutation = self.permutations.insert_full(found).0;
            }
            edges.push((step, permutation));
        }
        // The edge of a state at rest.
        edges.push((None, identity));
        self.edges.insert(node, edges);
        Ok(())
    }

    fn rename(&mut self, search: &Search, step: StepId, permutation: PermutationId) -> StepId {
        *self.renamed.entry((step, permutation)).or_insert_with(|| {
            let renaming = search.space.reducer.renaming(&self.permutations[permutation]);
            let (label, is_strong) = &self.steps[step];
            let image = (renamed(search.space.system.model(), label, &renaming), *is_strong);
            self.steps.insert_full(image).0
        })
    }

    /// For each member: the renaming into the first one's frame. Also generators of what the cycles do to that frame.
    fn frames(
        &mut self,
        nodes: &[Node],
        arcs: &[InnerArc],
        identity: Permutation,
    ) -> (Vec<PermutationId>, Vec<PermutationId>) {
        let mut frames = vec![None; nodes.len()];
        frames[0] = Some(self.permutations.insert_full(identity).0);
        let mut generators = FxHashMap::default();
        let mut done = FxHashSet::default();
        let mut pending = vec![0];
        while let Some(source) = pending.pop() {
            let first = arcs.partition_point(|arc| arc.source < source);
            for arc in arcs[first..].iter().take_while(|arc| arc.source == source) {
                let own = frames[source].expect("only a member with a frame is pending");
                let along = self.edges[&nodes[source]][arc.edge].1;
                if frames[arc.target].is_some_and(|known| !done.insert((own, along, known))) {
                    continue;
                }
                let arrived = self.permutations[along].inverse().then(&self.permutations[own]);
                match frames[arc.target] {
                    Some(known) => self.permutations[known].inverse().then(&arrived).sift_into(&mut generators),
                    None => {
                        frames[arc.target] = Some(self.permutations.insert_full(arrived).0);
                        pending.push(arc.target);
                    }
                }
            }
        }
        let frames = frames.into_iter().map(|frame| frame.expect("the members are strongly connected")).collect();
        (frames, generators.into_values().map(|generator| self.permutations.insert_full(generator).0).collect())
    }

    /// See [`crate::temporal::Cover::starving`].
    pub fn starving(
        &mut self,
        search: &mut Search,
        worker: &mut Worker,
        nodes: &[Node],
        arcs: &[InnerArc],
    ) -> Result<Vec<bool>, GaveUp> {
        for &node in nodes {
            if !self.edges.contains_key(&node) {
                self.learn(search, worker, node, super::graph::state_of(node))?;
            }
        }
        let (frames, generators) = self.frames(nodes, arcs, search.space.reducer.identity());
        let mut enabled: Vec<Vec<StepId>> = Vec::new();
        for (node, &frame) in nodes.iter().zip(&frames) {
            search.space.system.budget().check()?;
            let own = self.edges[node].iter().filter_map(|edge| edge.0).unique().collect_vec();
            enabled.push(own.into_iter().map(|step| self.rename(search, step, frame)).collect());
        }
        let mut taken = FxHashSet::default();
        for arc in arcs {
            let step = self.edges[&nodes[arc.source]][arc.edge].0;
            taken.extend(step.map(|step| self.rename(search, step, frames[arc.source])));
        }

        let counts = enabled.iter().flatten().copied().counts();
        let mut is_owed: FxHashMap<StepId, bool> = FxHashMap::default();
        for &first in enabled.iter().flatten() {
            if is_owed.contains_key(&first) {
                continue;
            }
            let mut orbit = IndexSet::<_, FxBuildHasher>::from_iter([first]);
            let mut next = 0;
            while let Some(&step) = orbit.get_index(next) {
                search.space.system.budget().check()?;
                orbit.extend(generators.iter().map(|&generator| self.rename(search, step, generator)));
                next += 1;
            }
            // Under weak fairness it is enough that some step of the orbit is disabled somewhere.
            let is_due = self.steps[first].1 || orbit.iter().all(|step| counts.get(step) == Some(&nodes.len()));
            let owed = is_due && !orbit.iter().any(|step| taken.contains(step));
            is_owed.extend(orbit.into_iter().map(|step| (step, owed)));
        }
        Ok(enabled.iter().map(|steps| steps.iter().any(|step| is_owed[step])).collect())
    }
}
