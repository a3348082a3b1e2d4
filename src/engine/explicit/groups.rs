//! Which properties would be cheaper to judge by themselves, and which stand in the way of the others.

use super::choice::Choice;
use crate::engine::{Options, Task};
use crate::explore::sees_order;
use crate::goals::Role;
use crate::model::PropertyKind;
use crate::reduce::Reduction;
use itertools::Itertools;
use std::collections::BTreeSet;

/// At most this many groups get a search of their own.
const MAX_GROUPS: usize = 3;

/// With more properties than this, it costs too much to ask what each allows.
const MAX_PROPERTIES: usize = 200;

/// Something that makes a search smaller.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Advantage {
    Reduction(Reduction),
    /// Partial-order reduction has no property that sees the order of steps.
    NothingVisible,
    /// These many values of a sort may trade names, or more.
    Symmetric {
        sort: usize,
        values: usize,
    },
}

pub fn advantages(task: &Task, choice: &Choice) -> BTreeSet<Advantage> {
    let model = &*task.model.typed;
    let counts = |reduction: &Reduction| {
        !matches!(reduction, Reduction::Cone | Reduction::Symmetry) && choice.allows(*reduction)
    };
    let mut found: BTreeSet<_> = Reduction::ALL.into_iter().filter(counts).map(Advantage::Reduction).collect();
    if !choice.uses(Reduction::Por) {
        found.remove(&Advantage::Reduction(Reduction::Por));
    }
    let is_visible = |&id: &usize| match model.properties[id].kind {
        PropertyKind::Invariant => sees_order(Role::Invariant, model, &model.properties[id].formula),
        kind => kind != PropertyKind::Quiescent,
    };
    if choice.uses(Reduction::Por) && !task.properties.iter().any(is_visible) {
        found.insert(Advantage::NothingVisible);
    }
    for sort in &model.sorts {
        let most: usize = choice.symmetry.parts(sort).iter().map(|part| part.len()).sum();
        found.extend((2..=most).map(|values| Advantage::Symmetric { sort: sort.id, values }));
    }
    found
}

fn allowed(task: &Task, options: &Options) -> BTreeSet<Advantage> {
    advantages(task, &Choice::new(task, options))
}

pub fn is_cheaper(task: &Task, other: &Task, options: &Options) -> bool {
    !allowed(task, options).is_subset(&allowed(other, options))
}

/// The groups, the cheapest last. None looks for deadlocks, which can keep covering off by themselves.
pub fn cheaper<'a>(task: &Task<'a>, options: &Options) -> Vec<Task<'a>> {
    let model = &task.model.typed;
    let with = |properties| Task { properties, finds_deadlocks: false, ..task.clone() };
    let mut shared = allowed(task, options);
    if model.facts.can_wait && !model.allow_deadlock {
        shared.remove(&Advantage::Reduction(Reduction::Covering));
    }
    let properties = task.properties.iter().copied().filter(|_| task.properties.len() <= MAX_PROPERTIES);
    let groups = properties.into_group_map_by(|&id| allowed(&with(vec![id]), options));
    let groups = groups.into_iter().filter(|(own, _)| !own.is_subset(&shared));
    let cheapest =
        groups.sorted_by_key(|(own, properties)| (std::cmp::Reverse(own.len()), properties[0])).take(MAX_GROUPS);
    cheapest.rev().map(|(_, properties)| with(properties)).collect()
}

/// For a search that has run out: each property that keeps some reduction off, with those reductions.
pub fn advice(task: &Task, options: &Options) -> Vec<String> {
    let choice = |properties| Choice::new(&Task { properties, ..task.clone() }, options);
    let free = choice(Vec::new());
    let lost = |id| {
        let own = choice(vec![id]);
        let lost =
            Reduction::ALL.into_iter().filter(|&reduction| reduction != Reduction::Cone && free.allows(reduction));
        let lost = lost.filter(|&reduction| !own.allows(reduction)).map(Reduction::name).join(", ");
        let name = &task.model.typed.properties[id].name;
        (!lost.is_empty()).then(|| format!("`{name}` turns off {lost}; --property can leave it out"))
    };
    task.properties.iter().copied().take(MAX_PROPERTIES).filter_map(lost).collect()
}
