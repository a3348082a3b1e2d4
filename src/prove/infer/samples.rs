//! Reachable states of small instances of a model.

use crate::eval::{Era, Evaluator, bytes};
use crate::explore::{Guide, Record, Tally, Walker};
use crate::goals::{Goal, Role};
use crate::limits::Budget;
use crate::load::Loaded;
use crate::model::{Formula, PropertyKind, Value};
use crate::semantics::State;
use crate::syntax::ast::DeclKind;
use crate::system::{System, some_initial_states};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

/// One size of the model.
pub struct Instance {
    pub model: Loaded,
    /// In a random order.
    pub states: Vec<State>,
}

/// The model on a network that repeats and reorders. What holds there needs no facts about the order of messages.
pub fn with_worst_network(model: &Loaded) -> Option<Loaded> {
    let mut draft = model.draft();
    draft.declarations.retain(|decl| !matches!(decl.kind, DeclKind::Network(_)));
    draft.declare("network", "network unordered duplicating");
    draft.finish().ok()
}

/// Larger states cost much, and show little that is new.
fn is_small(state: &&State) -> bool {
    state.mail.len() <= 24 && state.locals.iter().all(|local| local.len() <= 200)
}

/// About `count` states: the nearest ones, and those on random runs. Also says which invariants and checks the runs break.
pub fn sample(model: &Loaded, count: usize, budget: &Budget) -> (Vec<State>, Vec<crate::smt::Goal>) {
    let typed = &model.typed;
    let mut tally = Tally::default();
    let starts = some_initial_states(typed, budget, 256, 0)
        .unwrap_or_default()
        .into_iter()
        .filter_map(|start| tally.admit(start))
        .collect_vec();
    let mut states = IndexSet::<_, FxBuildHasher>::from_iter(starts.clone());
    let mut system = System::new(typed, budget.clone());
    let mut next = 0;
    while let Some(steps) =
        states.get_index(next).filter(|_| states.len() < count / 4).and_then(|state| system.transitions(state).ok())
    {
        states.extend(steps.iter().filter_map(|step| step.state()).filter(is_small).cloned());
        next += 1;
    }
    let invariants = typed.properties_of(PropertyKind::Invariant).collect_vec();
    let formulas = invariants.iter().map(|&id| (Role::Invariant, typed.properties[id].formula.clone())).collect_vec();
    let mut walker = Walker::new(typed, &formulas, false, budget);
    let mut rng = fastrand::Rng::with_seed(0);
    for (seed, start) in (0..count as u64 / 8).zip(starts.iter().cycle()) {
        let mut record = Record::of_states();
        let steps = [15, 30, 60][seed as usize % 3];
        if states.len() >= count
            || walker
                .run(start, &Guide::Chance { seed, steps, among_all: false, by_rule: false }, &mut tally, &mut record)
                .is_err()
        {
            break;
        }
        // States that follow each other are much alike.
        states.extend(record.states.into_iter().flatten().filter(|_| rng.u8(..3) == 0));
    }
    let broken = tally.sightings.keys().filter_map(|goal| match *goal {
        Goal::Probe(probe) => Some(crate::smt::Goal::Property(invariants[probe])),
        Goal::Builtin(check) => Some(crate::smt::Goal::Builtin(check)),
        Goal::Site(_) => None,
    });
    let mut states = states.into_iter().collect_vec();
    rng.shuffle(&mut states);
    (states, broken.collect())
}

/// A formula's value in each state, or `None` where it faults.
pub fn values<'a>(
    model: &'a Loaded,
    formula: &'a Formula,
    states: impl IntoIterator<Item = &'a State>,
) -> impl Iterator<Item = Option<Value>> {
    let mut evaluator = Evaluator::new(&model.typed, Default::default());
    let query = evaluator.compile(formula);
    let mut written = Vec::new();
    states.into_iter().map(move |state| {
        evaluator.clear();
        written.clear();
        state.load(&model.typed, &mut evaluator, Era::Now);
        evaluator.write(&query, &[], 0, &mut written).ok()?.ok().map(|()| bytes::value(&formula.expr.ty, &written))
    })
}
