//! From what an engine has found to verdicts.

use crate::describe;
use crate::engine::{Finding, Findings};
use crate::eval::Evaluator;
use crate::goals::Subject;
use crate::limits::Budget;
use crate::load::Loaded;
use crate::model::{Model, PropertyKind};
use crate::outcome::{Judgement, Reason, Trace, Verdict};
use crate::semantics::Run;
use crate::temporal;

/// A law needs no search. One that faults violates a built-in check too.
pub fn law(model: &Loaded, id: usize, budget: &Budget) -> Vec<(Subject, Judgement)> {
    let formula = &model.typed.properties[id].formula;
    let mut evaluator = Evaluator::new(&model.typed, budget.clone());
    let query = evaluator.compile(formula);
    let violated =
        |note| Judgement::shown(Verdict::Violated, describe::trace(model, Run::starting(None), true, vec![note]));
    let (judgement, check) = match evaluator.holds(&query) {
        Ok(Ok(true)) => (Judgement::plain(Verdict::Holds), None),
        Ok(Ok(false)) => (violated(describe::blame(model, &mut evaluator, formula, false)), None),
        Ok(Err(failure)) => (violated(describe::failure_note(model, &failure)), Some(failure.check)),
        Err(gave_up) => (Judgement::unknown(describe::stop_reason(model, gave_up, budget)), None),
    };
    let subjects = check.map(Subject::Builtin).into_iter().chain([Subject::Property(id)]);
    subjects.map(|subject| (subject, judgement.clone())).collect()
}

/// Whether a run that meets the subject is a witness, and no counterexample.
pub fn is_witnessed(model: &Model, subject: Subject) -> bool {
    match subject {
        Subject::Property(id) => model.properties[id].kind == PropertyKind::Reachable,
        Subject::Builtin(_) => false,
        Subject::Site(_) => true,
    }
}

/// Takes the subject's finding out.
pub fn verdict(model: &Model, subject: Subject, findings: &mut Findings, is_from_start: bool) -> Judgement {
    let absent = findings.exhausted.map(Finding::Absent);
    let judged =
        findings.found.remove(&subject).or(absent).and_then(|finding| of(model, subject, finding, is_from_start));
    judged.unwrap_or_else(|| {
        Judgement::unknown(findings.stopped.clone().map_or(Reason::StoppedAtViolation, Reason::Stopped))
    })
}

/// `None` if the finding says nothing of it.
pub fn of(model: &Model, subject: Subject, finding: Finding, is_from_start: bool) -> Option<Judgement> {
    let property = if let Subject::Property(id) = subject { Some(&model.properties[id]) } else { None };
    let kind = property.map(|property| property.kind);
    let is_witnessed = is_witnessed(model, subject);
    Some(match finding {
        Finding::Shown(confirmed) => {
            let verdict = if is_witnessed { Verdict::Holds } else { Verdict::Violated };
            let steps = confirmed.steps();
            match confirmed.into_trace() {
                Some(trace) => Judgement::shown(verdict, Trace { shortest: trace.shortest && is_from_start, ..trace }),
                None if matches!(subject, Subject::Site(_)) => Judgement::unknown(Reason::TraceLeftOut(steps)),
                None => Judgement::because(verdict, Reason::TraceLeftOut(steps)),
            }
        }
        Finding::Undecided(reason) => Judgement::unknown(reason),
        Finding::Holds => Judgement::plain(Verdict::Holds),
        Finding::NotRefuted { has_fair_run: false } => Judgement::unknown(Reason::NoFairRun),
        Finding::NotRefuted { .. } if property.is_some_and(|own| temporal::needs_witness(&own.formula.expr)) => {
            Judgement::unknown(Reason::NoWitness)
        }
        Finding::NotRefuted { .. } => Judgement::plain(Verdict::Bounded),
        // No single state or step settles a temporal formula.
        Finding::Absent(_) if kind.is_some_and(PropertyKind::is_temporal) => return None,
        Finding::Absent(all) if kind == Some(PropertyKind::Quiescent) && !all.has_rest => {
            Judgement::unknown(Reason::NoRest)
        }
        Finding::Absent(_) if !is_from_start => {
            Judgement::because(if is_witnessed { Verdict::Unknown } else { Verdict::Bounded }, Reason::OnlyAfterTrace)
        }
        Finding::Absent(all) if is_witnessed && all.has_cuts => Judgement::unknown(Reason::NotReachedWithCuts),
        Finding::Absent(_) if is_witnessed => Judgement::because(Verdict::Violated, Reason::Unreachable),
        Finding::Absent(all) => Judgement::plain(if all.has_cuts { Verdict::Bounded } else { Verdict::Holds }),
    })
}
