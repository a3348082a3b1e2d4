//! Text to tokens.

use super::Text;
use crate::source::{Diagnostic, Span};
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take, take_till, take_until, take_while1};
use nom::character::complete::{char, digit1};
use nom::combinator::{recognize, value};
use nom::multi::many0_count;
use nom::{IResult, Parser};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    Number,
    String,
    Symbol,
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub span: Span,
    pub starts_line: bool,
    /// No space stands between this token and the one before.
    pub adjacent: bool,
    /// The `///` lines above it.
    pub doc: Option<String>,
}

/// Longest first. `>=` is two tokens, since `Set<int>= {}` ends a type.
const SYMBOLS: [&str; 34] = [
    "<==>", "==>", "..=", "==", "!=", "<=", "&&", "||", "+=", "-=", "->", "=>", "..", "(", ")", "[", "]", "{", "}",
    ",", ";", ":", ".", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "!",
];

const MAX_ERRORS: usize = 10;

/// Space, or one comment.
pub fn trivia(text: &str) -> IResult<&str, &str> {
    let line_comment = recognize((tag("//"), take_till(|c| c == '\n')));
    let block_comment = recognize((tag("/*"), take_until("*/"), tag("*/")));
    alt((take_while1(char::is_whitespace), line_comment, block_comment)).parse(text)
}

fn symbol(text: &str) -> IResult<&str, &str> {
    match SYMBOLS.iter().find(|&&symbol| text.starts_with(symbol) && !text.starts_with("/*")) {
        Some(symbol) => take(symbol.len()).parse(text),
        None => nom::combinator::fail().parse(text),
    }
}

fn token(text: &str) -> IResult<&str, TokenKind> {
    let escape = recognize((char('\\'), nom::character::complete::none_of("\n")));
    let string = (char('"'), many0_count(alt((is_not("\"\\\n"), escape))), char('"'));
    alt((
        value(TokenKind::Number, digit1),
        value(TokenKind::Word, take_while1(|c: char| c.is_ascii_alphanumeric() || c == '_')),
        value(TokenKind::String, string),
        value(TokenKind::Symbol, symbol),
    ))
    .parse(text)
}

fn stray(rest: &str, first: char, span: Span) -> Diagnostic {
    let unexpected = Diagnostic::error(span, format!("unexpected character `{}`", first.escape_debug()));
    match first {
        '/' if rest.starts_with("/*") => Diagnostic::error(span, "this comment never ends").help("close it with `*/`"),
        '"' => Diagnostic::error(span, "this string never ends").help("close it with `\"` on the same line"),
        '#' => unexpected.help("a comment starts with `//`"),
        '\'' | '“' | '”' => unexpected.help("a string stands between straight double quotes"),
        '\0' => unexpected.help("this is not a text file in UTF-8; save it as one"),
        _ if !first.is_ascii() => unexpected.help("outside comments and strings, write ASCII only"),
        _ => unexpected,
    }
}

pub fn tokens(source: Text<'_>) -> Result<Vec<Token<'_>>, Vec<Diagnostic>> {
    let mut tokens = Vec::new();
    let mut errors = Vec::new();
    let mut rest = source.text;
    let offset = |rest: &str| source.text.len() - rest.len();
    while errors.len() < MAX_ERRORS {
        let mut starts_line = tokens.is_empty();
        let mut adjacent = true;
        let mut doc = None::<String>;
        while let Ok((after, skipped)) = trivia(rest) {
            if let Some(line) = skipped.strip_prefix("///").filter(|_| starts_line) {
                doc = Some(doc.map_or(String::new(), |above| above + " ") + line.trim());
            }
            rest = after;
            adjacent = false;
            starts_line = starts_line || skipped.contains('\n');
        }
        let start = offset(rest);
        let Some(first) = rest.chars().next() else {
            let end = source.text.trim_end().len();
            tokens.push(Token {
                kind: TokenKind::End,
                text: "",
                span: source.span(end, end),
                starts_line,
                adjacent,
                doc,
            });
            break;
        };
        if let Ok((after, kind)) = token(rest) {
            let text = &source.text[start..offset(after)];
            let span = source.span(start, offset(after));
            tokens.push(Token { kind, text, span, starts_line, adjacent, doc });
            rest = after;
        } else {
            errors.push(stray(rest, first, source.span(start, start + first.len_utf8())));
            rest = rest.find('\n').filter(|_| first != '\0' && first != '/').map_or("", |end| &rest[end..]);
        }
    }
    if errors.is_empty() { Ok(tokens) } else { Err(errors) }
}
