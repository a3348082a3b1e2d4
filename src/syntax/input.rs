//! Tokens as nom's input, with the parser's error type, its nesting limit and its recovery.

use super::ast::Name;
use super::lexer::{Token, TokenKind};
use crate::source::{Diagnostic, Span};
use nom::Parser;
use std::cell::{Cell, RefCell};

/// The height of the deepest syntax tree. Later passes recurse over it.
pub const MAX_NESTING: u32 = 500;

pub const RESERVED: [&str; 28] = [
    "any", "assert", "assume", "become", "else", "emit", "exists", "false", "fn", "for", "forall", "from", "if", "in",
    "is", "let", "match", "on", "return", "self", "send", "spawn", "stop", "to", "true", "var", "when", "while",
];

fn is_reserved(word: &str) -> bool {
    RESERVED.contains(&word)
}

/// The grammar needs one or two tokens of look-ahead, so a parser either declines without
/// consuming anything (`nom::Err::Error`) or fails for good (`nom::Err::Failure`).
#[derive(Debug)]
pub struct Error(Option<Box<Diagnostic>>);

impl nom::error::ParseError<Input<'_>> for Error {
    fn from_error_kind(_: Input, _: nom::error::ErrorKind) -> Self {
        Error(None)
    }

    fn append(_: Input, _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

pub type Failure = nom::Err<Error>;
pub type Parsed<'a, T> = nom::IResult<Input<'a>, T, Error>;

pub fn failure(diagnostic: Diagnostic) -> Failure {
    nom::Err::Failure(Error(Some(Box::new(diagnostic))))
}

/// What a token is for, where its text does not say and the formatter must know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It starts a declaration or a statement.
    Item,
    /// It starts an arm of a `match`.
    Arm,
    /// It starts an operand or a pattern, so a `-` is a sign, a `(` is no call, and a `{` opens a collection.
    Operand,
    /// The `{` before declarations or statements.
    Block,
    /// The `{` before the arms of a `match` statement.
    Arms,
    /// A bracket of `Set<…>`.
    Angle,
    /// The `;` after a `let` in an expression.
    Sequel,
}

#[derive(Default)]
pub struct Context {
    errors: RefCell<Vec<Diagnostic>>,
    depth: Cell<u32>,
    /// The greatest depth that the tree being built has reached.
    peak: Cell<u32>,
    too_deep: Cell<bool>,
    /// Whether `return` takes an expression here.
    pub returns_value: Cell<bool>,
    /// One for each token, if they are wanted.
    pub roles: RefCell<Vec<Option<Role>>>,
}

impl Context {
    pub fn report(&self, failure: Failure) {
        if let nom::Err::Failure(Error(Some(diagnostic))) = failure {
            let mut errors = self.errors.borrow_mut();
            if errors.last().is_none_or(|last| last.span != diagnostic.span) {
                errors.push(*diagnostic);
            }
        }
    }

    pub fn into_errors(self) -> Vec<Diagnostic> {
        self.errors.into_inner()
    }
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// Ends with `TokenKind::End`, which is never consumed.
    tokens: &'a [Token<'a>],
    at: usize,
    pub context: &'a Context,
}

impl<'a> Input<'a> {
    pub fn new(tokens: &'a [Token<'a>], context: &'a Context) -> Self {
        Input { tokens, at: 0, context }
    }

    pub fn token(self) -> &'a Token<'a> {
        &self.tokens[self.at]
    }

    /// The first role that a token is given stands.
    pub fn mark(self, role: Role) -> Self {
        if let Some(own) = self.context.roles.borrow_mut().get_mut(self.at) {
            own.get_or_insert(role);
        }
        self
    }

    pub fn previous(self) -> Self {
        Input { at: self.at.saturating_sub(1), ..self }
    }

    pub fn next(self) -> Self {
        Input { at: (self.at + 1).min(self.tokens.len() - 1), ..self }
    }

    pub fn at(self, text: &str) -> bool {
        self.token().text == text
    }

    /// At `text`, on the line of the token before.
    pub fn continues(self, text: &str) -> bool {
        self.at(text) && !self.token().starts_line
    }

    pub fn at_end(self) -> bool {
        self.token().kind == TokenKind::End
    }

    pub fn at_name(self) -> bool {
        self.token().kind == TokenKind::Word && !is_reserved(self.token().text)
    }

    pub fn at_upper(self) -> bool {
        self.token().text.starts_with(|c: char| c.is_ascii_uppercase())
    }

    /// The span of all that was consumed since `start`.
    pub fn since(self, start: Self) -> Span {
        start.token().span.to(self.previous().token().span)
    }

    pub fn unexpected(self, wanted: &str) -> Diagnostic {
        let token = self.token();
        let found = if self.at_end() { "the end".into() } else { format!("`{:.40}`", token.text) };
        let error = Diagnostic::error(token.span, format!("expected {wanted}, found {found}"));
        match token.text {
            "and" => error.help("write `&&`"),
            "or" => error.help("write `||`"),
            "=" if wanted != "a name" => error.help("to compare, write `==`"),
            "=>" => error.help("implication is written `==>`"),
            word if wanted == "a name" && is_reserved(word) => error.help("this word is reserved; choose another"),
            _ => error,
        }
    }

    pub fn expected(self, wanted: &str) -> Failure {
        failure(self.unexpected(wanted))
    }

    /// Counts one more level on top of the tree built so far, as each link of `a + b + c` adds.
    pub fn deepen(self) -> Result<(), Failure> {
        self.context.peak.set(self.context.peak.get() + 1);
        if self.context.peak.get() <= MAX_NESTING {
            return Ok(());
        }
        self.context.too_deep.set(true);
        let message = format!("this is nested more than {MAX_NESTING} levels deep");
        Err(failure(Diagnostic::error(self.token().span, message).help("split it up, with `let`, `const` or `fn`")))
    }

    /// Runs a parser one level further down.
    pub fn nested<T>(self, parser: impl FnOnce(Self) -> Parsed<'a, T>) -> Parsed<'a, T> {
        let Context { depth, peak, .. } = self.context;
        let outer = peak.replace(depth.get());
        depth.set(depth.get() + 1);
        let parsed = self.deepen().and_then(|()| crate::source::with_stack(|| parser(self)));
        depth.set(depth.get() - 1);
        peak.set(peak.get().max(outer));
        parsed
    }

    /// Skips a broken item that starts here: up to the next line that `resumes`, outside the item's braces.
    fn skip_item(mut self, broken_at: Option<Span>, resumes: fn(Input) -> bool) -> Self {
        let mut open = 0;
        loop {
            match self.token().text {
                "{" => open += 1,
                "}" if open > 0 => open -= 1,
                _ => {}
            }
            self = self.next();
            let past = broken_at.is_none_or(|span| span.start <= self.token().span.start);
            if self.at_end() || open == 0 && (self.at("}") || past && self.token().starts_line && resumes(self)) {
                return self;
            }
        }
    }
}

/// Declines unless the next token is `text`.
pub fn word<'a>(text: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |input| if input.at(text) { Ok((input.next(), ())) } else { Err(nom::Err::Error(Error(None))) }
}

/// Fails unless the next token is `text`.
pub fn expect<'a>(text: &'static str) -> impl Fn(Input<'a>) -> Parsed<'a, ()> {
    move |input| word(text)(input).map_err(|_| input.expected(&format!("`{text}`")))
}

/// `keyword thing`, if the keyword is there.
pub fn clause<'a, T>(
    keyword: &'static str,
    thing: impl Parser<Input<'a>, Output = T, Error = Error>,
) -> impl Parser<Input<'a>, Output = Option<T>, Error = Error> {
    nom::combinator::opt(nom::sequence::preceded(word(keyword), thing))
}

pub fn name(input: Input) -> Parsed<Name> {
    if !input.at_name() {
        return Err(input.expected("a name"));
    }
    Ok((input.next(), Name { text: input.token().text.into(), span: input.token().span }))
}

fn cased_name(input: Input, upper: bool) -> Parsed<Name> {
    let (rest, name) = name(input)?;
    if input.at_upper() != upper {
        let (first, others) = name.text.split_at(1);
        let (case, first) = if upper { ("an upper", first.to_uppercase()) } else { ("a lower", first.to_lowercase()) };
        let error = Diagnostic::error(name.span, format!("this name must start with {case}-case letter"));
        input.context.report(failure(error.help(format!("write `{}{others}`", first.replace('_', "")))));
    }
    Ok((rest, name))
}

pub fn upper_name(input: Input) -> Parsed<Name> {
    cased_name(input, true)
}

pub fn lower_name(input: Input) -> Parsed<Name> {
    cased_name(input, false)
}

pub fn string(input: Input) -> Parsed<String> {
    let token = input.token();
    if token.kind != TokenKind::String {
        return Err(input.expected("a string in double quotes"));
    }
    let pieces = token.text[1..token.text.len() - 1].split("\\\\").map(|piece| piece.replace("\\\"", "\""));
    Ok((input.next(), pieces.collect::<Vec<_>>().join("\\")))
}

/// Items between commas, up to and including `close`. A trailing comma is allowed.
pub fn list<'a, T>(
    close: &'static str,
    mut item: impl Parser<Input<'a>, Output = T, Error = Error>,
) -> impl FnMut(Input<'a>) -> Parsed<'a, Vec<T>> {
    move |mut input| {
        let mut items = Vec::new();
        while !input.at(close) {
            let (rest, value) = item.parse(input)?;
            items.push(value);
            if !rest.at(",") && !rest.at(close) {
                return Err(rest.expected(&format!("`,` or `{close}`")));
            }
            input = if rest.at(",") { rest.next() } else { rest };
        }
        Ok((input.next(), items))
    }
}

/// A list in parentheses on this line, or else an empty one.
pub fn optional_list<'a, T>(item: fn(Input<'a>) -> Parsed<'a, T>) -> impl Fn(Input<'a>) -> Parsed<'a, Vec<T>> {
    move |input| if input.continues("(") { list(")", item)(input.next()) } else { Ok((input, Vec::new())) }
}

/// Items up to a `}` or the end. A broken one is reported and skipped, so that one run shows several errors.
pub fn items<'a, T>(
    mut input: Input<'a>,
    item: fn(Input<'a>) -> Parsed<'a, T>,
    resumes: fn(Input) -> bool,
) -> Parsed<'a, Vec<T>> {
    let mut items = Vec::new();
    while !input.at("}") && !input.at_end() {
        if input.at(";") {
            input = input.next();
            continue;
        }
        match input.mark(Role::Item).nested(item) {
            Ok((rest, value)) => {
                items.push(value);
                input = rest;
            }
            Err(error) if input.context.too_deep.get() || input.context.errors.borrow().len() >= 20 => {
                return Err(error);
            }
            Err(error) => {
                let span = if let nom::Err::Failure(Error(Some(found))) = &error { found.span } else { None };
                input.context.report(error);
                input = input.skip_item(span, resumes);
            }
        }
    }
    Ok((input, items))
}

/// `{ items }`.
pub fn braced<'a, T>(
    input: Input<'a>,
    item: fn(Input<'a>) -> Parsed<'a, T>,
    resumes: fn(Input) -> bool,
) -> Parsed<'a, Vec<T>> {
    let (inside, ()) = expect("{")(input.mark(Role::Block))?;
    let (rest, items) = items(inside, item, resumes)?;
    if rest.at_end() {
        return Err(failure(Diagnostic::error(input.token().span, "this `{` is never closed").help("add the `}`")));
    }
    Ok((rest.next(), items))
}
