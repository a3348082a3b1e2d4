//! Counterexamples at small sizes. The solver only proposes them: each is confirmed by the evaluator before it is shown.

use super::sizes::Sizes;
use super::snapshot::state_of;
use super::{Job, Prover, QUICK};
use crate::eval::{Cause, Evaluator};
use crate::model::Style;

use crate::describe;
use crate::goals::{self, Role};
use crate::limits::Budget;
use crate::load::Loaded;
use crate::model::{Expr, ExprKind, Formula, Params, PropertyKind, Type, Value};
use crate::outcome::{Judgement, Note, Trace, Verdict};
use crate::replay::Replayer;
use crate::semantics::{Run, State, Transition};
use crate::smt::{Answer, Encoding, Goal, Mode, StepCase, Witness};
use itertools::Itertools;

const FIRST_SIZES: usize = 4;
const TYPICAL_INSTANCES: usize = 3;

impl Prover<'_> {
    /// Fails the goals of those jobs that have a counterexample: at the first few sizes or, `further`, at the others.
    pub(super) fn refute(&mut self, jobs: &[Job], assumed: &[usize], further: bool) {
        let is_open = |prover: &Self, goal: &Goal| {
            prover.failed.get(goal).is_none_or(|judgement| judgement.verdict == Verdict::Unknown)
        };
        let mut sizes = if jobs.is_empty() { Vec::new() } else { self.small_instances() };
        if self.wants_typical {
            sizes.sort_by_key(|(_, small)| small.typed.instances.len().abs_diff(TYPICAL_INSTANCES));
        }
        let rounds = sizes.iter().map(|size| (size, 2)).chain(sizes.iter().take(3).map(|size| (size, 4)));
        let rounds = rounds.enumerate().filter(|(at, _)| (*at >= FIRST_SIZES) == further).map(|(_, round)| round);
        for ((sizes, _), most) in rounds {
            let Some(small) = self.model.variant(sizes, &[]) else { continue };
            let untrusted = vec![false; small.typed.functions.len()];
            let Ok(mut encoding) =
                Encoding::new(&small.typed, Mode::Small(most), Params::NONE, &untrusted, self.budget)
            else {
                continue;
            };
            for batch in jobs.chunks(2 * rayon::current_num_threads()).take_while(|_| !self.budget.is_spent()) {
                let open = batch.iter().filter(|job| is_open(self, &job.1));
                let queries = open
                    .filter_map(|&job| Some((job, encoding.query(job.0, job.1, assumed, &self.chosen, false).ok()?)))
                    .collect_vec();
                for (answer, (job, query)) in self.ask(&queries, 2 * QUICK).into_iter().zip(&queries) {
                    if let (Answer::Sat(values), true) = (answer, is_open(self, &job.1))
                        && let Some(witness) = encoding.interpret(job.0, job.1, query, &values)
                        && let Some(exact) = self.model.variant(sizes, &[&witness.numbers[..], &[0]].concat())
                        && let Some((verdict, trace)) = self.confirm(&exact, *job, &witness, assumed)
                    {
                        self.failed.insert(job.1, judgement(verdict, trace, &exact, sizes));
                    }
                }
            }
        }
    }

    fn confirm(
        &self,
        model: &Loaded,
        (step, goal): Job,
        witness: &Witness,
        assumed: &[usize],
    ) -> Option<(Verdict, Trace)> {
        let property = if let Goal::Property(id) = goal { Some(&model.typed.properties[id]) } else { None };
        let only = |note: Note| describe::trace(model, Run::starting(None), true, vec![note]);
        match (step, property) {
            (StepCase::Init, _) => self
                .real_traces(model, Some(0))
                .into_iter()
                .find(|found| found.0 == goal)
                .map(|found| (Verdict::Violated, found.1)),
            (StepCase::Laws, Some(law)) => {
                self.refute_law(model, &law.formula, &witness.arguments).map(|note| (Verdict::Violated, only(note)))
            }
            (StepCase::Call(function), _) => self
                .refute_call(model, function, goal, &witness.arguments)
                .map(|note| (Verdict::NotInductive, only(note))),
            (StepCase::Stay | StepCase::Laws, _) => None,
            _ => self.refute_step(model, (step, goal), witness, assumed).map(|trace| (Verdict::NotInductive, trace)),
        }
    }

    fn refute_law(&self, model: &Loaded, law: &Formula, arguments: &[Value]) -> Option<Note> {
        let mut instance = law.clone();
        let mut evaluator = Evaluator::new(&model.typed, self.budget.clone());
        for (domain, value) in
            instance.expr.args.iter_mut().zip(arguments).filter(|(domain, _)| matches!(domain.kind, ExprKind::All))
        {
            *domain = Expr::literal(Value::List(vec![value.clone()]), domain.ty.clone(), domain.span);
        }
        let query = evaluator.compile(&instance);
        match evaluator.holds(&query).ok()? {
            Ok(holds) => (!holds).then(|| describe::blame(model, &mut evaluator, &instance, false)),
            // The solver's integers do not overflow, so that is not what it found.
            Err(failure) => (failure.cause != Cause::Overflow).then(|| describe::failure_note(model, &failure)),
        }
    }

    fn refute_call(&self, model: &Loaded, id: usize, goal: Goal, arguments: &[Value]) -> Option<Note> {
        let function = &model.typed.functions[id];
        let receiver = function.owner.map(|owner| (Value::Int(0), Type::Ref(model.typed.sorts[owner].clone())));
        let args = receiver.into_iter().chain(arguments.iter().cloned().zip(function.params.iter().cloned()));
        let call = Expr::new(
            ExprKind::Call(id),
            args.map(|(value, ty)| Expr::literal(value, ty, function.span)).collect(),
            function.result.clone()?,
            function.span,
        );
        let failure = crate::eval::constant(&model.typed.functions, &Formula { expr: call, frame: Default::default() })
            .ok()?
            .err()?;
        let values = function
            .body
            .frame
            .iter()
            .cloned()
            .zip(arguments.iter().zip(&function.params).map(|(value, ty)| value.show(ty)));
        (goal == Goal::Builtin(failure.check) && failure.cause != Cause::Overflow)
            .then(|| Note { values: values.collect(), ..describe::failure_note(model, &failure) })
    }

    fn refute_step(
        &self,
        model: &Loaded,
        (step, goal): Job,
        Witness { before, .. }: &Witness,
        assumed: &[usize],
    ) -> Option<Trace> {
        let inductive = Inductive::new(model, goal, assumed)?;
        let before = &state_of(&model.typed, before);
        let rule = if let StepCase::Action(rule) | StepCase::Timeout(rule) | StepCase::Deliver(_, Some(rule)) = step {
            Some(rule)
        } else {
            None
        };
        let (transition, mut notes) = inductive.breaking_step(&mut inductive.replayer(self.budget), before, rule)?;
        let left_out =
            model.typed.properties_of(PropertyKind::Invariant).filter(|id| !assumed.contains(id)).collect_vec();
        if !left_out.is_empty() {
            notes.push(describe::note(
                model,
                format!("not assumed, because not inductive or false: {}", self.names(&left_out)),
                None,
            ));
        }
        let after =
            transition.state().map(|after| describe::all_variables(Style::Exact, model, after)).unwrap_or_default();
        Some(Trace {
            after,
            ..describe::trace(
                model,
                Run { steps: vec![Some(transition)], ..Run::starting(Some(before.clone())) },
                true,
                notes,
            )
        })
    }
}

/// One induction step, as the evaluator sees it.
pub struct Inductive<'m> {
    model: &'m Loaded,
    /// The invariants that are assumed, then perhaps the goal.
    formulas: Vec<(Role, Formula)>,
    assumed: usize,
    target: goals::Goal,
}

impl<'m> Inductive<'m> {
    pub fn new(model: &'m Loaded, goal: Goal, assumed: &[usize]) -> Option<Self> {
        let properties = &model.typed.properties;
        let mut formulas = assumed.iter().map(|&id| (Role::Premise, properties[id].formula.clone())).collect_vec();
        let target = match goal {
            Goal::Property(id) => {
                formulas.push((
                    if matches!(properties[id].kind, PropertyKind::Step | PropertyKind::Refines) {
                        Role::Step
                    } else {
                        Role::Invariant
                    },
                    properties[id].formula.clone(),
                ));
                goals::Goal::Probe(assumed.len())
            }
            Goal::Builtin(check) => goals::Goal::Builtin(check),
            Goal::Impossible => return None,
        };
        Some(Inductive { model, formulas, assumed: assumed.len(), target })
    }

    pub fn replayer(&self, budget: &Budget) -> Replayer<'_> {
        Replayer::new(self.model, &self.formulas, budget)
    }

    /// A step that breaks the goal, by this rule if possible, if the state satisfies what is assumed.
    pub fn breaking_step(
        &self,
        replayer: &mut Replayer,
        before: &State,
        rule: Option<usize>,
    ) -> Option<(Transition, Vec<Note>)> {
        replayer.values(0, before).ok().filter(|holding| (0..self.assumed).all(|at| holding.contains(at)))?;
        let transitions = replayer.transitions(before).ok()?;
        transitions.into_iter().sorted_by_key(|transition| transition.label.rule != rule).find_map(|transition| {
            let after = transition.state().filter(|_| matches!(self.target, goals::Goal::Probe(_)));
            let in_state = after.and_then(|after| replayer.in_state(self.target, after).ok()?);
            let notes =
                in_state.or_else(|| replayer.in_target(self.target, &transition.target, Some(before)).ok()?)?;
            Some((transition, notes))
        })
    }
}

pub fn judgement(verdict: Verdict, trace: Trace, model: &Loaded, sizes: &Sizes) -> Judgement {
    let chosen = model.typed.params.iter().filter(|(param, _)| sizes.iter().any(|(name, _)| *name == param.name));
    let sizes = chosen
        .map(|(param, _)| format!("{} = {}", param.name, param.value.given().show(&param.definition.expr.ty)))
        .join(", ");
    Judgement {
        reason: (!sizes.is_empty()).then(|| format!("with {sizes}").into()),
        ..Judgement::shown(verdict, trace)
    }
}
