//! Warnings about passes that say less than they seem to.

use crate::describe;
use crate::engine::Findings;
use crate::goals::{Premise, PremiseKind, Subject};
use crate::load::Loaded;
use crate::outcome::{Judgement, Verdict, Warning};
use crate::source::Span;

pub fn warnings(model: &Loaded, findings: &Findings, judgements: &[(Subject, Judgement)]) -> Vec<Warning> {
    let passes = |id: usize| {
        let mut passed = judgements.iter().filter(|(_, own)| matches!(own.verdict, Verdict::Holds | Verdict::Bounded));
        passed.any(|(subject, _)| *subject == Subject::Property(id))
    };
    let mut said: Vec<Span> = Vec::new();
    let mut warnings = Vec::new();
    for &(id, Premise { kind, span, scope }) in &findings.vacuous {
        let is_inside = |outer: &Span| outer.file == scope.file && outer.start <= scope.start && scope.end <= outer.end;
        if !passes(id) || said.iter().any(is_inside) {
            continue;
        }
        said.push(scope);
        let text = model.sources.quote(span);
        let cause = match kind {
            PremiseKind::Antecedent => format!("`{text}` is never true"),
            PremiseKind::Domain => format!("this `forall` never finds anything in `{text}`"),
        };
        let name = &model.typed.properties[id].name;
        warnings.push(describe::warning(model, span, format!("{cause}, so that part of `{name}` is vacuous")));
    }
    warnings
}
