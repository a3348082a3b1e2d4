//! Text to a spanned syntax tree.

pub mod ast;
mod decl;
mod expr;
mod format;
mod input;
mod lexer;
mod salvage;
mod stmt;
mod world;

use crate::source::{Diagnostic, FileId, Span, with_stack};
use input::{Context, Input, Parsed, clause, word};
use nom::Parser;
use nom::combinator::opt;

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

    /// What follows the word `network`, for one line or for several with `;` between them.
    pub fn networks(self, errors: &mut Vec<Diagnostic>) -> Vec<ast::Decl> {
        self.parse(errors, world::networks).unwrap_or_default()
    }

    /// What follows `at most` in a fault, or `unlimited`.
    pub fn fault_limit(self, errors: &mut Vec<Diagnostic>) -> Option<ast::FaultLimit<ast::Expr>> {
        self.parse(errors, |input| {
            word("unlimited").map(|()| ast::FaultLimit::Unlimited).or(world::fault_limit).parse(input)
        })
    }

    /// What follows `at most` in a partition.
    pub fn partition(self, family: ast::Name, errors: &mut Vec<Diagnostic>) -> Option<ast::DeclKind> {
        self.parse(errors, |input| world::splits(input, family))
    }

    pub fn statements(self, errors: &mut Vec<Diagnostic>) -> Option<ast::Block> {
        self.parse(errors, stmt::statements)
    }

    pub fn functions(self, errors: &mut Vec<Diagnostic>) -> Option<Vec<ast::Decl>> {
        let functions = self.declarations(errors);
        let others = functions.iter().filter(|decl| !matches!(decl.kind, ast::DeclKind::Function(_)));
        errors.extend(others.map(|decl| Diagnostic::error(decl.span, "only `fn` can stand under `functions`")));
        Some(functions)
    }

    pub fn name(self, upper: bool, errors: &mut Vec<Diagnostic>) -> Option<ast::Name> {
        self.parse(errors, if upper { input::upper_name } else { input::lower_name })
    }

    pub fn pattern(self, errors: &mut Vec<Diagnostic>) -> Option<ast::Pattern> {
        self.parse(errors, expr::pattern)
    }

    /// `Name(field: Type, …)`.
    pub fn variant(self, errors: &mut Vec<Diagnostic>) -> Option<ast::Variant> {
        self.parse(errors, decl::variant)
    }

    /// A variant, and whether `reliable` stands before it.
    pub fn message(self, errors: &mut Vec<Diagnostic>) -> Option<(bool, ast::Variant)> {
        self.parse(errors, |input| (opt(word("reliable")).map(|word| word.is_some()), decl::variant).parse(input))
    }

    /// A size after `opaque`, or else a type.
    pub fn opaque_or_type(self, errors: &mut Vec<Diagnostic>) -> Option<(bool, ast::Expr)> {
        self.parse(errors, |input| (opt(word("opaque")).map(|word| word.is_some()), expr::expr).parse(input))
    }

    /// `value` or `Type = value`, and then for a param perhaps `where condition`.
    pub fn definition(
        self,
        is_param: bool,
        errors: &mut Vec<Diagnostic>,
    ) -> Option<(Option<ast::Expr>, ast::Expr, Option<ast::Expr>)> {
        self.parse(errors, |input| {
            let (rest, (first, second)) = (expr::expr, clause("=", expr::expr)).parse(input)?;
            let (rest, condition) = if is_param { clause("where", expr::expr).parse(rest)? } else { (rest, None) };
            Ok((
                rest,
                if let Some(value) = second { (Some(first), value, condition) } else { (None, first, condition) },
            ))
        })
    }

    /// What follows `action`, up to its guard.
    pub fn action_head(self, errors: &mut Vec<Diagnostic>) -> Option<(ast::Name, Vec<ast::Binder>)> {
        self.parse(errors, |input| (input::lower_name, decl::action_params).parse(input))
    }

    /// What follows `from`.
    pub fn sender(self, errors: &mut Vec<Diagnostic>) -> Option<(ast::Name, Option<ast::Name>)> {
        self.parse(errors, decl::sender)
    }

    /// What follows `ignore` or `defer`.
    pub fn pass_over(self, reaction: ast::Reaction, errors: &mut Vec<Diagnostic>) -> Option<ast::DeclKind> {
        self.parse(errors, |input| decl::pass_over(input, reaction))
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

/// The words that start a declaration, and those that are reserved.
#[cfg(feature = "lsp")]
pub fn keywords() -> impl Iterator<Item = &'static str> {
    decl::KEYWORDS.into_iter().chain(input::RESERVED)
}
