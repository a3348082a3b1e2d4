//! A verdict with its grounds, before it becomes a row of a report.

use super::{PropertyReport, RowKind, Trace, Verdict};
use crate::goals::Subject;
use crate::limits::StopReason;
use crate::model::Model;
use std::fmt;

#[derive(Clone)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: Option<Reason>,
    pub trace: Option<Trace>,
}

/// Why a property has its verdict, where that is not plain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Stopped(StopReason),
    StoppedAtViolation,
    /// A trace was found. Its replay was stopped or, with no reason, has not borne it out.
    Unreplayed(Option<StopReason>),
    /// A run of this many steps was replayed.
    TraceLeftOut(usize),
    Unreachable,
    NotReachedWithCuts,
    NoRest,
    NoFairRun,
    NoWitness,
    DeadlockAllowed,
    ForCheck,
    ForProve,
    OffOnCluster,
    OnlyAfterTrace,
    OnlyFromStart,
    AuditFailed,
    /// Words about one case. Nothing may depend on them.
    Other(String),
}

impl From<String> for Reason {
    fn from(words: String) -> Reason {
        Reason::Other(words)
    }
}

impl From<StopReason> for Reason {
    fn from(reason: StopReason) -> Reason {
        Reason::Stopped(reason)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Reason::Stopped(reason) => return reason.fmt(f),
            Reason::StoppedAtViolation => "the search stopped at the first violation; --keep-going decides the rest",
            Reason::Unreplayed(Some(reason)) => return write!(f, "a trace was found, but not replayed: {reason}"),
            Reason::Unreplayed(None) => "a trace was found, but it does not replay; this is a fault in actproof",
            Reason::TraceLeftOut(steps) => {
                let steps = indicatif::HumanCount(*steps as u64);
                return write!(
                    f,
                    "a run of {steps} steps shows it; the limits on memory and time leave no room for its trace"
                );
            }
            Reason::Unreachable => "no reachable state satisfies it",
            Reason::NotReachedWithCuts => "it was not reached, but some steps were cut",
            Reason::NoRest => "no state is at rest, so nothing was checked",
            Reason::NoFairRun => "no fair run stays within the bounds, so none was judged",
            Reason::NoWitness => "no run that shows it was found, but some steps were cut",
            Reason::DeadlockAllowed => "the model says `allow deadlock`",
            Reason::OnlyAfterTrace => "only the runs that go on from the trace were searched",
            Reason::OnlyFromStart => "it is about whole runs, so it cannot be judged with --from",
            Reason::ForCheck => "only `check` can judge this",
            Reason::ForProve => "it ranges over an infinite type; `prove` can judge it",
            Reason::OffOnCluster => "`ltl` and `ctl` are off on a cluster, since they need the whole graph",
            Reason::AuditFailed => "the audit refutes another proof; this is a fault in actproof",
            Reason::Other(words) => words,
        })
    }
}

impl Judgement {
    pub fn plain(verdict: Verdict) -> Self {
        Judgement { verdict, reason: None, trace: None }
    }

    pub fn because(verdict: Verdict, reason: impl Into<Reason>) -> Self {
        Judgement { reason: Some(reason.into()), ..Judgement::plain(verdict) }
    }

    pub fn unknown(reason: impl Into<Reason>) -> Self {
        Judgement::because(Verdict::Unknown, reason)
    }

    pub fn shown(verdict: Verdict, trace: Trace) -> Self {
        Judgement { trace: Some(trace), ..Judgement::plain(verdict) }
    }

    pub fn of(self, model: &Model, subject: Subject) -> PropertyReport {
        let (kind, description) = match subject {
            Subject::Property(id) => (RowKind::Declared(model.properties[id].kind), model.properties[id].doc.clone()),
            Subject::Builtin(_) => (RowKind::Builtin, None),
            Subject::Site(_) => (RowKind::Test, None),
        };
        PropertyReport { description, ..self.row(subject.name(model), kind) }
    }

    pub fn row(self, name: &str, kind: RowKind) -> PropertyReport {
        PropertyReport {
            name: name.into(),
            kind: kind.name(),
            row: kind,
            verdict: self.verdict,
            expected: None,
            description: None,
            limit: if let Some(Reason::Stopped(limit)) = &self.reason { Some(limit.clone()) } else { None },
            is_unreplayed: matches!(self.reason, Some(Reason::Unreplayed(_)))
                || matches!(self.reason, Some(Reason::TraceLeftOut(_))) && kind == RowKind::Test,
            reason: self.reason.map(|reason| reason.to_string()),
            holds_for: None,
            seconds: None,
            trace: self.trace,
        }
    }
}
