//! Asks the solver, goal by goal, until the invariants that are left are inductive together.

use super::{ProveOptions, is_provable, scope};
use crate::eval::Builtin;
use crate::goals::Subject;
use crate::limits::Budget;
use crate::load::Loaded;
use crate::model::{Params, PropertyKind};
use crate::outcome::{HardQuery, Judgement, PropertyReport, Reason, Verdict};
use crate::smt::{self, Answer, Encoding, Goal, Query, Solver, StepCase, Unsupported};
use crate::source::Diagnostic;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

/// Every query is first given a short time, so that a false goal soon gets its counterexample.
pub const QUICK: Duration = Duration::from_millis(1500);
pub const PATIENT: Duration = Duration::from_secs(12);

pub const CHECKS: [Goal; 3] =
    [Goal::Builtin(Builtin::Assertion), Goal::Builtin(Builtin::Unhandled), Goal::Builtin(Builtin::Runtime)];

pub type Job = (StepCase, Goal);

pub struct Prover<'a> {
    pub model: &'a Loaded,
    pub options: &'a ProveOptions,
    /// The params that stand for any value.
    pub open: &'a Params,
    pub solver: &'a Solver,
    pub budget: &'a Budget,
    /// The declared properties that are reported.
    pub chosen: Vec<usize>,
    /// The goals that have failed, and how.
    pub failed: IndexMap<Goal, Judgement>,
    /// The jobs that the solver could not answer, each with what it said.
    pub hard: Vec<(Job, String)>,
    pub seconds: FxHashMap<Goal, f64>,
    pub queries: u64,
    pub cannot_write: Option<Diagnostic>,
    /// For each function: whether it is used by its contract alone.
    pub trusted: Vec<bool>,
    /// Counterexamples are to learn from. The smallest, which read best, are too special for that.
    pub wants_typical: bool,
    /// Why the solver has been of no help with arithmetic invariants, if that is its own fault.
    pub horn_trouble: Option<String>,
    /// No query runs past this.
    pub deadline: Option<Instant>,
}

impl<'a> Prover<'a> {
    pub fn new(
        model: &'a Loaded,
        options: &'a ProveOptions,
        open: &'a Params,
        solver: &'a Solver,
        budget: &'a Budget,
        chosen: Vec<usize>,
    ) -> Self {
        Prover {
            model,
            options,
            open,
            solver,
            budget,
            chosen,
            failed: IndexMap::new(),
            hard: Vec::new(),
            seconds: FxHashMap::default(),
            queries: 0,
            cannot_write: None,
            trusted: Vec::new(),
            wants_typical: false,
            horn_trouble: None,
            deadline: None,
        }
    }

    /// A prover for the model with more invariants, which has proved nothing yet.
    pub fn on<'b>(&self, model: &'b Loaded) -> Prover<'b>
    where
        'a: 'b,
    {
        let mut trusted = self.trusted.clone();
        trusted.resize(model.typed.functions.len(), false);
        let blank = Prover::new(model, self.options, self.open, self.solver, self.budget, self.chosen.clone());
        Prover { trusted, queries: self.queries, wants_typical: self.wants_typical, deadline: self.deadline, ..blank }
    }

    pub fn run(&mut self) -> Result<(), Diagnostic> {
        let model = &self.model.typed;

        let everything = (0..model.properties.len()).map(Goal::Property).chain(CHECKS).collect_vec();
        if let Some(reason) = self.solver_fault() {
            self.failed.extend(everything.iter().map(|&goal| (goal, Judgement::unknown(reason.clone()))));
            return Ok(());
        }
        self.trusted = self.trusted_functions();
        let trusted = self.trusted.clone();
        let mut encodings = match Encoding::all(model, self.open, &trusted, self.budget) {
            Ok(encodings) => encodings,
            Err(unsupported) => {
                let judgement = Judgement::because(Verdict::Unknown, self.unsupported(&unsupported));
                self.failed.extend(everything.iter().map(|&goal| (goal, judgement.clone())));
                return Ok(());
            }
        };
        if self.attempt(&mut encodings[0], &[(StepCase::Init, Goal::Impossible)], &[], QUICK, false).is_empty() {
            let span = model.initially.first().map(|condition| condition.expr.span);
            return Err(Diagnostic::error(span, "the model has no initial state")
                .help("look at `initially`, at each `where`, and at any `any` over an empty set"));
        }
        let steps = smt::steps(model, self.open);
        let invariants = model.properties_of(PropertyKind::Invariant).collect_vec();
        self.settle(
            &mut encodings,
            invariants.iter().map(|&id| (StepCase::Init, Goal::Property(id))).collect(),
            &[],
            false,
        );
        let mut standing = self.induct(&mut encodings, &steps, &[]);
        let timely = self.proved_over_delays(&steps, &standing);
        if !timely.is_empty() {
            self.failed
                .retain(|goal, judgement| !matches!(goal, Goal::Property(_)) || judgement.verdict == Verdict::Violated);
            // This clears failures at the start too, so those are asked about again.
            let open = invariants.iter().filter(|id| !standing.contains(id) && !timely.contains(id));
            self.settle(&mut encodings, open.map(|&id| (StepCase::Init, Goal::Property(id))).collect(), &[], false);
            standing = self.induct(&mut encodings, &steps, &[standing, timely].concat());
        }
        let chosen =
            |kind| model.properties_of(kind).filter(|id| self.chosen.contains(id)).map(Goal::Property).collect_vec();
        let mut jobs = chosen(PropertyKind::Law).into_iter().map(|law| (StepCase::Laws, law)).collect_vec();
        jobs.extend(steps.iter().copied().cartesian_product(chosen(PropertyKind::Step)));
        jobs.extend([StepCase::Init].iter().chain(&steps).copied().cartesian_product(chosen(PropertyKind::Refines)));
        jobs.extend(
            [StepCase::Init].into_iter().chain(steps).chain([StepCase::Stay, StepCase::Laws]).cartesian_product(CHECKS),
        );
        self.settle(&mut encodings, jobs, &standing, false);
        Ok(())
    }

    /// The invariants that every step keeps, together with those that are `proved` already.
    fn induct(&mut self, encodings: &mut [Encoding], steps: &[StepCase], proved: &[usize]) -> Vec<usize> {
        // Each failure takes an assumption away from all the others, so they start again.
        loop {
            let invariants = self.model.typed.properties_of(PropertyKind::Invariant);
            let standing = invariants.filter(|&id| !self.failed.contains_key(&Goal::Property(id))).collect_vec();
            let open = standing.iter().filter(|id| !proved.contains(id));
            let jobs = steps.iter().cartesian_product(open).map(|(&step, &id)| (step, Goal::Property(id)));
            if self.settle(encodings, jobs.collect(), &standing, true) {
                return standing;
            }
        }
    }

    pub fn is_refuted(&self, goal: Goal) -> bool {
        self.failed.get(&goal).is_some_and(|judgement| judgement.verdict == Verdict::Violated)
    }

    /// Why the solver cannot be believed, if it gets either of two trivial questions wrong.
    pub fn solver_fault(&self) -> Option<String> {
        [("false", Answer::Unsat), ("true", Answer::Sat(Vec::new()))].into_par_iter().find_map_first(|(fact, right)| {
            match self.solver.ask(&format!("(set-logic ALL)\n(assert {fact})\n(check-sat)\n"), 4 * QUICK, self.budget) {
                Answer::Unknown(reason) => Some(self.stopped_or(reason)),
                answer => (answer != right).then(|| "the solver gives wrong answers".into()),
            }
        })
    }

    /// The limit that was reached, which is then the real reason, or else this one.
    pub fn stopped_or(&self, reason: String) -> String {
        self.budget.reason().map_or(reason, |limit| limit.to_string())
    }

    pub fn unsupported(&self, Unsupported(span, what): &Unsupported) -> String {
        self.stopped_or(format!("{}: `prove` cannot encode {what}", self.model.sources.locate(*span)))
    }

    pub fn ask(&mut self, queries: &[(Job, Query)], limit: Duration) -> Vec<Answer> {
        for ((step, goal), script) in
            queries.iter().flat_map(|(job, query)| query.scripts.iter().map(move |script| (job, script)))
        {
            self.queries += 1;
            let Some(folder) = &self.options.emit_smt else { continue };
            let name = self.name(*goal);
            let path = folder.join(format!("{:04}-{}.smt2", self.queries, self.name(*goal)));
            let text = format!(
                "; `{name}`, for {}. It holds if this is unsat.\n{}",
                step.describe(&self.model.typed).0,
                script
            );
            if let Err(error) = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text)) {
                self.cannot_write = Some(Diagnostic::error(None, format!("cannot write {}: {error}", path.display())));
            }
        }
        let solver = self.solver;
        let budget = self.budget;
        let deadline = self.deadline;
        let ask = |(job, query): &(Job, Query)| {
            let started = Instant::now();
            let answers = query.scripts.par_iter().map(|script| {
                budget.control().count_query();
                let limit = deadline.map_or(limit, |end| limit.min(end.saturating_duration_since(Instant::now())));
                if budget.is_spent() { Answer::Unasked } else { solver.ask(script, limit, budget) }
            });
            let answer = answers.find_first(|answer| *answer != Answer::Unsat).unwrap_or(Answer::Unsat);
            tracing::debug!(goal = ?job.1, step = ?job.0, is_proved = answer == Answer::Unsat, time = ?started.elapsed(), "a query ends");
            (answer, started.elapsed())
        };
        let answers: Vec<_> = queries.par_iter().with_max_len(1).map(ask).collect();
        queries
            .iter()
            .zip(&answers)
            .for_each(|(((_, goal), _), (_, time))| *self.seconds.entry(*goal).or_default() += time.as_secs_f64());
        answers.into_iter().map(|(answer, _)| answer).collect()
    }

    /// The jobs that this encoding does not prove, each with the reason.
    pub fn attempt(
        &mut self,
        encoding: &mut Encoding,
        jobs: &[Job],
        assumed: &[usize],
        limit: Duration,
        thorough: bool,
    ) -> Vec<(Job, Failure)> {
        let mut queries = Vec::new();
        let mut left = Vec::new();
        for &job in jobs {
            if self.budget.is_spent() {
                left.push((job, Failure::Untried));
                continue;
            }
            match encoding.query(job.0, job.1, assumed, &self.chosen, thorough) {
                Ok(query) => queries.push((job, query)),
                Err(unsupported) => left.push((job, Failure::Unsupported(self.unsupported(&unsupported)))),
            }
        }
        for (answer, (job, _)) in self.ask(&queries, limit).into_iter().zip(&queries) {
            let failure = match answer {
                Answer::Unsat => continue,
                Answer::Sat(_) => Failure::Satisfiable,
                Answer::Unknown(reason) => Failure::Hard(self.stopped_or(reason)),
                Answer::Unasked => Failure::Untried,
            };
            left.push((*job, failure));
        }
        left
    }

    /// The jobs that no encoding proves. Each encoding allows all that the model can do, so any one is enough.
    pub fn attempt_all(
        &mut self,
        encodings: &mut [Encoding],
        mut left: Vec<(Job, Failure)>,
        assumed: &[usize],
        limit: Duration,
        thorough: bool,
    ) -> Vec<(Job, Failure)> {
        for encoding in encodings {
            let mut now = self.attempt(encoding, &jobs_of(&left), assumed, limit, thorough);
            for (job, failure) in &mut now {
                let earlier = left.iter().find(|(other, _)| other == job).map(|(_, earlier)| earlier);
                if let Some(earlier) = earlier.filter(|earlier| earlier.weight() > failure.weight()) {
                    failure.clone_from(earlier);
                }
            }
            left = now;
        }
        left
    }

    /// Proves or fails each job's goal. Says whether none failed; `hastily`, it returns at the first that do.
    pub fn settle(&mut self, encodings: &mut [Encoding], jobs: Vec<Job>, assumed: &[usize], hastily: bool) -> bool {
        let known = self.failed.len();
        let jobs = jobs.into_iter().filter(|job| !self.failed.contains_key(&job.1)).map(|job| (job, Failure::Untried));
        let mut left = self.attempt_all(encodings, jobs.collect(), assumed, QUICK, false);
        self.refute(&jobs_of(&left), &self.with_undecided(assumed), false);
        if hastily && self.failed.len() > known {
            return false;
        }
        // One failure settles a goal, so its other jobs need not wait for the solver.
        while !left.is_empty() {
            left.retain(|(job, _)| !self.failed.contains_key(&job.1));
            let mut goals = Vec::new();
            let mut batch = Vec::new();
            for (job, failure) in std::mem::take(&mut left) {
                let share = goals.iter().filter(|&&goal| goal == job.1).count();
                goals.push(job.1);
                if share < rayon::current_num_threads() { &mut batch } else { &mut left }.push((job, failure));
            }
            let batch = [false, true]
                .into_iter()
                .fold(batch, |left, thorough| self.attempt_all(encodings, left, assumed, PATIENT, thorough));
            self.blame_undecided(encodings, &batch, assumed);
            self.give_up(batch, &self.with_undecided(assumed));
        }
        self.failed.len() == known
    }

    /// The invariants that are neither proved nor refuted. They may well be true.
    pub fn undecided(&self) -> Vec<usize> {
        let invariants = self.model.typed.properties_of(PropertyKind::Invariant);
        let is_undecided =
            |&id: &usize| self.failed.get(&Goal::Property(id)).is_some_and(|failed| failed.verdict == Verdict::Unknown);
        invariants.filter(is_undecided).collect()
    }

    /// What a counterexample must satisfy. One that breaks an undecided invariant shows nothing.
    pub fn with_undecided(&self, assumed: &[usize]) -> Vec<usize> {
        assumed.iter().copied().chain(self.undecided()).unique().collect()
    }

    /// Fails the goals of the jobs that lack nothing but undecided invariants, and says so.
    pub fn blame_undecided(&mut self, encodings: &mut [Encoding], jobs: &[(Job, Failure)], assumed: &[usize]) {
        let undecided = self.undecided().into_iter().filter(|id| !assumed.contains(id)).collect_vec();
        if undecided.is_empty() {
            return;
        }
        let left = jobs_of(&self.attempt_all(encodings, jobs.to_vec(), &self.with_undecided(assumed), QUICK, false));
        let reason = format!("it rests on what is itself unknown: {}", self.names(&undecided));
        for ((_, goal), _) in jobs.iter().filter(|((_, goal), _)| !left.iter().any(|job| job.1 == *goal)) {
            self.failed.entry(*goal).or_insert(Judgement::unknown(reason.clone()));
        }
    }

    /// Fails the jobs' goals, after a last search for counterexamples.
    pub fn give_up(&mut self, jobs: Vec<(Job, Failure)>, assumed: &[usize]) {
        self.refute(&jobs_of(&jobs), assumed, true);
        for (job @ (step, goal), failure) in
            jobs.into_iter().sorted_by_key(|(_, failure)| std::cmp::Reverse(failure.weight()))
        {
            let (what, span) = step.describe(&self.model.typed);
            let place = span.map_or(String::new(), |span| format!(" ({})", self.model.sources.locate(span)));
            let reason = match failure {
                Failure::Untried => self.stopped_or(String::new()),
                Failure::Unsupported(reason) => reason,
                Failure::Satisfiable => format!("not proved for {what}{place}, and no small counterexample was found"),
                Failure::Hard(said) => {
                    self.hard.push((job, said.clone()));
                    format!("{said}, on {what}{place}")
                }
            };
            self.failed.entry(goal).or_insert(Judgement::because(Verdict::Unknown, reason));
        }
    }

    /// Those that have left a goal unknown, whether it is reported or only a helper.
    pub fn hard_queries(&self) -> Vec<HardQuery> {
        let is_unknown = |goal| self.failed.get(&goal).is_some_and(|failed| failed.verdict == Verdict::Unknown);
        let describe = |((step, goal), said): &(Job, String)| {
            let (step, span) = step.describe(&self.model.typed);
            let location = span.map(|span| self.model.sources.locate(span));
            HardQuery { property: self.name(*goal).into(), step, location, reason: said.clone() }
        };
        self.hard.iter().filter(|(job, _)| is_unknown(job.1)).unique_by(|(job, _)| *job).map(describe).collect()
    }

    pub fn names(&self, properties: &[usize]) -> String {
        properties.iter().map(|&id| format!("`{}`", self.name(Goal::Property(id)))).join(", ")
    }

    pub fn name(&self, goal: Goal) -> &str {
        match goal {
            Goal::Property(id) => &self.model.typed.properties[id].name,
            Goal::Builtin(check) => check.name(),
            Goal::Impossible => "no_initial_state",
        }
    }

    pub fn verdicts(&mut self) -> Vec<PropertyReport> {
        let typed = &self.model.typed;
        let row = |goal: Goal, subject: Subject, is_judged: bool| {
            let judgement = match self.failed.get(&goal) {
                _ if !is_judged => Judgement::because(Verdict::Skipped, Reason::ForCheck),
                Some(failure) => failure.clone(),
                None => Judgement::plain(Verdict::Proved),
            };
            let holds_for = Some(scope::of(self.model, self.open))
                .filter(|scope| judgement.verdict == Verdict::Proved && !scope.is_empty());
            let seconds = is_judged.then(|| (self.seconds.get(&goal).unwrap_or(&0.0) * 1e3).round() / 1e3);
            PropertyReport { holds_for, seconds, ..judgement.of(typed, subject) }
        };
        let declared =
            |&id: &usize| row(Goal::Property(id), Subject::Property(id), is_provable(typed.properties[id].kind));
        let builtin = |check| row(Goal::Builtin(check), Subject::Builtin(check), check != Builtin::Deadlock);
        self.chosen.iter().map(declared).chain(Builtin::ALL.map(builtin)).collect()
    }
}

/// Why a job is not proved.
#[derive(Clone)]
pub enum Failure {
    /// Not yet, or the work was stopped first.
    Untried,
    Unsupported(String),
    /// The encoding allows a counterexample, which may or may not be real.
    Satisfiable,
    /// The solver gave no answer, and said this.
    Hard(String),
}

impl Failure {
    /// Of several tries at one job, the report gives the last of those that say most.
    pub fn weight(&self) -> u8 {
        match self {
            Failure::Untried => 0,
            Failure::Unsupported(_) => 1,
            Failure::Satisfiable | Failure::Hard(_) => 2,
        }
    }
}

pub fn jobs_of(failures: &[(Job, Failure)]) -> Vec<Job> {
    failures.iter().map(|(job, _)| *job).collect()
}
