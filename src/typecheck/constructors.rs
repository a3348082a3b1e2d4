//! Literals, constructors, and arguments by position or by name.

use super::scope::Scope;
use super::{Checked, all};
use crate::model::{DataKind, Expr, ExprKind, Type, Variant};
use crate::source::Span;
use crate::syntax::ast::{self, Arg, DeclKind, ExprKind as Syntax};

impl Scope<'_, '_> {
    /// Whether an expression cannot show its whole type by itself.
    pub fn needs_context(&self, e: &ast::Expr) -> bool {
        match &e.kind {
            Syntax::Name(name) => {
                let enums = self.variants.get(name.as_str()).map_or(0, Vec::len);
                name == "None" || enums > 1 || enums == 1 && self.globals.contains_key(name.as_str())
            }
            Syntax::Call(callee, args) => match &callee.kind {
                Syntax::Name(name) if name == "Some" => args.iter().any(|arg| self.needs_context(&arg.value)),
                _ => self.needs_context(callee),
            },
            Syntax::Set(items) | Syntax::Seq(items) => items.iter().all(|item| self.needs_context(item)),
            Syntax::Tuple(items) | Syntax::Fold { heads: items, .. } => {
                items.iter().any(|item| self.needs_context(item))
            }
            Syntax::Map(entries) => {
                entries.iter().all(|(key, value)| self.needs_context(key) || self.needs_context(value))
            }
            Syntax::If(_, a, b) | Syntax::Binary(_, a, b) => self.needs_context(b) && self.needs_context(a),
            Syntax::Match(_, arms) => arms.iter().all(|arm| self.needs_context(&arm.body)),
            Syntax::Any(inner) | Syntax::Let { body: inner, .. } => self.needs_context(inner),
            _ => false,
        }
    }

    pub fn literal(&mut self, e: &ast::Expr, hint: Option<&Type>) -> Checked<Expr> {
        let mut hints = hint.into_iter().flat_map(Type::parts);
        let (kind, (args, ty)) = match (&e.kind, hint) {
            (Syntax::Tuple(parts), _) => {
                let parts = all(parts.iter().map(|part| self.expr(part, hints.next())))?;
                let ty = Type::tuple(parts.iter().map(|part| part.ty.clone()));
                (ExprKind::Build(0), (parts, ty))
            }
            (Syntax::Set(items), Some(ty @ Type::Map(_)))
            | (Syntax::Set(items), Some(ty @ Type::Set(_)))
            | (Syntax::Seq(items), Some(ty @ Type::Seq(_)))
                if items.is_empty() =>
            {
                (ExprKind::Collection, (Vec::new(), ty.clone()))
            }
            (Syntax::Set(items) | Syntax::Seq(items), _) => {
                let (items, element) = self.alike_exprs(&items.iter().collect::<Vec<_>>(), hints.next())?;
                (
                    ExprKind::Collection,
                    (items, if let Syntax::Set(_) = e.kind { Type::set(element) } else { Type::seq(element) }),
                )
            }
            (Syntax::Map(entries), _) => {
                let (keys, values): (Vec<_>, Vec<_>) = entries.iter().map(|(key, value)| (key, value)).unzip();
                let keys = self.alike_exprs(&keys, hints.next());
                let values = self.alike_exprs(&values, hints.next());
                let (keys, key) = keys?;
                let (values, value) = values?;
                (ExprKind::Collection, (itertools::interleave(keys, values).collect(), Type::map(key, value)))
            }
            _ => unreachable!("the caller passes only literals"),
        };
        Ok(Expr::new(kind, args, ty, e.span))
    }

    /// The `Op` in `Op.Read`.
    pub fn enum_named<'e>(&mut self, e: &'e ast::Expr) -> Option<&'e str> {
        let Syntax::Name(name) = &e.kind else { return None };
        let decl = self.globals.get(name.as_str())?.decl;
        self.mention_global(e.span, name);
        decl.is_none_or(|decl| matches!(decl.kind, DeclKind::Enum(..))).then_some(name)
    }

    /// A variant, message, struct or Option.
    pub fn construct(
        &mut self,
        owner: Option<&str>,
        (name, name_span): (&str, Span),
        args: &[Arg<ast::Expr>],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let option = hint.filter(|hint| hint.data_kind() == Some(DataKind::Option));
        let ty = match (owner, self.variants.get(name).map(Vec::as_slice)) {
            (Some(owner), _) | (None, Some(&[owner])) => self.global_type(owner, name_span)?,
            (None, Some(owners)) => match hint
                .filter(|hint| hint.data_kind() == Some(DataKind::Enum) && owners.contains(&hint.to_string().as_str()))
            {
                Some(hint) => hint.clone(),
                None => {
                    let choices = itertools::join(owners.iter().map(|owner| format!("`{owner}.{name}`")), " or ");
                    return self.refuse(
                        name_span,
                        format!("several enums have a `{name}`"),
                        format!("write {choices}"),
                    );
                }
            },
            (None, None) if name == "None" => option.cloned().unwrap_or(Type::option(Type::Never)),
            (None, None) if name == "Some" => {
                let [Arg { name: None, value }] = args else { return self.error(span, "`Some` takes one value") };
                let inner = self.expr(value, option.and_then(|option| option.parts().next()))?;
                let ty = Type::option(inner.ty.clone());
                return Ok(Expr::new(ExprKind::Build(1), vec![inner], ty, span));
            }
            (None, None) if self.globals.contains_key(name) => match self.named_type(name, name_span)? {
                ty if ty.data_kind() == Some(DataKind::Struct) => ty,
                _ => return self.error(name_span, format!("`{name}` is not a struct, a variant or a message")),
            },
            (None, None) => return self.unknown_name(name, name_span),
        };
        let tag = if ty.data_kind() == Some(DataKind::Struct) { 0 } else { self.tag(&ty, name, name_span)? };
        let payload = self.arguments(&ty.variants()[tag], args, span, |_, _| None)?;
        Ok(Expr::new(ExprKind::Build(tag), payload, ty, span))
    }

    pub fn tag(&mut self, ty: &Type, name: &str, span: Span) -> Checked<usize> {
        let names = ty.variants().iter().map(|variant| &variant.name);
        match names.clone().position(|own| own == name) {
            Some(tag) => {
                self.mention(span, ty.variants()[tag].spans.first().copied(), None);
                Ok(tag)
            }
            None => self.unknown(
                span,
                format!("there is no `{name}` in `{ty}`"),
                name,
                names.filter(|name| !name.is_empty()),
            ),
        }
    }

    /// What is given for each field, by position or by name.
    pub fn arrange<'x, T>(&mut self, variant: &Variant, args: &'x [Arg<T>], span: Span) -> Checked<Vec<Option<&'x T>>> {
        if args.iter().any(|arg| arg.name.is_some()) && args.iter().any(|arg| arg.name.is_none()) {
            return self.error(span, "give the fields all by position or all by name");
        }
        let mut given = vec![None; variant.fields.len()];
        for (position, arg) in args.iter().enumerate() {
            let at = match &arg.name {
                None if position < given.len() => position,
                None => return self.wrong_count(variant, args.len(), span),
                Some(name) => match variant.names.iter().position(|own| *own == name.text) {
                    Some(at) if given[at].is_none() => at,
                    Some(_) => return self.error(name.span, format!("`{}` is given twice", name.text)),
                    None => {
                        return self.unknown(
                            name.span,
                            format!("`{}` has no `{}`", variant.name, name.text),
                            &name.text,
                            &variant.names,
                        );
                    }
                },
            };
            arg.name.iter().for_each(|name| self.mention(name.span, variant.spans.get(1 + at).copied(), None));
            given[at] = Some(&arg.value);
        }
        Ok(given)
    }

    pub fn wrong_count<T>(&mut self, variant: &Variant, found: usize, span: Span) -> Checked<T> {
        let fields =
            itertools::join(variant.names.iter().zip(&variant.fields).map(|(name, ty)| format!("{name}: {ty}")), ", ");
        let name = &variant.name;
        let wanted = variant.fields.len();
        let message = format!("`{name}` takes {wanted} value{}, not {found}", if wanted == 1 { "" } else { "s" });
        self.refuse(span, message, format!("it is declared as `{name}({fields})`"))
    }

    /// The value of each field or parameter. `default` gives one that is left out, if it has a default.
    pub fn arguments(
        &mut self,
        variant: &Variant,
        args: &[Arg<ast::Expr>],
        span: Span,
        mut default: impl FnMut(&mut Self, usize) -> Option<Checked<Expr>>,
    ) -> Checked<Vec<Expr>> {
        let given = self.arrange(variant, args, span)?;
        all(given.into_iter().enumerate().map(|(at, value)| match value {
            Some(value) => self.stored(value, &variant.fields[at]),
            None => default(self, at).unwrap_or_else(|| self.wrong_count(variant, args.len(), span)),
        }))
    }
}
