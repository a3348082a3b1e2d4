//! Temporal formulas over numbered atoms, with their quantifiers written out.

use crate::eval;
use crate::model::{self, Expr, ExprKind, FoldKind, Model, Op, Slot, SortKind, Temporal, Type, Value};
use crate::source::{Diagnostic, Span};
use indexmap::IndexMap;

/// The most operators and atoms in one property, once its quantifiers are written out.
const MAX_PARTS: usize = 100_000;

/// Names with their values, as text.
type Names = Vec<(String, String)>;

#[derive(Clone, Debug)]
pub enum Formula {
    Const(bool),
    Atom(usize),
    Not(Box<Formula>),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Iff(Box<[Formula; 2]>),
    Op(Temporal, Vec<Formula>, Span),
    /// One case of a quantifier, with the values of its names.
    Case(Names, Box<Formula>),
}

impl Formula {
    pub fn negated(self) -> Formula {
        Formula::Not(Box::new(self))
    }
}

/// Whether, with negations pushed inwards, a formula has an E operator outside every A operator.
pub fn needs_witness(e: &Expr) -> bool {
    /// The same for the formula as it is, and for its negation.
    fn both_ways(e: &Expr) -> (bool, bool) {
        use Temporal::*;
        let mut parts = e.args.iter().map(both_ways);
        let either = |a: (bool, bool), b: (bool, bool)| (a.0 || b.0, a.1 || b.1);
        let negated = |(plain, negated)| (negated, plain);
        match e.kind {
            ExprKind::Temporal(EG | EF | EX | EU) => (true, false),
            ExprKind::Temporal(AG | AF | AX | AU) => (false, true),
            ExprKind::Op(Op::Not | Op::Implies) => {
                let first = parts.next().map(negated).unwrap_or_default();
                parts.fold(first, either)
            }
            ExprKind::Op(Op::Eq) => {
                let sides = parts.fold((false, false), either);
                either(sides, negated(sides))
            }
            _ => parts.fold((false, false), either),
        }
    }
    crate::source::with_stack(|| both_ways(e)).0
}

/// Splits properties into their temporal skeletons and their atoms: the largest parts with no temporal operator.
pub struct Grounder<'m> {
    model: &'m Model,
    /// For each sort: how many of its values a quantifier need try, if symmetry makes the rest alike.
    representatives: &'m [Option<usize>],
    /// By which node of the model each is, and the values of the names that it uses.
    pub atoms: IndexMap<(*const Expr, Vec<Value>), model::Formula>,
    parts: usize,
}

type Values = Vec<(Slot, Value)>;

impl<'m> Grounder<'m> {
    pub fn new(model: &'m Model, representatives: &'m [Option<usize>]) -> Self {
        Grounder { model, representatives, atoms: IndexMap::new(), parts: 0 }
    }

    pub fn ground(&mut self, property: &'m model::Formula) -> Result<Formula, Diagnostic> {
        self.parts = 0;
        self.part(property, &property.expr, &Vec::new())
    }

    fn part(&mut self, whole: &model::Formula, e: &'m Expr, values: &Values) -> Result<Formula, Diagnostic> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err(Diagnostic::error(
                whole.expr.span,
                format!("with its quantifiers written out, this has more than {MAX_PARTS} parts"),
            ));
        }
        if !e.is_temporal() {
            return Ok(self.atom(whole, e, values));
        }
        if let ExprKind::Fold(kind, patterns) = &e.kind {
            let cases = self.cases(whole, e, patterns, values)?.into_iter().map(|(names, values)| {
                Ok(Formula::Case(names, Box::new(self.part(whole, &e.args[e.args.len() - 1], &values)?)))
            });
            return cases.collect::<Result<_, _>>().map(if *kind == FoldKind::Forall {
                Formula::And
            } else {
                Formula::Or
            });
        }
        let mut args = e.args.iter().map(|arg| self.part(whole, arg, values)).collect::<Result<Vec<_>, _>>()?;
        Ok(match e.kind {
            ExprKind::Temporal(op) => Formula::Op(op, args, e.span),
            ExprKind::Op(Op::And) => Formula::And(args),
            ExprKind::Op(Op::Or) => Formula::Or(args),
            ExprKind::Op(Op::Not) => args.remove(0).negated(),
            ExprKind::Op(Op::Implies) => Formula::Or(vec![args.remove(0).negated(), args.remove(0)]),
            _ => Formula::Iff(Box::new([args.remove(0), args.remove(0)])),
        })
    }

    fn atom(&mut self, whole: &model::Formula, e: &'m Expr, values: &Values) -> Formula {
        let atom = whole.with(e.substitute(values));
        let is_state = |part: &Expr| {
            matches!(part.kind, ExprKind::State(_) | ExprKind::Inbox)
                || part.ty.holds_sort(|sort| sort.kind == SortKind::Spawned)
        };
        if !self.model.exprs_under(e).any(is_state)
            && let Ok(Ok(value)) = eval::constant(&self.model.functions, &atom)
        {
            return Formula::Const(value == Value::Int(1));
        }
        let used = values
            .iter()
            .filter(|(slot, _)| e.contains(&|part| matches!(part.kind, ExprKind::Var(own) if own == *slot)));
        Formula::Atom(
            self.atoms.insert_full((std::ptr::from_ref(e), used.map(|(_, value)| value.clone()).collect()), atom).0,
        )
    }

    /// Each way to bind a quantifier's names: as text, and as values after the `outer` ones.
    fn cases(
        &self,
        whole: &model::Formula,
        e: &Expr,
        patterns: &[model::Pattern],
        outer: &Values,
    ) -> Result<Vec<(Names, Values)>, Diagnostic> {
        let names = e.bindings();
        let tuple = Type::tuple(names.iter().map(|(_, ty)| (*ty).clone()));
        let head = Expr::new(
            ExprKind::Build(0),
            names.iter().map(|&(slot, ty)| Expr::var(slot, ty.clone(), e.span)).collect(),
            tuple.clone(),
            e.span,
        );
        let args = [&e.args[..e.args.len() - 1], &[head]].concat();
        let list = Expr::new(ExprKind::Fold(FoldKind::Seq, patterns.to_vec()), args, Type::seq(tuple), e.span);
        let rows = match eval::constant(&self.model.functions, &whole.with(list.substitute(outer))) {
            Ok(Ok(rows)) => rows,
            Ok(Err(failure)) => return Err(Diagnostic::error(failure.span, failure.message)),
            Err(_) => return Err(Diagnostic::error(e.span, "this quantifier has too many cases")),
        };
        let stands_for_others = |(ty, value): (&Type, &Value)| {
            ty.sort()
                .and_then(|sort| self.representatives[sort.id])
                .is_none_or(|count| value.as_int().is_some_and(|index| (index as usize) < count))
        };
        let rows =
            rows.items().iter().filter(|row| names.iter().map(|name| name.1).zip(row.items()).all(stands_for_others));
        let case = |row: &Value| {
            let bound = names.iter().zip(row.items());
            let shown = bound.clone().map(|((slot, ty), value)| (whole.frame[*slot].clone(), value.show(ty))).collect();
            (shown, outer.iter().cloned().chain(bound.map(|((slot, _), value)| (*slot, value.clone()))).collect())
        };
        Ok(rows.take(MAX_PARTS + 1).map(case).collect())
    }
}
