//! A report for the terminal.

use crate::describe;
use crate::outcome::{
    Audit, HardQuery, LostSend, Note, PropertyReport, Report, Sample, Statistics, Step, Trace, Verdict,
};
use crate::semantics::StepKind;
use crate::source::printable;
use anstyle::{AnsiColor, Style};
use indicatif::HumanCount;
use itertools::Itertools;
use std::fmt::{self, Write};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();

/// A longer trace shows only its two ends. JSON has it all.
const MAX_STEPS: usize = 400;

fn colour(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Holds | Verdict::Proved | Verdict::Allowed | Verdict::Prevented => AnsiColor::Green.on_default(),
        Verdict::Violated | Verdict::NotInductive | Verdict::NotAllowed => AnsiColor::Red.on_default().bold(),
        Verdict::Bounded | Verdict::Unknown => AnsiColor::Yellow.on_default(),
        Verdict::Skipped => DIM,
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", anstream::adapter::strip_str(&self.styled()))
    }
}

impl Report {
    /// The same text as `Display`, in ANSI colours.
    pub fn styled(&self) -> String {
        let mut text = String::new();
        self.write(&mut text).expect("a String takes any text");
        text
    }

    /// Each param as `NAME=VALUE`, after `gap`.
    pub fn assignments(&self, gap: &str) -> String {
        let plain = |value: &serde_json::Value| value.as_str().map_or(value.to_string(), String::from);
        self.params.iter().map(|(name, value)| format!("{gap}{name}={}", plain(value))).collect()
    }

    fn assumptions(&self) -> String {
        let faults = if self.faults.is_empty() { "no crashes".into() } else { self.faults.join(", ") };
        let links = self.links.iter().map(|link| format!("network {link}; ")).join("");
        let blocked = self.search.iter().flat_map(|search| &search.blocked);
        let remarks = blocked
            .map(|&steps| format!("  (it has blocked {})", counted(steps, "step")))
            .chain(std::iter::repeat(String::new()));
        let assumptions =
            self.assumptions.iter().zip(remarks).map(|(text, remark)| format!("\nassume {}{remark}", printable(text)));
        format!("{links}{faults}{}", assumptions.format(""))
    }

    pub(super) fn setup(&self) -> String {
        format!("{}\n{}", self.assignments(" "), self.assumptions()).trim().into()
    }

    /// How much work it was.
    pub(super) fn summary(&self) -> String {
        let mut text = String::new();
        self.write_summary(&mut text).expect("a String takes any text");
        text
    }

    fn write(&self, out: &mut String) -> fmt::Result {
        writeln!(out, "{BOLD}{}{BOLD:#}{}\n{}\n", printable(&self.file), self.assignments("  "), self.assumptions())?;
        self.write_table(out)?;
        for property in &self.properties {
            property.trace.iter().try_for_each(|trace| write_trace(out, property, trace))?;
        }
        if let Some(proof) =
            self.proof.as_ref().filter(|proof| !proof.inferred.is_empty() || !proof.loop_invariants.is_empty())
        {
            writeln!(
                out,
                "\n{BOLD}These are proved too. With them in the model, --infer is not needed for what is proved above.{BOLD:#}"
            )?;
            let is_yaml = crate::yaml::is_yaml(self.file.as_ref());
            out.push_str(if is_yaml && !proof.inferred.is_empty() { "invariants:\n" } else { "" });
            for line in &proof.inferred {
                match line.trim_start_matches("invariant ").split_once(": ").filter(|_| is_yaml) {
                    Some((name, formula)) => writeln!(out, "  {name}: \"{formula}\"")?,
                    None => writeln!(out, "{line}")?,
                }
            }
            for Note { text, location, .. } in &proof.loop_invariants {
                writeln!(
                    out,
                    "{DIM}// after the condition of the `while` at {}{DIM:#}\n{text}",
                    location.iter().format("")
                )?;
            }
        }
        if self.properties.iter().any(|property| {
            property.verdict == Verdict::NotInductive && property.trace.iter().any(|trace| !trace.steps.is_empty())
        }) {
            writeln!(out, "\n{DIM}If it is true, it needs helper invariants: --infer looks for them.{DIM:#}")?;
        }
        let warnings = self.warnings.iter().filter(|warning| warning.from_search).collect_vec();
        out.push_str(if warnings.is_empty() { "" } else { "\n" });
        warnings.iter().try_for_each(|warning| writeln!(out, "{WARNING}warning{WARNING:#}: {warning}"))?;
        self.write_summary(out)
    }

    fn write_summary(&self, out: &mut String) -> fmt::Result {
        if let Some(Sample { seed, runs, steps }) = self.sample {
            writeln!(
                out,
                "\n{}, {}, seed {seed}, {:.2} s",
                counted(runs, "run"),
                counted(steps, "step"),
                self.seconds
            )?;
        }
        if let Some(proof) = &self.proof {
            if !proof.hard_queries.is_empty() {
                writeln!(out, "\nThe solver did not answer these (--emit-smt saves the queries):")?;
            }
            for HardQuery { property, step, location, .. } in &proof.hard_queries {
                writeln!(out, "  {property}, for {step}  {DIM}{}{DIM:#}", location.iter().format(""))?;
            }
            if proof.audit == Some(Audit::Failed) {
                writeln!(
                    out,
                    "\n{WARNING}The audit found a run that breaks a proof. This is a fault in actproof: please report it.{WARNING:#}"
                )?;
            }
            writeln!(
                out,
                "\n{} to {}, {:.2} s",
                if proof.queries == 1 { "1 query".into() } else { format!("{} queries", proof.queries) },
                printable(&proof.solver),
                self.seconds
            )?;
            writeln!(
                out,
                "{DIM}Integers are mathematical here, and there are no bounds, nor limits on overflow, iterations or calls.{DIM:#}"
            )?;
        }
        self.search.iter().try_for_each(|search| write_statistics(out, search, self.seconds))
    }

    fn write_table(&self, out: &mut String) -> fmt::Result {
        let width = self.properties.iter().map(|property| property.name.len()).max().unwrap_or(0);
        let mut previous = None;
        for property in &self.properties {
            let repeated = std::mem::replace(&mut previous, property.reason.as_ref()) == property.reason.as_ref();
            let is_said = repeated && property.reason.is_some() && property.trace.is_none();
            let remark = if is_said { property.description.clone().unwrap_or_default() } else { property.remark() };
            let remark = printable(&remark);
            let style = colour(property.verdict);
            let verdict = property.verdict.to_string();
            let remark = match property.expected {
                Some(_) if property.is_as_expected() => format!("as expected  {remark}").trim_end().into(),
                Some(expected) => {
                    let reason = printable(property.reason.as_deref().filter(|_| !is_said).unwrap_or_default());
                    format!("{WARNING}but {expected} is expected{WARNING:#}  {DIM}{reason}")
                        .trim_end_matches(&format!("  {DIM}"))
                        .into()
                }
                None => remark,
            };
            let remark = if remark.is_empty() {
                remark
            } else {
                format!("{:1$}  {DIM}{remark}{DIM:#}", "", 8usize.saturating_sub(verdict.len()))
            };
            writeln!(
                out,
                "  {:width$}  {DIM}{:9}{DIM:#}  {style}{verdict}{style:#}{remark}",
                printable(&property.name),
                property.kind
            )?;
        }
        Ok(())
    }
}

impl PropertyReport {
    /// Its trace, if it has one, with no colours.
    pub(super) fn trace_text(&self) -> String {
        let mut text = String::new();
        self.trace.iter().try_for_each(|trace| write_trace(&mut text, self, trace)).expect("a String takes any text");
        anstream::adapter::strip_str(text.trim_start()).to_string()
    }

    /// What stands beside the verdict.
    pub(super) fn remark(&self) -> String {
        match (&self.reason, &self.trace) {
            (Some(reason), _) => reason.clone(),
            _ if self.verdict == Verdict::NotInductive => String::new(),
            _ if self.verdict == Verdict::Proved => {
                let scope = self.holds_for.as_ref().map_or(String::new(), |scope| format!("for {scope}  "));
                format!("{scope}{:.2} s", self.seconds.unwrap_or_default())
            }
            (_, Some(trace)) if !trace.steps.is_empty() => format!("in {}", counted(trace.steps.len() as u64, "step")),
            _ => self.description.clone().unwrap_or_default(),
        }
    }
}

fn write_statistics(out: &mut String, search: &Statistics, seconds: f64) -> fmt::Result {
    let states = counted(search.states, "state");
    let transitions = counted(search.transitions, "transition");
    writeln!(
        out,
        "\n{states}, {transitions}, depth {}, {seconds:.2} s{}",
        search.depth,
        if search.complete { "" } else { " (not complete)" }
    )?;
    if !search.reductions.is_empty() {
        writeln!(out, "reduced by {}", search.reductions.join(", "))?;
    }
    for (_, same) in &search.reductions_off.iter().chunk_by(|off| (&off.reason, &off.location)) {
        let same = same.collect_vec();
        let place = same[0].location.as_ref().map_or(String::new(), |location| format!(" ({location})"));
        writeln!(out, "{DIM}no {}: {}{place}{DIM:#}", same.iter().map(|off| off.name).join(", "), same[0].reason)?;
    }
    search.stopped.iter().try_for_each(|reason| writeln!(out, "{WARNING}stopped{WARNING:#}: {}", printable(reason)))?;
    if let Some(growth) = search.level_growth {
        let trend = if growth < 1.0 { "so the end may be near" } else { "so the end is not in sight" };
        writeln!(out, "The last level had {growth:.2} times the states of the one before, {trend}.")?;
    }
    search.advice.iter().try_for_each(|advice| writeln!(out, "{advice}"))?;
    if !search.growth.is_empty() {
        writeln!(
            out,
            "Most distinct values, in a sample of the states. Bound a variable, or guard the sends that fill an inbox;"
        )?;
        writeln!(out, "a `bound` that reads an inbox turns reductions off.")?;
    }
    search
        .growth
        .iter()
        .try_for_each(|(name, count)| writeln!(out, "  {:>6}  {name}", HumanCount(*count as u64).to_string()))
}

impl Step {
    /// For a diagram, which shows who is involved.
    pub(super) fn brief(&self) -> String {
        match (self.step_kind, &self.message) {
            (StepKind::Drop, Some(message)) => format!("{message} is lost"),
            (StepKind::Duplicate, Some(message)) => format!("a copy of {message}"),
            (_, Some(message)) => message.clone(),
            (StepKind::Action, _) => self.call(),
            (StepKind::Timeout, _) => format!("{} times out", self.name),
            _ => self.headline(),
        }
    }

    /// The step and its effects as a trace shows them, in ANSI colours.
    pub fn styled(&self, number: usize) -> String {
        let mut text = String::new();
        write_step(&mut text, number, self).expect("a String takes any text");
        text
    }
}

fn write_step(out: &mut String, number: usize, step: &Step) -> fmt::Result {
    let line = step.location.as_ref().map_or(String::new(), |location| format!("  {DIM}line {}{DIM:#}", location.line));
    writeln!(out, "{number:4}  {BOLD}{}{BOLD:#}{line}", step.headline())?;
    if step.step_kind == StepKind::Tick {
        write_state(out, &step.changes)?;
    } else {
        step.changes.iter().try_for_each(|(name, value)| writeln!(out, "        {name} = {value}"))?;
    }
    for ((message, from), sends) in &step.sends.iter().chunk_by(|sent| (&sent.message, &sent.from)) {
        let sender = if *from == step.actor { String::new() } else { format!("{from} ") };
        writeln!(out, "        {sender}sends {message} to {}", sends.map(|sent| &sent.to).join(", "))?;
    }
    write_lost(out, &step.lost)?;
    step.emits.iter().try_for_each(|message| writeln!(out, "        emits {message}"))
}

fn write_lost(out: &mut String, lost: &[LostSend]) -> fmt::Result {
    lost.iter().try_for_each(|send| writeln!(out, "        {DIM}lost: {send}{DIM:#}"))
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        write_note(&mut text, self)?;
        write!(f, "{}", anstream::adapter::strip_str(&text))
    }
}

fn write_note(out: &mut String, note: &Note) -> fmt::Result {
    let place = note.location.as_ref().map_or(String::new(), |location| format!("  {DIM}{location}{DIM:#}"));
    writeln!(out, "  {}{place}", printable(&note.text))?;
    note.values.iter().try_for_each(|(name, value)| writeln!(out, "        {name} = {value}"))
}

fn write_trace(out: &mut String, property: &PropertyReport, trace: &Trace) -> fmt::Result {
    let style = colour(property.verdict);
    let verb = if property.verdict == Verdict::Holds { "reached".into() } else { property.verdict.to_string() };
    let caveat = if trace.shortest
        || trace.loop_start.is_some()
        || !matches!(property.verdict, Verdict::Holds | Verdict::Violated)
    {
        ""
    } else {
        " (there may be a shorter trace)"
    };
    writeln!(out, "\n{style}{} is {verb}{style:#}{caveat}", printable(&property.name))?;
    if let Some(description) = &property.description {
        writeln!(out, "{DIM}{}{DIM:#}", printable(description))?;
    }
    if !trace.initial.is_empty() || !trace.in_flight.is_empty() || !trace.lost.is_empty() {
        let place = if property.verdict == Verdict::NotInductive {
            "in a state that satisfies the invariants, reachable or not"
        } else {
            "at the start"
        };
        writeln!(out, "   0  {BOLD}{place}{BOLD:#}")?;
    }
    let retold = trace.origin.as_deref().map(|(model, run)| describe::start(crate::model::Style::Readable, model, run));
    let start = retold.as_ref().unwrap_or(trace);
    write_state(out, &start.initial)?;
    start.in_flight.iter().try_for_each(|envelope| writeln!(out, "        in flight: {envelope}"))?;
    write_lost(out, &start.lost)?;
    let hidden = MAX_STEPS / 2..trace.steps.len().saturating_sub(MAX_STEPS / 2);
    for at in 0..trace.steps.len() {
        if trace.loop_start == Some(at) {
            writeln!(out, "      {style}from step {} on, for ever:{style:#}", at + 1)?;
        }
        if !hidden.contains(&at) {
            write_step(out, at + 1, &describe::readable_step(trace, at))?;
        } else if at == hidden.start {
            writeln!(
                out,
                "      {DIM}… {} left out; --format json has them{DIM:#}",
                counted(hidden.len() as u64, "step")
            )?;
        }
    }
    if !trace.after.is_empty() {
        writeln!(out, "      {BOLD}which gives{BOLD:#}")?;
    }
    write_state(out, &trace.after)?;
    trace.explanation.iter().try_for_each(|note| write_note(out, note))
}

fn write_state(out: &mut String, variables: &indexmap::IndexMap<String, String>) -> fmt::Result {
    let split = variables.iter().map(|(name, value)| (name.rsplit_once('.').unwrap_or(("", name)), value));
    for (owner, variables) in &split.chunk_by(|((owner, _), _)| *owner) {
        let variables = variables.map(|((_, name), value)| format!("{name} = {value}")).join(", ");
        writeln!(out, "        {owner}{}{variables}", if owner.is_empty() { "" } else { ": " })?;
    }
    Ok(())
}
