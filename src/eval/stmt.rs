//! Statements.

use super::collections::override_map;
use super::compile::{Code, Compiler};
use super::heap::{Word, low};
use super::machine::{Builtin, Eval, Exit, MAX_ITERATIONS, Machine};
use super::ops::{entry, position};
use crate::model::{BEHAVIOR, Expr, ExprKind, Node, STATUS, STOPPED, Stmt, StmtKind, Type, reachable};
use crate::source::Span;
use std::collections::BTreeMap;

/// A variable that can be assigned.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Root {
    Local(usize),
    Field(usize),
}

impl Root {
    fn of(place: &Expr) -> Root {
        match place.root().kind {
            ExprKind::Var(slot) => Root::Local(slot),
            ExprKind::State(field) => Root::Field(field),
            _ => unreachable!("the type checker lets only variables be assigned"),
        }
    }

    #[inline]
    fn cell(self, m: &mut Machine) -> &mut Word {
        match self {
            Root::Local(slot) => m.local(slot),
            Root::Field(field) => &mut m.stack[m.base + field],
        }
    }
}

/// One step from a variable down to the part that is assigned.
enum Access {
    Part { at: usize, of: usize },
    Element(Code, Span),
    Entry(Code, Type, Span),
}

/// `whole`, with the value of `part` at the end of the path.
fn update(m: &mut Machine, whole: Word, path: &[Access], part: Word) -> Eval {
    let Some((access, rest)) = path.split_first() else { return Ok(part) };
    let (size, at) = match access {
        Access::Part { at, of } => (*of, *at),
        Access::Element(index, span) => {
            (low(whole), index.run(m).and_then(|index| position(m, *span, index, low(whole)))?)
        }
        Access::Entry(key, ty, span) => {
            let key = key.run(m)?;
            if rest.is_empty() && m.heap.find(ty, whole, key).is_err() {
                let added = m.heap.alloc_map(&[(key, part)]);
                return Ok(override_map(m, ty, whole, added));
            }
            (2 * low(whole), low(whole) + entry(m, *span, ty, whole, key)?)
        }
    };
    let inner = if rest.is_empty() { part } else { update(m, m.heap.at(whole, at), rest, part)? };
    Ok(m.heap.replace(whole, size, at, inner))
}

/// Frees what a long loop has allocated and no longer needs. Only the variables that it assigns can point there.
struct Collector(Vec<(Root, Type)>);

struct Region {
    start: usize,
    limit: usize,
}

impl Collector {
    const SLACK: usize = 1 << 16;

    fn begin(m: &Machine) -> Region {
        Region { start: m.heap.words.len(), limit: m.heap.words.len() + Self::SLACK }
    }

    #[inline]
    fn tidy(&self, m: &mut Machine, region: &mut Region) {
        if m.heap.words.len() > region.limit {
            self.collect(m, region);
        }
    }

    #[cold]
    fn collect(&self, m: &mut Machine, region: &mut Region) {
        let mut bytes = Vec::new();
        for (root, ty) in &self.0 {
            let value = *root.cell(m);
            m.heap.write(ty, value, &mut bytes);
        }
        m.heap.words.truncate(region.start);
        let mut rest = &bytes[..];
        for (root, ty) in &self.0 {
            *root.cell(m) = m.heap.read(ty, &mut rest);
        }
        region.limit = m.heap.words.len() + 8 * bytes.len() + Self::SLACK;
    }
}

impl Compiler<'_> {
    pub fn block(&mut self, block: &[Stmt]) -> Code {
        let mut codes: Vec<Code> = block.iter().map(|stmt| self.stmt(stmt)).collect();
        match codes.len() {
            0 => Code::Word(0),
            1 => codes.remove(0),
            _ => Code::new(move |m| codes.iter().try_fold(0, |_, code| code.run(m))),
        }
    }

    fn branch(&mut self, subject: &Expr, arm: usize, block: &[Stmt]) -> Code {
        let code = self.block(block);
        self.arm(subject, arm, code)
    }

    fn stmt(&mut self, stmt: &Stmt) -> Code {
        let span = stmt.span;
        match &stmt.kind {
            StmtKind::Let(pattern, value) => {
                let matcher = self.pattern(pattern, &value.ty);
                let ty = value.ty.clone();
                let value = self.expr(value);
                Code::new(move |m| match value.run(m)? {
                    value if matcher.matches(m, value) => Ok(0),
                    value => {
                        m.fault(span, format!("the pattern does not match {}", m.heap.value(&ty, value).show(&ty)))
                    }
                })
            }
            StmtKind::Assign(place, value) => self.assign(place, value),
            StmtKind::If(condition, then, otherwise) => {
                let then = self.branch(condition, 0, then);
                let otherwise = self.branch(condition, 1, otherwise);
                let condition = self.expr(condition);
                Code::new(move |m| if condition.holds(m)? { then.run(m) } else { otherwise.run(m) })
            }
            StmtKind::Match(subject, arms) => {
                let arms = arms.iter().map(|(pattern, guard, body)| (pattern, guard, self.block(body))).collect();
                self.choice(subject, arms)
            }
            StmtKind::For(pattern, domain, body) => {
                let ((matcher, domain), collector, body) =
                    (self.binder(pattern, domain), self.collector(body), self.branch(domain, 0, body));
                Code::new(move |m| {
                    let items = domain.items(m)?;
                    let mut region = Collector::begin(m);
                    for at in items.positions() {
                        m.tick(span)?;
                        if matcher.matches(m, items.get(m, at)) {
                            body.run(m)?;
                            collector.tidy(m, &mut region);
                        }
                    }
                    Ok(0)
                })
            }
            StmtKind::While { condition, invariants, decreases, body } => {
                let collector = self.collector(body);
                let body = self.branch(condition, 0, body);
                let condition = self.expr(condition);
                let invariants = self.clauses(invariants, "invariant");
                let measure = decreases.as_ref().map(|e| self.measure(e));
                Code::new(move |m| {
                    let mut region = Collector::begin(m);
                    invariants.check(m)?;
                    while condition.holds(m)? {
                        m.tick(span)?;
                        m.iterations += 1;
                        if m.iterations > MAX_ITERATIONS {
                            return m.endless(span, MAX_ITERATIONS, "iterations");
                        }
                        let before = measure.as_ref().map(|measure| measure.fall(m, None)).transpose()?;
                        body.run(m)?;
                        invariants.check(m)?;
                        measure.as_ref().map(|measure| measure.fall(m, before.as_deref())).transpose()?;
                        collector.tidy(m, &mut region);
                    }
                    Ok(0)
                })
            }
            StmtKind::Return(value) => {
                let value = value.as_ref().map_or(Code::Word(0), |value| self.expr(value));
                Code::new(move |m| {
                    m.result = value.run(m)?;
                    m.unwind(Exit::Return)
                })
            }
            StmtKind::Assert(condition, text) => {
                let condition = self.expr(condition);
                let text = text.clone().unwrap_or("this `assert` is false".into());
                Code::new(
                    move |m| if condition.holds(m)? { Ok(0) } else { m.fail(Builtin::Assertion, span, text.as_str()) },
                )
            }
            StmtKind::Assume(condition) => {
                let condition = self.expr(condition);
                Code::new(move |m| if condition.holds(m)? { Ok(0) } else { m.unwind(Exit::Blocked) })
            }
            StmtKind::Call(call) => self.expr(call),
            StmtKind::Become(behavior) | StmtKind::Rebind(behavior) => {
                let behavior = self.expr(behavior);
                let becomes = matches!(stmt.kind, StmtKind::Become(_));
                Code::new(move |m| {
                    if becomes || !m.effects.became {
                        *Root::Field(BEHAVIOR).cell(m) = behavior.run(m)?;
                        m.effects.became = becomes;
                    }
                    Ok(0)
                })
            }
            StmtKind::Send(message, target) => self.send(message, target),
            StmtKind::Emit(message) => {
                let message = self.stored(std::slice::from_ref(message));
                Code::new(move |m| {
                    let bytes = message(m)?;
                    m.effects.emits.push((m.this, bytes));
                    Ok(0)
                })
            }
            &StmtKind::Spawn { slot, ref actor, ref args } => {
                let args = self.stored(args);
                let id = actor.id;
                let size = actor.count();
                Code::new(move |m| {
                    let bytes = args(m)?;
                    let earlier = m.effects.spawns.iter().filter(|(address, _)| address.0 as usize == id).count();
                    let index = m.snapshots[0].census[id] + earlier as u32;
                    if index as usize >= size {
                        return m.unwind(Exit::Cut(span));
                    }
                    m.effects.spawns.push(((id as u32, index), bytes));
                    *m.local(slot) = index.into();
                    Ok(0)
                })
            }
            StmtKind::Stop => Code::new(|m| {
                *Root::Field(STATUS).cell(m) = STOPPED;
                m.unwind(Exit::Halt)
            }),
        }
    }

    /// Evaluates values into the step's bytes.
    fn stored(&mut self, values: &[Expr]) -> impl Fn(&mut Machine) -> Eval<std::ops::Range<usize>> + use<> {
        let values: Vec<_> = values.iter().map(|value| (self.expr(value), value.ty.clone())).collect();
        move |m| {
            let start = m.effects.bytes.len();
            for (code, ty) in &values {
                let value = code.run(m)?;
                m.heap.write(ty, value, &mut m.effects.bytes);
            }
            Ok(start..m.effects.bytes.len())
        }
    }

    /// The target is a set: the type checker wraps a single reference in one.
    fn send(&mut self, message: &Expr, target: &Expr) -> Code {
        let actor = target.element().sort().map_or(0, |sort| sort.id as u32);
        let span = target.span;
        let message = self.stored(std::slice::from_ref(message));
        let target = self.domain(target);
        Code::new(move |m| {
            let bytes = message(m)?;
            let receivers = target.items(m)?;
            m.reserve(span, m.effects.sends.len() as u128)?;
            for at in receivers.positions() {
                m.effects.sends.push((m.this, (actor, receivers.get(m, at) as u32), bytes.clone()));
            }
            Ok(0)
        })
    }

    fn assign(&mut self, place: &Expr, value: &Expr) -> Code {
        let root = Root::of(place);
        let value = self.expr(value);
        let mut path = Vec::new();
        let mut inner = place;
        while !std::ptr::eq(inner, place.root()) {
            let whole = &inner.args[0];
            path.push(match (&inner.kind, &whole.ty) {
                (&ExprKind::Part(at), ty) => Access::Part { at, of: ty.fields(0).len() },
                (_, Type::Map(entry)) => Access::Entry(self.expr(&inner.args[1]), entry.0.clone(), inner.span),
                _ => Access::Element(self.expr(&inner.args[1]), inner.span),
            });
            inner = whole;
        }
        path.reverse();
        if path.is_empty() {
            return Code::new(move |m| {
                *root.cell(m) = value.run(m)?;
                Ok(0)
            });
        }
        Code::new(move |m| {
            let part = value.run(m)?;
            let whole = *root.cell(m);
            *root.cell(m) = update(m, whole, &path, part)?;
            Ok(0)
        })
    }

    fn collector(&self, body: &[Stmt]) -> Collector {
        let mut roots = BTreeMap::new();
        let statements = |functions| reachable(functions, body.iter().map(Node::Stmt)).filter_map(Node::stmt);
        for stmt in statements(self.functions) {
            match stmt {
                StmtKind::Assign(place, _) if matches!(Root::of(place), Root::Field(_)) => {
                    roots.insert(Root::of(place), place.root().ty.clone())
                }
                StmtKind::Become(value) | StmtKind::Rebind(value) => {
                    roots.insert(Root::Field(BEHAVIOR), value.ty.clone())
                }
                _ => None,
            };
        }
        let mut declared = Vec::new();
        for stmt in statements(&[]) {
            match stmt {
                StmtKind::Let(pattern, value) => {
                    declared.extend(pattern.bindings(&value.ty).iter().map(|bound| Root::Local(bound.0)))
                }
                StmtKind::Assign(place, _) if !declared.contains(&Root::of(place)) => {
                    roots.insert(Root::of(place), place.root().ty.clone());
                }
                _ => {}
            }
        }
        Collector(roots.into_iter().collect())
    }
}
