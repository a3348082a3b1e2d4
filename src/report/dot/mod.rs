//! A model as a graph, in Graphviz's DOT.

mod code;
mod states;

use crate::describe;
use crate::engine::Options;
use crate::goals::{Plan, select_safety};
use crate::load::{Diagnostics, Loaded};
use crate::replay::Replayer;
use crate::source::{Diagnostic, printable};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

const DEFAULT_STATES: u64 = 500;

const STYLE: [&str; 3] = [
    "graph [fontname=Helvetica]",
    "node [shape=box, style=rounded, fontname=Helvetica, fontsize=11]",
    "edge [fontname=Helvetica, fontsize=10]",
];

/// What to draw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Drawing {
    /// Every reachable state and step, for a small model.
    #[default]
    States,
    /// Each actor's behaviors, and what changes them.
    Behaviors,
    /// Who sends what to whom.
    Messages,
}

/// A DOT string, with each line flush left.
fn quoted<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> String {
    let lines = lines
        .into_iter()
        .map(|line| printable(line.as_ref()).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"));
    format!("\"{}\"", lines.map(|line| line + "\\l").join(""))
}

/// One edge for each pair of ends, with all its labels.
fn edges(found: impl IntoIterator<Item = (String, String, String)>) -> impl Iterator<Item = String> {
    let mut labels = IndexMap::<_, IndexSet<String>>::new();
    for (from, to, label) in found {
        labels.entry((from, to)).or_default().insert(label);
    }
    labels.into_iter().map(|((from, to), labels)| format!("{from} -> {to} [label={}]", quoted(labels)))
}

/// The model as DOT. A state graph is refused past `options.max_states`, which here is 500 by default.
pub fn graph(model: &Loaded, drawing: Drawing, options: &Options) -> Result<String, Diagnostics> {
    let lines = match drawing {
        Drawing::Behaviors => code::behaviors(model),
        Drawing::Messages => code::messages(model),
        Drawing::States => options.within_limits(model, |budget| {
            let safety = select_safety(&model.typed, &options.properties, "a graph shows only invariants")?;
            let plan = Plan::unreduced(&model.typed, &safety)?;
            let replayer = Replayer::new(model, &plan.formulas, budget);
            states::graph(model, &plan, replayer, options.max_states.unwrap_or(DEFAULT_STATES)).map_err(|gave_up| {
                Diagnostic::error(None, describe::stop_reason(model, gave_up, budget).to_string())
                    .help("make the model smaller with -p or --bound, or raise --max-states")
            })
        })?,
    };
    let lines = STYLE.map(String::from).into_iter().chain(lines);
    Ok(format!("digraph {{\n{}}}\n", lines.map(|line| format!("  {line}\n")).join("")))
}
