//! The encoding for all values of the params must admit what the evaluator does at each of them.

mod generator;

use super::snapshot::snapshot_of;
use super::{ProveOptions, Prover};
use crate::describe;
use crate::eval::{Cause, Era, Evaluator};
use crate::limits::{Budget, thread_pool};
use crate::load::{Loaded, Settings};
use crate::model::Style;
use crate::model::{self, FaultKind, Params, PropertyKind, Reaction};
use crate::semantics::{Label, State, StepKind, Stepper, Target};
use crate::smt::{self, Encoding, Observed, RealStep, Solver, StepCase};
use crate::system::some_initial_states;
use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use std::time::Duration;

const SIZES: usize = 3;
const WALKS: usize = 3;
const WALK_STEPS: usize = 10;
/// A few models have millions of starts, of which `initially` keeps none.
const WALK_TIME: Duration = Duration::from_secs(1);
/// At each size, steps of this many different kinds are put to the solver.
const STEPS_ASKED: usize = 6;

fn step_of(model: &model::Model, label: &Label) -> StepCase {
    let actor = model.instances[label.instance];
    let fault = |kind| model.faults.iter().position(|fault| (fault.kind, fault.actor) == (kind, actor)).unwrap();
    let route = label.mail.as_ref().map(|mail| {
        (model.instances[mail.sender], actor, crate::eval::bytes::value(&model.message, &mail.message).tag())
    });
    match label.kind {
        StepKind::Timeout => StepCase::Timeout(label.rule.unwrap()),
        StepKind::Tick => StepCase::Tick,
        StepKind::Action | StepKind::Split | StepKind::Heal => StepCase::Action(label.rule.unwrap()),
        StepKind::Deliver | StepKind::Duplicate => StepCase::Deliver(
            route.unwrap(),
            label.rule.filter(|&rule| model.rules[rule].reaction() != Some(Reaction::Defer)),
        ),
        StepKind::Drop => StepCase::Drop(route.unwrap()),
        StepKind::Crash => StepCase::Fault(fault(FaultKind::Crash)),
        StepKind::Restart => StepCase::Fault(fault(FaultKind::Restart)),
        StepKind::Rest => StepCase::Stay,
    }
}

fn observed(model: &model::Model, state: &State, before: Option<&State>) -> Observed {
    let mut evaluator = Evaluator::new(model, Default::default());
    let value = |(id, property): (usize, &model::Property)| {
        let query = evaluator.compile(&property.formula);
        if matches!(property.kind, PropertyKind::Step | PropertyKind::Refines) {
            before?.load(model, &mut evaluator, Era::Before);
        }
        if property.kind != PropertyKind::Law {
            state.load(model, &mut evaluator, Era::Now);
        }
        match evaluator.holds(&query).ok()? {
            Err(failure) if failure.cause == Cause::Overflow => None,
            value => Some((id, value.map_err(|failure| failure.check))),
        }
    };
    Observed {
        state: snapshot_of(model, state),
        properties: model.properties.iter().enumerate().filter_map(value).collect(),
    }
}

/// Some starts and steps of the model, each with words for it. Kinds of step that are rare are not crowded out.
fn real_steps(sized: &Loaded, rng: &mut Rng, budget: &Budget) -> Vec<(RealStep, String)> {
    let model = &sized.typed;
    let starts = some_initial_states(model, budget, 12, rng.u64(..)).unwrap_or_default();
    let mut seen = starts.iter().map(|start| (None, StepCase::Init, start.clone())).collect_vec();
    let states = starts.iter().filter_map(|start| if let Target::State(state) = start { Some(state) } else { None });
    let mut stepper = Stepper::new(model, budget.clone());
    for start in states.cycle().take(WALKS) {
        let mut state = start.clone();
        for _ in 0..WALK_STEPS {
            let transitions = stepper.transitions(&state).unwrap_or_default();
            seen.extend(
                transitions.iter().map(|step| (Some(state.clone()), step_of(model, &step.label), step.target.clone())),
            );
            let Some(next) = rng.choice(transitions.iter().filter_map(|step| step.state()).collect_vec()) else {
                break;
            };
            state = next.clone();
        }
    }
    rng.shuffle(&mut seen);
    seen.sort_by_key(|(before, ..)| before.is_some());
    let check = |target: &Target| if let Target::Failure(failure) = target { Some(failure.check) } else { None };
    let real = |(before, step, target): (Option<State>, StepCase, Target)| {
        let after = match &target {
            Target::State(state) => Ok(observed(model, state, before.as_ref())),
            // The generator's loops are either short or endless.
            Target::Failure(failure) if failure.cause != Cause::Overflow => Err(failure.check),
            Target::Failure(_) | Target::Cut(_) => return None,
        };
        let show = |state: &State| {
            format!(
                "{:?} {:?}",
                describe::all_variables(Style::Exact, sized, state),
                state.mail.iter().map(|mail| describe::envelope(Style::Exact, sized, mail).to_string()).collect_vec()
            )
        };
        let result = if let Target::State(state) = &target { show(state) } else { format!("{target:?}") };
        let words =
            format!("{}\nfrom {}\nto {result}", step.describe(model).0, before.as_ref().map(show).unwrap_or_default());
        let real = RealStep {
            params: model.params.iter().map(|(param, _)| (param.name.clone(), param.value.given().clone())).collect(),
            sizes: model.sorts.iter().map(|sort| sort.count()).collect(),
            step,
            changes: before.as_ref().is_some_and(|before| Target::State(before.clone()) != target),
            before: before.map(|before| observed(model, &before, None)),
            after,
        };
        Some((real, words))
    };
    seen.into_iter().unique_by(|(_, step, target)| (*step, check(target))).filter_map(real).take(STEPS_ASKED).collect()
}

/// How many real steps were asked about, and how many the solver could show to be admitted. None may be ruled out.
fn conforms(seed: u64, solver: &Solver) -> (usize, usize) {
    let mut rng = Rng::with_seed(seed);
    let text = generator::model(&mut rng);
    let parse = |params| {
        Loaded::parse("random.act", &text, &Settings { params, ..Settings::default() })
            .unwrap_or_else(|errors| panic!("seed {seed}\n{text}\n{errors}"))
    };
    let model = parse(Vec::new());
    let open: Params = generator::OPEN.map(String::from).into_iter().collect();
    let options = ProveOptions::default();
    let pool = thread_pool(Some(1)).unwrap();
    let trusted = Budget::guard(&pool, &options.control, None, None, |budget| {
        Prover::new(&model, &options, &open, solver, budget, Vec::new()).trusted_functions()
    });
    let Ok(mut encodings) = Encoding::all(&model.typed, &open, &trusted, &Budget::default()) else { return (0, 0) };
    let steps = smt::steps(&model.typed, &open);
    let mut asked = Vec::new();
    for _ in 0..SIZES {
        let values = generator::values(&mut rng);
        let sized = parse(values.clone());
        let walk = |budget: &Budget| real_steps(&sized, &mut rng, budget);
        for (real, words) in Budget::guard(&pool, &options.control, Some(WALK_TIME), None, walk) {
            let words = format!("seed {seed}, with {values:?}\n{text}\n{words}");
            assert!(
                real.step == StepCase::Init || steps.contains(&real.step),
                "this kind of step is left out: {words}"
            );
            let which = rng.usize(..encodings.len());
            asked.extend(encodings[which].admits(&real, rng.bool()).ok().map(|script| (script, words)));
        }
    }
    // Only `unsat` matters, and that comes quickly or not at all.
    let script = asked.iter().map(|(script, _)| format!("(set-option :timeout 100)\n{script}(reset)\n")).join("");
    let (answers, _) = solver.run(&script, Duration::from_secs(120), &Default::default()).unwrap();
    assert_eq!(answers.lines().count(), asked.len(), "seed {seed}\n{text}\n{answers}");
    for (answer, (_, words)) in answers.lines().zip(&asked) {
        assert!(["sat", "unknown"].contains(&answer), "the solver says {answer}: {words}");
    }
    (asked.len(), answers.lines().filter(|answer| *answer == "sat").count())
}

/// `MODELS=5000 cargo test --lib conformance` is the long run, and `FIRST` moves its seeds.
#[test]
fn the_encoding_admits_every_real_step() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("FIRST", 0);
    let count = setting("MODELS", 60);
    let solver = Solver::find(None, true, &|_| {}).unwrap();
    let counts =
        (first..first + count).into_par_iter().map(|seed| crate::source::with_stack(|| conforms(seed, &solver)));
    let (asked, admitted) = counts.reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    println!("{count} models: {asked} steps asked about, {admitted} shown to be admitted, none ruled out");
    assert!(asked as u64 > 5 * count && admitted > asked / 2, "the test has lost its grip: {admitted} of {asked}");
}
