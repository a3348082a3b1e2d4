//! Turns typed expressions into closures, once, so that running them looks nothing up.

use super::heap::{Word, low, word};
use super::machine::{ABSENT, Eval, Machine};
use crate::model::{Expr, ExprKind, Function, Pattern, Type, Value};
use crate::source::Span;

type Closure = Box<dyn Fn(&mut Machine) -> Eval + Send + Sync>;

/// Compiled code. The commonest operands need no call.
pub enum Code {
    Word(Word),
    Local(usize),
    Field(usize, Span),
    Closure(Closure),
}

impl Code {
    pub fn new(closure: impl Fn(&mut Machine) -> Eval + Send + Sync + 'static) -> Code {
        Code::Closure(Box::new(closure))
    }

    #[inline(always)]
    pub fn run(&self, m: &mut Machine) -> Eval {
        match self {
            Code::Closure(closure) => closure(m),
            Code::Local(slot) => Ok(*m.local(*slot)),
            Code::Word(word) => Ok(*word),
            Code::Field(field, span) => read_field(m, m.base + field, *span),
        }
    }

    #[inline(always)]
    pub fn holds(&self, m: &mut Machine) -> Eval<bool> {
        Ok(self.run(m)? != 0)
    }
}

#[inline(always)]
fn read_field(m: &mut Machine, at: usize, span: Span) -> Eval {
    match m.stack.get(at) {
        Some(&value) => Ok(value),
        None => m.fault(span, "this instance has not been spawned"),
    }
}

/// Where an instance's fields are, in the state being read.
#[inline]
pub fn base_of(m: &Machine, actor: usize, index: Word) -> usize {
    *m.snapshots[m.era].bases.get(actor).and_then(|bases| bases.get(index as usize)).unwrap_or(&ABSENT)
}

/// Evaluates the parts onto the stack, and says where they start.
#[inline]
pub fn push_all(m: &mut Machine, parts: &[Code]) -> Eval<usize> {
    let start = m.stack.len();
    for part in parts {
        let value = part.run(m)?;
        m.stack.push(value);
    }
    Ok(start)
}

/// Moves the top of the stack, from `start` on, to the heap.
#[inline]
pub fn pop_all(m: &mut Machine, start: usize, low: usize) -> Word {
    let value = m.heap.alloc(&m.stack[start..], low);
    m.stack.truncate(start);
    value
}

pub enum Matcher {
    Wild,
    Bind(usize),
    Equal(Type, Word),
    /// Only the fields that matter, by position.
    Variant(usize, Vec<(usize, Matcher)>),
    Or(Vec<Matcher>),
}

impl Matcher {
    #[inline]
    pub fn matches(&self, m: &mut Machine, value: Word) -> bool {
        if let Matcher::Bind(slot) = self {
            *m.local(*slot) = value;
            return true;
        }
        self.test(m, value)
    }

    fn test(&self, m: &mut Machine, value: Word) -> bool {
        match self {
            Matcher::Wild | Matcher::Bind(_) => true,
            Matcher::Equal(ty, constant) => m.heap.compare(ty, value, *constant).is_eq(),
            Matcher::Variant(tag, fields) => {
                low(value) == *tag && fields.iter().all(|(at, field)| field.matches(m, m.heap.at(value, *at)))
            }
            Matcher::Or(choices) => choices.iter().any(|choice| choice.matches(m, value)),
        }
    }
}

/// Compiles for one machine, which keeps the constants and the functions.
pub struct Compiler<'a> {
    pub machine: &'a mut Machine,
    pub functions: &'a [Function],
    /// In a contract `old` means this call's start; in a property, the state before the step.
    pub in_contract: bool,
    /// Functions that are called, and still to compile.
    pub wanted: Vec<usize>,
}

impl Compiler<'_> {
    /// Compiles something, and all that it calls.
    pub fn run<T>(machine: &mut Machine, functions: &[Function], job: impl FnOnce(&mut Compiler) -> T) -> T {
        let mut compiler = Compiler { machine, functions, in_contract: false, wanted: Vec::new() };
        crate::source::with_stack(|| {
            let compiled = job(&mut compiler);
            compiler.compile_wanted();
            compiled
        })
    }

    fn constant(&mut self, value: &Value) -> Word {
        let word = self.machine.heap.load(value);
        self.machine.floor = self.machine.heap.words.len();
        word
    }

    pub fn pattern(&mut self, pattern: &Pattern, ty: &Type) -> Matcher {
        match pattern {
            Pattern::Wild => Matcher::Wild,
            Pattern::Bind(slot) => Matcher::Bind(*slot),
            Pattern::Equal(constant) => {
                Matcher::Equal(ty.clone(), constant.value().map_or(0, |value| self.constant(value)))
            }
            Pattern::Variant(tag, fields) => {
                let fields = fields.iter().zip(ty.fields(*tag)).map(|(field, ty)| self.pattern(field, ty)).enumerate();
                Matcher::Variant(*tag, fields.filter(|(_, field)| !matches!(field, Matcher::Wild)).collect())
            }
            Pattern::Or(choices) => Matcher::Or(choices.iter().map(|choice| self.pattern(choice, ty)).collect()),
        }
    }

    pub fn exprs(&mut self, exprs: &[Expr]) -> Vec<Code> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    pub fn expr(&mut self, e: &Expr) -> Code {
        let span = e.span;
        match &e.kind {
            ExprKind::Literal(value) => Code::Word(self.constant(value)),
            ExprKind::Constant(constant) => Code::Word(self.constant(constant.value.given())),
            ExprKind::Var(slot) => Code::Local(*slot),
            ExprKind::This => Code::new(|m| Ok(m.this.1.into())),
            &ExprKind::State(field) if e.args[0].is_this() => Code::Field(field, span),
            &ExprKind::State(field) => {
                let instance = self.expr(&e.args[0]);
                let actor = e.args[0].actor();
                Code::new(move |m| {
                    let index = instance.run(m)?;
                    read_field(m, base_of(m, actor, index) + field, span)
                })
            }
            ExprKind::Inbox => self.inbox(e),
            ExprKind::All => {
                let element = e.element().clone();
                Code::new(move |m| super::collections::all_values(m, &element, span))
            }
            ExprKind::Old => {
                let inner = self.expr(&e.args[0]);
                let in_contract = self.in_contract;
                Code::new(move |m| {
                    let saved = (m.base, m.era);
                    (m.base, m.era) = if in_contract { (m.old_base, m.era) } else { (m.base, 1) };
                    let value = inner.run(m);
                    (m.base, m.era) = saved;
                    value
                })
            }
            &ExprKind::Build(tag) if e.args.is_empty() => Code::Word(word(0, tag)),
            &ExprKind::Build(tag) => {
                let parts = self.exprs(&e.args);
                Code::new(move |m| push_all(m, &parts).map(|start| pop_all(m, start, tag)))
            }
            &ExprKind::Part(at) => {
                let whole = self.expr(&e.args[0]);
                Code::new(move |m| whole.run(m).map(|whole| m.heap.at(whole, at)))
            }
            ExprKind::Collection if e.args.is_empty() => Code::Word(0),
            ExprKind::Collection => {
                let parts = self.exprs(&e.args);
                let ty = e.ty.clone();
                Code::new(move |m| {
                    let start = push_all(m, &parts)?;
                    super::collections::collect(m, &ty, start, None)
                })
            }
            ExprKind::Op(op) => self.op(*op, e),
            ExprKind::Checked => {
                let inner = self.expr(&e.args[0]);
                let ty = e.ty.clone();
                Code::new(move |m| {
                    let value = inner.run(m)?;
                    match m.heap.out_of_range(&ty, value) {
                        Some((number, range)) => m.fault(span, format!("{number} is outside {range}")),
                        None => Ok(value),
                    }
                })
            }
            ExprKind::If => {
                let [condition, then, otherwise] = [0, 1, 2].map(|at| self.expr(&e.args[at]));
                let then = self.arm(&e.args[0], 0, then);
                let otherwise = self.arm(&e.args[0], 1, otherwise);
                Code::new(move |m| if condition.holds(m)? { then.run(m) } else { otherwise.run(m) })
            }
            ExprKind::Match(patterns) => {
                let arms = patterns.iter().zip(e.args[1..].chunks(2));
                let arms = arms.map(|(pattern, arm)| (pattern, &arm[0], self.expr(&arm[1]))).collect();
                self.choice(&e.args[0], arms)
            }
            ExprKind::Is(pattern) => {
                let subject = self.expr(&e.args[0]);
                let matcher = self.pattern(pattern, &e.args[0].ty);
                Code::new(move |m| subject.run(m).map(|value| matcher.matches(m, value).into()))
            }
            ExprKind::Fold(kind, patterns) => self.fold(*kind, patterns, e),
            ExprKind::Any => {
                let domain = self.domain(&e.args[0]);
                Code::new(move |m| {
                    let items = domain.items(m)?;
                    m.choose(span, items.len()).map(|at| items.get(m, at))
                })
            }
            ExprKind::Call(function) => self.call(*function, e),
            // The evaluator asks the spec about these values.
            ExprKind::Refines(_) => {
                let states = self.exprs(&e.args);
                Code::new(move |m| push_all(m, &states).map(|start| pop_all(m, start, 0)))
            }
            ExprKind::Temporal(_) => Code::new(move |m| m.fault(span, "a temporal formula has no value in one state")),
        }
    }

    /// One arm of a branch on `subject`. If it is a site, it notes that it runs.
    pub fn arm(&self, subject: &Expr, arm: usize, code: Code) -> Code {
        let Some(site) = self.machine.sites.find((subject.span, arm)) else { return code };
        Code::new(move |m| {
            if !m.effects.arms.contains(&site) {
                m.effects.arms.push(site);
            }
            code.run(m)
        })
    }

    /// A `match`, as an expression or a statement.
    pub fn choice(&mut self, subject: &Expr, arms: Vec<(&Pattern, &Expr, Code)>) -> Code {
        let ty = subject.ty.clone();
        let span = subject.span;
        let arms: Vec<_> = arms
            .into_iter()
            .enumerate()
            .map(|(at, (pattern, guard, body))| {
                (self.pattern(pattern, &ty), self.expr(guard), self.arm(subject, at, body))
            })
            .collect();
        let subject = self.expr(subject);
        Code::new(move |m| {
            let value = subject.run(m)?;
            for (matcher, guard, body) in &arms {
                if matcher.matches(m, value) && guard.holds(m)? {
                    return body.run(m);
                }
            }
            m.fault(span, format!("no arm matches {}", m.heap.value(&ty, value).show(&ty)))
        })
    }

    fn inbox(&mut self, e: &Expr) -> Code {
        let mut end = |instance: &Expr| (instance.actor() as u32, self.expr(instance));
        let receiver = end(&e.args[0]);
        let sender = e.args.get(1).map(end);
        let span = e.span;
        let address = move |m: &mut Machine, (actor, code): &(u32, Code)| {
            let index = code.run(m)? as u32;
            let born = m.snapshots[m.era].census.get(*actor as usize).is_none_or(|&count| index < count);
            if born { Ok((*actor, index)) } else { m.fault(span, "this instance has not been spawned") }
        };
        Code::new(move |m| {
            let to = address(m, &receiver)?;
            let from = sender.as_ref().map(|sender| address(m, sender)).transpose()?;
            let mail = &m.snapshots[m.era].mail;
            let start = m.heap.words.len();
            let inbox = mail[mail.partition_point(|letter| letter.0 < to)..].iter().take_while(|letter| letter.0 == to);
            m.heap.words.extend(inbox.filter(|letter| from.is_none_or(|from| letter.1 == from)).map(|letter| letter.2));
            Ok(word(start, m.heap.words.len() - start))
        })
    }
}
