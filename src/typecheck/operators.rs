//! Binary operators.

use super::scope::Scope;
use super::{Checked, all};
use crate::model::{Expr, Op, SortKind, Type};
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp};

impl Scope<'_, '_> {
    pub fn binary(
        &mut self,
        op: BinaryOp,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        use BinaryOp::*;
        let test = |op, args| Expr::op(op, args, Type::Bool, span);
        Ok(match op {
            And => test(Op::And, all([self.condition(left), self.condition(right)])?),
            Implies => test(Op::Implies, all([self.condition(left), self.typed(right, &Type::Bool)])?),
            Or | Iff => test(
                if op == Or { Op::Or } else { Op::Eq },
                all([left, right].map(|side| self.typed(side, &Type::Bool)))?,
            ),
            Eq => test(Op::Eq, self.alike_exprs(&[left, right], None)?.0),
            Ne => test(Op::Eq, self.alike_exprs(&[left, right], None)?.0).negated(),
            Lt | Le | Gt | Ge => {
                let (args, ty) = self.alike_exprs(&[left, right], None)?;
                if ty.holds(&|part| matches!(part, Type::Set(_) | Type::Map(_))) {
                    return self.refuse(
                        span,
                        format!("`{ty}` has no order for `<`, since it holds a Set or Map"),
                        "for inclusion, write `a.is_subset(b)`",
                    );
                }
                self.ordered(&ty, span)?;
                test([Op::Lt, Op::Le, Op::Gt, Op::Ge][op as usize - Lt as usize], args)
            }
            In => test(Op::In, self.membership(left, right)?),
            NotIn => test(Op::In, self.membership(left, right)?).negated(),
            Mul | Div | Rem => {
                let op = [Op::Mul, Op::Div, Op::Rem][op as usize - Mul as usize];
                Expr::op(op, all([left, right].map(|side| self.typed(side, &Type::Int)))?, Type::Int, span)
            }
            Sub => self.expr(left, hint).and_then(|left| self.combine(op, left, right, span))?,
            Add | Intersect => {
                let (args, ty) = self.alike_exprs(&[left, right], hint)?;
                self.combined(op, args, ty, span)?
            }
        })
    }

    /// Refuses to order opaque values.
    pub fn ordered(&mut self, ty: &Type, span: Span) -> Checked<()> {
        match ty.holds_sort(|sort| sort.kind == SortKind::Opaque) {
            true => self.refuse(
                span,
                format!("`{ty}` has no order: opaque values are interchangeable"),
                "compare with `==`, or use a range type",
            ),
            false => Ok(()),
        }
    }

    fn membership(&mut self, item: &ast::Expr, domain: &ast::Expr) -> Checked<Vec<Expr>> {
        if self.needs_context(domain) {
            let item = self.expr(item, None)?;
            let domain = self.domain(domain, Some(&item.ty), false)?;
            return if item.ty.join(domain.element()).is_some() {
                Ok(vec![item, domain])
            } else {
                self.mismatch(&item, domain.element())
            };
        }
        let domain = self.domain(domain, None, false)?;
        Ok(vec![self.typed(item, domain.element())?, domain])
    }

    /// `left + right` or `left - right`, where the left side is known.
    pub fn combine(&mut self, op: BinaryOp, left: Expr, right: &ast::Expr, span: Span) -> Checked<Expr> {
        if let (BinaryOp::Sub, Type::Map(entry)) = (op, &left.ty) {
            let keys = self.typed(right, &Type::set(entry.0.clone()))?;
            let ty = left.ty.clone();
            return Ok(Expr::op(Op::Sub, vec![left, keys], ty, span));
        }
        let right = self.typed(right, &left.ty)?;
        let ty = left.ty.join(&right.ty).unwrap_or(Type::Never);
        self.combined(op, vec![left, right], ty, span)
    }

    fn combined(&mut self, op: BinaryOp, args: Vec<Expr>, ty: Type, span: Span) -> Checked<Expr> {
        let (op, symbol, applies) = match op {
            BinaryOp::Add => (Op::Add, "+", ty.is_int() || ty.element().is_some()),
            BinaryOp::Sub => (Op::Sub, "-", ty.is_int() || matches!(ty, Type::Set(_))),
            _ => (Op::Intersect, "&", matches!(ty, Type::Set(_))),
        };
        match ty {
            _ if applies => Ok(Expr::op(op, args, if ty.is_int() { Type::Int } else { ty }, span)),
            Type::Bool if op == Op::Intersect => self.refuse(span, "`&` intersects sets", "write `&&`"),
            _ => self.error(span, format!("`{symbol}` does not apply to `{ty}`")),
        }
    }
}
