//! Warnings about a well-typed model, given before the search.

use super::exhaustive::uncovered;
use crate::model::{Expr, ExprKind, Function, Model, Node, Pattern, Rule, StmtKind, Trigger, Value, reachable};
use crate::source::Diagnostic;
use crate::syntax::ast;

pub fn check(model: &Model, messages: &[(&ast::Variant, bool)]) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    let formulas =
        model.properties.iter().map(|property| &property.formula).chain(&model.initially).chain(model.conditions());
    let code = model.functions.iter().flat_map(Function::nodes).chain(model.rules.iter().flat_map(Rule::nodes));
    for node in reachable(&[], code.chain(formulas.map(|formula| Node::Expr(&formula.expr)))) {
        warnings.extend(match (node, node.stmt()) {
            // One with a guard that has no text is a `let`, which may fail as the statement does.
            (Node::Expr(Expr { kind: ExprKind::Match(patterns), args, .. }), _)
                if args.get(1).is_none_or(|guard| guard.span != Default::default()) =>
            {
                inexhaustive(&args[0], patterns.iter().zip(args[1..].iter().step_by(2)))
            }
            (_, Some(StmtKind::Match(subject, arms))) => inexhaustive(subject, arms.iter().map(|arm| (&arm.0, &arm.1))),
            _ => None,
        });
    }
    let sent = passed(model, |stmt| if let StmtKind::Send(message, _) = stmt { Some(message) } else { None });
    let emitted = passed(model, |stmt| if let StmtKind::Emit(message) = stmt { Some(message) } else { None });
    for (tag, (variant, _)) in messages.iter().enumerate().filter(|(tag, _)| !sent[*tag] && !emitted[*tag]) {
        let name = &model.message.variants()[tag].name;
        warnings.push(
            Diagnostic::warning(variant.name.span, format!("`{name}` is never sent")).help("send it, or remove it"),
        );
    }
    for (id, rule) in model.rules.iter().enumerate() {
        let Trigger::Message { pattern, .. } = &rule.trigger else { continue };
        if model.actors[rule.actor].is_monitor()
            && !(0..emitted.len()).any(|tag| emitted[tag] && pattern.admits(tag, crate::model::Params::NONE))
        {
            let warning =
                Diagnostic::warning(rule.span, format!("this handler never runs: nothing emits `{}`", rule.name));
            warnings.push(warning.help("a monitor sees only `emit`, not `send`"));
        } else if is_hidden(model, id) {
            let warning =
                Diagnostic::warning(rule.span, "this line is unreachable: earlier ones take all that it matches");
            warnings.push(warning.help("the first line that matches decides, so move it up or remove it"));
        }
    }
    warnings
}

fn is_true(guard: &Expr) -> bool {
    matches!(guard.kind, ExprKind::Literal(Value::Int(1)))
}

fn inexhaustive<'a>(subject: &Expr, arms: impl Iterator<Item = (&'a Pattern, &'a Expr)>) -> Option<Diagnostic> {
    let missing =
        uncovered(arms.filter(|(_, guard)| is_true(guard)).map(|(pattern, _)| pattern), &Pattern::Wild, &subject.ty)
            .ok()??;
    Some(
        Diagnostic::warning(subject.span, "this `match` does not cover every value")
            .help(format!("add an arm for `{missing}`")),
    )
}

/// For each message, whether one of the picked statements can pass it on.
fn passed(model: &Model, pick: fn(&StmtKind) -> Option<&Expr>) -> Vec<bool> {
    let mut found = vec![false; model.reliable.len()];
    let mut forwards = false;
    for message in model.code().filter_map(Node::stmt).filter_map(pick) {
        match message.kind {
            ExprKind::Build(tag) => found[tag] = true,
            _ => forwards = true,
        }
    }
    // A message that is passed as a value can be any that is made anywhere.
    for e in model.code().filter_map(Node::expr).filter(|e| forwards && e.ty.holds(&|ty| ty.fits(&model.message))) {
        match e.kind {
            ExprKind::Build(tag) if e.ty.fits(&model.message) => found[tag] = true,
            ExprKind::Constant(_) | ExprKind::All => found.fill(true),
            _ => {}
        }
    }
    found
}

/// Whether, in each behavior where a line applies, earlier lines without guards take all its messages.
fn is_hidden(model: &Model, id: usize) -> bool {
    let rule = &model.rules[id];
    let actor = &model.actors[model.rules[id].actor];
    let Trigger::Message { pattern, from, .. } = &rule.trigger else { return false };
    let applies = |rule: &Rule, tag| rule.behavior.as_ref().is_none_or(|behavior| behavior.0 == tag);
    (0..actor.behaviors.len().max(1)).filter(|&tag| applies(rule, tag)).all(|tag| {
        let earlier =
            model.rules[actor.rules.start..id].iter().filter(|other| applies(other, tag) && is_true(&other.guard));
        let patterns = earlier.filter_map(|other| match &other.trigger {
            Trigger::Message { pattern, from: sender, .. }
                if sender.is_none_or(|sender| from.is_some_and(|own| own.1 == sender.1)) =>
            {
                Some(pattern)
            }
            _ => None,
        });
        matches!(uncovered(patterns, pattern, &model.message), Ok(None))
    })
}
