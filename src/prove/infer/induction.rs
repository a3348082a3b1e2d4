//! Works back from the goals, and adds a clause for each failed induction (as Endive does).

use super::Helpers;
use super::clause::{self, Clause};
use super::learn::Learner;
use crate::model::PropertyKind;
use crate::outcome::{Judgement, Verdict};
use crate::prove::{Failure, Job, PATIENT, Prover, QUICK};
use crate::smt::{self, Goal, StepCase};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::time::{Duration, Instant};

/// The most helpers that are ever proposed.
const MAX_HELPERS: usize = 250;

/// A query that holds is nearly always answered at once.
const BRISK: Duration = Duration::from_millis(400);

/// A goal of the model's, or a helper by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Claim {
    Own(Goal),
    Helper(usize),
}

#[derive(Clone, PartialEq)]
enum Status {
    /// From these claims, or perhaps fewer.
    Proved(Vec<Claim>),
    /// Neither proved quickly nor refuted. It waits until nothing else is left.
    Stuck,
}

struct Induction<'p, 'a> {
    prover: &'p mut Prover<'a>,
    deadline: Instant,
    /// Each helper ever proposed, with the claim that it was for.
    helpers: Vec<(Clause, Claim)>,
    /// The claims that are still hoped for.
    claims: Vec<Claim>,
    status: FxHashMap<(StepCase, Claim), Status>,
    /// What the Horn solver has found, which stays.
    base: Helpers,
}

/// The helpers that it can prove, on top of `base`, and the goals that they are not enough for.
pub fn strengthen(
    prover: &mut Prover,
    goals: &[Goal],
    proved: &[Goal],
    base: Helpers,
    [deadline, last]: [Instant; 2],
) -> (Helpers, Vec<Goal>) {
    let claims = proved.iter().chain(goals).map(|&goal| Claim::Own(goal)).collect_vec();
    let mut induction = Induction { prover, deadline, helpers: Vec::new(), claims, status: FxHashMap::default(), base };
    for job in induction.jobs().into_iter().filter(|job| matches!(job.1, Claim::Own(goal) if proved.contains(&goal))) {
        induction.status.insert(job, Status::Proved(Vec::new()));
    }
    induction.search();
    induction.deadline = last;
    induction.keep_inductive();
    let left = goals.iter().copied().filter(|&goal| !induction.claims.contains(&Claim::Own(goal))).collect_vec();
    if left.len() < goals.len() {
        induction.minimize();
    }
    (induction.text(clause::merged), left)
}

impl Induction<'_, '_> {
    fn has_time(&self) -> bool {
        Instant::now() < self.deadline && !self.prover.budget.is_spent()
    }

    fn helper_numbers(&self) -> impl Iterator<Item = usize> {
        self.claims.iter().filter_map(|claim| if let Claim::Helper(number) = *claim { Some(number) } else { None })
    }

    fn text(&self, print: fn(Vec<Clause>) -> Vec<String>) -> Helpers {
        let own = print(self.helper_numbers().map(|number| self.helpers[number].0.clone()).collect());
        Helpers { invariants: [self.base.invariants.clone(), own].concat(), ..self.base.clone() }
    }

    /// What a claim is in the model with the helpers.
    fn goal(&self, claim: Claim) -> Goal {
        let first = self.prover.model.typed.properties.len() + self.base.invariants.len();
        match claim {
            Claim::Own(goal) => goal,
            Claim::Helper(number) => {
                Goal::Property(first + self.helper_numbers().take_while(|&other| other != number).count())
            }
        }
    }

    fn is_invariant(&self, claim: Claim) -> bool {
        match claim {
            Claim::Own(Goal::Property(id)) => self.prover.model.typed.properties[id].kind == PropertyKind::Invariant,
            _ => matches!(claim, Claim::Helper(_)),
        }
    }

    fn jobs(&self) -> Vec<(StepCase, Claim)> {
        let steps = smt::steps(&self.prover.model.typed, self.prover.open);
        let of = |&claim: &Claim| {
            let is_check = matches!(claim, Claim::Own(Goal::Builtin(_)));
            let ends =
                [(is_check || self.is_invariant(claim)).then_some(StepCase::Init), is_check.then_some(StepCase::Stay)];
            ends.into_iter().flatten().chain(steps.clone()).map(move |step| (step, claim))
        };
        self.claims.iter().flat_map(of).collect()
    }

    /// Runs `work` with a prover for the model with the helpers, and the invariants that it may assume.
    fn with_prover<T: Default>(&mut self, assumed: &[Claim], work: impl FnOnce(&mut Prover, &[usize]) -> T) -> T {
        let text = self.text(|clauses| clauses.iter().map(Clause::text).collect());
        let Some(model) = text.added_to(self.prover.model) else { return T::default() };
        let assumed = assumed
            .iter()
            .filter(|claim| self.is_invariant(**claim))
            .filter_map(|&claim| if let Goal::Property(id) = self.goal(claim) { Some(id) } else { None });
        let known = self.prover.model.typed.properties.len();
        let assumed = assumed.chain(known..known + self.base.invariants.len()).collect_vec();
        let mut prover = self.prover.on(&model);
        prover.deadline = Some(self.deadline);
        let done = work(&mut prover, &assumed);
        self.prover.queries = prover.queries;
        done
    }

    /// Tries to prove the jobs, and gives those that are left.
    fn attempt(&mut self, jobs: &[(StepCase, Claim)], assumed: &[Claim], patiently: bool) -> Vec<(StepCase, Claim)> {
        let own: Vec<Job> = jobs.iter().map(|&(step, claim)| (step, self.goal(claim))).collect();
        let left = self.with_prover(assumed, |prover, assumed| {
            let model = prover.model;
            let trusted = prover.trusted.clone();
            let mut encodings = smt::Encoding::all(&model.typed, prover.open, &trusted, prover.budget).ok()?;
            let mut left = own.iter().map(|&job| (job, Failure::Untried)).collect();
            if patiently {
                left = prover.attempt_all(&mut encodings, left, assumed, QUICK, false);
                left = prover.attempt_all(&mut encodings, left, assumed, PATIENT / 4, true);
            } else {
                left = prover.attempt_all(&mut encodings[..1], left, assumed, BRISK, false);
            }
            Some(left.into_iter().map(|(job, _)| job).collect_vec())
        });
        let (left, proved): (Vec<_>, Vec<_>) =
            jobs.iter().zip(&own).partition(|(_, job)| left.as_ref().is_none_or(|left| left.contains(job)));
        self.status.extend(proved.into_iter().map(|(job, _)| (*job, Status::Proved(assumed.into()))));
        left.into_iter().map(|(job, _)| *job).collect()
    }

    /// Looks for counterexamples, and answers each with a new helper or by giving its claim up. Says which claims had one.
    fn refute(&mut self, jobs: &[(StepCase, Claim)], further: bool, learner: &mut Learner) -> Vec<Claim> {
        let own: Vec<Job> = jobs.iter().map(|&(step, claim)| (step, self.goal(claim))).collect();
        let (failed, assumed) = self.with_prover(&self.claims.clone(), |prover, assumed| {
            prover.wants_typical = true;
            prover.refute(&own, assumed, further);
            (std::mem::take(&mut prover.failed), assumed.to_vec())
        });
        let refuted = jobs
            .iter()
            .zip(&own)
            .filter_map(|(job, own)| Some((job.1, own.1, failed.get(&own.1)?)))
            .unique_by(|found| found.0)
            .collect_vec();
        let first_new = self.helpers.len();
        for &(claim, goal, Judgement { verdict, trace, .. }) in &refuted {
            let origin =
                trace.as_ref().and_then(|trace| trace.origin.as_deref()).filter(|_| *verdict == Verdict::NotInductive);
            let is_answered =
                |state| self.helpers[first_new..].iter().any(|(clause, _)| learner.excludes(clause, state));
            if !self.claims.contains(&claim) || !self.has_time() || origin.is_some_and(is_answered) {
                continue;
            }
            let is_new = |clause: &Clause| self.helpers.iter().all(|(known, _)| known != clause);
            match origin.and_then(|origin| learner.separate(origin, goal, &assumed, is_new, self.deadline)) {
                Some(clause) => {
                    self.claims.push(Claim::Helper(self.helpers.len()));
                    self.helpers.push((clause, claim));
                }
                None => {
                    // No clause tells this state from the samples, so none can rule out the state after it.
                    let sample = trace.as_ref().and_then(|trace| trace.origin.as_deref());
                    sample
                        .into_iter()
                        .filter(|_| matches!(claim, Claim::Helper(_)))
                        .for_each(|sample| learner.admit(sample));
                    self.give_up(claim);
                }
            }
        }
        refuted.into_iter().map(|found| found.0).collect()
    }

    /// Drops a claim, and every proof that may rest on it. The helpers that were found for a helper go too.
    fn give_up(&mut self, claim: Claim) {
        self.forget(claim);
        let children = self
            .helper_numbers()
            .filter(|&number| self.helpers[number].1 == claim && matches!(claim, Claim::Helper(_)))
            .collect_vec();
        for child in children {
            self.give_up(Claim::Helper(child));
            // It may be proposed again, for another claim.
            self.helpers[child].0 = Clause::default();
        }
    }

    fn forget(&mut self, claim: Claim) {
        self.claims.retain(|other| *other != claim);
        self.status.retain(|_, status| !matches!(status, Status::Proved(from) if from.contains(&claim)));
    }

    fn open_jobs(&self) -> Vec<(StepCase, Claim)> {
        self.jobs().into_iter().filter(|job| !matches!(self.status.get(job), Some(Status::Proved(_)))).collect()
    }

    /// Adds helpers, and gives claims up, until those that are left are inductive together.
    fn search(&mut self) {
        let mut learner = None;
        while self.has_time() && self.helpers.len() < MAX_HELPERS {
            self.prover.budget.control().count_helpers(self.helper_numbers().count() as u64);
            let (stuck, fresh): (Vec<_>, Vec<_>) =
                self.open_jobs().into_iter().partition(|job| self.status.contains_key(job));
            if stuck.is_empty() && fresh.is_empty() {
                return;
            }
            let is_last_resort = fresh.is_empty();
            let claims = self.claims.clone();
            let left =
                if is_last_resort { self.attempt(&stuck, &claims, true) } else { self.attempt(&fresh, &claims, false) };
            if left.is_empty() {
                continue;
            }
            let learner = learner.get_or_insert_with(|| Learner::new(self.prover));
            let refuted = self.refute(&left, is_last_resort, learner);

            match left.last().filter(|_| is_last_resort && refuted.is_empty() && self.has_time()) {
                Some(&(_, newest)) => self.give_up(newest),
                None => {
                    left.iter().for_each(|job| _ = self.status.remove(job));
                    self.status.extend(
                        left.into_iter().filter(|job| !refuted.contains(&job.1)).map(|job| (job, Status::Stuck)),
                    );
                }
            }
        }
    }

    /// Houdini: what is left when all that fails has gone.
    fn keep_inductive(&mut self) {
        while let left @ [_, ..] = &self.attempt(&self.open_jobs(), &self.claims.clone(), false)[..] {
            left.iter().for_each(|job| self.forget(job.1));
        }
    }

    /// Drops each helper that the other claims can do without.
    fn minimize(&mut self) {
        // Most steps keep a claim with no help, and those need not be tried again.
        for claim in self.claims.clone() {
            self.status.insert((StepCase::Init, claim), Status::Proved(Vec::new()));
            let leans =
                |job: &(StepCase, Claim)| job.1 == claim && self.status.get(job) != Some(&Status::Proved(Vec::new()));
            let jobs = self.jobs().into_iter().filter(leans).collect_vec();
            self.attempt(&jobs, &[claim], false);
        }
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, self.claims.len()) > count {
            for helper in self.helper_numbers().map(Claim::Helper).collect_vec() {
                let claims = self.claims.clone();
                let status = self.status.clone();
                self.forget(helper);
                // The claim that it was found for is the likeliest to need it.
                let parent = if let Claim::Helper(number) = helper { self.helpers[number].1 } else { helper };
                let jobs = self.open_jobs().into_iter().sorted_by_key(|job| job.1 != parent).collect_vec();
                let rest = self.claims.clone();
                if !self.has_time()
                    || !jobs
                        .chunks(4 * rayon::current_num_threads())
                        .all(|jobs| self.attempt(jobs, &rest, false).is_empty())
                {
                    self.claims = claims;
                    self.status = status;
                }
                self.prover.budget.control().count_helpers(self.helper_numbers().count() as u64);
            }
        }
    }
}
