//! A trace's steps and values as data, beside the text in [`crate::Step`].

use crate::describe;
use crate::eval::bytes;
use crate::load::Loaded;
use crate::model::{self, DataKind, SortKind, Type};
use crate::outcome::Trace;
use crate::semantics::{Mail, State, StepKind, Transition};
use indexmap::IndexMap;

/// One instance of an actor, or a monitor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    /// The actor's name. In a model with no `actor`, it is `self`.
    pub actor: String,
    /// Its index in a family or among those spawned. A single actor has none.
    pub index: Option<usize>,
}

/// A value of the modelling language.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A `bool`.
    Bool(bool),
    /// An `int`, a `nat`, or a number in a range.
    Int(i64),
    /// A reference to an instance.
    Instance(Instance),
    /// A value of an opaque type: the type's name, and which of its values it is.
    Opaque(String, usize),
    /// An `Option`.
    Option(Option<Box<Value>>),
    /// A tuple.
    Tuple(Vec<Value>),
    /// A struct, a variant of an enum, a behavior or a message: its name, and its fields.
    Named(String, IndexMap<String, Value>),
    /// A `Seq`.
    Seq(Vec<Value>),
    /// A `Set`, in the language's order.
    Set(Vec<Value>),
    /// A `Map`, in the order of its keys.
    Map(Vec<(Value, Value)>),
}

/// A message with its two ends.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// As declared.
    pub name: String,
    /// Its payload.
    pub fields: IndexMap<String, Value>,
    /// Its sender.
    pub from: Instance,
    /// Its receiver.
    pub to: Instance,
}

/// The value of a variable, of `alive` or of `behavior`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Whose it is.
    pub owner: Instance,
    /// Its name.
    pub variable: String,
    /// Its value from now on.
    pub value: Value,
}

/// One step of a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What sort of step it is.
    pub kind: StepKind,
    /// Who takes it. A drop belongs to the receiver, and rest to no one.
    pub actor: Option<Instance>,
    /// The action's name, or the message's.
    pub name: String,
    /// The values of an action's parameters.
    pub arguments: IndexMap<String, Value>,
    /// What is delivered or dropped.
    pub message: Option<Message>,
    /// What it changes.
    pub changes: Vec<Change>,
    /// What it sends.
    pub sends: Vec<Message>,
    /// What it emits.
    pub emits: Vec<Value>,
}

impl Trace {
    /// Every variable at the start, as data.
    pub fn start(&self) -> Vec<Change> {
        let Some((model, run)) = self.origin.as_deref() else { return Vec::new() };
        let blank = State::blank(&model.typed);
        let instances = 0..blank.locals.len();
        run.initial.iter().flat_map(|first| changes(model, &blank, first, instances.clone())).collect()
    }

    /// The steps as data, one for each of [`Trace::steps`].
    pub fn events(&self) -> Vec<Event> {
        let Some((model, run)) = self.origin.as_deref() else { return Vec::new() };
        let steps = run.steps.iter().zip(run.states()).zip(&self.steps);
        let typed = |((transition, before), step): ((&Option<Transition>, _), &crate::outcome::Step)| Event {
            name: step.name.clone(),
            ..transition.as_ref().map(|transition| event(model, before, transition)).unwrap_or_default()
        };
        steps.map(typed).collect()
    }
}

fn event(model: &Loaded, before: &State, transition: &Transition) -> Event {
    let typed = &model.typed;
    let label = &transition.label;
    let rule = label.rule.map(|rule| &typed.rules[rule]);
    let parameters =
        rule.into_iter().flat_map(|rule| rule.arguments().into_iter().map(|(slot, ty)| (&rule.body.frame[slot], ty)));
    let after = transition.state().unwrap_or(before);
    let emitted = |(_, message): &(usize, Vec<u8>)| value(&bytes::value(&typed.message, message), &typed.message);
    Event {
        kind: label.kind,
        actor: (label.kind != StepKind::Tick).then(|| instance(typed, label.instance)),
        name: String::new(),
        arguments: parameters.zip(&label.arguments).map(|((name, ty), own)| (name.clone(), value(own, ty))).collect(),
        message: label.mail.as_ref().map(|mail| message(typed, mail)),
        changes: changes(model, before, after, describe::changed_instances(before, transition)),
        sends: transition.sends.iter().map(|mail| message(typed, mail)).collect(),
        emits: transition.emits.iter().map(emitted).collect(),
    }
}

fn changes(model: &Loaded, before: &State, after: &State, owners: impl Iterator<Item = usize>) -> Vec<Change> {
    let of = |owner: usize| {
        describe::changed_values(model, before, after, owner).map(move |(name, ty, own)| Change {
            owner: instance(&model.typed, owner),
            variable: name.into(),
            value: value(&own, ty),
        })
    };
    owners.flat_map(of).collect()
}

fn member(sort: &model::Sort, index: usize) -> Instance {
    Instance { actor: sort.name.clone(), index: sort.written_size.as_ref().map(|_| index) }
}

fn instance(model: &model::Model, instance: usize) -> Instance {
    member(&model.actor_of(instance).sort, model.index_of(instance))
}

fn message(model: &model::Model, mail: &Mail) -> Message {
    let own = mail.value(model);
    Message {
        name: model.message.variants()[own.tag()].name.clone(),
        fields: fields(&own, &model.message),
        from: instance(model, mail.sender),
        to: instance(model, mail.receiver),
    }
}

fn fields(own: &model::Value, ty: &Type) -> IndexMap<String, Value> {
    let variant = &ty.variants()[own.tag()];
    let values = own.items().iter().zip(&variant.fields).map(|(own, ty)| value(own, ty));
    variant.names.iter().cloned().zip(values).collect()
}

fn value(own: &model::Value, ty: &Type) -> Value {
    let items = |element: &Type| own.items().iter().map(|item| value(item, element)).collect();
    match (own, ty) {
        (&model::Value::Int(flag), Type::Bool) => Value::Bool(flag != 0),
        (&model::Value::Int(index), Type::Ref(sort)) if sort.kind == SortKind::Opaque => {
            Value::Opaque(sort.name.clone(), index as usize)
        }
        (&model::Value::Int(index), Type::Ref(sort)) => Value::Instance(member(sort, index as usize)),
        (&model::Value::Int(number), _) => Value::Int(number),
        (model::Value::Map(entries), Type::Map(entry)) => {
            Value::Map(entries.iter().map(|(key, own)| (value(key, &entry.0), value(own, &entry.1))).collect())
        }
        (_, Type::Set(element)) => Value::Set(items(element)),
        (_, Type::Seq(element)) => Value::Seq(items(element)),
        _ => match ty.data_kind() {
            Some(DataKind::Option) => Value::Option(fields(own, ty).into_values().next().map(Box::new)),
            Some(DataKind::Tuple) => Value::Tuple(fields(own, ty).into_values().collect()),
            _ => Value::Named(ty.variants()[own.tag()].name.clone(), fields(own, ty)),
        },
    }
}
