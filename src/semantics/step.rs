//! Steps between global states.

use super::{Mail, State};
use crate::eval::{Builtin, Cause, Failure, bytes};
use crate::model::{BEHAVIOR, Model, Value};
use crate::source::Span;

/// What sort of step it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepKind {
    /// An action runs.
    Action,
    /// A message is delivered.
    Deliver,
    /// A queue's message is delivered and left in place.
    Duplicate,
    /// The network loses a message.
    Drop,
    /// An instance crashes.
    Crash,
    /// An instance starts afresh.
    Restart,
    /// The step of a state at rest to itself.
    #[default]
    Rest,
    /// A timer that is due goes off.
    Timeout,
    /// Time passes.
    Tick,
    /// A family is divided into two sides.
    Split,
    /// A split ends.
    Heal,
}

impl StepKind {
    /// The kind of step that an action or an `on timeout` makes.
    pub(crate) fn of_rule(model: &Model, id: usize) -> StepKind {
        let rule = &model.rules[id];
        match model.partition_kept_by(rule.actor) {
            Some(_) if id == model.actors[rule.actor].rules.start => StepKind::Split,
            Some(_) => StepKind::Heal,
            None if rule.timer().is_some() => StepKind::Timeout,
            None => StepKind::Action,
        }
    }

    /// Whether it is a step of the world's, and of no actor that the user has written.
    pub(crate) fn is_global(self) -> bool {
        matches!(self, StepKind::Tick | StepKind::Split | StepKind::Heal)
    }

    /// The word for it in JSON.
    pub fn name(self) -> &'static str {
        match self {
            StepKind::Action => "action",
            StepKind::Deliver => "deliver",
            StepKind::Duplicate => "duplicate",
            StepKind::Drop => "drop",
            StepKind::Crash => "crash",
            StepKind::Restart => "restart",
            StepKind::Rest => "rest",
            StepKind::Timeout => "timeout",
            StepKind::Tick => "tick",
            StepKind::Split => "split",
            StepKind::Heal => "heal",
        }
    }

    /// Whether a step of this kind, if it changes something, keeps its state from being deadlocked.
    #[inline]
    pub(crate) fn is_progress(self) -> bool {
        match self {
            StepKind::Action | StepKind::Deliver | StepKind::Timeout | StepKind::Tick | StepKind::Heal => true,
            StepKind::Split
            | StepKind::Duplicate
            | StepKind::Drop
            | StepKind::Crash
            | StepKind::Restart
            | StepKind::Rest => false,
        }
    }
}

/// Which step it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub kind: StepKind,
    /// Who takes it. A drop belongs to the receiver, and a tick has 0.
    pub instance: usize,
    pub rule: Option<usize>,
    pub arguments: Vec<Value>,
    /// What is delivered or dropped.
    pub mail: Option<Mail>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    State(State),
    Failure(Failure),
    /// A `spawn` past the limit.
    Cut(Span),
}

/// Why a message that is sent never gets under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// A lossy link has no room for it.
    FullQueue,
    /// Its receiver has stopped or crashed.
    DeadReceiver,
    /// A `lossy` partition has its receiver on the other side.
    Partition,
}

#[derive(Clone, Debug)]
pub struct Transition {
    pub label: Label,
    pub is_fair: bool,
    /// Whether it changes more than monitors. A failing step counts as a change.
    pub changes: bool,
    /// Whether time waits for it: a timeout, or the delivery of an overdue message.
    pub is_urgent: bool,
    /// The sites that it runs.
    pub sites: Vec<u32>,
    /// By receiver, and then in order.
    pub sends: Vec<Mail>,
    /// Those of them that are lost at once.
    pub lost: Vec<(Mail, Loss)>,
    /// Emitters and messages.
    pub emits: Vec<(usize, Vec<u8>)>,
    pub target: Target,
}

/// What is left waiting in a deadlock.
#[derive(Debug, PartialEq)]
pub enum Stuck {
    Waiting(usize),
    Undelivered(Mail),
}

impl Target {
    pub fn state(&self) -> Option<&State> {
        if let Target::State(state) = self { Some(state) } else { None }
    }
}

impl Transition {
    pub fn state(&self) -> Option<&State> {
        self.target.state()
    }

    /// Whether it keeps its state from being at rest.
    pub fn stirs(&self) -> bool {
        self.is_fair && self.changes
    }

    /// Whether idle actions wait for it.
    pub fn is_busy(&self) -> bool {
        self.stirs() && !self.label.kind.is_global()
    }
}

/// The failure of an instance that has no line for a message in this behavior.
pub fn unhandled(model: &Model, instance: usize, behavior: usize, message: &[u8]) -> Failure {
    let actor = model.actor_of(instance);
    let (place, span) = match actor.behaviors.get(behavior) {
        Some(declared) => (format!(" in {}", actor.fields[BEHAVIOR].ty.variants()[behavior].name), declared.span),
        None => (String::new(), actor.span),
    };
    let value = bytes::value(&model.message, message);
    let who = model.instance_name(instance);
    let shown = value.show(&model.message);
    let name = &model.message.variants()[value.tag()].name;
    let message = format!("{who} has no handler for {shown}{place}; add one, or `ignore {name}` or `defer {name}`");
    Failure { check: Builtin::Unhandled, cause: Cause::Model, span, message }
}
