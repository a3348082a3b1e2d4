//! The graphs that a model's text shows: its behaviors, and who sends what to whom.

use super::{edges, quoted};
use crate::load::Loaded;
use crate::model::{
    Actor, BEHAVIOR, Expr, ExprKind, Hook, Model, Node, Params, Reaction, Rule, StmtKind, Trigger, reachable,
};
use itertools::Itertools;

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

fn statements<'a>(model: &'a Model, rule: &'a Rule) -> impl Iterator<Item = &'a StmtKind> {
    reachable(&model.functions, rule.nodes()).filter_map(Node::stmt)
}

/// Each behavior that a rule can run in, with each that it can lead to. `None` is a stop.
fn changes(model: &Model, rule: &Rule) -> Vec<(usize, Option<usize>)> {
    let count = model.actors[rule.actor].behaviors.len().max(1);
    let sources = match (&rule.behavior, &rule.trigger) {
        (Some((tag, _)), _) => *tag..tag + 1,
        (None, Trigger::Hook(Hook::Init | Hook::Restart)) => 0..1,
        (None, _) => 0..count,
    };
    let ends = statements(model, rule).flat_map(|stmt| match stmt {
        StmtKind::Become(behavior) => tags(behavior).into_iter().map(Some).collect(),
        StmtKind::Stop => vec![None],
        _ => Vec::new(),
    });
    let ends = ends.collect_vec();
    let has_code = rule.reaction().is_none_or(|reaction| reaction == Reaction::Handle);
    if ends.is_empty() && has_code && (rule.behavior.is_some() || count == 1) {
        return sources.map(|tag| (tag, Some(tag))).collect();
    }
    sources.cartesian_product(ends).collect()
}

fn cluster(model: &Model, id: usize, actor: &Actor) -> Vec<String> {
    let node = |tag: Option<usize>| tag.map_or(format!("b{id}_stopped"), |tag| format!("b{id}_{tag}"));
    let mut lines = vec![format!("subgraph cluster_{id} {{ label={}", quoted([&actor.sort.name]))];
    let names = actor.fields[BEHAVIOR].ty.variants().iter().map(|variant| &variant.name[..]);
    for (tag, name) in names.take(actor.behaviors.len()).pad_using(1, |_| "running").enumerate() {
        let is_waiting = actor.behaviors.get(tag).is_some_and(|behavior| behavior.waiting);
        let label = quoted([name].into_iter().chain(is_waiting.then_some("(waiting)")));
        lines.push(format!("{} [label={label}, peripheries={}]", node(Some(tag)), 1 + usize::from(tag == 0)));
    }
    let mut found = Vec::new();
    let mut can_stop = false;
    for rule in model.rules[actor.rules.clone()].iter().filter(|rule| rule.is_written) {
        let label = match rule.trigger {
            Trigger::Message { .. } => format!("on {}", rule.name),
            Trigger::Timeout(_) => format!("on timeout {}", rule.name),
            Trigger::Action { .. } | Trigger::Hook(_) => rule.name.clone(),
        };
        for (from, to) in changes(model, rule) {
            can_stop |= to.is_none();
            found.push((node(Some(from)), node(to), label.clone()));
        }
    }
    lines.extend(can_stop.then(|| format!("{} [label=stopped, style=dashed]", node(None))));
    lines.extend(edges(found).chain(["}".into()]));
    lines
}

pub fn behaviors(model: &Loaded) -> Vec<String> {
    let actors = model
        .typed
        .actors
        .iter()
        .enumerate()
        .filter(|(id, actor)| !actor.is_monitor() && model.typed.partition_kept_by(*id).is_none());
    actors.flat_map(|(id, actor)| cluster(&model.typed, id, actor)).collect()
}

/// The monitors that may have a handler for what is emitted.
fn watchers(model: &Model, message: &Expr) -> Vec<usize> {
    let emitted = tags(message);
    let watches = |rule: &&Rule| match &rule.trigger {
        Trigger::Message { pattern, .. } if model.actors[rule.actor].is_monitor() => {
            emitted.is_empty() || emitted.iter().any(|&tag| pattern.admits(tag, Params::NONE))
        }
        _ => false,
    };
    model.rules.iter().filter(watches).map(|rule| rule.actor).collect()
}

pub fn messages(model: &Loaded) -> Vec<String> {
    let typed = &model.typed;
    let names = |message: &Expr| {
        let known = tags(message).into_iter().map(|tag| typed.message.variants()[tag].name.clone());
        known.pad_using(1, |_| model.sources.quote(message.span)).collect_vec()
    };
    let mut found = Vec::new();
    for rule in &typed.rules {
        for stmt in statements(typed, rule) {
            let (receivers, labels) = match stmt {
                StmtKind::Send(message, to) => {
                    (Vec::from_iter(to.element().sort().map(|sort| sort.id)), names(message))
                }
                StmtKind::Spawn { actor, .. } => (vec![actor.id], vec!["(spawns)".into()]),
                StmtKind::Emit(message) => (watchers(typed, message), names(message)),
                _ => continue,
            };
            for (to, label) in receivers.into_iter().cartesian_product(labels) {
                found.push((format!("a{}", rule.actor), format!("a{to}"), label));
            }
        }
    }
    let node = |(id, actor): (usize, &Actor)| {
        let name = &actor.sort.name;
        let (label, style) = match actor.sort.written_size {
            _ if actor.is_monitor() => (name.clone(), ", style=dashed"),
            Some(_) => (format!("{name}[{}]", actor.sort.count()), ", shape=box3d"),
            None => (name.clone(), ""),
        };
        format!("a{id} [label={}{style}]", quoted([label]))
    };
    let written = typed.actors.iter().enumerate().filter(|(id, _)| typed.partition_kept_by(*id).is_none());
    written.map(node).chain(edges(found)).collect()
}
