//! The graph of every reachable state and step.

use super::{edges, quoted};
use crate::describe;
use crate::goals::{Plan, Subject};
use crate::limits::GaveUp;
use crate::load::Loaded;
use crate::model::Style;
use crate::replay::Replayer;
use crate::semantics::{State, Target};
use indexmap::IndexSet;
use itertools::Itertools;

const WRONG: &str = "color=red3, fontcolor=red3, penwidth=2";

/// A line for each instance and each message.
fn contents(model: &Loaded, state: &State) -> Vec<String> {
    let line = |instance| {
        let variables = describe::variables(Style::Exact, model, state, instance);
        let text = variables.iter().map(|(name, value)| format!("{name} = {value}")).join(", ");
        match model.typed.actor_of(instance).unnamed {
            _ if text.is_empty() => None,
            true => Some(text),
            false => Some(format!("{}: {text}", model.typed.instance_name(instance))),
        }
    };
    let mail = state.mail.iter().map(|mail| describe::envelope(Style::Exact, model, mail).to_string());
    (0..state.locals.len()).filter_map(line).chain(mail).collect()
}

fn violations(model: &Loaded, plan: &Plan, replayer: &mut Replayer, state: &State) -> Result<Vec<String>, GaveUp> {
    let mut lines = Vec::new();
    for &(id, _) in &plan.items {
        if let Some(goal) = plan.goal(Subject::Property(id))
            && !plan.is_witness(goal)
            && replayer.in_state(goal, state)?.is_some()
        {
            lines.push(format!("violates {}", model.typed.properties[id].name));
        }
    }
    Ok(lines)
}

pub fn graph(model: &Loaded, plan: &Plan, mut replayer: Replayer, most: u64) -> Result<Vec<String>, GaveUp> {
    let mut states = IndexSet::<State>::new();
    let require_room = |states: &IndexSet<State>| match states.len() as u64 <= most {
        true => Ok(()),
        false => Err(GaveUp::TooLarge(None, format!("there are more than {most} states"))),
    };
    replayer.find_start(|replayer, start| {
        if let Target::State(state) = start
            && replayer.broken_bound(&state)?.is_none()
        {
            states.insert(state);
        }
        require_room(&states).map(|()| None::<()>)
    })?;
    let initial = states.len();
    let mut lines = Vec::new();
    let mut steps = Vec::new();
    let mut next = 0;
    while let Some(state) = states.get_index(next).cloned() {
        let violations = violations(model, plan, &mut replayer, &state)?;
        let styles = [(next < initial).then_some("peripheries=2"), (!violations.is_empty()).then_some(WRONG)];
        let styles = styles.iter().flatten().map(|style| format!(", {style}")).join("");
        lines.push(format!("s{next} [label={}{styles}]", quoted([contents(model, &state), violations].concat())));
        for (at, step) in replayer.transitions(&state)?.iter().enumerate() {
            let mut dead_end = |label: &str, style: &str| {
                lines.push(format!("s{next}_{at} [label={}, {style}]", quoted([label])));
                format!("s{next}_{at}")
            };
            let end = match (replayer.target(step)?, &step.target) {
                (Some(state), _) => format!("s{}", states.insert_full(state.clone()).0),
                (None, Target::Failure(failure)) => dead_end(&failure.message, WRONG),
                (None, _) => dead_end("cut", "style=dashed"),
            };
            steps.push((format!("s{next}"), end, describe::labelled(Style::Exact, model, &step.label).headline()));
        }
        require_room(&states)?;
        next += 1;
    }
    Ok(lines.into_iter().chain(edges(steps)).collect())
}
