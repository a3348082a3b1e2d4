//! What a search says about the model itself: code that never ran, steps that were cut, and what keeps growing.

use crate::describe;
use crate::explore::Search;
use crate::load::Loaded;
use crate::model::Style;
use crate::model::{BEHAVIOR, FaultKind, Hook, Reaction, Trigger};
use crate::outcome::Warning;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;

fn steps(count: u64) -> String {
    if count == 1 { "1 step".into() } else { format!("{} steps", indicatif::HumanCount(count)) }
}

pub(super) fn cut_warnings(model: &Loaded, search: &Search) -> Vec<Warning> {
    let cuts = search.tally.cuts.iter().filter_map(|(by, &count)| {
        let span = (*by)?;
        let is_bound = model.typed.bounds.iter().any(|bound| Some(bound.expr.span) == *by);
        let cause =
            if is_bound { format!("the bound `{}`", model.sources.quote(span)) } else { "the limit on `spawn`".into() };
        Some(describe::warning(model, span, format!("{} cut by {cause}", steps(count))))
    });
    let blocked = search.tally.blocked.iter().filter_map(|(&rule, &count)| {
        let rule = model.typed.rules.get(rule)?;
        Some(describe::warning(
            model,
            rule.span,
            format!("{} of `{}` blocked by the network's capacity", steps(count), rule.name),
        ))
    });
    cuts.chain(blocked).collect()
}

/// How many steps each assumption has blocked.
pub(super) fn assumed_away(model: &Loaded, search: &Search) -> Vec<u64> {
    (0..model.typed.assumptions.len()).map(|id| search.tally.assumed_away.get(&id).copied().unwrap_or(0)).collect()
}

/// For a search that is complete.
pub(super) fn unused_warnings(model: &Loaded, search: &Search, ran: &[bool]) -> Vec<Warning> {
    let typed = &model.typed;
    let system = &search.space.system;
    let said = model.warnings();
    let mut warnings = Vec::new();

    for actor in &typed.actors {
        let locals = actor.instances().flat_map(|instance| &system.locals(instance)[1..]);
        let entered: FxHashSet<usize> = locals.map(|local| local.behavior as usize).collect();
        let owner = if actor.unnamed { String::new() } else { format!(" of {}", actor.sort.name) };
        for (tag, behavior) in actor.behaviors.iter().enumerate().filter(|(tag, _)| !entered.contains(tag)) {
            let name = &actor.fields[BEHAVIOR].ty.variants()[tag].name;
            warnings.push(describe::warning(
                model,
                behavior.span,
                format!("the behavior {name}{owner} was never entered"),
            ));
        }
        for rule in actor
            .rules
            .clone()
            .filter(|&rule| !ran[rule] && typed.rules[rule].is_written)
            .map(|rule| &typed.rules[rule])
        {
            let may = |kind| typed.faults.iter().any(|fault| fault.kind == kind && fault.actor == rule.actor);
            let what = match rule.trigger {
                _ if rule.behavior.as_ref().is_some_and(|(tag, _)| !entered.contains(tag)) => continue,
                _ if said.list.iter().any(|warning| warning.span == Some(rule.span)) => continue,
                Trigger::Action { .. } => format!("the action `{}`{owner} never ran", rule.name),
                Trigger::Message { reaction: Reaction::Handle, .. } => {
                    format!("this handler{owner} for `{}` never ran", rule.name)
                }
                Trigger::Timeout(_) => format!("this `on timeout {}`{owner} never ran", rule.name),
                Trigger::Hook(Hook::Crash) if !may(FaultKind::Crash) => {
                    format!("`on crash`{owner} never ran: there is no `crash` declaration")
                }
                Trigger::Hook(Hook::Restart) if !may(FaultKind::Restart) => {
                    format!("`on restart`{owner} never ran: there is no `restart` declaration")
                }
                _ => continue,
            };
            warnings.push(describe::warning(model, rule.span, what));
        }
    }
    warnings
}

/// The variables and queues with the most distinct values, in a sample of the states.
pub(super) fn growth(model: &Loaded, search: &Search) -> IndexMap<String, usize> {
    let mut seen: IndexMap<String, FxHashSet<u64>> = IndexMap::new();
    let mut work = 0;
    let mut sample = search.sample(10_000);
    while let Some(state) = sample.next().filter(|_| work < 20_000_000 && !search.space.system.budget().is_spent()) {
        for (name, value) in describe::all_variables(Style::Exact, model, &state) {
            work += 100 + value.len();
            seen.entry(name).or_default().insert(FxBuildHasher.hash_one(value));
        }
        for queue in state.queues(&model.typed) {
            let is_mailbox = queue[0].channel(&model.typed).1.is_none();
            let receiver = model.typed.instance_name(queue[0].receiver);
            let sender = model.typed.instance_name(queue[0].sender);
            let name =
                if is_mailbox { format!("{receiver}.inbox") } else { format!("{receiver}.inbox_from({sender})") };
            work += 100 + 10 * queue.len();
            seen.entry(name).or_default().insert(FxBuildHasher.hash_one(queue));
        }
    }
    let counts = seen.into_iter().map(|(name, values)| (name, values.len())).filter(|(_, count)| *count > 1);
    counts.sorted_by_key(|(_, count)| std::cmp::Reverse(*count)).take(6).collect()
}
