//! Models made from another, with more declarations or expressions.

use super::{Diagnostics, Loaded};
use crate::model;
use crate::source::{Diagnostic, Sources};
use crate::syntax::Text;
use crate::syntax::ast::{self, Decl, DeclKind};
use crate::typecheck;
use std::sync::Arc;

/// A model that is being changed.
pub struct Draft<'m> {
    model: &'m Loaded,
    sources: Sources,
    errors: Vec<Diagnostic>,
    pub declarations: Vec<Decl>,
    pub overrides: Vec<(ast::Name, ast::Expr)>,
    /// All that `any int` can give, if that is limited.
    pub numbers: Vec<i64>,
}

impl Draft<'_> {
    pub fn expression(&mut self, text: &str) -> Option<ast::Expr> {
        let file = self.sources.add("expression", text);
        Text::whole(self.sources.text(file), file).expression(&mut self.errors)
    }

    pub fn declare(&mut self, name: &str, text: &str) {
        let file = self.sources.add(name, text);
        self.declarations.extend(Text::whole(self.sources.text(file), file).declarations(&mut self.errors));
    }

    pub fn finish(self) -> Result<Loaded, Diagnostics> {
        let Draft { model, sources, errors, declarations, overrides, numbers } = self;
        let (typed, list) =
            if errors.is_empty() { typecheck::check(&declarations, &overrides, &numbers) } else { (None, errors) };
        match (typed.map(Arc::new), Arc::new(sources)) {
            (Some(typed), sources) => {
                Ok(Loaded { typed, sources, declarations: declarations.into(), overrides, numbers, ..model.clone() })
            }
            (None, sources) => {
                Err(Diagnostics { list: list.into_iter().filter(|found| found.is_error).collect(), sources })
            }
        }
    }
}

impl Loaded {
    /// A copy to make changes to.
    pub(crate) fn draft(&self) -> Draft<'_> {
        Draft {
            model: self,
            sources: Sources::clone(&self.sources),
            errors: Vec::new(),
            declarations: self.declarations.to_vec(),
            overrides: self.overrides.clone(),
            numbers: self.numbers.clone(),
        }
    }

    /// Type-checks expressions of any type, which may read all that an invariant can. They belong to the model that is returned.
    pub(crate) fn formulas<S: AsRef<str>>(&self, texts: &[S]) -> Result<(Loaded, Vec<model::Formula>), Diagnostics> {
        let mut draft = self.draft();
        for (at, text) in texts.iter().enumerate() {
            // As the invariant `[e] == []` it is checked in the right scope, whatever its type.
            let Some(e) = draft.expression(text.as_ref()) else { continue };
            let (span, name) = (e.span, ast::Name { text: format!("({at})"), span: e.span });
            let list = |items| Box::new(ast::Expr { kind: ast::ExprKind::Seq(items), span });
            let test =
                ast::Expr { kind: ast::ExprKind::Binary(ast::BinaryOp::Eq, list(vec![e]), list(Vec::new())), span };
            draft.declarations.push(Decl {
                kind: DeclKind::Property(ast::PropertyKind::Invariant, name, test),
                doc: None,
                span,
            });
        }
        let model = draft.finish()?;
        let added = model
            .typed
            .properties
            .iter()
            .filter(|property| property.name.starts_with('('))
            .map(|property| &property.formula);
        let formulas = added.map(|test| test.with(test.expr.args[0].args[0].clone())).collect();
        Ok((model, formulas))
    }
}
