//! The one layout of `.act` text. As in gofmt, the author says where lines break, and the formatter does the rest.

use super::input::{Context, Input, Role};
use super::lexer::{self, Token, TokenKind};
use super::{Text, decl};
use crate::source::{Diagnostic, with_stack};

const INDENT: usize = 2;
/// A block that would end past this column gets a line for each item.
const WIDTH: usize = 120;

/// A token, with what stands before it.
struct Piece<'a> {
    token: &'a Token<'a>,
    role: Option<Role>,
    /// Each with the line ends before it.
    comments: Vec<(usize, &'a str)>,
    /// The line ends after those.
    breaks: usize,
    /// What parts it from the token before, if they share a line.
    gap: &'static str,
    ends_block: bool,
}

impl Piece<'_> {
    fn is(&self, texts: &[&str]) -> bool {
        texts.contains(&self.token.text)
    }

    fn opens(&self) -> bool {
        self.is(&["(", "[", "{"])
    }

    fn closes(&self) -> bool {
        self.is(&[")", "]", "}"])
    }

    fn has_role(&self, roles: &[Role]) -> bool {
        self.role.is_some_and(|role| roles.contains(&role))
    }

    fn starts_operand(&self) -> bool {
        self.has_role(&[Role::Operand, Role::Arm])
    }

    /// With its comments, if all were on one line.
    fn width(&self) -> usize {
        let comments: usize = self.comments.iter().map(|(_, text)| 1 + text.chars().count()).sum();
        comments + self.space().len() + self.token.text.chars().count()
    }

    fn space(&self) -> &'static str {
        if self.comments.is_empty() { self.gap } else { " " }
    }

    fn spans_lines(&self) -> bool {
        let is_parted = !self.comments.is_empty() && self.gap == "; ";
        is_parted || self.breaks > 0 || self.comments.iter().any(|(breaks, text)| *breaks > 0 || text.contains('\n'))
    }
}

/// `opener` is the bracket that `next` is in, or closes.
fn gap(last: &Piece, next: &Piece, opener: Option<&Piece>) -> &'static str {
    let is_tight = match (last.token.text, next.token.text) {
        (_, "," | ";" | ":" | ")" | "]") | ("(" | "[" | "!" | "." | ".." | "..=", _) | ("{", "}") => true,
        (_, "}") => opener.is_some_and(Piece::starts_operand),
        ("," | ";", _) => false,
        _ if next.role == Some(Role::Item) && !last.is(&["{"]) => return if last.ends_block { " " } else { "; " },
        ("{", _) => opener.is_some_and(Piece::starts_operand),
        (_, "." | ".." | "..=") => !last.is(&[":"]),

        ("-", _) => last.starts_operand(),
        ("<", _) if last.role == Some(Role::Angle) => true,
        (_, "(" | "[") => !next.starts_operand(),
        (">", "=") => last.role.is_none(),
        _ => next.role == Some(Role::Angle),
    };
    if is_tight { "" } else { " " }
}

/// The pieces of a text, and for each opening bracket the piece that closes it.
fn pieces<'a>(text: &'a str, tokens: &'a [Token<'a>], roles: Vec<Option<Role>>) -> (Vec<Piece<'a>>, Vec<usize>) {
    let mut pieces = Vec::<Piece>::new();
    let mut closers = vec![0; tokens.len()];
    let mut open = Vec::<usize>::new();
    let mut comments = Vec::new();
    let mut breaks = 0;
    let mut rest = text;
    for (token, role) in tokens.iter().zip(roles) {
        while let Ok((after, skipped)) = lexer::trivia(rest) {
            match skipped.starts_with('/') {
                true => comments.push((std::mem::take(&mut breaks), skipped.trim_end())),
                false => breaks += skipped.matches('\n').count(),
            }
            rest = after;
        }
        rest = &rest[token.text.len()..];
        let opener = open.last().map(|&at| &pieces[at]);
        // Between items the formatter puts its own.
        if token.text == ";"
            && role.is_none()
            && !token.starts_line
            && opener.is_none_or(|opener| opener.role == Some(Role::Block))
        {
            continue;
        }
        let ends_block = token.text == "}" && opener.is_some_and(|opener| opener.has_role(&[Role::Block, Role::Arms]));
        let mut piece = Piece {
            token,
            role,
            comments: std::mem::take(&mut comments),
            breaks: std::mem::take(&mut breaks),
            gap: "",
            ends_block,
        };
        piece.gap = pieces.last().map_or("", |last| gap(last, &piece, opener));
        if piece.opens() {
            open.push(pieces.len());
        } else if let Some(opener) = open.pop_if(|_| piece.closes()) {
            closers[opener] = pieces.len();
        }
        pieces.push(piece);
    }
    (pieces, closers)
}

/// An open bracket, or the file.
#[derive(Clone, Copy, Default)]
struct Frame {
    /// The indents of its closing bracket, and of its items.
    outer: usize,
    inner: usize,
    /// Whether each item gets a line.
    is_tall: bool,
    holds_items: bool,
    /// The line on which its latest item or element began, if that began the line.
    item_line: Option<usize>,
}

#[derive(Default)]
struct Page {
    text: String,
    line: usize,
    column: usize,
    indent: usize,
}

impl Page {
    /// Starts a line if there are `breaks`, with at most one blank line before it.
    fn put(&mut self, breaks: usize, indent: usize, gap: &str, text: &str) {
        if breaks > 0 && !self.text.is_empty() {
            self.text += &"\n".repeat(breaks.min(2));
            self.line += 1;
            self.column = indent;
            self.indent = indent;
            self.text += &" ".repeat(indent);
        } else if !self.text.is_empty() {
            self.text += gap;
            self.column += gap.len();
        }
        self.column =
            text.rsplit_once('\n').map_or(self.column + text.chars().count(), |(_, last)| last.chars().count());
        self.text += text;
    }
}

fn lay_out(pieces: &[Piece], closers: &[usize]) -> String {
    // Up to each piece: the width if nothing were broken, and how many pieces span lines.
    let sums: Vec<(usize, usize)> = pieces
        .iter()
        .scan((0, 0), |sum, piece| {
            *sum = (sum.0 + piece.width(), sum.1 + usize::from(piece.spans_lines()));
            Some(*sum)
        })
        .collect();
    let mut page = Page::default();
    let mut around = Vec::new();
    let mut frame = Frame { is_tall: true, holds_items: true, ..Frame::default() };
    let mut closed = Frame::default();
    for (at, piece) in pieces.iter().enumerate() {
        let last = &pieces[at.saturating_sub(1)];
        let is_block = piece.has_role(&[Role::Block, Role::Arms]);
        let is_end = piece.closes() || piece.token.kind == TokenKind::End;
        let is_item =
            piece.has_role(&[Role::Item, Role::Arm]) || !frame.holds_items && (last.opens() || last.is(&[","]));
        let indent = match frame.item_line {
            _ if is_item || is_end || is_block && frame.holds_items => frame.inner,
            Some(_) if !piece.is(&["else"]) || !frame.holds_items => frame.inner + INDENT,
            _ => frame.inner,
        };
        let most = |is_first: bool| if is_first && last.opens() { 1 } else { 2 };
        for (number, &(breaks, comment)) in piece.comments.iter().enumerate() {
            page.put(breaks.min(most(number == 0)), indent, " ", comment);
        }
        let is_bare = piece.comments.is_empty();
        let is_joined =
            is_block && frame.item_line == Some(page.line) || piece.is(&["else"]) && closed.is_tall && last.is(&["}"]);
        let breaks = match piece.breaks.min(most(is_bare)) {
            _ if is_bare && (is_joined || piece.is(&[","]) || last.opens() && piece.closes()) => 0,
            breaks if is_end => breaks.min(1).max(frame.is_tall.into()),
            breaks => breaks.max((frame.is_tall && is_item).into()),
        };

        page.put(breaks, if is_end { frame.outer } else { indent }, piece.space(), piece.token.text);
        if is_item {
            frame.item_line = (breaks > 0 || at == 0).then_some(page.line);
        }
        if piece.opens() {
            let here = sums[at];
            let end = sums[closers[at]];
            let is_tall = is_block && (end.1 > here.1 || page.column + end.0 - here.0 > WIDTH);
            let outer = if is_block && frame.is_tall { frame.inner } else { page.indent };
            around.push(std::mem::replace(
                &mut frame,
                Frame { outer, inner: outer + INDENT, is_tall, holds_items: is_block, item_line: None },
            ));
        } else if let Some(outer) = around.pop_if(|_| piece.closes()) {
            closed = std::mem::replace(&mut frame, outer);
            frame.item_line = frame.item_line.map(|line| if closed.is_tall { page.line } else { line });
        }
    }
    page.text
}

impl Text<'_> {
    /// The syntax tree, without its spans.
    fn outline(self) -> (String, bool) {
        let origins = vec![0; self.text.len() + 1];
        let mut errors = Vec::new();
        let declarations = Text { origins: Some(&origins), ..self }.declarations(&mut errors);
        (with_stack(|| format!("{declarations:?}")), errors.is_empty())
    }

    /// The text in the one layout, or its syntax errors.
    pub fn formatted(self) -> Result<String, Vec<Diagnostic>> {
        let tokens = lexer::tokens(self)?;
        let context = Context::default();
        context.roles.replace(vec![None; tokens.len()]);
        with_stack(|| {
            decl::declarations(Input::new(&tokens, &context)).map_or_else(|error| context.report(error), drop)
        });
        let roles = context.roles.take();
        let errors = context.into_errors();
        if !errors.is_empty() {
            return Err(errors);
        }
        let (pieces, closers) = pieces(self.text, &tokens, roles);
        let text = lay_out(&pieces, &closers);
        if text != self.text && Text::whole(&text, self.file).outline() != self.outline() {
            let error = Diagnostic::error(self.span(0, 0), "the usual layout would change what this file means");
            return Err(vec![error.help("put each declaration and statement on a line of its own")]);
        }
        Ok(text)
    }
}
