//! Calls and contracts.

use super::compile::{Code, Compiler, base_of, push_all};
use super::heap::Word;
use super::machine::{Builtin, Eval, Exit, MAX_CALL_DEPTH, Machine, Unwind};
use crate::model::{Body, Expr, ExprKind, Function, Node, StmtKind, reachable};
use crate::source::Span;
use std::sync::Arc;

/// Conditions that fail the `assertion` check.
pub struct Clauses(Vec<(Code, Span)>, &'static str);

impl Clauses {
    #[inline]
    pub fn check(&self, m: &mut Machine) -> Eval<()> {
        for (condition, span) in &self.0 {
            if !condition.holds(m)? {
                return m.fail(Builtin::Assertion, *span, format!("this `{}` is false", self.1));
            }
        }
        Ok(())
    }
}

/// A `decreases` clause.
pub struct Measure {
    code: Code,
    /// How many parts it has, if it is a tuple.
    parts: usize,
    span: Span,
}

impl Measure {
    /// Its value now, which must be below the one `before`.
    pub fn fall(&self, m: &mut Machine, before: Option<&[Word]>) -> Eval<Vec<Word>> {
        let value = self.code.run(m)?;
        let now = if self.parts == 0 { vec![value] } else { (0..self.parts).map(|at| m.heap.at(value, at)).collect() };
        match before {
            Some(before) if !before.iter().zip(&now).find(|(a, b)| a != b).is_some_and(|(a, b)| b < a && *a >= 0) => {
                let show = |parts: &[Word]| itertools::join(parts, ", ");
                let message = format!(
                    "`decreases` must fall from a value of at least 0, but went from {} to {}",
                    show(before),
                    show(&now)
                );
                m.fail(Builtin::Assertion, self.span, message)
            }
            _ => Ok(now),
        }
    }
}

/// A body with its contract.
pub struct Routine {
    pub slots: usize,
    pub requires: Clauses,
    pub ensures: Clauses,
    pub block: Code,
}

pub struct Callee {
    id: usize,
    routine: Routine,
    /// Where `result` goes, if there is one.
    result: Option<usize>,
    /// The body is `= expression`, so `routine.block` gives the result itself.
    direct: bool,
    measure: Option<Measure>,
    /// How many of its actor's fields a procedure's `ensures` can read with `old`.
    remembers: usize,
    span: Span,
}

impl Callee {
    /// Runs with the arguments on the stack from `frame` on.
    fn call(&self, m: &mut Machine, frame: usize) -> Eval {
        m.tick(self.span)?;
        if m.depth == MAX_CALL_DEPTH {
            return m.endless(self.span, MAX_CALL_DEPTH, "nested calls");
        }
        let saved = (m.frame, m.old_base, m.measures.len());
        m.stack.resize(frame + self.routine.slots, 0);
        m.frame = frame;
        m.old_base = m.base;
        m.depth += 1;
        let result = if m.depth < 8 { self.run(m) } else { crate::source::with_stack(|| self.run(m)) };
        m.frame = saved.0;
        m.old_base = saved.1;
        m.depth -= 1;
        m.measures.truncate(saved.2);
        m.stack.truncate(frame);
        result
    }

    fn run(&self, m: &mut Machine) -> Eval {
        self.routine.requires.check(m)?;
        if let Some(measure) = &self.measure {
            let before = m.measures.iter().rfind(|(function, _)| *function == self.id).map(|(_, value)| value.clone());
            let now = measure.fall(m, before.as_deref())?;
            m.measures.push((self.id, now));
        }
        if self.remembers > 0 {
            m.old_base = m.stack.len();
            m.stack.extend_from_within(m.base..m.base + self.remembers);
        }
        let result = match self.routine.block.run(m) {
            Ok(_) if self.result.is_some() && !self.direct => {
                return m.fault(self.span, "the function ends without `return`");
            }
            Ok(value) => value,
            Err(Unwind) if matches!(m.exit, Exit::Return) => m.result,
            Err(Unwind) => return Err(Unwind),
        };
        if let Some(slot) = self.result {
            *m.local(slot) = result;
        }
        self.routine.ensures.check(m).map(|()| result)
    }
}

#[inline]
pub fn call(m: &mut Machine, function: usize, frame: usize) -> Eval {
    let callee = m.functions[function].clone().expect("a function is compiled with its first caller");
    callee.call(m, frame)
}

impl Compiler<'_> {
    pub fn clauses(&mut self, conditions: &[Expr], keyword: &'static str) -> Clauses {
        Clauses(conditions.iter().map(|condition| (self.expr(condition), condition.span)).collect(), keyword)
    }

    pub fn measure(&mut self, e: &Expr) -> Measure {
        Measure { code: self.expr(e), parts: e.ty.fields(0).len(), span: e.span }
    }

    pub fn routine(&mut self, body: &Body, block: Option<Code>) -> Routine {
        self.in_contract = true;
        Routine {
            slots: body.frame.len(),
            requires: self.clauses(&body.requires, "requires"),
            ensures: self.clauses(&body.ensures, "ensures"),
            block: block.unwrap_or_else(|| self.block(&body.block)),
        }
    }

    pub fn call(&mut self, function: usize, e: &Expr) -> Code {
        self.wanted.push(function);
        let (receiver, args) = e.args.split_at(self.functions[function].owner.is_some().into());
        let args = self.exprs(args);
        let Some(receiver) = receiver.first().filter(|receiver| !receiver.is_this()) else {
            return Code::new(move |m| push_all(m, &args).and_then(|frame| call(m, function, frame)));
        };
        let actor = receiver.actor();
        let receiver = self.expr(receiver);
        Code::new(move |m| {
            let index = receiver.run(m)?;
            let frame = push_all(m, &args)?;
            let saved = (m.this, m.base);
            (m.this, m.base) = ((actor as u32, index as u32), base_of(m, actor, index));
            let result = call(m, function, frame);
            (m.this, m.base) = saved;
            result
        })
    }

    pub fn compile_wanted(&mut self) {
        while let Some(id) = self.wanted.pop() {
            self.machine.functions.resize(self.functions.len(), None);
            if self.machine.functions[id].is_none() {
                self.machine.functions[id] = Some(Arc::new(self.callee(id, &self.functions[id])));
            }
        }
    }

    fn callee(&mut self, id: usize, function: &Function) -> Callee {
        let direct = match &function.body.block[..] {
            [only] => {
                if let StmtKind::Return(Some(value)) = &only.kind {
                    Some(self.expr(value))
                } else {
                    None
                }
            }
            _ => None,
        };
        let read = reachable(self.functions, function.body.ensures.iter().map(Node::Expr)).filter_map(Node::expr);
        let last_read = read.filter_map(|e| match e.kind {
            ExprKind::State(field) if function.result.is_none() => Some(field + 1),
            _ => None,
        });
        Callee {
            id,
            remembers: last_read.max().unwrap_or(0),
            direct: direct.is_some(),
            routine: self.routine(&function.body, direct),
            result: function.result.as_ref().map(|_| function.params.len()),
            measure: function.decreases.as_ref().map(|measure| self.measure(measure)),
            span: function.span,
        }
    }
}
