//! Drives an implementation of two-phase commit with tests made from its model, and catches a bug in it:
//! `cargo run --example drive_implementation`.

use actproof::{Diagnostics, Event, Model, Options, Settings, Trace, Value};
use std::collections::BTreeSet;

const PARTICIPANTS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Working,
    Ready,
    Committed,
    Aborted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Outcome {
    #[default]
    Open,
    DidCommit,
    DidAbort,
}

/// The implementation. It returns what it would send, as the message and the participant that gets it, if one does.
#[derive(Default)]
struct Cluster {
    /// The planted bug: a participant that has not voted yet takes no notice of an abort.
    has_bug: bool,
    outcome: Outcome,
    ready: BTreeSet<usize>,
    phases: [Phase; PARTICIPANTS],
}

impl Cluster {
    fn coordinator(&mut self, event: &str, from: usize) -> Vec<(&'static str, Option<usize>)> {
        let (outcome, message) = match event {
            "Prepared" if self.outcome == Outcome::Open => {
                self.ready.insert(from);
                return Vec::new();
            }
            "commit" if self.ready.len() == PARTICIPANTS => (Outcome::DidCommit, "Commit"),
            "abort" => (Outcome::DidAbort, "Abort"),
            _ => return Vec::new(),
        };
        self.outcome = outcome;
        (0..PARTICIPANTS).map(|to| (message, Some(to))).collect()
    }

    fn participant(&mut self, id: usize, event: &str) -> Vec<(&'static str, Option<usize>)> {
        self.phases[id] = match (event, self.phases[id]) {
            ("prepare", _) => Phase::Ready,
            ("Commit", _) => Phase::Committed,
            ("Abort", Phase::Working) if self.has_bug => Phase::Working,
            _ => Phase::Aborted,
        };
        Vec::from_iter((event == "prepare").then_some(("Prepared", None)))
    }
}

/// Takes the model's step in the implementation, and compares what they send and what they change.
fn take(cluster: &mut Cluster, event: &Event) -> Result<(), String> {
    let sender = event.message.as_ref().and_then(|message| message.from.index);
    let (sent, variable, value) = match event.actor.as_ref().and_then(|actor| actor.index) {
        Some(id) => (cluster.participant(id, &event.name), "phase", format!("{:?}", cluster.phases[id])),
        None => (cluster.coordinator(&event.name, sender.unwrap_or(0)), "outcome", format!("{:?}", cluster.outcome)),
    };
    let wanted: Vec<_> = event.sends.iter().map(|message| (message.name.as_str(), message.to.index)).collect();
    match event.changes.iter().find(|change| change.variable == variable).map(|change| &change.value) {
        Some(Value::Named(wanted, _)) if *wanted != value => {
            Err(format!("{variable} is {value}, and should be {wanted}"))
        }
        _ if sent != wanted => Err(format!("it sends {sent:?}, and should send {wanted:?}")),
        _ => Ok(()),
    }
}

fn drive(trace: &Trace, has_bug: bool) -> Result<(), String> {
    let mut cluster = Cluster { has_bug, ..Cluster::default() };
    for (event, step) in trace.events().iter().zip(&trace.steps) {
        take(&mut cluster, event).map_err(|fault| format!("after \"{}\", {fault}", step.headline()))?;
    }
    Ok(())
}

/// What goes wrong in the tests.
fn failures(has_bug: bool) -> Result<Vec<String>, Diagnostics> {
    let model = Model::parse("two_phase.act", include_str!("../models/two_phase.act"), &Settings::default())?;
    let tests = model.tests(&Options::default())?.properties;
    Ok(tests
        .iter()
        .filter_map(|test| Some(format!("{}: {}", test.name, drive(test.trace.as_ref()?, has_bug).err()?)))
        .collect())
}

fn main() -> Result<(), Diagnostics> {
    for (name, has_bug) in [("the right implementation", false), ("the one with a bug", true)] {
        let failures = failures(has_bug)?;
        println!("{name}: {}", if failures.is_empty() { "passes every test".into() } else { failures.join("\n") });
    }
    Ok(())
}

#[test]
fn only_the_bug_is_caught() {
    assert_eq!(failures(false).unwrap(), [""; 0]);
    assert!(failures(true).unwrap()[0].contains("phase is Working, and should be Aborted"));
}
