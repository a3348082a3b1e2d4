//! `refines`: the spec is checked as a model of its own, and then the mapping to its variables.

use super::mentions::Mentions;
use super::scope::Scope;
use super::{Checked, Checker, Lazy, Meaning, all, placement};
use crate::model::{BEHAVIOR, DataKind, Expr, ExprKind, Field, Formula, Model, Node, Property, Sort, SortKind, Type};
use crate::source::Span;
use crate::syntax::ast::{self, Decl, DeclKind, Name};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// What a spec cannot have, if this is such a thing.
fn forbidden(kind: &DeclKind) -> Option<&'static str> {
    match kind {
        DeclKind::Actor(_) => Some("actor or monitor"),
        DeclKind::Message { .. } => Some("message"),
        DeclKind::Timer(_) => Some("timer"),
        DeclKind::Behavior(_) => Some("behavior"),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    /// Gives each of these properties its formula.
    pub(super) fn specs(
        &mut self,
        declarations: &[Decl],
        refinements: &[(usize, &'a ast::Refinement)],
        sorts: &[Arc<Sort>],
        properties: &mut [Property],
    ) -> Checked<Vec<Model>> {
        all(refinements.iter().enumerate().map(|(number, &(id, refinement))| {
            self.require_self_contained(declarations, &refinement.spec)?;
            let spec = self.spec(refinement, sorts)?;
            let now = self.mapping(refinement, &spec)?;
            let span = refinement.name.span;
            let before = Expr::new(ExprKind::Old, vec![now.expr.clone()], now.expr.ty.clone(), span);
            let formula = Expr::new(ExprKind::Refines(number), vec![now.expr.clone(), before], Type::Bool, span);
            properties[id].formula = now.with(formula);
            Ok(spec)
        }))
    }

    fn spec(&mut self, refinement: &'a ast::Refinement, sorts: &[Arc<Sort>]) -> Checked<Model> {
        if let Some(what) = refinement.spec.iter().find_map(|decl| forbidden(&decl.kind)) {
            let help = "a spec is a plain state machine: variables and actions at top level";
            return self.refuse(refinement.path.span, format!("a spec can have no {what}"), help);
        }
        let given = all(refinement.params.iter().map(|(name, value)| {
            let mut scope = Scope::new(self, "a constant");
            let value = Formula { expr: scope.expr(value, None)?, frame: scope.frame() };
            self.evaluate(&value).map(|_| (name.text.as_str(), value))
        }))?;
        let mut inner = Checker {
            numbers: self.numbers,
            refined_by: Some(&refinement.name.text),
            given: given.into_iter().collect(),
            functions: self.functions.clone(),
            mentions: self.mentions.take(),
            ..Checker::default()
        };
        inner.declare(&refinement.spec, &[]);
        let shared = inner.share(self, sorts.len());
        inner.require_params(&refinement.params, &shared);
        let spec = inner.model(&refinement.spec).ok().filter(|_| inner.diagnostics.is_empty());
        self.mentions = inner.mentions;
        self.diagnostics.extend(inner.diagnostics);

        let mut spec = spec.ok_or(super::Reported)?;
        let own = spec.program.sorts.split_off(1).into_iter().filter(|sort| sort.id >= sorts.len());
        spec.program.sorts.extend(sorts[1..].iter().cloned().chain(own));
        self.diagnostics.extend(placement::check(&spec));
        let conditions = spec.initially.iter().chain(&spec.assumptions).map(|condition| Node::Expr(&condition.expr));
        if let Some(span) = placement::state_read(&spec.functions, conditions, false) {
            return self.refuse(
                span,
                "a spec's condition can read only its variables",
                "name them with nothing before",
            );
        }
        Ok(spec)
    }

    /// A shared constant or type has the model's meaning, which would be wrong if it rested on what the spec declares.
    fn require_self_contained(&mut self, model: &[Decl], spec: &[Decl]) -> Checked<()> {
        let in_model: FxHashSet<Span> = model.iter().map(|decl| decl.span).collect();
        let mut alone = Checker::default();
        alone.declare(spec, &[]);
        alone.mentions = Some(Mentions::default());
        let (shared, own): (Vec<&Decl>, Vec<&Decl>) = spec.iter().partition(|decl| in_model.contains(&decl.span));
        for name in shared.iter().filter_map(|decl| decl.kind.name()) {
            if alone.globals.contains_key(name.text.as_str()) {
                _ = alone.global(&name.text, name.span);
            }
        }
        let own: FxHashMap<Span, &Name> =
            own.iter().filter_map(|decl| decl.kind.name()).map(|name| (name.span, name)).collect();
        let mut uses = alone.mentions.iter().flat_map(|mentions| &mentions.list);
        uses.find_map(|used| Some((used.span, own.get(&used.definition)?))).map_or(Ok(()), |(span, name)| {
            self.refuse(
                span,
                format!("the model and the spec share this file, but each has its own `{}`", name.text),
                "declare it in a file that both import",
            )
        })
    }

    /// Takes over the meanings of what the model has from the same files, and says which names those are.
    fn share(&mut self, model: &Checker<'a>, mut next_sort: usize) -> Vec<&'a str> {
        let mut shared = Vec::new();
        for (name, global) in &mut self.globals {
            let is_same = |own: &&super::Global| own.decl.zip(global.decl).is_some_and(|(a, b)| a.span == b.span);
            if let Some(own) = model.globals.get(name).filter(is_same) {
                global.meaning = own.meaning.clone();
                shared.push(*name);
            } else if let Some(sort) = &mut global.sort {
                *sort = next_sort;
                next_sort += 1;
            }
        }
        shared
    }

    fn require_params(&mut self, given: &[(Name, ast::Expr)], shared: &[&str]) {
        let params = self.globals.iter().filter(|(_, global)| {
            global.decl.is_some_and(|decl| matches!(&decl.kind, DeclKind::Constant(constant) if constant.is_param))
        });
        let params: Vec<&str> = params.map(|(name, _)| *name).collect();
        for (at, (name, _)) in given.iter().enumerate() {
            let text = name.text.as_str();
            self.mention_global(name.span, text);
            let _: Checked<()> = if !params.contains(&text) {
                self.unknown(name.span, format!("the spec has no param called `{text}`"), text, &params)
            } else if shared.contains(&text) {
                self.refuse(
                    name.span,
                    format!("the model and the spec share `{text}`"),
                    "leave it out: it is the same in both",
                )
            } else if given[..at].iter().any(|(earlier, _)| earlier.text == text) {
                self.error(name.span, format!("`{text}` is given twice"))
            } else {
                Ok(())
            };
        }
    }

    /// The spec's variables, as a tuple.
    fn mapping(&mut self, refinement: &ast::Refinement, spec: &Model) -> Checked<Formula> {
        let variables = &spec.actors[0].fields[BEHAVIOR + 1..];
        let mut given = vec![None; variables.len()];
        all(refinement.mapping.iter().map(|(name, value)| {
            let text = name.text.as_str();
            let Some(at) = variables.iter().position(|variable| variable.name == text) else {
                let known = variables.iter().map(|variable| &variable.name);
                return self.unknown(name.span, format!("the spec has no variable called `{text}`"), text, known);
            };
            self.mention(name.span, variables[at].span, None);
            given[at].replace(value).map_or(Ok(()), |_| self.error(name.span, format!("`{text}` is given twice")))
        }))?;
        let mut scope = self.property_scope();
        let values = all(variables.iter().zip(given).map(|(Field { name, ty, .. }, value)| match value {
            Some(value) if scope.is_foreign(ty) => scope.refuse(
                value.span,
                format!("the type of `{name}`, `{ty}`, is the spec's own, so the model has no value of it"),
                "declare it in a file that both import",
            ),
            Some(value) => scope.typed(value, &ty.widened()),
            None => scope.refuse(
                refinement.name.span,
                format!("the spec's variable `{name}` has no value"),
                format!("add `{name} = …` to the mapping"),
            ),
        }))?;
        let ty = Type::tuple(variables.iter().map(|variable| variable.ty.widened()));
        Ok(Formula { expr: Expr::new(ExprKind::Build(0), values, ty, refinement.name.span), frame: scope.frame() })
    }

    /// Whether a type is made of some declared one that this model lacks.
    fn is_foreign(&self, ty: &Type) -> bool {
        let is_own = |name: &str, ty: &Type| {
            self.globals
                .get(name)
                .is_some_and(|global| matches!(&global.meaning, Lazy::Done(Ok(Meaning::Type(own))) if own.fits(ty)))
        };
        ty.holds(&|part| match part {
            Type::Ref(sort) => sort.kind != SortKind::Opaque || !is_own(&sort.name, part),
            Type::Data(data) => matches!(data.kind, DataKind::Struct | DataKind::Enum) && !is_own(&data.name, part),
            _ => false,
        })
    }
}
