//! Expressions, types and patterns.

use super::ast::{Arg, Arm, BinaryOp, Binder, Expr, ExprKind, FoldKind, Name, Pattern, PatternKind};
use super::input::{Input, Parsed, Role, clause, expect, failure, list, name, optional_list, upper_name};
use super::lexer::TokenKind;
use crate::source::Diagnostic;
use nom::Parser;
use nom::sequence::{delimited, preceded, terminated};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Iff,
    Implies,
    Or,
    And,
    Compare,
    Range,
    Sum,
    Product,
    Unary,
}

enum Infix {
    Binary(BinaryOp, Level),
    Is,
    Range,
}

/// The operator here, its level, and what follows it. `Binary` holds the level of its right operand.
fn infix(input: Input) -> Option<(Infix, Level, Input)> {
    use BinaryOp::*;
    let rest = input.next();
    let binary = |op, level, right| Some((Infix::Binary(op, right), level, rest));
    let compare = |op, rest| Some((Infix::Binary(op, Level::Range), Level::Compare, rest));
    match input.token().text {
        "<==>" => binary(Iff, Level::Iff, Level::Implies),
        "==>" => binary(Implies, Level::Implies, Level::Implies),
        "||" => binary(Or, Level::Or, Level::And),
        "&&" => binary(And, Level::And, Level::Compare),
        "==" => compare(Eq, rest),
        "!=" => compare(Ne, rest),
        "<" => compare(Lt, rest),
        "<=" => compare(Le, rest),
        ">" if rest.at("=") && rest.token().adjacent => compare(Ge, rest.next()),
        ">" => compare(Gt, rest),
        "in" => compare(In, rest),
        "!" if rest.at("in") => compare(NotIn, rest.next()),
        "is" => Some((Infix::Is, Level::Compare, rest)),
        ".." | "..=" => Some((Infix::Range, Level::Range, rest)),
        "+" => binary(Add, Level::Sum, Level::Product),
        "-" => binary(Sub, Level::Sum, Level::Product),
        "*" => binary(Mul, Level::Product, Level::Unary),
        "/" => binary(Div, Level::Product, Level::Unary),
        "%" => binary(Rem, Level::Product, Level::Unary),
        "&" => binary(Intersect, Level::Product, Level::Unary),
        _ => None,
    }
}

fn node<'a>(start: Input<'a>, rest: Input<'a>, kind: ExprKind) -> Parsed<'a, Expr> {
    Ok((rest, Expr { kind, span: rest.since(start) }))
}

pub fn expr(input: Input) -> Parsed<Expr> {
    at_level(input, Level::Iff)
}

/// A type, or what follows `in` or `any`.
pub fn domain(input: Input) -> Parsed<Expr> {
    at_level(input, Level::Range)
}

fn at_level(input: Input, loosest: Level) -> Parsed<Expr> {
    input.nested(|start| {
        let (mut input, mut left) = operand(start)?;
        let mut previous = None;
        while let Some((operator, level, after)) = infix(input).filter(|found| found.1 >= loosest) {
            if previous == Some(level) && matches!(level, Level::Compare | Level::Range) {
                let error = Diagnostic::error(after.since(input), "these operators do not chain");
                return Err(failure(error.help("write `a < b && b < c`, or add parentheses")));
            }
            previous = Some(level);
            input.deepen()?;
            let boxed = Box::new(left);
            let (rest, kind) = match operator {
                Infix::Binary(op, right) => {
                    at_level(after, right).map(|(rest, right)| (rest, ExprKind::Binary(op, boxed, Box::new(right))))?
                }
                Infix::Is => pattern(after).map(|(rest, pattern)| (rest, ExprKind::Is(boxed, pattern)))?,
                Infix::Range => range_end(input, Some(boxed))?,
            };
            (input, left) = node(start, rest, kind)?;
        }
        Ok((input, left))
    })
}

/// From the `..` or `..=` on.
fn range_end(input: Input, low: Option<Box<Expr>>) -> Parsed<ExprKind> {
    let inclusive = input.at("..=");
    let rest = input.next();
    if rest.at("]") && !inclusive {
        return Ok((rest, ExprKind::Range { low, high: None, inclusive }));
    }
    let (rest, high) = at_level(rest, Level::Sum)?;
    Ok((rest, ExprKind::Range { low, high: Some(Box::new(high)), inclusive }))
}

fn operand(start: Input) -> Parsed<Expr> {
    let after = start.mark(Role::Operand).next();
    let prefix = |level, kind: fn(Box<Expr>) -> ExprKind| {
        let (rest, inner) = at_level(after, level)?;
        node(start, rest, kind(Box::new(inner)))
    };
    match start.token().text {
        "!" => prefix(Level::Unary, ExprKind::Not),
        "-" if after.token().kind == TokenKind::Number => number(start),
        "-" => prefix(Level::Unary, ExprKind::Negate),
        "any" => prefix(Level::Range, ExprKind::Any),
        "forall" | "exists" => {
            let kind = if start.at("forall") { FoldKind::Forall } else { FoldKind::Exists };
            let (rest, (binders, (), body)) = (binders, expect(":"), expr).parse(after)?;
            node(start, rest, ExprKind::Fold { kind, binders, filter: None, heads: vec![body] })
        }
        "let" => binding(start),
        _ => postfix(start),
    }
}

/// `let pattern = value; body`. As between statements, the `;` may be left out.
fn binding(start: Input) -> Parsed<Expr> {
    let (input, (pattern, ty, (), value)) = (pattern, clause(":", domain), expect("="), expr).parse(start.next())?;
    let input = if input.at(";") { input.mark(Role::Sequel).next() } else { input };
    let is_missing = input.at_end() || [")", "]", "}", ","].contains(&input.token().text);
    if is_missing || input.token().starts_line && super::decl::starts_declaration(input) && !can_start_body(input) {
        let error = Diagnostic::error(input.since(start), "this `let` needs an expression after it");
        return Err(failure(error.help("write `let x = value; x + 1`")));
    }
    let (rest, body) = expr(input)?;
    node(start, rest, ExprKind::Let { pattern, ty: ty.map(Box::new), value: Box::new(value), body: Box::new(body) })
}

/// Most words that start a declaration are names too, but no name follows a name.
fn can_start_body(input: Input) -> bool {
    let next = input.next();
    input.at("let") || input.at_name() && (!next.at_name() || next.token().starts_line)
}

/// Whether what follows the `(` of `min` or `max` is `binders: term`, and not two values.
fn has_binders(mut input: Input) -> bool {
    let mut depth = 0;
    let mut has_in = false;
    while !input.at_end() {
        match input.token().text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            "in" => has_in = true,
            ":" => return has_in,
            ")" | "]" | "}" | "forall" | "exists" | "let" => return false,
            _ => {}
        }
        input = input.next();
    }
    false
}

/// `min(x in s: e)` is `{e for x in s}.min()`.
fn extreme(start: Input) -> Parsed<ExprKind> {
    let (rest, (method, (), binders, (), term, ())) =
        (name, expect("("), binders, expect(":"), expr, expect(")")).parse(start)?;
    let boxed = |kind| Box::new(Expr { kind, span: rest.since(start) });
    let terms = boxed(ExprKind::Fold { kind: FoldKind::Set, binders, filter: None, heads: vec![term] });
    Ok((rest, ExprKind::Call(boxed(ExprKind::Field(terms, method)), Vec::new())))
}

fn number(start: Input) -> Parsed<Expr> {
    let digits = if start.at("-") { start.next() } else { start };
    let rest = digits.next();
    match format!("{}{}", if start.at("-") { "-" } else { "" }, digits.token().text).parse() {
        _ if rest.token().adjacent && rest.token().kind == TokenKind::Word => {
            Err(failure(Diagnostic::error(rest.next().since(start), "a number has decimal digits only")))
        }
        Ok(value) => node(start, rest, ExprKind::Int(value)),
        Err(_) => Err(failure(Diagnostic::error(rest.since(start), "this number does not fit in 64 bits"))),
    }
}

pub fn postfix(start: Input) -> Parsed<Expr> {
    let (mut input, mut left) = primary(start)?;
    while input.at(".") || input.continues("(") || input.continues("[") {
        input.deepen()?;
        let after = input.next();
        let boxed = Box::new(left);
        let (rest, kind) = if input.at("(") {
            list(")", argument)(after).map(|(rest, args)| (rest, ExprKind::Call(boxed, args)))?
        } else if input.at("[") {
            let (rest, index) = terminated(subscript, expect("]")).parse(after)?;
            (rest, ExprKind::Index(boxed, Box::new(index)))
        } else if after.token().kind == TokenKind::Number {
            (after.next(), ExprKind::Field(boxed, Name { text: after.token().text.into(), span: after.token().span }))
        } else {
            name(after).map(|(rest, name)| (rest, ExprKind::Field(boxed, name)))?
        };
        (input, left) = node(start, rest, kind)?;
    }
    Ok((input, left))
}

fn subscript(start: Input) -> Parsed<Expr> {
    if !start.at("..") && !start.at("..=") {
        return expr(start);
    }
    let (rest, kind) = range_end(start, None)?;
    node(start, rest, kind)
}

fn labelled<'a, T>(input: Input<'a>, value: fn(Input<'a>) -> Parsed<'a, T>) -> Parsed<'a, Arg<T>> {
    let (input, name) = if input.at_name() && input.next().at(":") {
        terminated(name, expect(":")).map(Some).parse(input)?
    } else {
        (input, None)
    };
    value(input).map(|(rest, value)| (rest, Arg { name, value }))
}

pub fn argument(input: Input) -> Parsed<Arg<Expr>> {
    labelled(input, expr)
}

fn primary(start: Input) -> Parsed<Expr> {
    let after = start.next();
    let (rest, kind) = match start.token().text {
        _ if start.token().kind == TokenKind::Number => return number(start),
        "true" | "false" => (after, ExprKind::Bool(start.at("true"))),
        "self" => (after, ExprKind::This),
        "(" => match list(")", expr)(after)? {
            (rest, mut items) if items.len() == 1 => (rest, items.remove(0).kind),
            (_, items) if items.is_empty() => return Err(after.expected("an expression")),
            (rest, items) => (rest, ExprKind::Tuple(items)),
        },
        "[" => collection(after, "]")?,
        "{" => collection(after, "}")?,
        "if" => {
            let branch = || delimited(expect("{"), expr, expect("}"));
            let (rest, (condition, then, ())) = (expr, branch(), expect("else")).parse(after)?;
            let (rest, otherwise) = if rest.at("if") { rest.nested(primary)? } else { branch().parse(rest)? };
            (rest, ExprKind::If(Box::new(condition), Box::new(then), Box::new(otherwise)))
        }
        "match" => {
            let (rest, (subject, (), arms)) = (expr, expect("{"), list("}", |i| arm(i, expr))).parse(after)?;
            (rest, ExprKind::Match(Box::new(subject), arms))
        }
        "spawn" => {
            (upper_name, optional_list(argument)).map(|(actor, args)| ExprKind::Spawn(actor, args)).parse(after)?
        }
        "min" | "max" if after.continues("(") && has_binders(after.next()) => extreme(start)?,
        "count" | "sum" if after.continues("(") => {
            let (rest, (binders, body, ())) = (binders, clause(":", expr), expect(")")).parse(after.next())?;
            let (kind, filter, heads) = match body {
                _ if start.at("count") => (FoldKind::Count, body.map(Box::new), Vec::new()),
                Some(body) => (FoldKind::Sum, None, vec![body]),
                None => {
                    let error = Diagnostic::error(rest.since(start), "`sum` needs a term to add up");
                    return Err(failure(error.help("write `sum(x in s: x)`")));
                }
            };
            (rest, ExprKind::Fold { kind, binders, filter, heads })
        }
        "Set" | "Seq" | "Map" | "Option" if after.at("<") => {
            let (rest, (name, args)) = (name, preceded(expect("<"), list(">", domain))).parse(start)?;
            after.mark(Role::Angle);
            (rest.previous().mark(Role::Angle).next(), ExprKind::Generic(name, args))
        }
        text if start.at_name() => (after, ExprKind::Name(text.into())),
        _ => return Err(start.expected("an expression")),
    };
    node(start, rest, kind)
}

/// A literal or a comprehension, after its opening bracket.
fn collection<'a>(input: Input<'a>, close: &'static str) -> Parsed<'a, ExprKind> {
    let literal = if close == "]" { ExprKind::Seq } else { ExprKind::Set };
    if input.at(close) {
        return Ok((input.next(), literal(Vec::new())));
    }
    let (rest, first) = expr(input)?;
    let (rest, value) = if close == "}" { clause(":", expr).parse(rest)? } else { (rest, None) };
    if rest.at("for") {
        let kind = match value {
            Some(_) => FoldKind::Map,
            None if close == "}" => FoldKind::Set,
            None => FoldKind::Seq,
        };
        let (rest, (binders, filter, ())) = (binders, clause("if", expr), expect(close)).parse(rest.next())?;
        let heads = std::iter::once(first).chain(value).collect();
        return Ok((rest, ExprKind::Fold { kind, binders, filter: filter.map(Box::new), heads }));
    }
    if !rest.at(",") && !rest.at(close) {
        return Err(rest.expected(&format!("`,` or `{close}`")));
    }
    let rest = if rest.at(",") { rest.next() } else { rest };
    match value {
        Some(value) => {
            let (rest, others) = list(close, (terminated(expr, expect(":")), expr))(rest)?;
            Ok((rest, ExprKind::Map(std::iter::once((first, value)).chain(others).collect())))
        }
        None => list(close, expr)(rest)
            .map(|(rest, others)| (rest, literal(std::iter::once(first).chain(others).collect()))),
    }
}

pub fn arm<'a, T>(input: Input<'a>, body: fn(Input<'a>) -> Parsed<'a, T>) -> Parsed<'a, Arm<T>> {
    (pattern, clause("if", expr), expect("=>"), body)
        .map(|(pattern, guard, (), body)| Arm { pattern, guard, body })
        .parse(input.mark(Role::Arm))
}

/// `a, b in Node, x in a.seen`.
pub fn binders(mut input: Input) -> Parsed<Vec<Binder>> {
    let mut binders = Vec::new();
    let mut patterns = Vec::new();
    loop {
        // Each binder is a loop around those after it.
        input.deepen()?;
        let (rest, first) = pattern(input)?;
        patterns.push(first);
        input = if rest.at(",") { rest.next() } else { rest };
        if rest.at(",") && !input.at("in") {
            continue;
        }
        let (rest, domain) = preceded(expect("in"), domain).parse(input)?;
        binders.push(Binder { patterns: std::mem::take(&mut patterns), domain });
        input = if rest.at(",") { rest.next() } else { rest };
        if !rest.at(",") || [":", ")", "]", "}", "if"].iter().any(|end| input.at(end)) {
            return Ok((input, binders));
        }
    }
}

pub fn pattern(start: Input) -> Parsed<Pattern> {
    let (mut input, first) = start.nested(simple_pattern)?;
    if !input.at("|") {
        return Ok((input, first));
    }
    let mut choices = vec![first];
    while input.at("|") {
        let (rest, choice) = input.next().nested(simple_pattern)?;
        choices.push(choice);
        input = rest;
    }
    Ok((input, Pattern { kind: PatternKind::Or(choices), span: input.since(start) }))
}

fn simple_pattern(start: Input) -> Parsed<Pattern> {
    let literal = |(rest, value)| (rest, PatternKind::Literal(Box::new(value)));
    let digits = if start.mark(Role::Operand).at("-") { start.next() } else { start };
    let (rest, kind) = match start.token().text {
        "_" => (start.next(), PatternKind::Wild),
        "true" | "false" => literal(primary(start)?),
        _ if digits.token().kind == TokenKind::Number => literal(number(start)?),
        "(" => match list(")", pattern)(start.next())? {
            (rest, mut items) if items.len() == 1 => (rest, items.remove(0).kind),
            (rest, items) => (rest, PatternKind::Tuple(items)),
        },
        _ if start.at_upper() => named_pattern(start)?,
        _ if start.at_name() => name.map(PatternKind::Bind).parse(start)?,
        _ => return Err(start.expected(if start.token().kind == TokenKind::Word { "a name" } else { "a pattern" })),
    };
    Ok((rest, Pattern { kind, span: rest.since(start) }))
}

fn named_pattern(input: Input) -> Parsed<PatternKind> {
    let (input, (owner, name)) = match (name, clause(".", upper_name)).parse(input)? {
        (rest, (owner, Some(name))) => (rest, (Some(owner), name)),
        (rest, (name, None)) => (rest, (None, name)),
    };
    let (rest, fields) = optional_list(field_pattern)(input)?;
    let open = !input.continues("(") || fields.last().is_some_and(Option::is_none);
    if fields.iter().rev().skip(1).any(Option::is_none) {
        return Err(failure(Diagnostic::error(rest.since(input), "`..` must come last")));
    }
    Ok((rest, PatternKind::Named { owner, name, fields: fields.into_iter().flatten().collect(), open }))
}

/// `None` is `..`.
fn field_pattern(input: Input) -> Parsed<Option<Arg<Pattern>>> {
    if input.at("..") {
        Ok((input.next(), None))
    } else {
        labelled(input, pattern).map(|(rest, field)| (rest, Some(field)))
    }
}
