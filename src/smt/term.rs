//! First-order terms, each stored once and simplified as it is made.

use super::name::{Name, Origin};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::cell::RefCell;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub u32);

pub const FALSE: Term = Term(0);
pub const TRUE: Term = Term(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Int,
    /// Uninterpreted, for one of the model's sorts.
    Named(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Bool(bool),
    Int(i128),
    Var(usize),
    /// An uninterpreted function or constant.
    Symbol(usize),
    Op(&'static str),
    /// Its one argument is the body. `exists` is `not forall not`.
    Forall(Rc<[Term]>),
    /// The body of a quantifier, then the terms that trigger it.
    Triggered,
}

type Parts = (Head, Rc<[Term]>, Sort);

/// A symbol's name, the sorts of its arguments, and that of its result.
type Signature = (Name, Vec<Sort>, Sort);

pub type Values = [(Term, Term)];

#[derive(Default)]
pub struct Terms {
    /// Each with its free variables.
    nodes: RefCell<IndexMap<Parts, Rc<[Term]>, FxBuildHasher>>,
    pub symbols: RefCell<IndexSet<Signature, FxBuildHasher>>,
    /// Each with a hint for whoever reads a script.
    pub(super) names: RefCell<IndexMap<Origin, String, FxBuildHasher>>,
}

impl Terms {
    pub fn new() -> Terms {
        let terms = Terms::default();
        [false, true].into_iter().for_each(|value| _ = terms.node(Head::Bool(value), &[], Sort::Bool));
        terms
    }

    pub fn count(&self) -> usize {
        self.nodes.borrow().len()
    }

    pub fn node(&self, head: Head, args: &[Term], sort: Sort) -> Term {
        let mut free = args.iter().flat_map(|&arg| self.free(arg).to_vec()).sorted().dedup().collect_vec();
        match &head {
            Head::Var(_) => free.push(Term(self.count() as u32)),
            Head::Forall(vars) => free.retain(|var| !vars.contains(var)),
            _ => {}
        }
        let mut nodes = self.nodes.borrow_mut();
        let entry = nodes.entry((head, args.into(), sort));
        let term = Term(entry.index() as u32);
        entry.or_insert(free.into());
        term
    }

    pub fn parts(&self, term: Term) -> Parts {
        self.nodes.borrow().get_index(term.0 as usize).expect("a term comes from its store").0.clone()
    }

    pub fn free(&self, term: Term) -> Rc<[Term]> {
        self.nodes.borrow()[term.0 as usize].clone()
    }

    pub fn sort(&self, term: Term) -> Sort {
        self.parts(term).2
    }

    /// The operands, if the term has this operator.
    pub fn operands(&self, term: Term, op: &str) -> Option<Rc<[Term]>> {
        let (head, args, _) = self.parts(term);
        matches!(head, Head::Op(own) if own == op).then_some(args)
    }

    pub fn number(&self, term: Term) -> Option<i128> {
        if let Head::Int(value) = self.parts(term).0 { Some(value) } else { None }
    }

    pub fn int(&self, value: impl TryInto<i128>) -> Term {
        self.node(Head::Int(value.try_into().unwrap_or_default()), &[], Sort::Int)
    }

    pub fn var(&self, sort: Sort) -> Term {
        self.node(Head::Var(self.count()), &[], sort)
    }

    /// A variable that is the same on every call, for comparing terms up to the names of theirs.
    pub fn placeholder(&self, number: usize, sort: Sort) -> Term {
        self.node(Head::Var(usize::MAX - number), &[], sort)
    }

    pub fn apply(&self, name: Name, args: &[Term], sort: Sort) -> Term {
        let signature = (name, args.iter().map(|&arg| self.sort(arg)).collect(), sort);
        let symbol = self.symbols.borrow_mut().insert_full(signature).0;
        self.node(Head::Symbol(symbol), args, sort)
    }

    pub fn not(&self, a: Term) -> Term {
        match self.operands(a, "not") {
            _ if a <= TRUE => Term(1 - a.0),
            Some(inner) => inner[0],
            None => self.node(Head::Op("not"), &[a], Sort::Bool),
        }
    }

    fn join(&self, op: &'static str, unit: Term, parts: impl IntoIterator<Item = Term>) -> Term {
        let flat =
            parts.into_iter().flat_map(|part| self.operands(part, op).map_or(vec![part], |inner| inner.to_vec()));
        let parts: IndexSet<Term, FxBuildHasher> = flat.filter(|&part| part != unit).collect();
        let decides =
            |&part: &Term| part <= TRUE || self.operands(part, "not").is_some_and(|inner| parts.contains(&inner[0]));
        match parts.len() {
            _ if parts.iter().any(decides) => self.not(unit),
            0 => unit,
            1 => parts[0],
            _ => self.node(Head::Op(op), &parts.into_iter().collect_vec(), Sort::Bool),
        }
    }

    pub fn and(&self, parts: impl IntoIterator<Item = Term>) -> Term {
        self.join("and", TRUE, parts)
    }

    pub fn or(&self, parts: impl IntoIterator<Item = Term>) -> Term {
        self.join("or", FALSE, parts)
    }

    pub fn implies(&self, a: Term, b: Term) -> Term {
        self.or([self.not(a), b])
    }

    pub fn ite(&self, condition: Term, a: Term, b: Term) -> Term {
        match (condition, a, b) {
            (TRUE, ..) => a,
            (FALSE, ..) => b,
            _ if a == b => a,
            (_, TRUE | FALSE, _) | (.., TRUE | FALSE) => {
                self.or([self.and([condition, a]), self.and([self.not(condition), b])])
            }
            _ => self.node(Head::Op("ite"), &[condition, a, b], self.sort(a)),
        }
    }

    pub fn eq(&self, a: Term, b: Term) -> Term {
        let (a, b) = (a.min(b), a.max(b));
        let choice = |of: Term, other: Term| {
            self.operands(of, "ite")
                .filter(|parts| self.number(other).and(self.number(parts[1])).is_some())
                .map(|parts| (parts, other))
        };
        match (a, choice(a, b).or(choice(b, a))) {
            _ if a == b => TRUE,
            (TRUE, _) => b,
            (FALSE, _) => self.not(b),
            _ if self.number(a).and(self.number(b)).is_some() => FALSE,
            (_, Some((parts, other))) => self.ite(parts[0], self.eq(parts[1], other), self.eq(parts[2], other)),
            _ => self.node(Head::Op("="), &[a, b], Sort::Bool),
        }
    }

    /// `+ - * div mod < <=`.
    pub fn arith(&self, op: &'static str, a: Term, b: Term) -> Term {
        let folded = match (op, self.number(a), self.number(b)) {
            ("<", Some(a), Some(b)) => return Term((a < b).into()),
            ("<=", Some(a), Some(b)) => return Term((a <= b).into()),
            ("+" | "-", _, Some(0)) => return a,
            ("+", Some(0), _) => return b,
            ("+", Some(a), Some(b)) => a.checked_add(b),
            ("-", Some(a), Some(b)) => a.checked_sub(b),
            ("*", Some(a), Some(b)) => a.checked_mul(b),
            ("div", Some(a), Some(b)) => a.checked_div_euclid(b),
            ("mod", Some(a), Some(b)) => a.checked_rem_euclid(b),
            _ => None,
        };
        folded.map_or_else(
            || self.node(Head::Op(op), &[a, b], if op.starts_with('<') { Sort::Bool } else { Sort::Int }),
            |value| self.int(value),
        )
    }

    pub fn lt(&self, a: Term, b: Term) -> Term {
        self.arith("<", a, b)
    }

    pub fn le(&self, a: Term, b: Term) -> Term {
        self.arith("<=", a, b)
    }

    pub fn plus(&self, a: Term, amount: i64) -> Term {
        self.arith("+", a, self.int(amount))
    }

    /// `0 <= at < end`.
    pub fn below(&self, at: Term, end: Term) -> Term {
        self.and([self.le(self.int(0), at), self.lt(at, end)])
    }

    pub fn sum(&self, parts: impl IntoIterator<Item = Term>) -> Term {
        parts.into_iter().fold(self.int(0), |sum, part| self.arith("+", sum, part))
    }

    pub fn one_if(&self, condition: Term) -> Term {
        self.ite(condition, self.int(1), self.int(0))
    }

    /// Values for those of `vars` that a condition fixes, such as `x` in `x = t && …`.
    pub fn solve(&self, vars: &[Term], mut condition: Term) -> Vec<(Term, Term)> {
        let mut values: Vec<(Term, Term)> = Vec::new();
        loop {
            let fixes = |part: Term| match (self.operands(part, "="), self.operands(part, "not")) {
                (Some(sides), _) => [(sides[1], sides[0]), (sides[0], sides[1])]
                    .into_iter()
                    .find(|(var, value)| vars.contains(var) && !self.free(*value).contains(var)),
                (_, Some(inner)) => vars.contains(&inner[0]).then_some((inner[0], FALSE)),
                _ => vars.contains(&part).then_some((part, TRUE)),
            };
            let Some(found) =
                self.operands(condition, "and").unwrap_or([condition].into()).iter().copied().find_map(fixes)
            else {
                return values;
            };
            values.iter_mut().for_each(|(_, value)| *value = self.substitute(*value, &[found]));
            values.push(found);
            condition = self.substitute(condition, &[found]);
        }
    }

    pub fn exists(&self, vars: &[Term], body: Term) -> Term {
        if let Some(cases) = self.operands(body, "or").filter(|_| !vars.is_empty()) {
            return self.or(cases.iter().map(|&case| self.exists(vars, case)));
        }
        self.not(self.quantify(vars, self.not(self.substitute(body, &self.solve(vars, body)))))
    }

    /// `forall vars: guard ==> body`.
    pub fn forall(&self, vars: &[Term], guard: Term, body: Term) -> Term {
        let values = self.solve(vars, guard);
        let guard = self.substitute(guard, &values);
        let body = self.substitute(body, &values);
        self.and(
            self.operands(body, "and")
                .unwrap_or([body].into())
                .iter()
                .map(|&part| self.quantify(vars, self.implies(guard, part))),
        )
    }

    /// No sort is empty, so a variable that is not used can go.
    pub fn quantify(&self, vars: &[Term], body: Term) -> Term {
        let used: Rc<[Term]> = vars.iter().copied().filter(|var| self.free(body).contains(var)).collect();
        if used.is_empty() { body } else { self.node(Head::Forall(used), &[body], Sort::Bool) }
    }

    /// Replaces free variables. Bound ones are neither replaced nor captured.
    pub fn substitute(&self, term: Term, values: &Values) -> Term {
        self.rewrite(term, values, &mut FxHashMap::default())
    }

    fn mentions(&self, term: Term, vars: &[Term]) -> bool {
        self.free(term).iter().any(|var| vars.contains(var))
    }

    fn rewrite(&self, term: Term, values: &Values, done: &mut FxHashMap<Term, Term>) -> Term {
        let free = self.free(term);
        if !values.iter().any(|(var, _)| free.contains(var)) {
            return term;
        }
        if let Some(value) =
            values.iter().find(|(var, _)| *var == term).map(|found| found.1).or(done.get(&term).copied())
        {
            return value;
        }
        let (head, args, sort) = self.parts(term);
        if let Head::Forall(vars) = &head
            && values.iter().any(|&(var, value)| vars.contains(&var) || self.mentions(value, vars))
        {
            // Inside, the first pair for a variable counts.
            let renamed = vars.iter().map(|&var| (var, self.var(self.sort(var)))).collect_vec();
            let body = crate::source::with_stack(|| self.substitute(args[0], &[&renamed, values].concat()));
            let result = self.quantify(&renamed.iter().map(|pair| pair.1).collect_vec(), body);
            done.insert(term, result);
            return result;
        }
        let args = crate::source::with_stack(|| args.iter().map(|&arg| self.rewrite(arg, values, done)).collect_vec());
        let result = match head {
            Head::Op("not") => self.not(args[0]),
            Head::Op("and") => self.and(args),
            Head::Op("or") => self.or(args),
            Head::Op("ite") => self.ite(args[0], args[1], args[2]),
            Head::Op("=") => self.eq(args[0], args[1]),
            Head::Op(op) => self.arith(op, args[0], args[1]),
            Head::Forall(vars) => self.quantify(&vars, args[0]),
            _ => self.node(head, &args, sort),
        };
        done.insert(term, result);
        result
    }

    /// At most `most` formulas whose disjunction this is.
    pub fn cases(&self, term: Term, most: usize) -> Vec<Term> {
        let signed = |term: Term, op, dual| {
            let negated = self.operands(term, "not").and_then(|inner| self.operands(inner[0], dual));
            self.operands(term, op)
                .map(|parts| parts.to_vec())
                .or(negated.map(|parts| parts.iter().map(|&part| self.not(part)).collect()))
        };
        let cases = match (signed(term, "or", "and"), signed(term, "and", "or")) {
            (Some(parts), _) => parts.iter().flat_map(|&part| self.cases(part, most / parts.len())).collect_vec(),
            // The goal comes last, after the conditions of the step.
            (_, Some(parts)) => {
                let conditions = &parts[..parts.len() - 1];
                let goal = parts[parts.len() - 1];
                self.cases(goal, most)
                    .into_iter()
                    .map(|case| self.and(conditions.iter().copied().chain([case])))
                    .collect()
            }
            _ => Vec::new(),
        };
        if cases.is_empty() || cases.len() > most { vec![term] } else { cases }
    }

    /// A formula that is `value` in some model just if this one is, with constants for its outer existential variables.
    pub fn skolemize(&self, term: Term, value: bool) -> Term {
        let (head, args, _) = self.parts(term);
        let each = || args.iter().map(|&arg| self.skolemize(arg, value));
        match head {
            Head::Op("not") => self.not(self.skolemize(args[0], !value)),
            Head::Op("and") => self.and(each()),
            Head::Op("or") => self.or(each()),
            Head::Forall(vars) if !value => {
                let constants =
                    vars.iter().map(|&var| (var, self.apply(self.unique("some"), &[], self.sort(var)))).collect_vec();
                self.skolemize(self.substitute(args[0], &constants), value)
            }
            _ => term,
        }
    }
}
