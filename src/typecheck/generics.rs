//! Generic functions. Each is checked, and compiled, once for each list of types that it is called with.

use super::expr::store;
use super::scope::Scope;
use super::{Checked, Checker, FunctionEntry, all};
use crate::model::{DataKind, Expr, ExprKind, Type};
use crate::source::Span;
use crate::syntax::ast::{self, Arg, ExprKind as Syntax};

/// A function that calls itself with ever larger types would have no end of them.
const MAX_INSTANCES: usize = 200;

impl FunctionEntry<'_> {
    pub(super) fn is_generic(&self) -> bool {
        self.type_args.len() < self.decl.type_params.len()
    }
}

/// Learns about the type parameters in a written type from a type that stands in its place. A clash is left for the
/// test of the argument to report.
fn learn(names: &[ast::Name], known: &mut [Type], written: &ast::Expr, actual: &Type) {
    let parts = match (&written.kind, actual) {
        (Syntax::Name(name), _) => {
            if let Some(at) = names.iter().position(|own| own.text == *name) {
                known[at] = known[at].join(&actual.widened()).unwrap_or(known[at].clone());
            }
            return;
        }
        (Syntax::Tuple(parts), _) if actual.data_kind() == Some(DataKind::Tuple) => parts,
        (Syntax::Generic(_, parts), Type::Set(_) | Type::Seq(_) | Type::Map(_)) => parts,
        (Syntax::Generic(_, parts), _) if actual.data_kind() == Some(DataKind::Option) => parts,
        _ => return,
    };
    parts.iter().zip(actual.parts()).for_each(|(part, actual)| learn(names, known, part, actual));
}

impl<'a> Checker<'a> {
    pub(super) fn entry(&mut self, id: usize) -> &mut FunctionEntry<'a> {
        self.function_entries.get_mut(&id).expect("a function is declared before it is called")
    }

    pub(super) fn type_arg(&self, name: &str) -> Option<Type> {
        self.type_args.iter().find(|(own, _)| *own == name).map(|(_, ty)| ty.clone())
    }

    /// Gives the function's type parameters their meanings.
    pub(super) fn enter_function(&mut self, id: usize) {
        let FunctionEntry { decl, type_args, .. } = &self.function_entries[&id];
        self.type_args = decl.type_params.iter().map(|name| name.text.as_str()).zip(type_args.clone()).collect();
    }

    fn instance(&mut self, generic: usize, types: Vec<Type>, span: Span) -> Checked<usize> {
        let instances = self.instances.get(&generic).map_or(&[][..], Vec::as_slice);
        let is_it = |id: &&usize| {
            self.function_entries[*id].type_args.iter().zip(&types).all(|(own, ty)| own.fits(ty) && ty.fits(own))
        };
        let FunctionEntry { decl, owner, .. } = self.function_entries[&generic];
        if let Some(&id) = instances.iter().find(is_it) {
            return Ok(id);
        } else if instances.len() == MAX_INSTANCES {
            return self
                .error(span, format!("`{}` is called with more than {MAX_INSTANCES} different types", decl.name.text));
        }
        let id = self.add_function(decl, owner, types);
        self.instances.entry(generic).or_default().push(id);
        Ok(id)
    }
}

impl Scope<'_, '_> {
    pub fn apply_generic(
        &mut self,
        generic: usize,
        receiver: Option<Expr>,
        args: &[Arg<ast::Expr>],
        span: Span,
        hint: Option<&Type>,
    ) -> Checked<Expr> {
        let decl = self.function_entries[&generic].decl;
        let blank = super::declared(&decl.name, &decl.params, vec![Type::Never; decl.params.len()]);
        let given = self.arrange(&blank, args, span)?;
        let Some(given) = given.into_iter().collect::<Option<Vec<_>>>() else {
            return self.wrong_count(&blank, args.len(), span);
        };
        // The arguments that show their types settle the parameters, and so the types of the others.
        let early = all(given.iter().map(|arg| (!self.needs_context(arg)).then(|| self.expr(arg, None)).transpose()))?;
        let mut known = vec![Type::Never; decl.type_params.len()];
        for (param, arg) in decl.params.iter().zip(&early) {
            arg.iter().for_each(|arg| learn(&decl.type_params, &mut known, &param.ty, &arg.ty));
        }
        let is_open = |ty: &Type| ty.holds(&|part| matches!(part, Type::Never));
        if let Some((written, hint)) = decl.result.as_ref().zip(hint).filter(|_| known.iter().any(is_open)) {
            learn(&decl.type_params, &mut known, written, hint);
        }
        if let Some(at) = known.iter().position(is_open) {
            let message = format!("this call does not show which type `{}` is", decl.type_params[at].text);
            return self.refuse(span, message, "give an argument its type, as in `let none: Set<int> = {}`");
        }
        known.iter().try_for_each(|ty| self.weigh(ty, span))?;

        let id = self.instance(generic, known, span)?;
        let (params, result) = self.signature(id, span)?;
        let args = all(given.iter().zip(early).zip(&params).map(|((written, checked), ty)| match checked {
            Some(arg) if arg.ty.join(ty).is_some() => Ok(store(arg, ty)),
            Some(arg) => self.mismatch(&arg, ty),
            None => self.stored(written, ty),
        }));
        let args = receiver.into_iter().chain(args?).collect();
        Ok(Expr::new(ExprKind::Call(id), args, result.unwrap_or(Type::Never), span))
    }
}
