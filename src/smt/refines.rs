//! Whether a spec can take a given step, symbolically. Its choices are bound by `exists`.

use super::events::Stop;
use super::exec::Exec;
use super::sym::{Piece, Sym};
use super::term::{Sort, TRUE, Term};
use super::world::{Encoded, Unsupported};
use crate::model::*;
use crate::source::Span;

/// What an `any` stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Choices {
    /// In the model: a new symbol, so that every value counts.
    Free,
    /// In a spec: a variable, so that one value will do.
    Bound,
    /// In a spec, under a binder, which its variable would outlive.
    Nested,
}

impl<'m> Exec<'_, 'm> {
    /// See [`ExprKind::Refines`].
    pub fn refines(&mut self, spec: usize, e: &Expr) -> Encoded<Term> {
        let (w, t) = (self.w, &self.w.t);
        let spec: &'m Program = &w.model.specs[spec];
        if spec.sorts.len() > w.model.sorts.len() {
            return Err(Unsupported(e.span, "a spec with an opaque type of its own"));
        }
        let states = self.exprs(&e.args)?;
        let actor = &spec.actors[0];
        let variables = |state: &Sym| state.payload(0).unwrap_or_default().to_vec();
        let with_variables =
            |variables: Vec<Sym>| [vec![Sym::Scalar(t.int(LIVE)), Sym::Scalar(t.int(0))], variables].concat();
        let now = with_variables(variables(&states[0]));
        let Some(before) = states.get(1) else {
            let blank = actor.fields[BEHAVIOR + 1..].iter().map(|field| self.fresh("unset", &field.ty)).collect();
            let conditions = spec.initially.iter().chain(&spec.assumptions);
            return self.can_reach(spec, with_variables(blank), &now, conditions, |exec| {
                exec.allowed_params(spec)?.into_iter().for_each(|allowed| exec.require(allowed, e.span));
                for (field, function) in actor.initializers() {
                    exec.fields[field] = exec.invoke(function, Vec::new(), actor.fields[field].span, false)?;
                }
                spec.hook(0, Hook::Init).map_or(Ok(()), |init| exec.execute(&spec.rules[init]))
            });
        };
        let mut ways = vec![t.equal(&states[0], before)];
        for action in spec.rules.iter().filter(|rule| rule.fairness().is_some()) {
            let before = with_variables(variables(before));
            ways.push(self.can_reach(spec, before, &now, spec.assumptions.iter(), |exec| exec.act(action))?);
        }
        Ok(t.or(ways))
    }

    /// Whether some branch of the spec's code leads from these fields to those, and meets the conditions there.
    fn can_reach(
        &mut self,
        spec: &'m Program,
        fields: Vec<Sym>,
        wanted: &[Sym],
        conditions: impl Iterator<Item = &'m Formula>,
        code: impl FnOnce(&mut Self) -> Encoded<()>,
    ) -> Encoded<Term> {
        let t = &self.w.t;
        let mut exec = Exec::new(self.w, self.state.clone());
        exec.context = t.and([self.so_far(), self.path]);
        exec.functions = &spec.functions;
        exec.fields = fields;
        exec.choices = Choices::Bound;
        code(&mut exec)?;
        let arrives = t.and(exec.fields.iter().zip(wanted).map(|(own, wanted)| t.equal(own, wanted)));
        for condition in conditions {
            let holds = exec.formula(condition)?.term();
            exec.stop(Stop::Blocks, t.not(holds), condition.expr.span);
        }
        let ends = t.and(exec.stops.iter().map(|event| t.not(event.condition)));
        self.definitions.append(&mut exec.definitions);
        Ok(t.exists(&exec.scope, t.and([arrives, ends])))
    }

    /// A value of a type, made of new variables, which stay in scope to the end of the spec's step.
    pub fn bound_choice(&mut self, ty: &Type, span: Span) -> Encoded<Sym> {
        let t = &self.w.t;
        let shapes = self.w.shapes(ty).ok_or(Unsupported(span, "a spec's choice of a collection"))?;
        let mut value = None;
        for Piece { vars, element, .. } in shapes {
            let is_this_one = if value.is_some() { t.var(Sort::Bool) } else { TRUE };
            self.scope.extend(vars.into_iter().chain((is_this_one != TRUE).then_some(is_this_one)));
            value = t.either(is_this_one, Some(element), value);
        }

        Ok(value.unwrap_or_else(|| t.nothing()))
    }
}
