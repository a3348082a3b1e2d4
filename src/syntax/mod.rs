//! Text to a spanned syntax tree.

pub mod ast;
mod decl;
mod expr;
mod input;
mod lexer;
mod stmt;

use crate::source::{Diagnostic, FileId, Span, with_stack};
use input::{Context, Input, Parsed};

/// A text to parse, with the place in its file that each byte came from.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub text: &'a str,
    pub file: FileId,
    /// One offset for each byte, and one for the end. `None` if the text is the whole file.
    pub origins: Option<&'a [u32]>,
}

impl<'a> Text<'a> {
    pub fn whole(text: &'a str, file: FileId) -> Self {
        Text { text, file, origins: None }
    }

    fn span(&self, start: usize, end: usize) -> Span {
        let origin = |at: usize| self.origins.map_or(at as u32, |origins| origins[at]);
        Span { file: self.file, start: origin(start), end: origin(end) }
    }

    pub fn declarations(self, errors: &mut Vec<Diagnostic>) -> Vec<ast::Decl> {
        self.parse(errors, decl::declarations).unwrap_or_default()
    }

    pub fn expression(self, errors: &mut Vec<Diagnostic>) -> Option<ast::Expr> {
        self.parse(errors, expr::expr)
    }

    /// What follows the word `network`.
    pub fn network(self, errors: &mut Vec<Diagnostic>) -> Option<ast::Network> {
        self.parse(errors, decl::network)
    }

    fn parse<T>(
        self,
        errors: &mut Vec<Diagnostic>,
        parser: impl for<'i> FnOnce(Input<'i>) -> Parsed<'i, T>,
    ) -> Option<T> {
        let tokens = lexer::tokens(self).map_err(|found| errors.extend(found)).ok()?;
        let context = Context::default();
        let parsed = with_stack(|| {
            let (rest, value) = parser(Input::new(&tokens, &context))?;
            if rest.at_end() { Ok(value) } else { Err(rest.expected("the end")) }
        });
        let value = parsed.map_err(|error| context.report(error)).ok();
        errors.extend(context.into_errors());
        value
    }
}
