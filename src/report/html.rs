//! Reports as one page. All that comes from the user goes in as JSON, and `page.js` only ever makes text of it.

use super::diagram::{Diagram, has_lane};
use crate::describe;
use crate::load::Loaded;
use crate::model::{Hook, Reaction, Rule, Style, Trigger};
use crate::outcome::{Note, PropertyReport, Report, Step, Trace, Warning};
use crate::semantics::Transition;
use crate::source::Span;
use itertools::Itertools;
use serde_json::{Value as Json, json};

/// Of a longer trace, the page shows the end.
const MAX_STEPS: usize = 3_000;

/// The reports as one HTML page, which needs nothing else.
pub fn html(reports: &[Report]) -> String {
    // In JSON a `<` can only stand in a string, where this escape means the same, and cannot end the script.
    let data = Json::from_iter(reports.iter().map(report)).to_string().replace('<', "\\u003c");
    format!(include_str!("page.html"), style = include_str!("page.css"), script = include_str!("page.js"), data = data)
}

fn report(report: &Report) -> Json {
    let declared = |row: &PropertyReport| {
        report.model.typed.properties.iter().find(|own| row.property_kind().is_some() && own.name == row.name)
    };
    let warning = |warning: &Warning| json!({ "text": warning.message, "location": warning.location });
    let properties = report.properties.iter().map(|property| {
        json!({
            "name": property.name,
            "kind": property.kind,
            "verdict": property.verdict,
            "remark": property.remark(),
            "description": property.description,
            "expected": property.expected,
            "code": property.exit_code(report.is_strict),
            "formula": declared(property).map(|own| place(&report.model, own.formula.expr.span, None)),
            "trace": property.trace.as_ref().map(trace),
        })
    });
    json!({
        "file": report.file,
        "setup": report.setup(),
        "summary": anstream::adapter::strip_str(&report.summary()).to_string().trim(),
        "properties": properties.collect_vec(),
        "inferred": report.proof.iter().flat_map(|proof| &proof.inferred).collect_vec(),
        "loopInvariants": report.proof.iter().flat_map(|proof| &proof.loop_invariants).collect_vec(),
        "warnings": report.warnings.iter().map(warning).collect_vec(),
        "code": report.exit_code(false),
        "cuts": report.search.as_ref().map(|search| search.cuts),
        "bounds": report.model.typed.bounds.iter().map(|bound| place(&report.model, bound.expr.span, None)).collect_vec(),
        "isComplete": report.search.as_ref().is_some_and(|search| search.complete),
        "missed": report.ran.as_ref().map(|ran| missed(&report.model, ran)),
        "files": files(&report.model),
        "ran": report.ran,
    })
}

/// A note that points at some code, and says this or else quotes it.
fn place(model: &Loaded, span: Span, text: Option<String>) -> Note {
    describe::note(model, text.unwrap_or_else(|| model.sources.quote(span)), span)
}

/// Whether it is worth a word if this rule never runs.
fn matters(rule: &Rule) -> bool {
    match rule.trigger {
        Trigger::Hook(hook) => rule.is_written && hook != Hook::Init,
        Trigger::Message { reaction, .. } => rule.is_written && reaction == Reaction::Handle,
        _ => rule.is_written,
    }
}

/// The rules that have not run, and the branches that have not in the others.
fn missed(model: &Loaded, ran: &[bool]) -> Vec<Note> {
    let typed = &model.typed;
    let rules = typed.rules.iter().enumerate().filter(|(_, rule)| matters(rule));
    let sites =
        rules.flat_map(|(id, rule)| if ran[id] { typed.sites.under(id, rule, &typed.functions) } else { vec![id] });
    let described = sites.filter(|&site| !ran[site]).unique().map(|site| describe::site(model, site));
    described.map(|(span, what)| place(model, span, Some(what))).collect()
}

/// Adds what a step does to the row of the state that it leads to.
fn add_step(row: &mut Json, step: &Step, transition: Option<&Transition>) {
    let changes = step.changes.iter().map(|(name, value)| format!("{name} = {value}"));
    let lost = step.lost.iter().map(|send| format!("lost: {send}"));
    let emits = step.emits.iter().map(|message| format!("emits {message}"));
    row["kind"] = step.kind.into();
    row["headline"] = step.headline().into();
    row["label"] = step.brief().into();
    row["changes"] = changes.collect();
    row["effects"] = lost.chain(emits).collect();
    row["lane"] = transition.filter(|step| !step.label.kind.is_global()).map(|step| step.label.instance).into();
    row["sites"] = transition.iter().flat_map(|step| step.sites.clone()).collect();
    row["fails"] = transition.is_some_and(|step| step.state().is_none()).into();
}

fn trace(trace: &Trace) -> Json {
    let Some((model, run)) = trace.origin.as_deref() else {
        return json!({ "notes": trace.explanation, "lanes": [], "rows": [], "flights": [] });
    };
    let first = run.steps.len().saturating_sub(MAX_STEPS);
    let states = run.states();
    let instances = 0..model.typed.instances.len();
    let Diagram { flights, in_flight } = Diagram::of(model, run, first);
    let rows = in_flight.into_iter().zip(first..).map(|(in_flight, number)| {
        let state = states[number];
        let is_new = |instance: usize| number == first || state.locals[instance] != states[number - 1].locals[instance];
        let changed = instances.clone().filter(|&instance| is_new(instance) && !state.locals[instance].is_empty());
        let values = changed
            .map(|instance| json!([instance, describe::variables(Style::Readable, model, state, instance)]))
            .collect_vec();
        let mut row =
            json!({ "number": number, "values": values, "inFlight": in_flight, "kind": "start", "sites": [] });
        if number > first {
            add_step(&mut row, &describe::readable_step(trace, number - 1), run.steps[number - 1].as_ref());
        }
        row
    });
    let lanes = instances.clone().map(|instance| {
        let actor = model.typed.actor_of(instance);
        let name = if actor.unnamed { "state".into() } else { model.typed.instance_name(instance) };
        json!({ "name": name, "drawn": has_lane(model, states[states.len() - 1], instance) })
    });
    json!({
        "notes": trace.explanation,
        "lanes": lanes.collect_vec(),
        "rows": rows.collect_vec(),
        "flights": flights,
        "loopStart": trace.loop_start,
    })
}

/// Each file as pieces of text, with the innermost site that each is part of, and whether it matters if that never runs.
fn files(model: &Loaded) -> Vec<Json> {
    let typed = &model.typed;
    let code = |site: usize| match typed.sites.arm(site) {
        Some((_, code)) => code.map(|code| (code, site, true)),
        None => {
            let rule = &typed.rules[site];
            let is_step = rule.is_written && !matches!(rule.trigger, Trigger::Hook(Hook::Init));
            is_step.then(|| (rule.span, site, matters(rule)))
        }
    };
    let sites = (0..typed.sites.len())
        .filter_map(code)
        .sorted_by_key(|(span, ..)| (span.start, std::cmp::Reverse(span.end)))
        .collect_vec();
    let file = |(name, whole): (&str, Span)| {
        let text = model.sources.text(whole.file);
        let mut open = Vec::<&(Span, usize, bool)>::new();
        let mut pieces = Vec::new();
        let mut own = sites.iter().filter(|(span, ..)| span.file == whole.file).peekable();
        let cuts = own.clone().flat_map(|(span, ..)| [span.start, span.end]).chain([0, whole.end]).sorted().dedup();
        for (start, end) in cuts.tuple_windows() {
            open.extend(own.peeking_take_while(|(span, ..)| span.start == start));
            open.retain(|(span, ..)| span.end > start);
            pieces.push(json!([
                text[start as usize..end as usize],
                open.last().map(|site| site.1),
                open.last().is_some_and(|site| site.2)
            ]));
        }
        json!({ "name": name, "pieces": pieces })
    };
    // The text of an option such as `-p` is a source too, but no file.
    model.sources.files().filter(|(name, _)| *name == model.name || !name.starts_with('-')).map(file).collect()
}
