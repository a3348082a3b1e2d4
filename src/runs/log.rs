//! `replay` of an implementation's log: whether some run explains it, and keeps the safety properties.

use super::claim::Claim;
use super::follow::{Followed, Follower, Leeway};
use super::unlogged::Unlogged;
use crate::describe;
use crate::engine::Options;
use crate::goals::{Plan, select_safety};
use crate::limits::{Budget, GaveUp};
use crate::load::{Diagnostics, Loaded};
use crate::model::Params;
use crate::outcome::{Judgement, Note, PropertyReport, Reason, Report, RowKind, Verdict};
use crate::replay::Replayer;
use crate::semantics::{Run, StepKind, Target};
use crate::source::Diagnostic;
use indexmap::IndexMap;
use itertools::Itertools;
use std::sync::Arc;

/// The limit on states is this, and so many more for each line.
const DEFAULT_STATES: u64 = 1_000_000;
const STATES_PER_LINE: u64 = 5;

/// Which of a log's lines are known to be in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum LogOrder {
    /// Those of each file
    #[default]
    PerFile,
    /// Those of each actor
    PerActor,
    /// All, one file after another
    Total,
}

#[derive(Debug)]
pub struct Line {
    pub file: Arc<str>,
    pub number: usize,
    /// How far through its file it is, from 0 to 1. It is a guess at its time, which only guides the search.
    pub progress: f64,
    pub claim: Claim,
}

/// Lines that are in order.
pub type Stream<'a> = Vec<&'a Line>;

pub struct Log<'a> {
    pub name: &'a str,
    pub lines: &'a [Line],
    pub order: LogOrder,
    /// `None` is any.
    pub max_gap: Option<u32>,
}

/// Whose lines a stream has.
#[derive(PartialEq, Eq, Hash)]
enum Writer<'a> {
    Everyone,
    File(&'a str),
    Instance(usize),
    Time,
    /// An actor that the model does not have.
    Stranger,
}

impl<'a> Log<'a> {
    pub fn replay(&self, model: &Loaded, options: &Options) -> Result<Report, Diagnostics> {
        options.within_limits(model, |budget| {
            let typed = &model.typed;
            let plan = Plan::unreduced(typed, &select_safety(typed, &options.properties, "a log is finite")?)?;
            let mut judge = Replayer::new(model, &plan.formulas, budget);
            let streams = self.streams(model)?;
            let max_states = options.max_states.unwrap_or(DEFAULT_STATES + STATES_PER_LINE * self.lines.len() as u64);
            // With no limit on the gap, a stage need not come to an end.
            let mut stages = Unlogged::stages(typed).filter(|_| self.max_gap.is_some()).peekable();
            let followed = loop {
                let leeway = Leeway { unlogged: stages.next().unwrap_or(Unlogged::Faults), max_gap: self.max_gap };
                let followed = Follower::new(model, &streams, leeway, &mut judge, budget).follow(max_states);
                let is_settled = followed.is_whole() || followed.gave_up.is_some();
                if is_settled || stages.peek().is_none() {
                    break followed;
                }
            };
            let filled_in = filled_in(&followed);
            let rows = budget.with_grace(|| self.rows(model, &plan, &mut judge, followed, budget));
            let rows = rows.unwrap_or_else(|gave_up| {
                vec![Judgement::unknown(describe::stop_reason(model, gave_up, budget)).row(self.name, RowKind::Log)]
            });
            let filled_in = filled_in.into_iter().map(|(kind, count)| (kind.name(), count)).collect();
            Ok(Report { filled_in, ..Report::new(model, Params::NONE, rows, budget.started()) })
        })
    }

    fn streams(&self, model: &Loaded) -> Result<Vec<Stream<'a>>, Diagnostic> {
        let mut streams: IndexMap<Writer, Stream> = IndexMap::new();
        for line in self.lines {
            let writer = match self.order {
                LogOrder::Total => Writer::Everyone,
                LogOrder::PerFile => Writer::File(&line.file),
                LogOrder::PerActor => self.writer(model, line)?,
            };
            streams.entry(writer).or_default().push(line);
        }
        Ok(streams.into_values().collect())
    }

    fn writer(&self, model: &Loaded, line: &Line) -> Result<Writer<'a>, Diagnostic> {
        let claim = &line.claim;
        if claim.kind == Some(StepKind::Tick) || claim.actor.as_deref() == Some(describe::TIME) {
            return Ok(Writer::Time);
        }
        let actors = claim.actors(model).into_iter().positions(|is_meant| is_meant);
        match actors.filter(|&instance| !model.typed.actor_of(instance).is_monitor()).at_most_one() {
            Ok(instance) => Ok(instance.map_or(Writer::Stranger, Writer::Instance)),
            Err(_) => {
                Err(Diagnostic::error(None, format!("{}:{}: this line is no one actor's", line.file, line.number))
                    .help(r#"in the order of each actor, every line needs an instance, as in "actor": "Node[0]""#))
            }
        }
    }

    /// A line as the report names it.
    fn place(&self, line: &Line) -> String {
        if *line.file == *self.name {
            format!("line {}", line.number)
        } else {
            format!("{}:{}", line.file, line.number)
        }
    }

    /// The log's own row and, if it is violated, one for each property that it first breaks.
    fn rows(
        &self,
        model: &Loaded,
        plan: &Plan,
        judge: &mut Replayer,
        mut followed: Followed,
        budget: &Budget,
    ) -> Result<Vec<PropertyReport>, GaveUp> {
        let has_failed = followed.has_failed();
        let limit = followed.gave_up.take().map(|gave_up| describe::stop_reason(model, gave_up, budget));
        let strangers = followed.waiting.iter().find_map(|line| Some((*line, line.claim.stranger(model)?)));
        let mut notes = Vec::new();
        let (verdict, reason) = match (followed.waiting.first().copied(), limit) {
            (_, None) if followed.run.initial.is_none() => {
                (Verdict::Unknown, "the model has no initial state; `actproof check` says why".into())
            }
            (None, _) if !followed.is_broken => (Verdict::Allowed, self.summary(&followed)),
            (None, Some(limit)) => (
                Verdict::Unknown,
                format!("a run that breaks a property explains it; before another was found, {limit}"),
            ),
            (None, None) => return self.violation(model, plan, judge, followed, budget),
            (Some(_), None) if has_failed => return self.violation(model, plan, judge, followed, budget),
            (Some(_), _) if let Some((line, note)) = strangers => {
                notes.push(note);
                (Verdict::Unknown, format!("{} names what the model does not have", self.place(line)))
            }
            (Some(line), Some(limit)) => {
                notes = self.notes(model, &mut followed, "this is not explained yet");
                let advice =
                    if self.max_gap.is_none() { "; a number for --max-gap makes the search smaller" } else { "" };
                (Verdict::Unknown, format!("{} is not explained yet, and {limit}{advice}", self.place(line)))
            }
            (Some(line), None) => {
                let (verdict, reason) = match followed.waiting.len() {
                    1 => {
                        ("this cannot follow, here or on any other run that explains as many lines", "no run explains")
                    }
                    _ => (
                        "this cannot come next, and no run explains more lines than this one",
                        "no run explains all; the best stops at",
                    ),
                };
                let reason = format!("{reason} {}", self.place(line));
                notes = self.notes(model, &mut followed, verdict);
                let advice = "if the log leaves steps out, say how many in a row with --max-gap K, or any";
                notes.extend((self.max_gap == Some(0)).then(|| describe::note(model, advice, None)));
                (Verdict::NotAllowed, reason)
            }
        };
        let trace = describe::trace_within(budget, model, followed.run, false, notes).ok();
        Ok(vec![Judgement { trace, ..Judgement::because(verdict, reason) }.row(self.name, RowKind::Log)])
    }

    fn summary(&self, followed: &Followed) -> String {
        let counts = filled_in(followed).into_iter().map(|(kind, count)| format!("{count} {}", kind.name())).join(", ");
        let steps = followed.lines.iter().filter(|line| line.is_none()).count();
        let filled = match steps {
            0 => String::new(),
            1 => format!(", with 1 step filled in ({counts})"),
            _ => format!(", with {steps} steps filled in ({counts})"),
        };
        match self.lines.len() {
            1 => format!("a run explains its one line{filled}"),
            lines => format!("a run explains all {lines} lines{filled}"),
        }
    }

    fn notes(&self, model: &Loaded, followed: &mut Followed, remark: &str) -> Vec<Note> {
        let waiting = followed.waiting.iter();
        let waiting = waiting.map(|line| format!("{}:{}: {remark}: {}", line.file, line.number, line.claim.headline()));
        let nearest = followed
            .near_miss
            .take()
            .map(|(step, how)| format!("the nearest step is \"{step}\", but {}", how.join("; ")));
        waiting.chain(nearest).map(|text| describe::note(model, text, None)).collect()
    }

    /// Finds where the run first breaks a property, as any other counterexample is confirmed.
    fn violation(
        &self,
        model: &Loaded,
        plan: &Plan,
        judge: &mut Replayer,
        Followed { run, lines, .. }: Followed,
        budget: &Budget,
    ) -> Result<Vec<PropertyReport>, GaveUp> {
        let states = run.states();
        for (steps, state) in states.iter().enumerate() {
            let before = steps.checked_sub(1).map(|at| states[at]);
            let arrival = steps.checked_sub(1).and_then(|at| run.steps[at].as_ref());
            let target = arrival.map_or(Target::State((*state).clone()), |step| step.target.clone());
            let departure = run.steps.get(steps).and_then(Option::as_ref);
            if target.state().is_some() && !judge.is_bad(state, before)? && !judge.stalls_badly(state, departure)? {
                continue;
            }
            let broken = judge.violations(plan, &target, state, before)?;
            if broken.is_empty() {
                continue;
            }
            let names = broken.iter().map(|(subject, _)| format!("`{}`", subject.name(&model.typed))).join(", ");
            let line = lines[..steps].iter().rev().flatten().next();
            let place = line.map_or("before the first line".into(), |line| format!("at {}", self.place(line)));
            let reason = format!("every run that explains it breaks a property; this one breaks {names} {place}");
            let mut rows = vec![Judgement::because(Verdict::Violated, reason).row(self.name, RowKind::Log)];
            for (subject, notes) in broken {
                let prefix = Run { steps: run.steps[..steps].to_vec(), ..Run::starting(run.initial.clone()) };
                let trace = describe::trace_within(budget, model, prefix, false, notes)?;
                rows.push(Judgement::shown(Verdict::Violated, trace).of(&model.typed, subject));
            }
            return Ok(rows);
        }
        Err(GaveUp::TooLarge(None, Reason::Unreplayed(None).to_string()))
    }
}

/// How many steps of each kind the run has that the log has not.
fn filled_in(followed: &Followed) -> Vec<(StepKind, usize)> {
    let steps = followed.run.steps.iter().flatten().zip(&followed.lines);
    let kinds = steps.filter(|(_, line)| line.is_none()).map(|(step, _)| step.label.kind);
    kinds.counts().into_iter().sorted().collect()
}
