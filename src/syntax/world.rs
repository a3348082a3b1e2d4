//! The declarations that say what the world does, and what the model is meant to implement.

use super::ast::*;
use super::decl::starts_declaration;
use super::expr::expr;
use super::input::{Input, Parsed, Role, clause, expect, list, lower_name, string, upper_name, word};
use nom::Parser;
use nom::combinator::opt;
use nom::sequence::{preceded, separated_pair};

/// What follows the word `network`.
pub fn network(input: Input) -> Parsed<Network> {
    let order = match input.token().text {
        "fifo" => Order::Fifo,
        "mailbox" => Order::Mailbox,
        "unordered" => Order::Unordered,
        _ => return Err(input.expected("`fifo`, `mailbox` or `unordered`")),
    };
    let mut input = input.next();
    let mut line = Network { order, ..Network::default() };
    loop {
        let after = input.next();
        match input.token().text {
            "lossy" if !line.lossy => {
                line.lossy = true;
                (input, line.most_lost) = clause("at", preceded(expect("most"), expr)).parse(after)?;
            }
            "duplicating" if !line.duplicating => (input, line.duplicating) = (after, true),
            "capacity" if line.capacity.is_none() => (input, line.capacity) = expr.map(Some).parse(after)?,
            "within" if line.within.is_none() => (input, line.within) = expr.map(Some).parse(after)?,
            "from" if line.from.is_none() => (input, line.from) = upper_name.map(Some).parse(after)?,
            "to" if line.to.is_none() => (input, line.to) = upper_name.map(Some).parse(after)?,
            _ if input.at_name() && !input.token().starts_line && !starts_declaration(input) => {
                return Err(
                    input.expected("`lossy`, `duplicating`, `capacity`, `within`, `from` or `to`, each at most once")
                );
            }
            _ => return Ok((input, line)),
        }
    }
}

pub fn networks(mut input: Input) -> Parsed<Vec<Decl>> {
    let mut lines = Vec::new();
    loop {
        let (rest, line) = network(input)?;
        lines.push(Decl { kind: DeclKind::Network(line), doc: None, span: rest.since(input) });
        if !rest.at(";") {
            return Ok((rest, lines));
        }
        input = rest.next();
    }
}

/// What follows `at most`.
pub fn fault_limit(input: Input) -> Parsed<FaultLimit<Expr>> {
    let (rest, (most, at_once)) = (expr, clause("at", expect("once"))).parse(input)?;
    Ok((rest, if at_once.is_some() { FaultLimit::AtOnce(most) } else { FaultLimit::InAll(most) }))
}

/// What follows the family's name.
pub fn partition(input: Input, family: Name) -> Parsed<DeclKind> {
    let (rest, _) = (expect("at"), expect("most")).parse(input)?;
    splits(rest, family)
}

/// What follows `at most`.
pub fn splits(input: Input, family: Name) -> Parsed<DeclKind> {
    let flag = |text| opt(word(text)).map(|found| found.is_some());
    let (rest, (most, lossy, heals)) = (expr, flag("lossy"), flag("heals")).parse(input)?;
    // The two may come in either order.
    let (rest, lossy) = if lossy { (rest, true) } else { flag("lossy").parse(rest)? };
    Ok((rest, DeclKind::Partition(Partition { family, most, is_lossy: lossy, heals })))
}

/// What follows the word `refines`.
pub fn refinement(input: Input) -> Parsed<DeclKind> {
    let (input, (name, ())) = (lower_name, expect(":")).parse(input)?;
    let (rest, text) = string(input)?;
    let path = Name { text, span: input.token().span };
    let params = clause("(", list(")", separated_pair(upper_name, expect("="), expr)));
    let mapping = preceded(expect("{"), list("}", separated_pair(lower_name, expect("="), expr)));
    if rest.at("(") {
        rest.mark(Role::Operand);
    }
    let (rest, (params, mapping)) = (params, mapping).parse(rest)?;
    let params = params.unwrap_or_default();
    Ok((rest, DeclKind::Refines(Refinement { name, path, params, mapping, spec: Vec::new() })))
}
