//! Queries as Horn clauses over unknown relations, and the solver's answer in the modelling language.

use super::name::Origin;
use super::term::{Head, Sort, Term, Terms};
use itertools::Itertools;
use nom::branch::alt;
use nom::bytes::complete::is_not;
use nom::character::complete::{char, multispace0};
use nom::multi::many0;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};
use rustc_hash::FxHashMap;

/// A longer answer is of no use to a reader.
const MAX_ANSWER: usize = 20_000;

impl Terms {
    /// `relations` says, for each of the model's functions, whether it is one of the unknowns.
    fn is_relation(&self, term: Term, relations: &[bool]) -> bool {
        let Head::Symbol(id) = self.parts(term).0 else { return false };
        matches!(self.origin(self.symbols.borrow()[id].0), Origin::Result(function) if relations[function])
    }

    /// With a variable for each quantified part, and for each application of a symbol that is no relation.
    fn abstracted(&self, term: Term, relations: &[bool], done: &mut FxHashMap<Term, Term>) -> Term {
        if let Some(&known) = done.get(&term) {
            return known;
        }
        let (head, args, sort) = self.parts(term);
        let is_foreign = matches!(head, Head::Symbol(_) | Head::Forall(_)) && !self.is_relation(term, relations)
            || args.iter().any(|&arg| matches!(self.sort(arg), Sort::Named(_)));
        let own = match is_foreign {
            true => self.var(sort),
            false => self.node(
                head,
                &crate::source::with_stack(|| {
                    args.iter().map(|&arg| self.abstracted(arg, relations, done)).collect_vec()
                }),
                sort,
            ),
        };
        *done.entry(term).or_insert(own)
    }

    /// The clause that the assertions are not all true. Abstraction only makes it stronger.
    pub(super) fn horn_clause(&self, assertions: &[Term], relations: &[bool]) -> Term {
        let is_ground = |term: &&Term| !matches!(self.parts(**term).0, Head::Forall(_));
        let whole = self.abstracted(
            self.and(assertions.iter().filter(is_ground).copied()),
            relations,
            &mut FxHashMap::default(),
        );
        let parts = self.operands(whole, "and").unwrap_or([whole].into());
        let head = parts
            .iter()
            .copied()
            .rfind(|&part| self.operands(part, "not").is_some_and(|inner| self.is_relation(inner[0], relations)));
        let body = self.and(parts.iter().copied().filter(|&part| Some(part) != head));
        let clause =
            self.node(Head::Op("=>"), &[body, head.map_or(super::term::FALSE, |head| self.not(head))], Sort::Bool);
        self.quantify(&self.free(clause), clause)
    }
}

enum Sexp<'a> {
    Word(&'a str),
    List(Vec<Sexp<'a>>),
}

fn sexp(text: &str) -> IResult<&str, Sexp<'_>> {
    let list = delimited(char('('), many0(|text| crate::source::with_stack(|| sexp(text))), (multispace0, char(')')));
    preceded(multispace0, alt((list.map(Sexp::List), is_not(" \t\r\n()").map(Sexp::Word)))).parse(text)
}

/// A sum of multiples of expressions. The constant has no text.
type Linear = indexmap::IndexMap<String, i128>;

struct Translator<'a>(FxHashMap<&'a str, Result<&'a str, &'a Sexp<'a>>>);

impl<'a> Translator<'a> {
    /// The operator and operands, once `let`s and names are seen through. A variable is its own operator.
    fn open(&mut self, e: &'a Sexp) -> Option<(&'a str, &'a [Sexp<'a>])> {
        match e {
            Sexp::Word(word) => match self.0.get(word).copied() {
                Some(Err(named)) => self.open(named),
                known => Some((known.and_then(Result::ok).unwrap_or(word), &[])),
            },
            Sexp::List(list) => match &list[..] {
                [Sexp::Word("let"), Sexp::List(bindings), body] => {
                    for binding in bindings {
                        let Sexp::List(pair) = binding else { return None };
                        let [Sexp::Word(name), value] = &pair[..] else { return None };
                        self.0.insert(name, Err(value));
                    }
                    self.open(body)
                }
                [Sexp::Word("!"), body, ..] => self.open(body),
                [Sexp::Word(operator), operands @ ..] => Some((operator, operands)),
                _ => None,
            },
        }
    }

    /// Adds a multiple of a number to a sum.
    fn add(&mut self, e: &'a Sexp, times: i128, sum: &mut Linear) -> Option<()> {
        let (text, amount) = match self.open(e)? {
            ("+", parts) => return parts.iter().try_for_each(|part| self.add(part, times, sum)),
            ("-", [only]) => return self.add(only, times.checked_neg()?, sum),
            ("-", [a, b]) => return self.add(a, times, sum).and(self.add(b, times.checked_neg()?, sum)),
            ("*", [a, b]) => {
                let mut factor = Linear::new();
                self.add(a, times, &mut factor)?;
                return self.add(b, *factor.get("").filter(|_| factor.len() == 1)?, sum);
            }
            ("mod", [a, Sexp::Word(divisor)]) => {
                let mut dividend = Linear::new();
                self.add(a, 1, &mut dividend)?;
                (
                    format!("({} - ({})) % {divisor}", side(&dividend, 1), side(&dividend, -1)).replace(" - (0)", ""),
                    times,
                )
            }
            (word, []) => word
                .parse::<i128>()
                .map_or(Some((word.into(), times)), |number| Some((String::new(), times.checked_mul(number)?)))?,
            _ => return None,
        };
        let total = sum.entry(text).or_default();
        total.checked_add(amount).map(|now| *total = now)
    }

    fn condition(&mut self, e: &'a Sexp, value: bool, is_inner: bool) -> Option<String> {
        Some(match self.open(e)? {
            ("not", [inner]) => self.condition(inner, !value, is_inner)?,
            (word @ ("true" | "false"), []) => ((word == "true") == value).to_string(),
            (operator @ ("and" | "or"), parts) => {
                let parts: Vec<String> =
                    parts.iter().map(|part| self.condition(part, value, true)).collect::<Option<_>>()?;
                let text = parts.into_iter().unique().join(if (operator == "and") == value { " && " } else { " || " });
                if is_inner { format!("({text})") } else { text }
            }
            (operator, [a, b]) => {
                let signs =
                    [("=", "==", "!="), ("<=", "<=", ">"), (">=", ">=", "<"), ("<", "<", ">="), (">", ">", "<=")];
                let (_, yes, no) = signs.into_iter().find(|sign| sign.0 == operator)?;
                let mut sum = Linear::new();
                self.add(a, 1, &mut sum).and(self.add(b, -1, &mut sum))?;
                // Between integers, `x < y + 1` is `x <= y`.
                let (sign, shift) = match (if value { yes } else { no }, sum.get("")) {
                    ("<", Some(..0)) => ("<=", 1),
                    (">", Some(1..)) => (">=", -1),
                    (sign, _) => (sign, 0),
                };
                *sum.entry(String::new()).or_default() += shift;
                format!("{} {sign} {}", side(&sum, 1), side(&sum, -1))
            }
            _ => return None,
        })
    }
}

fn side(sum: &Linear, sign: i128) -> String {
    one_side(sum.iter().sorted_by_key(|(text, _)| text.is_empty()).map(|(text, times)| (text.as_str(), *times)), sign)
}

/// What a solver's model says that a relation is, with these expressions for its arguments.
/// It gives the conjuncts, as far as the language can say them.
pub fn definition(answer: &str, relation: &str, arguments: &[String]) -> Option<Vec<String>> {
    let (_, Sexp::List(definitions)) = sexp(answer.strip_prefix("sat").filter(|_| answer.len() < MAX_ANSWER)?).ok()?
    else {
        return None;
    };
    let found = definitions.iter().find_map(|definition| match definition {
        Sexp::List(parts) => match &parts[..] {
            [_, Sexp::Word(name), Sexp::List(params), _, body]
                if name.trim_matches('|').split('!').next() == Some(relation) =>
            {
                Some((params, body))
            }
            _ => None,
        },
        Sexp::Word(_) => None,
    });
    let Some((params, body)) = found else { return Some(Vec::new()) };
    let names = params.iter().filter_map(|param| {
        if let Sexp::List(pair) = param
            && let Some(Sexp::Word(name)) = pair.first()
        {
            Some(*name)
        } else {
            None
        }
    });
    let mut translator = Translator(names.zip(arguments.iter().map(|text| Ok(text.as_str()))).collect());
    let parts = translator
        .open(body)
        .filter(|(operator, _)| *operator == "and")
        .map_or(std::slice::from_ref(body), |(_, parts)| parts);
    Some(parts.iter().filter_map(|part| translator.condition(part, true, false)).unique().collect())
}

/// One side of a comparison of a sum with 0: the terms whose coefficients have this sign. The constant has no text.
pub fn one_side<'a>(terms: impl Iterator<Item = (&'a str, i128)>, sign: i128) -> String {
    let own =
        terms.filter(|(_, times)| times.signum() == sign).map(|(text, times)| match (times.unsigned_abs(), text) {
            (times, "") => times.to_string(),
            (1, _) => text.into(),
            (times, _) => format!("{times} * {text}"),
        });
    own.pad_using(1, |_| "0".into()).join(" + ")
}
