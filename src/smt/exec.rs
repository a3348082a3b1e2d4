//! Statements and calls, symbolically. Branches are merged: each effect is guarded by the path to it.

use super::events::{Endings, Event, Stop};
use super::expr::Validity;
use super::name::Origin;
use super::network::End;
use super::refines::Choices;
use super::sym::{Piece, Sym};
use super::term::{FALSE, Sort, TRUE, Term};
use super::world::{Encoded, State, Unsupported, World};
use crate::eval::Builtin;
use crate::model::*;
use crate::source::Span;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// In `Mode::Small`, a branch that loops or recurses more than this is left out.
const MAX_ROUNDS: usize = 6;
const MAX_TERMS: usize = 3_000_000;

pub enum Effect {
    /// The receiver's actor, and a piece whose element is the sender, the receiver and the message.
    Send(usize, Piece),
    Emit(Term, Sym),
    Spawn(Term, End, Vec<Sym>),
}

pub struct Exec<'w, 'm> {
    pub w: &'w World<'m>,
    /// The model's, or a spec's.
    pub functions: &'m [Function],
    pub choices: Choices,
    pub state: Rc<State>,
    /// What `old` reads: a state in a property, and `self`'s fields in a contract.
    pub before: Option<Rc<State>>,
    pub old_fields: Vec<Sym>,
    pub this: End,
    /// `self`'s fields, in a step. In a property they are read from the state.
    pub fields: Vec<Sym>,
    pub frame: FxHashMap<Slot, Sym>,
    /// When the code in hand runs, within the enclosing quantifiers; and when those are reached.
    pub path: Term,
    pub context: Term,
    pub scope: Vec<Term>,

    pub stops: Vec<Event>,
    /// What is true of the symbols that stand for values on the way.
    pub definitions: Vec<Term>,
    pub effects: Vec<(End, Span, Effect)>,
    pub became: Term,
    returned: (Term, Option<Sym>),
    /// The sender of the message that the step takes.
    pub sender: Option<Term>,
    calls: Vec<Call>,
}

/// A call in progress.
struct Call {
    function: usize,
    /// Its `decreases`.
    measure: Option<Sym>,
    /// Whether it is in its block, and not in its contract.
    is_running: bool,
}

impl<'w, 'm> Exec<'w, 'm> {
    pub fn new(w: &'w World<'m>, state: Rc<State>) -> Self {
        Exec {
            w,
            functions: &w.model.functions,
            choices: Choices::Free,
            state,
            before: None,
            old_fields: Vec::new(),
            this: (0, w.t.int(0)),
            fields: Vec::new(),
            frame: FxHashMap::default(),
            path: TRUE,
            context: TRUE,
            scope: Vec::new(),
            sender: None,
            stops: Vec::new(),
            definitions: Vec::new(),
            effects: Vec::new(),
            became: FALSE,
            returned: (FALSE, None),
            calls: Vec::new(),
        }
    }

    pub fn check_size(&self, span: Span) -> Encoded<()> {
        if self.w.t.count() > MAX_TERMS || self.w.budget.is_spent() {
            Err(Unsupported(span, "a formula this large"))
        } else {
            Ok(())
        }
    }

    pub fn stop(&mut self, stop: Stop, condition: Term, span: Span) {
        let condition = self.w.t.and([self.path, condition]);
        self.stops.extend((condition != FALSE).then_some(Event { stop, condition, span }));
    }

    /// A loop or a recursion that is not shown to end is a `runtime` fault. Small encodings run them out instead.
    fn may_not_end(&mut self, span: Span) {
        if !self.w.is_small() {
            self.stop(Stop::Fails(Builtin::Runtime), TRUE, span);
        }
    }

    /// That the branch has not ended so far.
    pub fn so_far(&self) -> Term {
        self.w.t.and(self.stops.iter().map(|event| self.w.t.not(event.condition)).chain([self.context]))
    }

    pub fn fresh(&self, hint: &str, ty: &Type) -> Sym {
        self.w.unknown(self.w.t.unique(hint), &self.scope, ty)
    }

    /// States a fact about new symbols, which some values of them satisfy wherever this code is reached.
    pub fn define(&mut self, fact: Term) {
        self.definitions.push(self.w.t.forall(&self.scope, self.w.t.and([self.so_far(), self.path]), fact));
    }

    pub fn in_old<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let state = self.before.clone().unwrap_or(self.state.clone());
        let saved =
            (std::mem::replace(&mut self.state, state), std::mem::replace(&mut self.fields, self.old_fields.clone()));
        let done = work(self);
        (self.state, self.fields) = saved;
        done
    }

    /// A field of an instance in the state being read.
    pub fn field(&self, (actor, instance): End, field: usize) -> Sym {
        let t = &self.w.t;
        let declared = &self.w.model.actors[actor];
        let hint = format!("{}.{}", declared.sort.name, declared.fields[field].name);
        let first =
            self.w.unknown(t.name(Origin::Field { actor, field }, hint), &[instance], &declared.fields[field].ty);
        self.state.writes.iter().filter(|write| write.actor == actor).fold(first, |value, write| {
            match &write.fields[field] {
                Some(new) => t.merge(
                    t.substitute(write.guard, &[(write.var, instance)]),
                    &t.instantiate(new, &[(write.var, instance)]),
                    &value,
                ),
                None => value,
            }
        })
    }

    pub fn clauses(&mut self, clauses: &[Expr]) -> Encoded<()> {
        clauses.iter().try_for_each(|clause| {
            self.test(clause).map(|holds| self.stop(Stop::Fails(Builtin::Assertion), self.w.t.not(holds), clause.span))
        })
    }

    /// Runs a rule's block. Every path comes to its end, by `return` and `stop` too.
    pub fn run_block(&mut self, block: &[Stmt]) -> Encoded<()> {
        self.returned = (FALSE, None);
        self.when(TRUE, |exec| exec.block(block))
    }

    fn falls(&mut self, before: &Sym, now: &Sym, span: Span) {
        let parts = |measure: &Sym| {
            if let Sym::Data(..) = measure { measure.payload(0).unwrap_or(&[]).to_vec() } else { vec![measure.clone()] }
        };
        let t = &self.w.t;
        let falls = parts(before).iter().zip(parts(now)).rev().fold(FALSE, |later, (before, now)| {
            t.ite(
                t.eq(before.term(), now.term()),
                later,
                t.and([t.lt(now.term(), before.term()), t.le(t.int(0), before.term())]),
            )
        });
        self.stop(Stop::Fails(Builtin::Assertion), t.not(falls), span);
    }

    pub fn call(&mut self, id: usize, e: &Expr) -> Encoded<Sym> {
        let function = &self.functions[id];
        let (receiver, args) = e.args.split_at(function.owner.is_some().into());
        let receiver = receiver
            .first()
            .filter(|receiver| !receiver.is_this())
            .map(|receiver| Ok((receiver.actor(), self.test(receiver)?)))
            .transpose()?;
        let args = self.exprs(args)?;
        let saved = receiver.map(|this| (std::mem::replace(&mut self.this, this), std::mem::take(&mut self.fields)));
        let result =
            self.invoke(id, args, e.span, self.choices == Choices::Free && self.w.trusted[id] && !self.w.is_small());
        if let Some(saved) = saved {
            (self.this, self.fields) = saved;
        }
        result
    }

    /// Runs a function, or only uses its contract.
    pub fn invoke(&mut self, id: usize, args: Vec<Sym>, span: Span, by_contract: bool) -> Encoded<Sym> {
        let w = self.w;
        let function = &self.functions[id];
        let path = self.path;
        let depth = self.calls.iter().filter(|call| call.function == id).count();
        if !w.is_small() && self.calls.iter().any(|call| call.function == id && !call.is_running) {
            return Err(Unsupported(span, "a function that its own contract calls"));
        }
        let result_type = function.result.as_ref().unwrap_or(&Type::Never);
        if !by_contract && depth > 0 && !w.is_small() {
            return Err(Unsupported(
                span,
                "a recursive call of a function whose contract and `decreases` are not proved",
            ));
        }
        if path == FALSE || w.is_small() && depth > MAX_ROUNDS {
            self.stop(Stop::Blocks, TRUE, span);
            return Ok(self.fresh("cut", result_type));
        }
        let saved = (
            std::mem::replace(&mut self.frame, args.iter().cloned().enumerate().collect()),
            std::mem::replace(&mut self.old_fields, self.fields.clone()),
            self.before.take(),
        );
        let enclosing = self.calls.iter().rfind(|call| call.function == id).map(|call| call.measure.clone());
        let own = self.calls.len();
        self.calls.push(Call { function: id, measure: None, is_running: false });
        self.clauses(&function.body.requires)?;
        let measure = function.decreases.as_ref().map(|measure| self.expr(measure)).transpose()?;
        // This comes before the contract is assumed, which is true only of calls that end.
        match enclosing.map(|before| before.zip(measure.clone())) {
            Some(Some((before, now))) => self.falls(&before, &now, span),
            Some(None) => self.may_not_end(span),
            None => {}
        }
        self.calls[own].measure = measure;
        let result = if by_contract {
            let scalars =
                args.iter().all(|arg| matches!(arg, Sym::Scalar(_))).then(|| args.iter().map(Sym::term).collect_vec());
            scalars.map_or_else(
                || self.fresh(&function.name, result_type),
                |args| w.unknown(w.t.name(Origin::Result(id), format!("{}!fn", function.name)), &args, result_type),
            )
        } else {
            let outer = std::mem::replace(&mut self.returned, (FALSE, None));
            self.calls[own].is_running = true;
            self.block(&function.body.block)?;
            self.calls[own].is_running = false;
            let (returned, value) = std::mem::replace(&mut self.returned, outer);
            if function.result.is_some() {
                self.require(FALSE, function.span);
            }
            self.path = if function.result.is_some() { path } else { w.t.or([self.path, returned]) };
            value.unwrap_or_else(|| self.fresh("nothing", result_type))
        };
        if function.result.is_some() {
            self.frame.insert(args.len(), result.clone());
        }
        if by_contract {
            let stops = self.stops.len();
            let mut facts: Vec<Term> = function.body.ensures.iter().map(|clause| self.test(clause)).try_collect()?;
            self.stops.truncate(stops);
            facts.push(self.is_valid(&result, result_type, Validity::Typed)?);
            self.define(w.t.and(facts));
        } else {
            self.clauses(&function.body.ensures)?;
        }
        self.calls.pop();
        (self.frame, self.old_fields, self.before) = saved;
        Ok(result)
    }

    fn block(&mut self, block: &[Stmt]) -> Encoded<()> {
        block.iter().try_for_each(|stmt| if self.path == FALSE { Ok(()) } else { self.stmt(stmt) })
    }

    /// Runs each block where its condition holds. The conditions exclude each other.
    fn branch<'b>(&mut self, cases: impl IntoIterator<Item = (Term, &'b [Stmt])>) -> Encoded<()> {
        let t = &self.w.t;
        let outer = self.path;
        let mut left = Vec::new();
        for (condition, block) in cases {
            let start = t.and([outer, condition]);
            self.path = start;
            self.block(block)?;
            left.extend((self.path != start).then(|| t.implies(condition, self.path)));
        }
        self.path = t.and(left.into_iter().chain([outer]));
        Ok(())
    }

    fn set_field(&mut self, field: usize, condition: Term, value: &Sym) {
        self.fields[field] = self.w.t.merge(self.w.t.and([self.path, condition]), value, &self.fields[field]);
    }

    fn stmt(&mut self, stmt: &Stmt) -> Encoded<()> {
        let w = self.w;
        let t = &self.w.t;
        let span = stmt.span;
        match &stmt.kind {
            StmtKind::Let(pattern, value) => self
                .expr(value)
                .and_then(|value| self.matches(pattern, &value))
                .map(|matches| self.require(matches, span))?,
            StmtKind::Assign(place, value) => self.expr(value).and_then(|value| self.assign(place, value))?,
            StmtKind::If(condition, then, otherwise) => {
                self.test(condition).and_then(|holds| self.branch([(holds, &then[..]), (t.not(holds), otherwise)]))?
            }
            StmtKind::Match(subject, arms) => {
                let taken = self.arms(subject, arms.iter().map(|arm| (&arm.0, &arm.1)))?;
                self.branch(taken.into_iter().zip(arms.iter().map(|arm| &arm.2[..])))?;
            }
            StmtKind::For(pattern, domain, body) => self.for_loop(pattern, domain, body, span)?,
            StmtKind::While { condition, invariants, decreases, body } => {
                self.while_loop(condition, invariants, decreases.as_ref(), body, span)?
            }
            StmtKind::Return(value) => {
                let value = value.as_ref().map(|value| self.expr(value)).transpose()?;
                self.returned =
                    (t.or([self.returned.0, self.path]), t.either(self.path, value, self.returned.1.take()));
                self.path = FALSE;
            }
            StmtKind::Assert(condition, _) => {
                self.test(condition).map(|holds| self.stop(Stop::Fails(Builtin::Assertion), t.not(holds), span))?
            }
            StmtKind::Assume(condition) => {
                self.test(condition).map(|holds| self.stop(Stop::Blocks, t.not(holds), span))?
            }
            StmtKind::Call(call) => _ = self.expr(call)?,
            StmtKind::Send(message, target) => {
                let message = self.expr(message)?;
                let receivers = self.expr(target)?;
                for receiver in if target.args.len() == 1 && matches!(target.kind, ExprKind::Collection) {
                    t.pieces(&receivers)
                } else {
                    self.distinct(&receivers, target)?
                } {
                    let element = t.variant(0, vec![Sym::Scalar(self.this.1), receiver.element, message.clone()]);
                    let piece = Piece { vars: receiver.vars, guard: t.and([self.path, receiver.guard]), element };
                    self.effects.push((
                        self.this,
                        span,
                        Effect::Send(target.element().sort().map_or(0, |sort| sort.id), piece),
                    ));
                }
            }
            StmtKind::Become(behavior) => {
                self.expr(behavior).map(|behavior| self.set_field(BEHAVIOR, TRUE, &behavior))?;
                self.became = t.or([self.became, self.path]);
            }
            StmtKind::Rebind(behavior) => {
                self.expr(behavior).map(|behavior| self.set_field(BEHAVIOR, t.not(self.became), &behavior))?
            }
            StmtKind::Emit(message) => self
                .expr(message)
                .map(|message| self.effects.push((self.this, span, Effect::Emit(self.path, message))))?,
            StmtKind::Spawn { slot, actor, args } => {
                let args = self.exprs(args)?;
                let count = self.state.census[actor.id];
                let born = if w.is_small() { count } else { self.fresh("new", &Type::Ref(actor.clone())).term() };
                self.stop(
                    Stop::Blocks,
                    t.not(if w.is_small() { t.lt(count, w.size(actor.id)) } else { t.eq(w.index(born), count) }),
                    span,
                );
                Rc::make_mut(&mut self.state).census[actor.id] = t.arith("+", count, t.one_if(self.path));
                self.frame.insert(*slot, Sym::Scalar(born));
                self.effects.push((self.this, span, Effect::Spawn(self.path, (actor.id, born), args)));
            }
            StmtKind::Stop => {
                self.set_field(STATUS, TRUE, &Sym::Scalar(t.int(STOPPED)));
                self.path = FALSE;
            }
        }
        Ok(())
    }

    fn assign(&mut self, place: &Expr, value: Sym) -> Encoded<()> {
        let t = &self.w.t;
        match place.kind {
            ExprKind::State(field) => self.set_field(field, TRUE, &value),
            ExprKind::Var(slot) => {
                let merged = t.either(self.path, Some(value), self.frame.remove(&slot));
                self.frame.extend(merged.map(|merged| (slot, merged)));
            }
            _ => self.assign_part(place, value)?,
        }
        Ok(())
    }

    fn assign_part(&mut self, place: &Expr, value: Sym) -> Encoded<()> {
        let t = &self.w.t;
        let whole = self.expr(&place.args[0])?;
        let updated = match (&place.kind, &whole) {
            (&ExprKind::Part(at), _) => t.variant(
                0,
                (0..place.args[0].ty.fields(0).len())
                    .map(|own| if own == at { &value } else { whole.part(own) }.clone())
                    .collect(),
            ),
            (_, Sym::Seq(seq)) => {
                let index = self.test(&place.args[1])?;
                self.require(t.below(index, seq.len), place.span);
                t.seq(seq.len, seq.most, |at| t.either(t.eq(at, index), Some(value), t.at(seq, at)))
            }
            _ => self.expr(&place.args[1]).map(|key| self.with_entry(&whole, key, value))?,
        };
        self.assign(&place.args[0], updated)
    }

    /// Gives any value of its type to all that a loop can change.
    fn forget(&mut self, body: &[Stmt]) -> Encoded<()> {
        let t = &self.w.t;
        let statements = |functions| reachable(functions, body.iter().map(Node::Stmt)).filter_map(Node::stmt);
        let declared = statements(&[])
            .flat_map(
                |stmt| if let StmtKind::Let(pattern, value) = stmt { pattern.bindings(&value.ty) } else { Vec::new() },
            )
            .collect_vec();
        let is_outer =
            |place: &Expr| matches!(place.kind, ExprKind::Var(slot) if !declared.iter().any(|bound| bound.0 == slot));
        let locals =
            statements(&[]).filter(|stmt| matches!(stmt, StmtKind::Assign(place, _) if is_outer(place.root())));
        let fields = statements(self.functions).filter(
            |stmt| !matches!(stmt, StmtKind::Assign(place, _) if matches!(place.root().kind, ExprKind::Var(_))),
        );
        for stmt in locals.chain(fields) {
            let (StmtKind::Assign(changes, _) | StmtKind::Become(changes) | StmtKind::Rebind(changes)) = stmt else {
                continue;
            };
            let root = changes.root();
            let value = self.fresh("loop", &changes.root().ty);
            let is_valid = self.is_valid(&value, &root.ty, Validity::Typed)?;
            self.stop(Stop::Blocks, t.not(is_valid), root.span);

            if let StmtKind::Assign(..) = stmt {
                self.assign(root, value)?;
            } else {
                self.set_field(BEHAVIOR, TRUE, &value);
                self.became =
                    t.or([self.became, t.and([self.path, t.apply(t.unique("became"), &self.scope, Sort::Bool)])]);
            }
        }
        Ok(())
    }

    fn while_loop(
        &mut self,
        condition: &Expr,
        invariants: &[Expr],
        decreases: Option<&Expr>,
        body: &[Stmt],
        span: Span,
    ) -> Encoded<()> {
        let w = self.w;
        let t = &self.w.t;
        if self.choices != Choices::Free {
            return Err(Unsupported(span, "a `while` loop in a spec's step"));
        }
        let effects = self.effects.len();
        self.clauses(invariants)?;
        if !w.is_small() {
            self.forget(body)?;
            let stops = self.stops.len();
            self.clauses(invariants)?;
            self.stops[stops..].iter_mut().for_each(|event| event.stop = Stop::Blocks);
        }
        // With no `decreases`, the distance between the sides of `a < b` may do.
        let sides = [(Op::Lt, 0), (Op::Le, 0), (Op::Gt, 1), (Op::Ge, 1)]
            .into_iter()
            .find(|(op, _)| !w.is_small() && condition.is_op(*op) && condition.args[0].ty.is_int());
        let guess = sides.map(|(_, low)| {
            Expr::op(Op::Sub, vec![condition.args[1 - low].clone(), condition.args[low].clone()], Type::Int, span)
        });
        let measure = decreases.or(guess.as_ref());
        let mut done = Vec::new();
        for _ in 0..if w.is_small() { MAX_ROUNDS } else { 1 } {
            let again = self.test(condition)?;
            done.push(t.and([self.path, t.not(again)]));
            self.path = t.and([self.path, again]);
            let before = measure.map(|measure| self.expr(measure)).transpose()?;
            self.block(body)?;
            self.clauses(invariants)?;
            let stops = self.stops.len();
            match measure.zip(before) {
                Some((measure, before)) => self.expr(measure).map(|now| self.falls(&before, &now, measure.span))?,
                None => self.may_not_end(span),
            }
            // A guess that fails is no assertion of the user's.
            for event in self.stops[stops..].iter_mut().filter(|_| decreases.is_none()) {
                event.stop = Stop::Fails(Builtin::Runtime);
            }
        }
        self.stop(Stop::Blocks, TRUE, span);
        self.path = t.or(done);
        if self.effects.len() > effects && !w.is_small() {
            Err(Unsupported(span, "a `while` loop that sends, emits or spawns"))
        } else {
            Ok(())
        }
    }

    fn for_loop(&mut self, pattern: &Pattern, domain: &Expr, body: &[Stmt], span: Span) -> Encoded<()> {
        let t = &self.w.t;
        let elements = self.domain(domain)?;
        let pieces = self.distinct(&elements, domain)?;
        if self.is_in_order(domain) && pieces.iter().all(|piece| piece.vars.is_empty()) {
            return pieces.iter().try_for_each(|piece| {
                self.matches(pattern, &piece.element)
                    .and_then(|matches| self.branch([(t.and([piece.guard, matches]), body)]))
            });
        }
        let mut nodes = reachable(self.functions, body.iter().map(Node::Stmt));
        let leaves =
            reachable(&[], body.iter().map(Node::Stmt)).any(|node| matches!(node.stmt(), Some(StmtKind::Return(_))));
        if leaves
            || nodes.any(|node| {
                matches!(
                    node.stmt(),
                    Some(StmtKind::Stop | StmtKind::Emit(_) | StmtKind::Spawn { .. } | StmtKind::Assume(_))
                )
            })
        {
            return Err(Unsupported(
                span,
                "a loop of unknown length or order that returns, stops, emits, spawns or assumes",
            ));
        }
        // Each turn starts from any values of what the loop changes, and so does what follows it.
        let saved = (self.fields.clone(), self.frame.clone(), self.became);
        let path = self.path;
        let first_effect = self.effects.len();
        let mut is_exact = true;
        let mut endings = Endings::NONE;
        for piece in &pieces {
            let effects = self.effects.len();
            let piece = Piece { guard: t.and([piece.guard, self.matches(pattern, &piece.element)?]), ..piece.clone() };
            let ((), turn) = self.within(&piece, |exec| exec.forget(body).and_then(|()| exec.block(body)))?;
            endings = endings.or(t, turn.for_some(t, &piece));
            for (_, _, effect) in &mut self.effects[effects..] {
                if let Effect::Send(_, sent) = effect {
                    (sent.vars, sent.guard) =
                        ([&piece.vars[..], &sent.vars].concat(), t.and([path, piece.guard, sent.guard]));
                    is_exact &= *sent.element.part(1) == piece.element && !matches!(domain.ty, Type::Seq(_));
                }
            }
            (self.fields, self.frame, self.became) = saved.clone();
        }

        let overflows = self.w.model.network.any(Link::overflows);
        if !is_exact && (self.w.mode == super::Mode::Queues || overflows) && self.effects.len() > first_effect {
            return Err(Unsupported(span, "the order of the messages that this loop sends"));
        }
        // Which turn ends the branch first is not known, so each that can may.
        for (check, fails) in endings.faults() {
            let is_first = t.apply(t.unique("first"), &self.scope, Sort::Bool);
            self.stop(Stop::Fails(check), t.and([is_first, fails]), span);
        }
        self.stop(Stop::Blocks, endings.blocks, span);
        self.forget(body)
    }
}
