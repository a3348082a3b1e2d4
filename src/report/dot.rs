//! A model as a graph, in Graphviz's DOT.

use crate::describe;
use crate::engine::Options;
use crate::goals::{Plan, Subject, select_safety};
use crate::limits::GaveUp;
use crate::load::{Diagnostics, Loaded};
use crate::model::{BEHAVIOR, Expr, ExprKind, Hook, Node, Reaction, Rule, StmtKind, Trigger, reachable};
use crate::replay::Replayer;
use crate::semantics::{State, Target};
use crate::source::{Diagnostic, printable};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

const DEFAULT_STATES: u64 = 500;
const WRONG: &str = "color=red3, fontcolor=red3, penwidth=2";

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
    found.into_iter().for_each(|(from, to, label)| _ = labels.entry((from, to)).or_default().insert(label));
    labels.into_iter().map(|((from, to), labels)| format!("{from} -> {to} [label={}]", quoted(labels)))
}

/// The variants that an expression can have, as far as its form shows.
fn tags(e: &Expr) -> Vec<usize> {
    match (&e.kind, e.value()) {
        (_, Some(value)) => vec![value.tag()],
        (ExprKind::Build(tag), _) => vec![*tag],
        (ExprKind::Checked, _) => tags(&e.args[0]),
        (ExprKind::If, _) => e.args[1..].iter().flat_map(tags).collect(),
        _ => Vec::new(),
    }
}

/// The model as DOT. A state graph is refused past `options.max_states`, which here is 500 by default.
pub fn graph(model: &Loaded, drawing: Drawing, options: &Options) -> Result<String, Diagnostics> {
    let lines = match drawing {
        Drawing::Behaviors => behavior_graph(model),
        Drawing::Messages => message_graph(model),
        Drawing::States => options.within_limits(model, |budget| {
            let safety = select_safety(&model.typed, &options.properties, "a graph shows only invariants")?;
            let plan = Plan::unreduced(&model.typed, &safety)?;
            let replayer = Replayer::new(model, &plan.formulas, &budget);
            state_graph(model, &plan, replayer, options.max_states.unwrap_or(DEFAULT_STATES)).map_err(|gave_up| {
                Diagnostic::error(None, describe::stop_reason(model, gave_up, budget).to_string())
                    .help("make the model smaller with -p or --bound, or raise --max-states")
            })
        })?,
    };
    let style = "graph [fontname=Helvetica]\n  node [shape=box, style=rounded, fontname=Helvetica, fontsize=11]\n  edge [fontname=Helvetica, fontsize=10]";
    Ok(format!("digraph {{\n  {style}\n{}}}\n", lines.iter().map(|line| format!("  {line}\n")).join("")))
}

fn state_graph(model: &Loaded, plan: &Plan, mut replayer: Replayer, most: u64) -> Result<Vec<String>, GaveUp> {
    let mut states = IndexSet::<State>::new();
    let mut lines = Vec::new();
    let mut steps = Vec::new();
    let has_room = |states: &IndexSet<State>| {
        if states.len() as u64 <= most {
            Ok(())
        } else {
            Err(GaveUp::TooLarge(None, format!("there are more than {most} states")))
        }
    };
    replayer.find_start(|replayer, start| {
        if let Target::State(state) = start
            && replayer.broken_bound(&state)?.is_none()
        {
            states.insert(state);
        }
        has_room(&states).map(|()| None::<()>)
    })?;
    let initial = states.len();
    let mut next = 0;
    while let Some(state) = states.get_index(next).cloned() {
        let mut label = (0..state.locals.len())
            .filter_map(|instance| {
                let variables = describe::variables(model, &state, instance)
                    .iter()
                    .map(|(name, value)| format!("{name} = {value}"))
                    .join(", ");
                let owner = if model.typed.actor_of(instance).unnamed {
                    String::new()
                } else {
                    model.typed.instance_name(instance) + ": "
                };
                (!variables.is_empty()).then(|| owner + &variables)
            })
            .chain(state.mail.iter().map(|mail| describe::envelope(model, mail).to_string()))
            .collect_vec();
        let known = label.len();
        for &(id, _) in &plan.items {
            if let Some(goal) = plan.goal(Subject::Property(id))
                && !plan.is_witness(goal)
                && replayer.in_state(goal, &state)?.is_some()
            {
                label.push(format!("violates {}", model.typed.properties[id].name));
            }
        }
        let style = [(next < initial).then_some("peripheries=2"), (label.len() > known).then_some(WRONG)];
        lines.push(format!(
            "s{next} [label={}{}]",
            quoted(label),
            style.iter().flatten().map(|style| format!(", {style}")).join("")
        ));
        for (at, step) in replayer.transitions(&state)?.iter().enumerate() {
            let end = match (replayer.target(step)?, &step.target) {
                (Some(state), _) => format!("s{}", states.insert_full(state.clone()).0),
                (None, target) => {
                    let (label, style) = if let Target::Failure(failure) = target {
                        (&failure.message[..], WRONG)
                    } else {
                        ("cut", "style=dashed")
                    };
                    lines.push(format!("s{next}_{at} [label={}, {style}]", quoted([label])));
                    format!("s{next}_{at}")
                }
            };
            steps.push((format!("s{next}"), end, describe::labelled(model, &step.label).headline()));
        }
        has_room(&states)?;
        next += 1;
    }
    Ok(lines.into_iter().chain(edges(steps)).collect())
}

fn statements<'a>(model: &'a Loaded, rule: &'a Rule) -> impl Iterator<Item = &'a StmtKind> {
    reachable(&model.typed.functions, rule.nodes()).filter_map(Node::stmt)
}

fn behavior_graph(model: &Loaded) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, actor) in model.typed.actors.iter().enumerate().filter(|(_, actor)| !actor.is_monitor()) {
        lines.push(format!("subgraph cluster_{id} {{ label={}", quoted([&actor.sort.name])));
        let names =
            actor.fields[BEHAVIOR].ty.variants().iter().map(|variant| &variant.name[..]).take(actor.behaviors.len());
        let count = actor.behaviors.len().max(1);
        let mut found = Vec::new();
        for (tag, name) in names.pad_using(1, |_| "running").enumerate() {
            let is_waiting = actor.behaviors.get(tag).is_some_and(|behavior| behavior.waiting);
            lines.push(format!(
                "b{id}_{tag} [label={}, peripheries={}]",
                quoted([name].into_iter().chain(is_waiting.then_some("(waiting)"))),
                1 + usize::from(tag == 0)
            ));
        }
        for rule in &model.typed.rules[actor.rules.clone()] {
            let mut ends = statements(model, rule)
                .flat_map(|stmt| match stmt {
                    StmtKind::Become(behavior) => tags(behavior).iter().map(|tag| format!("b{id}_{tag}")).collect(),
                    StmtKind::Stop => vec![format!("b{id}_stopped")],
                    _ => Vec::new(),
                })
                .peekable();
            let is_loop = ends.peek().is_none()
                && rule.reaction().is_none_or(|reaction| reaction == Reaction::Handle)
                && (rule.behavior.is_some() || count == 1);
            let ends = ends.collect_vec();
            let label = if rule.reaction().is_some() { format!("on {}", rule.name) } else { rule.name.clone() };
            let is_init = matches!(rule.trigger, Trigger::Hook(Hook::Init | Hook::Restart));
            for from in rule
                .behavior
                .as_ref()
                .map_or(0..if is_init { 1 } else { count }, |(tag, _)| *tag..tag + 1)
                .map(|tag| format!("b{id}_{tag}"))
            {
                found.extend(
                    ends.iter().chain(is_loop.then_some(&from)).map(|to| (from.clone(), to.clone(), label.clone())),
                );
            }
        }
        lines.extend(
            found
                .iter()
                .any(|edge| edge.1.ends_with("stopped"))
                .then(|| format!("b{id}_stopped [label=stopped, style=dashed]")),
        );
        lines.extend(edges(found).chain(["}".into()]));
    }
    lines
}

fn message_graph(model: &Loaded) -> Vec<String> {
    let typed = &model.typed;
    let mut found = Vec::new();
    let names = |message: &Expr| {
        tags(message)
            .into_iter()
            .map(|tag| typed.message.variants()[tag].name.clone())
            .pad_using(1, |_| model.sources.quote(message.span))
            .collect_vec()
    };
    for rule in &typed.rules {
        let mut add = |to: usize, labels: Vec<String>| {
            found.extend(labels.into_iter().map(|label| (format!("a{}", rule.actor), format!("a{to}"), label)))
        };
        for stmt in statements(model, rule) {
            match stmt {
                StmtKind::Send(message, to) => {
                    to.element().sort().into_iter().for_each(|sort| add(sort.id, names(message)))
                }
                StmtKind::Spawn { actor, .. } => add(actor.id, vec!["(spawns)".into()]),
                StmtKind::Emit(message) => {
                    let emitted = tags(message);
                    let watches = |other: &&Rule| matches!(&other.trigger, Trigger::Message { pattern, .. } if emitted.is_empty() || emitted.iter().any(|&tag| pattern.admits(tag, crate::model::Params::NONE)));
                    typed
                        .rules
                        .iter()
                        .filter(|other| typed.actors[other.actor].is_monitor())
                        .filter(watches)
                        .for_each(|other| add(other.actor, names(message)));
                }
                _ => {}
            }
        }
    }
    let nodes = typed.actors.iter().enumerate().map(|(id, actor)| {
        let name = &actor.sort.name;
        let many = actor.sort.written_size.is_some();
        let style = if actor.is_monitor() {
            ", style=dashed"
        } else if many {
            ", shape=box3d"
        } else {
            ""
        };
        format!(
            "a{id} [label={}{style}]",
            quoted([if many { format!("{name}[{}]", actor.sort.count()) } else { name.clone() }])
        )
    });
    nodes.chain(edges(found)).collect()
}
