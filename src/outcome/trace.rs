//! Traces, in the model's own words.

use crate::load::Loaded;
use crate::semantics::{Loss, Run, StepKind};
use crate::source::Location;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use std::fmt;
use std::sync::Arc;

/// A run of the unreduced model. Values are written as in the language.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// Whether no shorter trace shows the same.
    pub shortest: bool,
    /// Every variable at the start.
    pub initial: IndexMap<String, String>,
    /// What `init` blocks have sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_flight: Vec<Envelope>,
    /// What they have sent in vain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<LostSend>,
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub(crate) values: Values,
    /// One for each step.
    pub steps: Vec<Step>,
    /// For a lasso: the number of steps before its loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_start: Option<usize>,
    /// For a failed induction: every variable after the step.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub after: IndexMap<String, String>,
    /// What is wrong at the end.
    pub explanation: Vec<Note>,
    /// The run itself, and the model that it is a run of: for a proof, a small instance.
    #[serde(skip)]
    pub(crate) origin: Option<Arc<(Loaded, Run)>>,
}

/// One step of a trace.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Who takes it. A drop belongs to the receiver, a tick to `time`, and a split or a heal to `partition_` and the family's name.
    pub actor: String,
    /// `action`, `deliver`, `duplicate` (deliver and leave in place), `drop`, `crash`, `restart`, `timeout`, `tick`, `split`, `heal`, or `rest` (no step at all).
    pub kind: &'static str,
    /// The same, as an enum.
    #[serde(skip)]
    pub step_kind: StepKind,
    /// The action's name, the message's or the timer's.
    pub name: String,
    /// The values of an action's parameters.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub arguments: IndexMap<String, String>,
    /// The message that is delivered or dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Its sender.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// New values: the actor's own by name, others' as `Owner.name`.
    pub changes: IndexMap<String, String>,
    /// What it sends.
    pub sends: Vec<Envelope>,
    /// Those of its sends that never get under way.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<LostSend>,
    /// What it emits.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub emits: Vec<String>,
    /// The handler or action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    #[serde(skip_serializing_if = "Values::is_empty")]
    pub(crate) values: Values,
}

/// What stands beside it as text, as a JSON object. It is kept written out, since a tree of them takes ten times the room.
#[derive(Clone, Debug, Default)]
pub struct Values(String);

impl Values {
    pub fn of(object: serde_json::Map<String, serde_json::Value>) -> Values {
        Values(serde_json::Value::Object(object).to_string())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A value that is nested too deep for JSON's readers is left to its text.
        serde_json::from_str::<serde_json::Value>(&self.0).ok().serialize(serializer)
    }
}

/// A message on its way. In JSON it is a string: `Vote(1) from Node[0] to Node[1]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Envelope {
    /// The message.
    pub message: String,
    /// Its sender.
    pub from: String,
    /// Its receiver.
    pub to: String,
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} from {} to {}", self.message, self.from, self.to)
    }
}

/// A send that is lost at once. In JSON it is a string: `Vote(1) from Node[0] to Node[1]: the queue is full`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LostSend {
    /// What was sent.
    pub envelope: Envelope,
    /// Why it is lost.
    pub loss: Loss,
}

impl fmt::Display for LostSend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.loss {
            Loss::FullQueue => write!(f, "{}: the queue is full", self.envelope),
            Loss::Partition => write!(f, "{}: the receiver is on the other side", self.envelope),
            Loss::DeadReceiver => write!(f, "{}: the receiver is not alive", self.envelope),
        }
    }
}

impl Serialize for LostSend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A remark on a trace.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Note {
    /// The remark.
    pub text: String,
    /// The code that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The names and expressions involved, with their values.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub values: IndexMap<String, String>,
    /// For a failure.
    #[serde(skip)]
    pub(crate) cause: Option<crate::eval::Cause>,
}

impl Serialize for Envelope {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Step {
    /// The name, with any arguments.
    pub(crate) fn call(&self) -> String {
        let arguments = self.arguments.iter().map(|(name, value)| format!("{name}: {value}")).join(", ");
        if arguments.is_empty() { self.name.clone() } else { format!("{}({arguments})", self.name) }
    }

    /// Who does what, as in `Node[1] receives Vote(2) from Node[0]`.
    pub fn headline(&self) -> String {
        let mail = format!(
            "{} from {}",
            self.message.as_deref().unwrap_or_default(),
            self.from.as_deref().unwrap_or_default()
        );
        let call = self.call();
        match (self.step_kind, &self.actor) {
            (StepKind::Action, actor) if actor == "self" => call,
            (StepKind::Action, actor) => format!("{actor} does {call}"),
            (StepKind::Deliver, actor) => format!("{actor} receives {mail}"),
            (StepKind::Duplicate, actor) => format!("{actor} receives a copy of {mail}"),
            (StepKind::Drop, actor) => format!("the network loses {mail} to {actor}"),
            (StepKind::Crash, actor) => format!("{actor} crashes"),
            (StepKind::Restart, actor) => format!("{actor} restarts"),
            (StepKind::Timeout, actor) if actor == "self" => format!("{call} times out"),
            (StepKind::Timeout, actor) => format!("{actor}.{call} times out"),
            (StepKind::Tick, _) => "time passes".into(),
            (StepKind::Split, _) => "the network splits".into(),
            (StepKind::Heal, _) => "the split heals".into(),
            (StepKind::Rest, _) => "nothing more happens".into(),
        }
    }
}
