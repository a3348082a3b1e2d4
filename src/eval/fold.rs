//! Domains, and the quantifiers, aggregates and comprehensions over them.

use super::collections::{collect, scalar_values};
use super::compile::{Code, Compiler, Matcher};
use super::heap::{Word, low, word};
use super::machine::{Eval, Exit, Failure, Machine, Unwind};
use crate::model::{Expr, ExprKind, FoldKind, Op, Pattern, Type};
use crate::source::Span;

/// Something to walk over. Ranges and scalar types are never built as sets.
pub enum Domain {
    Range { low: Code, high: Code, inclusive: bool },
    Scalars(Type),
    Collection(Code),
}

#[derive(Clone, Copy)]
pub enum Items {
    /// Both ends included.
    Between(Word, Word),
    List(Word),
}

impl Domain {
    #[inline]
    pub fn items(&self, m: &mut Machine) -> Eval<Items> {
        const NONE: Items = Items::Between(0, -1);
        Ok(match self {
            Domain::Range { low, high, inclusive } => {
                let low = low.run(m)?;
                let high = high.run(m)?;
                high.checked_sub(Word::from(!inclusive)).map_or(NONE, |high| Items::Between(low, high))
            }
            Domain::Scalars(ty) => scalar_values(m, ty).unwrap_or(NONE),
            Domain::Collection(code) => Items::List(code.run(m)?),
        })
    }
}

impl Items {
    #[inline]
    pub fn len(self) -> u128 {
        match self {
            Items::Between(low, high) => (i128::from(high) - i128::from(low) + 1).max(0) as u128,
            Items::List(list) => low(list) as u128,
        }
    }

    #[inline]
    pub fn positions(self) -> std::ops::Range<u64> {
        0..u64::try_from(self.len()).unwrap_or(u64::MAX)
    }

    #[inline]
    pub fn get(self, m: &Machine, at: u64) -> Word {
        match self {
            Items::Between(low, _) => low.wrapping_add_unsigned(at),
            Items::List(list) => m.heap.at(list, at as usize),
        }
    }

    /// For a set or a map.
    #[inline]
    pub fn contains(self, m: &Machine, ty: &Type, item: Word) -> bool {
        match self {
            Items::Between(low, high) => (low..=high).contains(&item),
            Items::List(list) => m.heap.find(ty, list, item).is_ok(),
        }
    }

    pub fn to_list(self, m: &mut Machine, span: Span) -> Eval {
        match self {
            Items::List(list) => Ok(list),
            Items::Between(low, high) => {
                m.reserve(span, self.len())?;
                let start = m.heap.words.len();
                m.heap.words.extend(low..=high);
                Ok(word(start, self.len() as usize))
            }
        }
    }
}

pub type Binders = [(Matcher, Domain)];

/// A walk over binders that goes on past faults, so that the order of the elements never matters.
struct Walk {
    span: Span,
    /// Nothing that one element allocates is needed for the next.
    frees: bool,
    worst: Option<Failure>,
}

impl Walk {
    /// Visits each combination until `visit` says that it is decided.
    fn over(
        &mut self,
        m: &mut Machine,
        binders: &Binders,
        visit: &mut impl FnMut(&mut Machine) -> Eval<bool>,
    ) -> Eval<bool> {
        let (matcher, domain) = &binders[0];
        let inner = &binders[1..];
        let items = domain.items(m)?;
        let heap = m.heap.words.len();
        for at in items.positions() {
            m.tick(self.span)?;
            if !matcher.matches(m, items.get(m, at)) {
                continue;
            }
            let stack = m.stack.len();
            match if inner.is_empty() { visit(m) } else { self.over(m, inner, visit) } {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(Unwind) => self.absorb(m, stack)?,
            }
            if self.frees {
                m.heap.words.truncate(heap);
            }
        }
        Ok(false)
    }

    #[cold]
    fn absorb(&mut self, m: &mut Machine, stack: usize) -> Eval<()> {
        let Exit::Failed(failure) = &m.exit else { return Err(Unwind) };
        if self.worst.as_ref().is_none_or(|worst| failure.check < worst.check) {
            self.worst = Some(failure.clone());
        }
        m.stack.truncate(stack);
        Ok(())
    }
}

/// Whether some element decided the walk. If none did, the worst fault among them counts.
#[inline]
fn walk(
    m: &mut Machine,
    span: Span,
    frees: bool,
    binders: &Binders,
    mut visit: impl FnMut(&mut Machine) -> Eval<bool>,
) -> Eval<bool> {
    let mut walk = Walk { span, frees, worst: None };
    match (walk.over(m, binders, &mut visit)?, walk.worst) {
        (false, Some(failure)) => m.unwind(Exit::Failed(failure)),
        (decided, _) => Ok(decided),
    }
}

impl Compiler<'_> {
    pub fn domain(&mut self, e: &Expr) -> Domain {
        match e.kind {
            ExprKind::Op(op @ (Op::Range | Op::RangeInclusive)) => {
                Domain::Range { low: self.expr(&e.args[0]), high: self.expr(&e.args[1]), inclusive: op != Op::Range }
            }
            ExprKind::All if e.element().is_scalar() && e.element().is_finite() => Domain::Scalars(e.element().clone()),
            _ => Domain::Collection(self.expr(e)),
        }
    }

    pub fn binder(&mut self, pattern: &Pattern, domain: &Expr) -> (Matcher, Domain) {
        (self.pattern(pattern, domain.element()), self.domain(domain))
    }

    pub fn fold(&mut self, kind: FoldKind, patterns: &[Pattern], e: &Expr) -> Code {
        let (domains, filter, heads) = e.fold_parts(patterns.len());
        let binders: Vec<_> =
            patterns.iter().zip(domains).map(|(pattern, domain)| self.binder(pattern, domain)).collect();
        let filter = self.expr(filter);
        let mut heads = self.exprs(heads);
        let span = e.span;
        let ty = e.ty.clone();
        match kind {
            FoldKind::Forall | FoldKind::Exists => {
                let body = heads.remove(0);
                let decides = kind == FoldKind::Exists;
                Code::new(move |m| {
                    Ok((walk(m, span, true, &binders, |m| Ok(body.holds(m)? == decides))? == decides).into())
                })
            }
            FoldKind::Count | FoldKind::Sum => {
                let term = heads.pop().unwrap_or(filter);
                Code::new(move |m| {
                    let mut total = 0i128;
                    walk(m, span, true, &binders, |m| {
                        total += i128::from(term.run(m)?);
                        Ok(false)
                    })?;
                    Word::try_from(total).or_else(|_| m.overflow(span))
                })
            }
            FoldKind::Set | FoldKind::Seq | FoldKind::Map => {
                let frees = ty.parts().all(Type::is_scalar);
                Code::new(move |m| {
                    let from = m.stack.len();
                    walk(m, span, frees, &binders, |m| {
                        if filter.holds(m)? {
                            super::compile::push_all(m, &heads)?;
                        }
                        m.reserve(span, (m.stack.len() - from) as u128).map(|()| false)
                    })?;
                    collect(m, &ty, from, Some(span))
                })
            }
        }
    }
}
