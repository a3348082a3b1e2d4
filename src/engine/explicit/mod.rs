//! The explicit engine: a breadth-first search of every state, under the reductions that the planner allows.
//!
//! Once that is long, it takes turns with two helpers: a search for each group of properties that allows more reductions,
//! and a hunt by random runs. Turns go by counts of work, never by the clock, so the result is always the same.

mod choice;
mod diagnosis;
mod groups;
mod objections;
mod planner;
mod session;
mod traces;

use super::hunt::{DEFAULT_STEPS, Hunter};
use super::{Engine, Finding, Findings, Options, Reduce, Standing, Task};
use crate::explore::Search;
use crate::goals::{Plan, Subject};
use crate::outcome::Reason;
use crate::source::Diagnostic;
use session::Session;

/// The work of the main search after which the groups start, and the hunt.
const GROUPS_START: u64 = 20_000;
const HUNT_START: u64 = 1_000_000;

/// The groups first get four steps for each of the main search's, up to this much work, and then one.
const GROUPS_HEAD_START: u64 = 4_000_000;

/// The hunt gets one step for each so many of the searches'. One of its steps costs about ten of theirs.
const HUNT_SHARE: u64 = 48;

/// While each level is this much larger than the last, so that no end is in sight, it gets more, up to so many steps.
const STEEP_GROWTH: f64 = 1.6;
const STEEP_HUNT_SHARE: u64 = 2;
const STEEP_HUNT_STEPS: u64 = 4_000_000;

pub struct Explicit<'a> {
    pub options: &'a Options,
    /// Whether to say, after a limit, what was growing.
    pub diagnoses: bool,
}

struct Schedule<'a> {
    engine: &'a Explicit<'a>,
    task: &'a Task<'a>,
    /// It is for every property that no group has settled, and for the built-in checks.
    main: Session<'a>,
    /// The groups that wait, the cheapest last. `None` until they are due.
    groups: Option<Vec<Task<'a>>>,
    side: Option<Session<'a>>,
    /// The work of the searches that have ended.
    earlier_main_work: u64,
    earlier_side_work: u64,
    hunter: Option<Hunter<'a>>,
    /// The steps that the hunt has been granted, and the work that has earned them.
    hunt_credit: u64,
    credited_work: u64,
    /// What all but the searches in hand have found.
    findings: Findings,
}

impl Engine for Explicit<'_> {
    fn search(&self, task: &Task) -> Result<Findings, Diagnostic> {
        let options = self.options;
        let model = &task.model.typed;
        let (temporal, safety): (Vec<usize>, Vec<usize>) =
            task.properties.iter().partition(|&&id| model.properties[id].kind.is_temporal());
        let has_helpers = options.reduce == Reduce::Auto && options.peers().is_none() && task.sites.is_clear();
        let hunts = has_helpers && options.max_depth.is_none() && !options.shortest;
        let hunted = Plan::unreduced(model, &safety)?;
        let mut schedule = Schedule {
            engine: self,
            task,
            main: Session::new(task.clone(), self)?,
            groups: (!has_helpers).then(Vec::new),
            side: None,
            earlier_main_work: 0,
            earlier_side_work: 0,
            hunter: hunts.then(|| Hunter::new(task, &hunted, options.seed, DEFAULT_STEPS)),
            hunt_credit: 0,
            credited_work: HUNT_START,
            findings: Findings::default(),
        };
        if options.peers().is_some() {
            let off = |id| (Subject::Property(id), Finding::Undecided(Reason::OffOnCluster));
            schedule.main.findings.found.extend(temporal.into_iter().map(off));
        }
        schedule.run()
    }
}

impl<'a> Schedule<'a> {
    fn main_work(&self) -> u64 {
        self.earlier_main_work + self.main.work()
    }

    fn side_work(&self) -> u64 {
        self.earlier_side_work + self.side.as_ref().map_or(0, Session::work)
    }

    fn is_enough(&self) -> bool {
        (self.task.is_enough)(&|subject| {
            // What a group has sighted may rest on a wrong guess, so it counts only once it is replayed.
            let settled = [Some(&self.findings), self.side.as_ref().map(|side| &side.findings)].into_iter().flatten();
            let known = settled.filter_map(|findings| findings.found.get(&subject));
            let known = known.filter(|finding| !matches!(finding, Finding::Undecided(_))).map(Finding::standing);
            known.fold(self.main.standing(subject), Standing::max)
        })
    }

    fn run(mut self) -> Result<Findings, Diagnostic> {
        loop {
            let is_enough = self.is_enough();
            let main_work = self.main_work();
            let may_help = !is_enough && !self.task.budget.is_spent() && !self.main.is_done();
            if may_help && self.is_hunt_due() {
                self.hunt();
            } else if may_help
                && self.side_work() < main_work + GROUPS_HEAD_START.min(3 * main_work)
                && self.has_side()?
            {
                self.advance_side()?;
            } else if self.main.step(is_enough)? {
                break;
            }
        }
        self.finish()
    }

    /// Starts the next group's search, if it is time for one.
    fn has_side(&mut self) -> Result<bool, Diagnostic> {
        if self.groups.is_none() && self.main_work() >= GROUPS_START {
            self.groups = Some(groups::cheaper(&self.main.task, self.engine.options));
        }
        if self.side.is_none() {
            self.side =
                self.groups.as_mut().and_then(Vec::pop).map(|task| Session::new(task, self.engine)).transpose()?;
        }
        Ok(self.side.is_some())
    }

    fn advance_side(&mut self) -> Result<(), Diagnostic> {
        let Some(side) = &mut self.side else { return Ok(()) };
        let budget = self.task.budget;
        let is_settled = side.task.properties.iter().all(|&id| side.standing(Subject::Property(id)) != Standing::Open);
        let is_in_the_way =
            !side.has_advantage_over(&self.main) || !budget.has_room_for(budget.control().progress().memory / 2);
        if side.step(is_settled || is_in_the_way)? {
            self.end_side()?;
        }
        Ok(())
    }

    /// Keeps what the group's search has found. The main search starts again if it can do better without that group.
    fn end_side(&mut self) -> Result<(), Diagnostic> {
        let Some(side) = self.side.take() else { return Ok(()) };
        self.earlier_side_work += side.work();
        let is_complete = self.findings.absorb(side.findings, &side.task);
        let settled = side.task.properties;
        self.task.announce(&self.findings.found);
        let mut rest = self.main.task.clone();
        // The search for a shortest trace is the main one's.
        let is_shown = |id| matches!(self.findings.found.get(&Subject::Property(id)), Some(Finding::Shown(_)));
        rest.properties.retain(|&id| !settled.contains(&id) || self.engine.options.shortest && is_shown(id));
        if is_complete && !self.main.has_ended() && groups::is_cheaper(&rest, &self.main.task, self.engine.options) {
            tracing::debug!(properties = rest.properties.len(), "the main search starts again without a group");
            self.earlier_main_work += self.main.work();
            let old = std::mem::replace(&mut self.main, Session::new(rest, self.engine)?);
            self.main.findings.found = old.into_lasting_findings();
        }
        Ok(())
    }

    fn is_hunt_due(&mut self) -> bool {
        let growth = self.side.as_ref().unwrap_or(&self.main).search.as_ref().and_then(Search::level_growth);
        let is_steep = growth.is_some_and(|growth| growth > STEEP_GROWTH) && self.hunt_credit < STEEP_HUNT_STEPS;
        let share = if is_steep { STEEP_HUNT_SHARE } else { HUNT_SHARE };
        let earned = (self.main_work() + self.side_work()).saturating_sub(self.credited_work) / share;
        self.hunt_credit += earned;
        self.credited_work += earned * share;
        self.hunter.as_ref().is_some_and(|hunter| hunter.tally.transitions + hunter.runs < self.hunt_credit)
    }

    /// One round. A hunt that cannot go on is just left, since the search will come to the same trouble, or not need to.
    fn hunt(&mut self) {
        let Some(hunter) = &mut self.hunter else { return };
        let has_starts = hunter.runs > 0 || hunter.find_starts().is_ok_and(|starts| starts > 0);
        let known = hunter.found.len();
        let goes_on = has_starts && hunter.round(u64::MAX, |found| found.len() > known).is_ok();
        for (&subject, finding) in &hunter.found {
            self.findings.add(subject, finding.clone());
        }
        self.task.announce(&self.findings.found);
        tracing::trace!(runs = hunter.runs, steps = hunter.tally.transitions, "a round of the hunt ends");
        let budget = self.task.budget;
        self.hunter.take_if(|_| !goes_on || !budget.has_room_for(budget.control().progress().memory / 2));
    }

    fn finish(mut self) -> Result<Findings, Diagnostic> {
        self.hunter = None;
        // The main search has had its limit of states, but a group may need fewer.
        while self.main.findings.stopped.is_some()
            && !self.task.budget.is_spent()
            && !self.is_enough()
            && self.has_side()?
        {
            self.advance_side()?;
        }
        while let Some(side) = &mut self.side {
            if side.step(true)? {
                self.end_side()?;
            }
        }
        for (subject, finding) in std::mem::take(&mut self.findings.found) {
            self.main.findings.add(subject, finding);
        }
        self.main.findings.vacuous.extend(self.findings.vacuous);
        self.main.findings.vacuous.sort_by_key(|(property, _)| *property);
        Ok(self.main.shortened())
    }
}
