//! Expressions, symbolically. Each gives its value, and records the conditions under which it faults.

use super::events::Stop;
use super::exec::Exec;
use super::name::Origin;
use super::network::End;
use super::refines::Choices;
use super::sym::{MAX_UNROLLED, Piece, Sym};
use super::term::{FALSE, Sort, TRUE, Term};
use super::world::{Encoded, State, Unsupported};
use crate::eval::Builtin;
use crate::model::{Expr, ExprKind, FoldKind, Formula, Op, Pattern, Program, SortKind, Type};
use crate::source::Span;
use itertools::Itertools;
use std::rc::Rc;

/// How much is asked of a value of some type. Each asks all that those before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Validity {
    /// Its numbers are within their ranges.
    InRange,
    /// It is a value of the type. A property can name an instance that is not spawned yet.
    Typed,
    /// It refers only to instances that exist, as all that a step can get hold of does.
    Present,
}

impl Exec<'_, '_> {
    pub fn test(&mut self, e: &Expr) -> Encoded<Term> {
        self.expr(e).map(|value| value.term())
    }

    /// Evaluates something only where a condition holds.
    pub fn when<T>(&mut self, condition: Term, work: impl FnOnce(&mut Self) -> Encoded<T>) -> Encoded<T> {
        let outer = self.path;
        self.path = self.w.t.and([outer, condition]);
        let done = work(self);
        self.path = outer;
        done
    }

    pub fn require(&mut self, condition: Term, span: Span) {
        self.stop(Stop::Fails(Builtin::Runtime), self.w.t.not(condition), span);
    }

    /// That each param is of its type, and meets its `where`.
    pub fn allowed_params(&mut self, program: &Program) -> Encoded<Vec<Term>> {
        let mut allowed = Vec::new();
        for (param, condition) in &program.params {
            let Expr { ty, span, .. } = &param.definition.expr;
            let value = self.expr(&Expr::new(ExprKind::Constant(param.clone()), Vec::new(), ty.clone(), *span))?;
            allowed.push(self.is_valid(&value, ty, Validity::Typed)?);
            if let Some(condition) = condition {
                allowed.push(self.formula(condition)?.term());
            }
        }
        Ok(allowed)
    }

    /// A formula in a frame of its own.
    pub fn formula(&mut self, formula: &Formula) -> Encoded<Sym> {
        let outer = std::mem::take(&mut self.frame);
        let value = self.expr(&formula.expr);
        self.frame = outer;
        value
    }

    pub fn expr(&mut self, e: &Expr) -> Encoded<Sym> {
        let w = self.w;
        let t = &self.w.t;
        let span = e.span;
        self.check_size(span)?;
        Ok(match &e.kind {
            ExprKind::Literal(value) => w.literal(value, &e.ty),
            ExprKind::Constant(constant) => match constant.value.fixed(w.open) {
                Some(value) => w.literal(value, &e.ty),
                None if w.open.contains(&constant.name) => {
                    w.unknown(t.name(Origin::Param(constant.name.clone()), &constant.name), &[], &e.ty)
                }
                None => self.formula(&constant.definition)?,
            },
            ExprKind::Var(slot) => self.frame.get(slot).cloned().unwrap_or_else(|| self.fresh("unset", &e.ty)),
            ExprKind::This => Sym::Scalar(self.this.1),
            ExprKind::State(field) if e.args[0].is_this() && !self.fields.is_empty() => self.fields[*field].clone(),
            ExprKind::State(field) => self.end(&e.args[0]).map(|instance| self.field(instance, *field))?,
            ExprKind::Inbox => match self.mail(e)? {
                (state, Some(from), to) if w.mode != super::Mode::Sets => w.channel(&state, from, to)?,
                _ => return Err(Unsupported(span, "the order of these messages")),
            },
            ExprKind::All => self.all_values(e.element(), span)?,
            ExprKind::Old => self.in_old(|exec| exec.expr(&e.args[0]))?,
            ExprKind::Build(tag) => w.build(&e.ty, *tag, self.exprs(&e.args)?),
            ExprKind::Part(at) => self.expr(&e.args[0])?.part(*at).clone(),
            ExprKind::Collection => {
                let items = self.exprs(&e.args)?.into_iter();
                match e.ty {
                    Type::Seq(_) => t.seq_of(&items.map(|item| (TRUE, item)).collect_vec()),
                    Type::Set(_) => Sym::Set(items.map(|item| Piece::only(TRUE, item)).collect()),
                    _ => {
                        items.tuples().fold(Sym::Set(Vec::new()), |map, (key, value)| self.with_entry(&map, key, value))
                    }
                }
            }
            ExprKind::Checked => {
                let value = self.expr(&e.args[0])?;
                let fits = self.is_valid(&value, &e.ty, Validity::InRange)?;
                self.require(fits, span);
                value
            }
            ExprKind::If => {
                let condition = self.test(&e.args[0])?;
                t.merge(
                    condition,
                    &self.when(condition, |exec| exec.expr(&e.args[1]))?,
                    &self.when(t.not(condition), |exec| exec.expr(&e.args[2]))?,
                )
            }
            ExprKind::Match(patterns) => {
                let arms = self.arms(&e.args[0], patterns.iter().zip(e.args[1..].iter().step_by(2)))?;
                let values: Vec<_> = arms
                    .into_iter()
                    .zip(e.args[1..].chunks(2))
                    .map(|(taken, arm)| Ok((taken, self.when(taken, |exec| exec.expr(&arm[1]))?)))
                    .try_collect()?;
                values
                    .into_iter()
                    .rev()
                    .fold(None, |rest, (taken, value)| t.either(taken, Some(value), rest))
                    .unwrap_or_else(|| t.nothing())
            }
            ExprKind::Is(pattern) => {
                Sym::Scalar(self.expr(&e.args[0]).and_then(|subject| self.matches(pattern, &subject))?)
            }
            ExprKind::Fold(kind, patterns) => self.fold(*kind, patterns, e)?,
            ExprKind::Any => self.choose(&e.args[0])?,
            ExprKind::Call(function) => self.call(*function, e)?,
            ExprKind::Op(op) => self.op(*op, e)?,
            ExprKind::Refines(spec) => Sym::Scalar(self.refines(*spec, e)?),
            ExprKind::Temporal(_) => return Err(Unsupported(span, "a temporal operator")),
        })
    }

    pub fn exprs(&mut self, exprs: &[Expr]) -> Encoded<Vec<Sym>> {
        exprs.iter().map(|e| self.expr(e)).collect()
    }

    pub fn with_entry(&self, map: &Sym, key: Sym, value: Sym) -> Sym {
        self.w.t.override_map(map, &Sym::Set(vec![Piece::only(TRUE, self.w.t.variant(0, vec![key, value]))]))
    }

    /// An instance that is read, and so must exist.
    pub fn end(&mut self, e: &Expr) -> Encoded<End> {
        let instance = self.test(e)?;
        let sort = &self.w.model.sorts[e.actor()];
        if sort.kind == SortKind::Spawned {
            self.require(self.w.is_present(&self.state, sort, instance), e.span);
        }
        Ok((sort.id, instance))
    }

    /// The state that an inbox is read in, its sender if it has one, and its receiver.
    pub fn mail(&mut self, e: &Expr) -> Encoded<(Rc<State>, Option<End>, End)> {
        match e.kind {
            ExprKind::Old => self.in_old(|exec| exec.mail(&e.args[0])),
            _ => {
                let receiver = self.end(&e.args[0])?;
                let sender = e.args.get(1).map(|sender| self.end(sender)).transpose()?;
                Ok((self.state.clone(), sender, receiver))
            }
        }
    }

    /// What a binder or `in` ranges over: a set or a Seq.
    pub fn domain(&mut self, e: &Expr) -> Encoded<Sym> {
        match e.ty {
            _ if is_mail(e) => self.mail(e).and_then(|(state, from, to)| self.w.inbox(&state, from, to)),
            Type::Map(_) => Ok(self.w.t.column(&self.expr(e)?, 0)),
            _ => self.expr(e),
        }
    }

    pub fn is_valid(&mut self, value: &Sym, ty: &Type, validity: Validity) -> Encoded<Term> {
        let ranges_only = validity == Validity::InRange;
        let w = self.w;
        let t = &self.w.t;
        Ok(match ty {
            Type::Range(bounds) => match bounds.written.as_ref() {
                Some(range) => self.constant(range).map(|range| t.contains(&range, value))?,
                None => t.le(t.int(0), value.term()),
            },
            Type::Ref(sort) if sort.kind == SortKind::Spawned && validity == Validity::Typed && !w.is_small() => TRUE,
            Type::Ref(sort) if !ranges_only => w.is_present(&self.state, sort, value.term()),
            Type::Data(data) => {
                let mut facts =
                    vec![if ranges_only { TRUE } else { t.below(value.term(), t.int(data.variants.len())) }];
                for tag in 0..data.variants.len() {
                    for (part, ty) in value.payload(tag).into_iter().flatten().zip(ty.fields(tag)) {
                        facts.push(t.implies(t.eq(value.term(), t.int(tag)), self.is_valid(part, ty, validity)?));
                    }
                }
                t.and(facts)
            }
            Type::Set(_) | Type::Seq(_) | Type::Map(_) => {
                let element = if let Type::Map(_) = ty {
                    Type::tuple(ty.parts().cloned())
                } else {
                    ty.element().unwrap_or(ty).clone()
                };
                let each = |piece: Piece| {
                    Ok(t.forall(&piece.vars, piece.guard, self.is_valid(&piece.element, &element, validity)?))
                };
                let valid = t.and(t.pieces(value).into_iter().map(each).collect::<Encoded<Vec<_>>>()?);
                let is_function =
                    |a: &Sym| t.all(value, |b| t.implies(t.equal(a.part(0), b.part(0)), t.equal(a.part(1), b.part(1))));
                let may_clash =
                    !ranges_only && matches!(ty, Type::Map(entry) if w.is_small() || w.shapes(&entry.0).is_none());
                t.and([valid, if may_clash { t.all(value, is_function) } else { TRUE }])
            }
            _ => TRUE,
        })
    }

    /// An expression from a declaration, such as a size or a range.
    pub fn constant(&mut self, e: &Expr) -> Encoded<Sym> {
        let frame = std::mem::take(&mut self.frame);
        let stops = self.stops.len();
        let value = self.expr(e);
        self.stops.truncate(stops);
        self.frame = frame;
        value
    }

    fn all_values(&mut self, ty: &Type, span: Span) -> Encoded<Sym> {
        let w = self.w;
        let t = &self.w.t;
        let pieces = match (w.enumerated(ty), w.shapes(ty)) {
            (Some(values), _) => values.into_iter().map(|value| Piece::only(TRUE, Sym::Scalar(value))).collect(),
            (None, Some(shapes)) => shapes,
            (None, None) => return Err(Unsupported(span, "the set of all values of a type that holds collections")),
        };
        let valid = |piece: Piece| Ok(Piece { guard: self.is_valid(&piece.element, ty, Validity::Present)?, ..piece });
        pieces
            .into_iter()
            .map(valid)
            .collect::<Encoded<Vec<_>>>()
            .map(|pieces| Sym::Set(t.filter(&Sym::Set(pieces), |_| TRUE)))
    }

    /// Some element of a domain. With none, the branch ends.
    pub fn choose(&mut self, domain: &Expr) -> Encoded<Sym> {
        let t = &self.w.t;
        let chosen = match self.choices {
            Choices::Bound => self.bound_choice(domain.element(), domain.span)?,
            Choices::Nested => {
                return Err(Unsupported(domain.span, "a spec's choice inside a loop or a comprehension"));
            }
            Choices::Free => self.fresh("any", domain.element()),
        };
        let is_member = match domain.kind {
            ExprKind::All => TRUE,
            ExprKind::Op(Op::Subsets) => {
                self.expr(&domain.args[0]).map(|whole| t.all(&chosen, |item| t.contains(&whole, item)))?
            }
            _ => t.contains(&self.domain(domain)?, &chosen),
        };
        let validity = if matches!(domain.kind, ExprKind::All) { Validity::Present } else { Validity::Typed };
        let is_valid = self.is_valid(&chosen, domain.element(), validity)?;
        self.stop(Stop::Blocks, t.not(t.and([is_member, is_valid])), domain.span);
        if domain.element().is_int() && t.free(chosen.term()).is_empty() {
            self.w.choices.borrow_mut().push(chosen.term());
        }
        Ok(chosen)
    }

    /// Whether a value matches. The pattern's names are bound either way.
    pub fn matches(&mut self, pattern: &Pattern, value: &Sym) -> Encoded<Term> {
        let t = &self.w.t;
        Ok(match pattern {
            Pattern::Wild => TRUE,
            Pattern::Bind(slot) => {
                self.frame.insert(*slot, value.clone());
                TRUE
            }
            Pattern::Equal(constant) => t.equal(value, &self.expr(constant)?),
            Pattern::Or(choices) => {
                t.or(choices.iter().map(|choice| self.matches(choice, value)).collect::<Encoded<Vec<_>>>()?)
            }
            Pattern::Variant(tag, fields) => match value.payload(*tag) {
                Some(payload) => {
                    let fields: Vec<_> =
                        fields.iter().zip(payload).map(|(field, part)| self.matches(field, part)).try_collect()?;
                    t.and([t.eq(value.term(), t.int(*tag))].into_iter().chain(fields))
                }
                None => FALSE,
            },
        })
    }

    /// For each arm of a `match`: when it is the one taken.
    pub fn arms<'e>(
        &mut self,
        subject: &Expr,
        arms: impl Iterator<Item = (&'e Pattern, &'e Expr)>,
    ) -> Encoded<Vec<Term>> {
        let t = &self.w.t;
        let value = self.expr(subject)?;
        let mut left = TRUE;
        let mut taken = Vec::new();
        for (pattern, guard) in arms {
            let matches = self.matches(pattern, &value)?;
            let fits = t.and([matches, self.when(t.and([left, matches]), |exec| exec.test(guard))?]);
            taken.push(t.and([left, fits]));
            left = t.and([left, t.not(fits)]);
        }
        self.require(t.not(left), subject.span);
        Ok(taken)
    }

    /// `a < b`, in the language's order.
    fn less(&self, a: &Sym, b: &Sym, ty: &Type, span: Span) -> Encoded<Term> {
        let t = &self.w.t;
        Ok(match (ty, a, b) {
            (Type::Bool, ..) => t.and([t.not(a.term()), b.term()]),
            _ if ty.is_scalar() => t.lt(self.w.index(a.term()), self.w.index(b.term())),
            (Type::Data(data), ..) => {
                let mut cases = vec![t.lt(a.term(), b.term())];
                for (tag, (x, y)) in
                    (0..data.variants.len()).filter_map(|tag| Some((tag, a.payload(tag).zip(b.payload(tag))?)))
                {
                    let mut same = t.and([t.eq(a.term(), t.int(tag)), t.eq(b.term(), t.int(tag))]);
                    for ((x, y), ty) in x.iter().zip(y).zip(ty.fields(tag)) {
                        cases.push(t.and([same, self.less(x, y, ty, span)?]));
                        same = t.and([same, t.equal(x, y)]);
                    }
                }
                t.or(cases)
            }
            (Type::Seq(element), Sym::Seq(a), Sym::Seq(b)) => {
                let at = t.var(Sort::Int);
                let smaller =
                    t.at(a, at).zip(t.at(b, at)).map_or(Ok(FALSE), |(x, y)| self.less(&x, &y, element, span))?;
                let first_difference = t.or([t.eq(at, a.len), t.and([t.lt(at, a.len), smaller])]);
                t.exists(
                    &[at],
                    t.and([t.below(at, b.len), t.is_prefix(&a.cut_at(at), &b.cut_at(b.len)), first_difference]),
                )
            }
            _ => return Err(Unsupported(span, "the order of sets and maps")),
        })
    }

    fn op(&mut self, op: Op, e: &Expr) -> Encoded<Sym> {
        let w = self.w;
        let t = &self.w.t;
        let span = e.span;
        let is_number = |e: &Expr, number| e.fixed_value(w.open).and_then(|value| value.as_int()) == Some(number);
        let term = match op {
            Op::And | Op::Or | Op::Implies => {
                let a = self.test(&e.args[0])?;
                let b = self.when(if op == Op::Or { t.not(a) } else { a }, |exec| exec.test(&e.args[1]))?;
                if op == Op::And { t.and([a, b]) } else { t.or([if op == Op::Or { a } else { t.not(a) }, b]) }
            }
            Op::Eq if e.args[0].is_op(Op::Len) && is_number(&e.args[1], 0) => match self.domain(&e.args[0].args[0])? {
                Sym::Seq(seq) => t.eq(seq.len, t.int(0)),
                set => t.not(t.any(&set, |_| TRUE)),
            },
            Op::Le | Op::Lt
                if is_number(&e.args[1], if op == Op::Le { 1 } else { 2 }) && is_count_of_set(&e.args[0]) =>
            {
                self.at_most_one(&e.args[0])?
            }
            Op::In => {
                let item = self.expr(&e.args[0])?;
                t.contains(&self.domain(&e.args[1])?, &item)
            }
            Op::Len if is_mail(&e.args[0]) => {
                self.mail(&e.args[0]).and_then(|(state, from, to)| w.count_mail(&state, from, to, &|_| TRUE))?
            }
            Op::Len => self.domain(&e.args[0]).and_then(|domain| self.size(&domain, &e.args[0]))?,
            Op::Subsets => return Err(Unsupported(span, "`subsets`, other than after `any`")),
            _ => return self.exprs(&e.args).and_then(|args| self.apply(op, &args, e)),
        };
        Ok(Sym::Scalar(term))
    }

    fn apply(&mut self, op: Op, args: &[Sym], e: &Expr) -> Encoded<Sym> {
        let w = self.w;
        let t = &self.w.t;
        let span = e.span;
        let a = &args[0];
        let b = &args[args.len() - 1];
        let x = a.term();
        let y = b.term();
        let ty = e.args[0].ty.join(&e.args[args.len() - 1].ty).unwrap_or(Type::Int);
        let sort = e.ty.sort().map(|sort| &**sort);
        Ok(Sym::Scalar(match (op, sort) {
            (Op::Not, _) => t.not(x),
            (Op::Eq, _) => t.equal(a, b),
            (Op::Lt, _) => self.less(a, b, &ty, span)?,
            (Op::Gt, _) => self.less(b, a, &ty, span)?,
            (Op::Le, _) => t.not(self.less(b, a, &ty, span)?),
            (Op::Ge, _) => t.not(self.less(a, b, &ty, span)?),
            (Op::Min | Op::Max, _) => {
                return self
                    .less(a, b, &ty, span)
                    .map(|less| if op == Op::Min { t.merge(less, a, b) } else { t.merge(less, b, a) });
            }
            (Op::Negate, _) => t.arith("-", t.int(0), x),
            (Op::Abs, _) => t.ite(t.lt(x, t.int(0)), t.arith("-", t.int(0), x), x),
            (Op::Add | Op::Sub | Op::Mul, _) if e.ty.is_int() => {
                t.arith(["+", "-", "*"][op as usize - Op::Add as usize], x, y)
            }
            (Op::Div | Op::Rem, _) => {
                self.require(t.not(t.eq(y, t.int(0))), span);
                t.arith(if op == Op::Div { "div" } else { "mod" }, x, y)
            }
            (Op::IndexOf, _) => w.index(x),
            (Op::Next | Op::Prev, Some(sort)) => w.neighbour(sort, x, op == Op::Next),
            (Op::Instance, Some(sort)) => {
                self.require(t.below(x, w.size(sort.id)), span);
                w.instance(sort, x)
            }
            (Op::IsSubset, _) => t.all(a, |item| t.contains(b, item)),
            _ => return self.apply_to_collection(op, args, e),
        }))
    }

    fn apply_to_collection(&mut self, op: Op, args: &[Sym], e: &Expr) -> Encoded<Sym> {
        let t = &self.w.t;
        let span = e.span;
        let a = &args[0];
        let b = &args[args.len() - 1];
        let is_map = matches!(e.args[0].ty, Type::Map(_)) || matches!(e.ty, Type::Map(_));
        let found = match (op, a, b) {
            (Op::Range | Op::RangeInclusive, ..) => {
                let low = a.term();
                let end = t.plus(b.term(), (op == Op::RangeInclusive).into());
                let var = t.var(Sort::Int);
                let piece =
                    |vars, at| Piece { vars, guard: t.and([t.le(low, at), t.lt(at, end)]), element: Sym::Scalar(at) };
                return Ok(Sym::Set(
                    match t.number(low).zip(t.number(end)).filter(|(low, end)| end - low <= MAX_UNROLLED as i128) {
                        Some((low, end)) => (low..end).map(|at| piece(Vec::new(), t.int(at))).collect(),
                        None => vec![piece(vec![var], var)],
                    },
                ));
            }
            (Op::Add, Sym::Seq(a), Sym::Seq(b)) => return Ok(t.concat(a, b)),
            (Op::Add, ..) if is_map => return Ok(t.override_map(a, b)),
            (Op::Add | Op::ToSet, ..) => return Ok(Sym::Set(args.iter().flat_map(|arg| t.pieces(arg)).collect())),
            (Op::Sub, ..) => {
                return Ok(Sym::Set(
                    t.filter(a, |item| t.not(t.contains(b, if is_map { item.part(0) } else { item }))),
                ));
            }
            (Op::Intersect, ..) => return Ok(Sym::Set(t.filter(a, |item| t.contains(b, item)))),
            (Op::Keys | Op::Values, ..) => return Ok(t.column(a, (op == Op::Values).into())),
            (Op::IsPrefix, Sym::Seq(a), Sym::Seq(b)) => return Ok(Sym::Scalar(t.is_prefix(a, b))),
            (Op::Slice, Sym::Seq(seq), _) => {
                let from = args[1].term();
                let to = args.get(2).map_or(seq.len, Sym::term);
                self.require(t.and([t.le(t.int(0), from), t.le(from, to), t.le(to, seq.len)]), span);
                let len = t.arith("-", to, from);
                return Ok(
                    t.seq(t.ite(t.lt(len, t.int(0)), t.int(0), len), seq.most, |at| t.at(seq, t.arith("+", at, from)))
                );
            }
            (Op::Index | Op::Get | Op::First | Op::Last, Sym::Seq(seq), _) => {
                let at = if op == Op::First {
                    t.int(0)
                } else if op == Op::Last {
                    t.plus(seq.len, -1)
                } else {
                    b.term()
                };
                (t.below(at, seq.len), t.at(seq, at))
            }
            (Op::Index | Op::Get, ..) => self.lookup(a, b, e.args[0].ty.parts().last().unwrap_or(&e.ty)),
            (Op::Unwrap | Op::UnwrapOr, ..) => {
                (t.eq(a.term(), t.int(1)), a.payload(1).and_then(|payload| payload.first().cloned()))
            }
            (Op::Least | Op::Greatest, ..) => {
                let best = self.fresh("best", &e.ty);
                let exists = t.any(a, |_| TRUE);
                let beaten = |piece: Piece| {
                    let beats = if op == Op::Least {
                        self.less(&piece.element, &best, &e.ty, span)
                    } else {
                        self.less(&best, &piece.element, &e.ty, span)
                    };
                    Ok(t.forall(&piece.vars, piece.guard, t.not(beats?)))
                };
                let unbeaten = t.and(t.pieces(a).into_iter().map(beaten).collect::<Encoded<Vec<_>>>()?);
                self.define(t.implies(exists, t.and([t.contains(a, &best), unbeaten])));
                (exists, Some(best))
            }
            _ => return Err(Unsupported(span, "this operation")),
        };
        Ok(match (op, found) {
            (Op::Get, (exists, value)) => {
                t.either(exists, value.map(|value| t.variant(1, vec![value])), Some(t.variant(0, Vec::new())))
            }
            (Op::UnwrapOr, (exists, value)) => t.either(exists, value, Some(b.clone())),
            (_, (exists, value)) => {
                self.require(exists, span);
                value
            }
        }
        .unwrap_or_else(|| self.fresh("absent", &e.ty)))
    }

    /// Whether a map has a key, and its value there.
    pub fn lookup(&mut self, map: &Sym, key: &Sym, ty: &Type) -> (Term, Option<Sym>) {
        let t = &self.w.t;
        let entries = t
            .pieces(map)
            .into_iter()
            .map(|piece| t.narrow(piece.clone(), t.equal(piece.element.part(0), key)))
            .collect_vec();
        let has = t.or(entries.iter().map(|entry| t.exists(&entry.vars, entry.guard)));
        if entries.iter().all(|entry| entry.vars.is_empty()) {
            return (
                has,
                entries
                    .iter()
                    .fold(None, |rest, entry| t.either(entry.guard, Some(entry.element.part(1).clone()), rest)),
            );
        }
        let value = self.fresh("entry", ty);
        self.define(t.implies(has, t.any(&Sym::Set(entries), |entry| t.equal(entry.part(1), &value))));
        (has, Some(value))
    }
}

pub fn is_mail(e: &Expr) -> bool {
    matches!(e.kind, ExprKind::Inbox) || matches!(e.kind, ExprKind::Old) && is_mail(&e.args[0])
}

fn is_count_of_set(e: &Expr) -> bool {
    matches!(&e.kind, ExprKind::Fold(FoldKind::Count, patterns) if matches!(patterns[..], [Pattern::Bind(_)]))
        && matches!(e.args[0].ty, Type::Set(_))
}
