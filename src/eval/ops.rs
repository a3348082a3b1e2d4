//! Operators and built-in methods.

use super::collections;
use super::compile::{Code, Compiler};
use super::heap::{Word, low, start, word};
use super::machine::{Eval, Machine};
use crate::model::{Expr, Op, Type};
use crate::source::Span;
use std::cmp::Ordering;

impl Compiler<'_> {
    fn unary(&mut self, e: &Expr, f: impl Fn(&mut Machine, Word) -> Eval + Send + Sync + 'static) -> Code {
        let a = self.expr(&e.args[0]);
        Code::new(move |m| a.run(m).and_then(|a| f(m, a)))
    }

    fn binary(&mut self, e: &Expr, f: impl Fn(&mut Machine, Word, Word) -> Eval + Send + Sync + 'static) -> Code {
        match (self.expr(&e.args[0]), self.expr(&e.args[1])) {
            (a, Code::Word(b)) => Code::new(move |m| a.run(m).and_then(|a| f(m, a, b))),
            (a, Code::Local(b)) => Code::new(move |m| {
                let a = a.run(m)?;
                let b = *m.local(b);
                f(m, a, b)
            }),
            (a, b) => Code::new(move |m| {
                let a = a.run(m)?;
                let b = b.run(m)?;
                f(m, a, b)
            }),
        }
    }

    fn arithmetic(&mut self, e: &Expr, f: impl Fn(Word, Word) -> Option<Word> + Send + Sync + 'static) -> Code {
        let span = e.span;
        self.binary(e, move |m, a, b| match f(a, b) {
            Some(value) => Ok(value),
            None if b == 0 => m.fault(span, "division by zero"),
            None => m.overflow(span),
        })
    }

    /// An operator that depends only on how its operands are ordered.
    fn ordering(&mut self, e: &Expr, f: impl Fn(Ordering, Word, Word) -> Word + Send + Sync + 'static) -> Code {
        let ty = joined(&e.args[0].ty, &e.args[1].ty);
        if ty.is_scalar() {
            self.binary(e, move |_, a, b| Ok(f(a.cmp(&b), a, b)))
        } else {
            self.binary(e, move |m, a, b| Ok(f(m.heap.compare(&ty, a, b), a, b)))
        }
    }

    pub fn op(&mut self, op: Op, e: &Expr) -> Code {
        let span = e.span;
        let overflow = move |m: &mut Machine, value: Option<Word>| value.map_or_else(|| m.overflow(span), Ok);
        let size = e.ty.sort().map_or(0, |sort| sort.count() as Word);
        match op {
            Op::Not if e.args[0].is_op(Op::Eq) => self.ordering(&e.args[0], |order, _, _| order.is_ne().into()),
            Op::Not => self.unary(e, |_, a| Ok(a ^ 1)),
            Op::And | Op::Or | Op::Implies => {
                let a = self.expr(&e.args[0]);
                let b = self.expr(&e.args[1]);
                let goes_on = op != Op::Or;
                let otherwise = Word::from(op != Op::And);
                Code::new(move |m| if a.holds(m)? == goes_on { b.run(m) } else { Ok(otherwise) })
            }
            Op::Eq => self.ordering(e, |order, _, _| order.is_eq().into()),
            Op::Lt => self.ordering(e, |order, _, _| order.is_lt().into()),
            Op::Le => self.ordering(e, |order, _, _| order.is_le().into()),
            Op::Gt => self.ordering(e, |order, _, _| order.is_gt().into()),
            Op::Ge => self.ordering(e, |order, _, _| order.is_ge().into()),
            Op::Min => self.ordering(e, |order, a, b| if order.is_le() { a } else { b }),
            Op::Max => self.ordering(e, |order, a, b| if order.is_le() { b } else { a }),
            Op::Negate => self.unary(e, move |m, a| overflow(m, a.checked_neg())),
            Op::Abs => self.unary(e, move |m, a| overflow(m, a.checked_abs())),
            Op::Add if e.ty.is_int() => self.arithmetic(e, Word::checked_add),
            Op::Sub if e.ty.is_int() => self.arithmetic(e, Word::checked_sub),
            Op::Mul => self.arithmetic(e, Word::checked_mul),
            Op::Div => self.arithmetic(e, Word::checked_div_euclid),
            Op::Rem => self.arithmetic(e, |a, b| (b != 0).then(|| a.wrapping_rem_euclid(b))),
            Op::IndexOf => self.expr(&e.args[0]),
            Op::Next => self.unary(e, move |_, a| Ok((a + 1) % size)),
            Op::Prev => self.unary(e, move |_, a| Ok((a + size - 1) % size)),
            Op::Instance => self.unary(e, move |m, index| position(m, span, index, size as usize).map(|_| index)),
            Op::Unwrap => {
                self.unary(
                    e,
                    move |m, a| if low(a) == 1 { Ok(m.heap.at(a, 0)) } else { m.fault(span, "`unwrap` of None") },
                )
            }
            Op::UnwrapOr => self.binary(e, |m, a, default| Ok(if low(a) == 1 { m.heap.at(a, 0) } else { default })),
            _ => self.collection_op(op, e),
        }
    }

    fn collection_op(&mut self, op: Op, e: &Expr) -> Code {
        let span = e.span;
        let ty = e.args[0].ty.clone();
        let other = e.args.get(1).map_or(&Type::Never, |arg| &arg.ty);
        let own_element = e.args[0].element().clone();
        let element = joined(&own_element, other.element().unwrap_or(&Type::Never));
        let key = joined(&own_element, other);
        let is_seq = matches!(ty, Type::Seq(_));
        let nonempty =
            move |m: &mut Machine, a| if low(a) > 0 { Ok(()) } else { m.fault(span, "the collection is empty") };
        match op {
            Op::In => self.membership(e),
            Op::Len => {
                let domain = self.domain(&e.args[0]);
                Code::new(move |m| Word::try_from(domain.items(m)?.len()).or_else(|_| m.overflow(span)))
            }
            Op::Range | Op::RangeInclusive => {
                let domain = self.domain(e);
                Code::new(move |m| domain.items(m)?.to_list(m, span))
            }
            Op::Add if is_seq => self.binary(e, move |m, a, b| collections::concat(m, span, a, b)),
            Op::Add if matches!(e.ty, Type::Map(_)) => {
                self.binary(e, move |m, a, b| Ok(collections::override_map(m, &element, a, b)))
            }
            Op::Add => self.binary(e, move |m, a, b| Ok(collections::union(m, &element, a, b))),
            Op::Sub | Op::Intersect => {
                let is_map = matches!(ty, Type::Map(_));
                let keep = op == Op::Intersect;
                self.binary(e, move |m, a, b| Ok(collections::filter(m, &element, (a, is_map), b, keep)))
            }
            Op::Subsets => self.unary(e, move |m, a| collections::subsets(m, span, a)),
            Op::Least | Op::Greatest if is_seq => self.unary(e, move |m, a| {
                nonempty(m, a)?;
                let (items, order) =
                    (m.heap.items(a).iter().copied(), |a: &Word, b: &Word| m.heap.compare(&element, *a, *b));
                Ok(if op == Op::Least { items.min_by(order) } else { items.max_by(order) }.unwrap_or(0))
            }),
            Op::Least | Op::First => self.unary(e, move |m, a| nonempty(m, a).map(|()| m.heap.at(a, 0))),
            Op::Greatest | Op::Last => self.unary(e, move |m, a| nonempty(m, a).map(|()| m.heap.at(a, low(a) - 1))),
            Op::IsSubset => self.binary(e, move |m, a, b| {
                Ok(m.heap.items(a).iter().all(|&item| m.heap.find(&element, b, item).is_ok()).into())
            }),
            Op::IsPrefix => {
                let ty = Type::seq(element);
                self.binary(e, move |m, a, b| {
                    Ok((low(a) <= low(b) && m.heap.compare(&ty, a, word(start(b), low(a))).is_eq()).into())
                })
            }
            Op::ToSet | Op::Values => {
                let element = e.element().clone();
                self.unary(e, move |m, a| {
                    let from = start(a) + if op == Op::Values { low(a) } else { 0 };
                    let copy = m.heap.words.len();
                    m.heap.words.extend_from_within(from..from + low(a));
                    Ok(m.heap.finish_set(&element, copy))
                })
            }
            Op::Index if is_seq => {
                self.binary(e, move |m, a, index| position(m, span, index, low(a)).map(|at| m.heap.at(a, at)))
            }
            Op::Index => {
                self.binary(e, move |m, map, item| entry(m, span, &key, map, item).map(|at| m.heap.map_value(map, at)))
            }
            Op::Get => self.binary(e, move |m, a, item| {
                let found = match is_seq {
                    true => usize::try_from(item).ok().filter(|&at| at < low(a)),
                    false => m.heap.find(&key, a, item).ok().map(|at| low(a) + at),
                };
                // `Some` can point at the element where it lies.
                Ok(found.map_or(0, |at| word(start(a) + at, 1)))
            }),
            Op::Slice => {
                let seq = self.expr(&e.args[0]);
                let from = self.expr(&e.args[1]);
                let to = e.args.get(2).map(|to| self.expr(to));
                Code::new(move |m| {
                    let seq = seq.run(m)?;
                    let from = from.run(m)?;
                    let to = to.as_ref().map_or(Ok(low(seq) as Word), |to| to.run(m))?;
                    if from < 0 || from > to || to > low(seq) as Word {
                        return m.fault(span, format!("the slice {from}..{to} is outside 0..{}", low(seq)));
                    }
                    Ok(word(start(seq) + from as usize, (to - from) as usize))
                })
            }
            // `keys`: a map's word is already the set of its keys.
            _ => self.expr(&e.args[0]),
        }
    }

    fn membership(&mut self, e: &Expr) -> Code {
        let ty = joined(&e.args[0].ty, e.args[1].element());
        if matches!(e.args[1].ty, Type::Seq(_)) {
            return self.binary(e, move |m, item, seq| {
                Ok(m.heap.items(seq).iter().any(|&other| m.heap.compare(&ty, item, other).is_eq()).into())
            });
        }
        let item = self.expr(&e.args[0]);
        let domain = self.domain(&e.args[1]);
        Code::new(move |m| {
            let item = item.run(m)?;
            Ok(domain.items(m)?.contains(m, &ty, item).into())
        })
    }
}

fn joined(a: &Type, b: &Type) -> Type {
    a.join(b).unwrap_or_else(|| a.clone())
}

#[inline]
pub fn position(m: &mut Machine, span: Span, index: Word, len: usize) -> Eval<usize> {
    #[cold]
    fn outside(m: &mut Machine, span: Span, index: Word, len: usize) -> Eval<usize> {
        m.fault(span, format!("index {index} is outside 0..{len}"))
    }
    if (index as u64) < len as u64 { Ok(index as usize) } else { outside(m, span, index, len) }
}

#[inline]
pub fn entry(m: &mut Machine, span: Span, ty: &Type, map: Word, key: Word) -> Eval<usize> {
    m.heap
        .find(ty, map, key)
        .or_else(|_| m.fault(span, format!("the map has no key {}", m.heap.value(ty, key).show(ty))))
}
