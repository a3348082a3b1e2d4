//! Statements and contracts.

use super::ast::{Arm, BinaryOp, Block, Body, Expr, ExprKind, Stmt, StmtKind};
use super::expr::{argument, arm, domain, expr, pattern, postfix};
use super::input::{Input, Parsed, Role, braced, clause, expect, failure, optional_list, string, upper_name};
use crate::source::Diagnostic;
use nom::Parser;
use nom::sequence::preceded;

pub fn block(input: Input) -> Parsed<Block> {
    braced(input, statement, starts_statement)
}

/// A block without its braces.
pub fn statements(input: Input) -> Parsed<Block> {
    super::input::items(input, statement, starts_statement)
}

fn starts_statement(input: Input) -> bool {
    input.token().kind == super::lexer::TokenKind::Word && !input.at("else")
}

fn statement(start: Input) -> Parsed<Stmt> {
    let after = start.next();
    let (rest, kind) = match start.token().text {
        "let" | "var" => (pattern, clause(":", domain), expect("="), expr)
            .map(|(pattern, ty, (), value)| StmtKind::Let { mutable: start.at("var"), pattern, ty, value })
            .parse(after)?,
        "if" => (expr, block, clause("else", else_branch))
            .map(|(condition, then, otherwise)| StmtKind::If(condition, then, otherwise.unwrap_or_default()))
            .parse(after)?,
        "match" => (expr, expect("{"), arms).map(|(subject, (), arms)| StmtKind::Match(subject, arms)).parse(after)?,
        "for" => (pattern, expect("in"), domain, block)
            .map(|(pattern, (), domain, body)| StmtKind::For(pattern, domain, body))
            .parse(after)?,
        "while" => while_loop(after)?,
        "return" if start.context.returns_value.get() => {
            expr.map(|value| StmtKind::Return(Some(value))).parse(after)?
        }
        "return" => (after, StmtKind::Return(None)),
        "assert" => match expr(after)? {
            (rest, condition) if rest.at(",") && rest.next().token().text.starts_with('"') => {
                string(rest.next()).map(|(rest, text)| (rest, StmtKind::Assert(condition, Some(text))))?
            }
            (rest, condition) => (rest, StmtKind::Assert(condition, None)),
        },
        "assume" => expr.map(StmtKind::Assume).parse(after)?,
        "send" => (expr, expect("to"), expr).map(|(message, (), to)| StmtKind::Send(message, to)).parse(after)?,
        "become" => {
            (upper_name, optional_list(argument)).map(|(name, args)| StmtKind::Become(name, args)).parse(after)?
        }
        "emit" => expr.map(StmtKind::Emit).parse(after)?,
        "stop" => (after, StmtKind::Stop),
        _ if start.at_name() || start.at("self") || start.at("spawn") => assignment_or_call(start)?,
        _ => return Err(not_a_statement(start, start.unexpected("a statement"))),
    };
    Ok((rest, Stmt { kind, span: rest.since(start) }))
}

fn not_a_statement(input: Input, error: Diagnostic) -> super::input::Failure {
    failure(if input.context.returns_value.get() {
        error.help("to give the result, write `return` before it")
    } else {
        error
    })
}

fn else_branch(input: Input) -> Parsed<Block> {
    if input.at("if") { input.nested(statement).map(|(rest, nested)| (rest, vec![nested])) } else { block(input) }
}

fn arms(mut input: Input) -> Parsed<Vec<Arm<Block>>> {
    input.previous().mark(Role::Arms);
    let mut arms = Vec::new();
    while !input.at("}") {
        let (rest, parsed) =
            arm(
                input,
                |i| if i.at("{") { block(i) } else { i.nested(statement).map(|(rest, only)| (rest, vec![only])) },
            )?;
        arms.push(parsed);
        input = if rest.at(",") || rest.at(";") { rest.next() } else { rest };
    }
    Ok((input.next(), arms))
}

fn while_loop(input: Input) -> Parsed<StmtKind> {
    let (input, condition) = expr(input)?;
    let (input, ([invariants], decreases)) = contract(input, ["invariant"])?;
    block(input).map(|(rest, body)| (rest, StmtKind::While { condition, invariants, decreases, body }))
}

fn assignment_or_call(start: Input) -> Parsed<StmtKind> {
    let (input, place) = start.nested(postfix)?;
    let op = match input.token().text {
        "=" => None,
        "+=" => Some(BinaryOp::Add),
        "-=" => Some(BinaryOp::Sub),
        _ if matches!(place.kind, ExprKind::Call(..) | ExprKind::Spawn(..)) => {
            return Ok((input, StmtKind::Expr(place)));
        }
        _ => {
            let error = Diagnostic::error(place.span, "this is not a statement");
            let error = match &place.kind {
                ExprKind::Name(word)
                    if !input.token().starts_line && input.token().kind == super::lexer::TokenKind::Word =>
                {
                    error.suggest(
                        word,
                        [
                            "assert", "assume", "become", "emit", "for", "if", "let", "match", "return", "send",
                            "spawn", "var", "while",
                        ],
                    )
                }
                _ => error.help("to assign, write `=`, `+=` or `-=` after it"),
            };
            return Err(not_a_statement(start, error));
        }
    };
    expr(input.next()).map(|(rest, value)| (rest, StmtKind::Assign { place, op, value }))
}

/// Any number of clauses for each keyword, in any order, and one `decreases`.
fn contract<'a, const N: usize>(
    mut input: Input<'a>,
    keywords: [&str; N],
) -> Parsed<'a, ([Vec<Expr>; N], Option<Expr>)> {
    let mut clauses = keywords.map(|_| Vec::new());
    let mut decreases = None;
    loop {
        let keyword = keywords.iter().position(|keyword| input.at(keyword));
        if keyword.is_none() && (!input.at("decreases") || decreases.is_some()) {
            return Ok((input, (clauses, decreases)));
        }
        let (rest, clause) = expr(input.next())?;
        match keyword {
            Some(keyword) => clauses[keyword].push(clause),
            None => decreases = Some(clause),
        }
        input = rest;
    }
}

/// A contract, then a block or, with a result, `= expression`.
pub fn body(input: Input, returns_value: bool) -> Parsed<Body> {
    let (input, ([requires, ensures], decreases)) = contract(input, ["requires", "ensures"])?;
    input.context.returns_value.set(returns_value);
    let (rest, block) = if returns_value && input.at("=") {
        let returning = |value: Expr| vec![Stmt { span: value.span, kind: StmtKind::Return(Some(value)) }];
        preceded(expect("="), expr).map(returning).parse(input)?
    } else {
        block(input)?
    };
    Ok((rest, Body { requires, ensures, decreases, block }))
}
