//! Why a step, or a start, is none of a spec's.

use super::note;
use crate::eval::{Evaluator, Misfit, Query};
use crate::limits::GaveUp;
use crate::load::Loaded;
use crate::model::{BEHAVIOR, Model, Style, Value};
use crate::outcome::Note;
use indexmap::IndexMap;
use itertools::Itertools;

/// How many of an action's branches a note names.
const MAX_NAMED: usize = 3;

/// Each of the spec's variables, with its value in a mapped state.
fn variables(spec: &Model, state: &Value) -> IndexMap<String, String> {
    let fields = spec.actors[0].fields[BEHAVIOR + 1..].iter().zip(state.items());
    fields.map(|(field, value)| (field.name.clone(), value.written(&field.ty, Style::Readable))).collect()
}

/// What some branches do instead, the nearest first.
fn instead<'b>(spec: &Model, wanted: &Value, branches: impl Iterator<Item = &'b Misfit>) -> Option<String> {
    let wanted_values = variables(spec, wanted);
    let describe = |branch: &Misfit| match branch {
        Misfit::RuledOut(state) if state == wanted => {
            (0, "would fit, but the spec's `initially` or `assume` rules that out".into())
        }
        Misfit::RuledOut(_) => (usize::MAX, "is ruled out by the spec's `initially` or `assume`".into()),
        Misfit::Gives(state) => {
            let others = variables(spec, state).into_iter().filter(|(name, value)| wanted_values[name] != *value);
            let others = others.map(|(name, value)| format!("{name} = {value}")).collect_vec();
            (others.len(), format!("gives {}", others.join(", ")))
        }
        Misfit::Fails(failure) => (usize::MAX, format!("fails ({})", failure.message)),
        Misfit::Stops => (usize::MAX, "stops".into()),
    };
    let ways =
        branches.map(describe).unique().sorted_by_key(|(distance, _)| *distance).map(|(_, text)| text).collect_vec();
    let more = (ways.len() > MAX_NAMED).then(|| format!("{} more", ways.len() - MAX_NAMED));
    (!ways.is_empty()).then(|| ways.into_iter().take(MAX_NAMED).chain(more).join("; or "))
}

/// For a `refines` formula that is false in what the evaluator holds.
pub fn misfit(model: &Loaded, evaluator: &mut Evaluator, query: &Query, spec: usize) -> Result<Vec<Note>, GaveUp> {
    let spec = &model.typed.specs[spec];
    let shown = |text: &str, state: &Value| Note { values: variables(spec, state), ..note(model, text, None) };
    let notes = evaluator.ask_spec(query, |runner, now, before| {
        let branches = runner.branches(before)?;
        let Some(before) = before else {
            let starts = instead(spec, now, branches.iter().map(|(_, branch)| branch));
            let why =
                starts.map_or("the spec has no initial state".into(), |starts| format!("the spec's start {starts}"));
            return Ok(vec![
                shown("the first state maps to no initial state of the spec", now),
                note(model, why, None),
            ]);
        };
        let mut notes = vec![
            shown("before the last step, the mapped state is", before),
            shown("after it, the mapped state is one that no action of the spec leads to", now),
        ];
        for (id, action) in spec.rules.iter().enumerate().filter(|(_, rule)| rule.fairness().is_some()) {
            let own = branches.iter().filter(|(rule, _)| *rule == Some(id)).map(|(_, branch)| branch);
            let why = instead(spec, now, own).unwrap_or("is not enabled".into());
            notes.push(note(model, format!("`{}` {why}", action.name), action.span));
        }
        Ok(notes)
    });
    Ok(notes?.unwrap_or_default())
}
