//! Declarations, and the members of actors.

use super::ast::*;
use super::expr::{binders, domain, expr, pattern};
use super::input::{
    Input, Parsed, Role, braced, clause, expect, failure, items, list, lower_name, optional_list, string, upper_name,
    word,
};
use super::stmt::body;
use super::world::{fault_limit, network, partition, refinement};
use crate::source::Diagnostic;
use nom::Parser;
use nom::combinator::opt;
use nom::sequence::{delimited, preceded};

pub const KEYWORDS: [&str; 42] = [
    "import",
    "param",
    "const",
    "type",
    "opaque",
    "enum",
    "struct",
    "message",
    "reliable",
    "fn",
    "network",
    "crash",
    "restart",
    "actor",
    "monitor",
    "initially",
    "bound",
    "allow",
    "invariant",
    "step",
    "quiescent",
    "reachable",
    "ltl",
    "ctl",
    "law",
    "let",
    "var",
    "durable",
    "init",
    "on",
    "ignore",
    "defer",
    "action",
    "fair",
    "strong",
    "idle",
    "behavior",
    "waiting",
    "partition",
    "assume",
    "refines",
    "timer",
];

pub(super) fn starts_declaration(input: Input) -> bool {
    KEYWORDS.contains(&input.token().text)
}

pub fn declarations(input: Input) -> Parsed<Vec<Decl>> {
    let (rest, declarations) = items(input, declaration, starts_declaration)?;
    if rest.at("}") {
        return Err(failure(Diagnostic::error(rest.token().span, "this `}` closes nothing").help("remove it")));
    }
    Ok((rest, declarations))
}

fn members(input: Input) -> Parsed<Vec<Decl>> {
    braced(input, declaration, starts_declaration)
}

fn declaration(start: Input) -> Parsed<Decl> {
    let after = start.next();
    let then = |keyword| expect(keyword)(after).map(|(rest, ())| rest);
    let (rest, kind) = match start.token().text {
        "import" => string.map(DeclKind::Import).parse(after)?,
        "param" | "const" => constant(after, start.at("param"))?,
        "type" => {
            (upper_name, preceded(expect("="), domain)).map(|(name, ty)| DeclKind::Alias(name, ty)).parse(after)?
        }
        "opaque" => (upper_name, delimited(expect("["), expr, expect("]")))
            .map(|(name, size)| DeclKind::Opaque(name, size))
            .parse(after)?,
        "enum" => (upper_name, preceded(expect("{"), list("}", variant)))
            .map(|(name, variants)| DeclKind::Enum(name, variants))
            .parse(after)?,
        "struct" => (upper_name, preceded(expect("{"), list("}", param)))
            .map(|(name, fields)| DeclKind::Struct(Variant { name, fields }))
            .parse(after)?,
        "message" => variant.map(|variant| DeclKind::Message { variant, reliable: false }).parse(after)?,
        "reliable" => variant.map(|variant| DeclKind::Message { variant, reliable: true }).parse(then("message")?)?,
        "fn" => function(after)?,
        "network" => network.map(DeclKind::Network).parse(after)?,
        "crash" => fault(after, FaultKind::Crash)?,
        "restart" => fault(after, FaultKind::Restart)?,
        "partition" => upper_name(after).and_then(|(rest, family)| partition(rest, family))?,
        "assume" => expr.map(DeclKind::Assume).parse(after)?,
        "refines" if after.next().at(":") => refinement(after)?,
        "timer" => lower_name.map(DeclKind::Timer).parse(after)?,
        "actor" => actor(after)?,
        "monitor" => (upper_name, members)
            .map(|(name, members)| {
                DeclKind::Actor(Actor { name, population: Population::Monitor, params: Vec::new(), members })
            })
            .parse(after)?,
        "initially" => expr.map(DeclKind::Initially).parse(after)?,
        "bound" => expr.map(DeclKind::Bound).parse(after)?,
        "allow" => (then("deadlock")?, DeclKind::AllowDeadlock),
        "let" => variable(after, Storage::Let)?,
        "var" => variable(after, Storage::Var)?,
        "durable" => variable(then("var")?, Storage::Durable)?,
        "init" => hook(after, Hook::Init)?,
        "on" if after.at("crash") => hook(after.next(), Hook::Crash)?,
        "on" if after.at("restart") => hook(after.next(), Hook::Restart)?,
        "on" if is_timeout(after) => timeout(after.next())?,
        "on" => handler(after)?,
        "ignore" => pass_over(after, Reaction::Ignore)?,
        "defer" => pass_over(after, Reaction::Defer)?,
        "action" => action(after, Fairness::Plain)?,
        "fair" => action(then("action")?, Fairness::Weak)?,
        "strong" => action(expect("action")(then("fair")?)?.0, Fairness::Strong)?,
        "idle" => action(then("action")?, Fairness::Idle)?,
        "behavior" => behavior(after, false)?,
        "waiting" => behavior(then("behavior")?, true)?,
        text => match PropertyKind::ALL.into_iter().find(|kind| kind.keyword() == text) {
            Some(kind) => property(after, kind)?,
            None => {
                let error = start.unexpected("a declaration");
                return Err(failure(if error.help.is_none() { error.suggest(text, KEYWORDS) } else { error }));
            }
        },
    };
    Ok((rest, Decl { kind, doc: start.token().doc.clone(), span: rest.since(start) }))
}

fn property(input: Input, kind: PropertyKind) -> Parsed<DeclKind> {
    if !input.next().at(":") {
        let error = Diagnostic::error(input.token().span, "a property needs a name");
        return Err(failure(error.help(format!("write `{} some_name: …`", kind.keyword()))));
    }
    (lower_name, preceded(expect(":"), expr))
        .map(|(name, formula)| DeclKind::Property(kind, name, formula))
        .parse(input)
}

fn constant(input: Input, is_param: bool) -> Parsed<DeclKind> {
    let (input, (name, ty, (), value)) = (upper_name, clause(":", domain), expect("="), expr).parse(input)?;
    let (rest, condition) = if is_param { clause("where", expr).parse(input)? } else { (input, None) };
    Ok((rest, DeclKind::Constant(Constant { is_param, name, ty, value, condition })))
}

fn param(input: Input) -> Parsed<Param> {
    (lower_name, expect(":"), domain, clause("=", expr))
        .map(|(name, (), ty, default)| Param { name, ty, default })
        .parse(input)
}

pub fn variant(input: Input) -> Parsed<Variant> {
    (upper_name, optional_list(param)).map(|(name, fields)| Variant { name, fields }).parse(input)
}

fn function(input: Input) -> Parsed<DeclKind> {
    let (input, name) = lower_name(input)?;
    let (input, type_params) = type_params(input)?;
    let (input, ((), params, result)) = (expect("("), list(")", param), clause("->", domain)).parse(input)?;
    if result.is_none() && (input.at("=") || input.at(":")) {
        let error = Diagnostic::error(input.token().span, "a function with a result needs its type");
        return Err(failure(error.help("write `-> Type` after the parameters")));
    }
    let (rest, body) = body(input, result.is_some())?;
    Ok((rest, DeclKind::Function(Function { name, type_params, params, result, body })))
}

fn type_params(input: Input) -> Parsed<Vec<Name>> {
    if !input.at("<") {
        return Ok((input, Vec::new()));
    }
    let (rest, names) = list(">", upper_name)(input.mark(Role::Angle).next())?;
    rest.previous().mark(Role::Angle);
    Ok((rest, names))
}

fn fault(input: Input, kind: FaultKind) -> Parsed<DeclKind> {
    let (input, actor) = upper_name(input)?;
    let most = preceded(expect("most"), fault_limit);
    let (rest, limit) = clause("at", most).parse(input)?;
    Ok((rest, DeclKind::Fault { kind, actor, limit: limit.unwrap_or(FaultLimit::Unlimited) }))
}

fn actor(input: Input) -> Parsed<DeclKind> {
    let size = (opt((word("at"), expect("most"))), expr, expect("]")).map(|(spawned, size, ())| {
        if spawned.is_some() { Population::Spawned(size) } else { Population::Family(size) }
    });
    let (rest, (name, population, params, members)) =
        (upper_name, clause("[", size), optional_list(param), members).parse(input)?;
    Ok((rest, DeclKind::Actor(Actor { name, population: population.unwrap_or(Population::Single), params, members })))
}

fn variable(input: Input, storage: Storage) -> Parsed<DeclKind> {
    let (input, (name, ty)) = (lower_name, clause(":", domain)).parse(input)?;
    if !input.at("=") {
        let error = Diagnostic::error(name.span, format!("`{}` needs an initial value", name.text));
        return Err(failure(error.help("add `= value`, or `= any …` to try several")));
    }
    expr(input.next()).map(|(rest, value)| (rest, DeclKind::Variable(Variable { storage, name, ty, value })))
}

fn hook(input: Input, hook: Hook) -> Parsed<DeclKind> {
    body(input, false).map(|(rest, body)| (rest, DeclKind::Hook(hook, body)))
}

pub fn sender(input: Input) -> Parsed<(Name, Option<Name>)> {
    (lower_name, clause(":", upper_name)).parse(input)
}

/// The word `timeout` alone is a pattern that binds the message.
fn is_timeout(input: Input) -> bool {
    let next = input.next();
    input.at("timeout") && next.at_name() && !["requires", "ensures", "decreases"].contains(&next.token().text)
}

fn timeout(input: Input) -> Parsed<DeclKind> {
    (lower_name, clause("when", expr), |i| body(i, false))
        .map(|(timer, guard, body)| DeclKind::Timeout(Timeout { timer, guard, body }))
        .parse(input)
}

fn handler(input: Input) -> Parsed<DeclKind> {
    let from = clause("from", sender);
    let (rest, (pattern, from, guard, body)) =
        (pattern, from, clause("when", expr), |i| body(i, false)).parse(input)?;
    Ok((rest, DeclKind::Handler(Handler { reaction: Reaction::Handle, patterns: vec![pattern], from, guard, body })))
}

pub fn pass_over(input: Input, reaction: Reaction) -> Parsed<DeclKind> {
    let (mut input, mut patterns) = pattern.map(|first| vec![first]).parse(input)?;
    while input.at(",") {
        input = input.next();
        if input.at_upper() {
            let (rest, next) = pattern(input)?;
            patterns.push(next);
            input = rest;
        }
    }
    let (rest, guard) = clause("when", expr).parse(input)?;
    Ok((rest, DeclKind::Handler(Handler { reaction, patterns, from: None, guard, body: Body::default() })))
}

pub fn action_params(input: Input) -> Parsed<Vec<Binder>> {
    match input.at("(") {
        true if input.next().at(")") => Ok((input.next().next(), Vec::new())),
        true if input.next().next().at(":") => {
            let error =
                Diagnostic::error(input.next().next().token().span, "an action's parameter ranges over a domain");
            Err(failure(error.help("write `in` here, as in `write(v in 0..3)`")))
        }
        true => delimited(expect("("), binders, expect(")")).parse(input),
        false => Ok((input, Vec::new())),
    }
}

fn action(input: Input, fairness: Fairness) -> Parsed<DeclKind> {
    (lower_name, action_params, clause("when", expr), |i| body(i, false))
        .map(|(name, params, guard, body)| DeclKind::Action(Action { fairness, name, params, guard, body }))
        .parse(input)
}

fn behavior(input: Input, waiting: bool) -> Parsed<DeclKind> {
    (upper_name, optional_list(param), members)
        .map(|(name, params, members)| DeclKind::Behavior(Behavior { name, waiting, params, members }))
        .parse(input)
}
