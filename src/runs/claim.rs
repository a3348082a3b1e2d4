//! What a trace file or a log says of one step, and whether a step of the model bears it out.

use crate::describe;
use crate::eval::bytes;
use crate::load::Loaded;
use crate::model::{DataKind, Fairness, Style, Type, Value};
use crate::outcome::Note;
use crate::semantics::{Label, Mail, State, StepKind, Transition};
use crate::source::Diagnostic;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value as Json;

const KEYS: [&str; 9] = ["actor", "kind", "name", "arguments", "message", "from", "changes", "sends", "emits"];

/// Whatever is left out may be anything.
#[derive(Debug, Default, Deserialize)]
#[serde(default, expecting = "a JSON object that describes a step")]
pub struct Claim {
    pub actor: Option<String>,
    pub kind: Option<StepKind>,
    pub name: Option<String>,
    /// An action's parameters, or a message's fields.
    pub arguments: IndexMap<String, Json>,
    message: Option<String>,
    pub from: Option<String>,
    /// Values after the step.
    changes: IndexMap<String, Json>,
    sends: Option<Vec<String>>,
    emits: Option<Vec<String>>,
    #[serde(flatten)]
    others: IndexMap<String, serde::de::IgnoredAny>,
}

fn same_text(a: &str, b: &str) -> bool {
    let solid = |c: &char| !c.is_whitespace();
    a.chars().filter(solid).eq(b.chars().filter(solid))
}

/// Whether each claimed item can be paired with an item of its own.
fn pair_off<A, B>(claimed: &[A], actual: &[B], fits: impl Fn(&A, &B) -> bool) -> bool {
    // Kuhn's algorithm, since a claim that leaves things out can fit several items.
    fn place(
        claim: usize,
        fits: &dyn Fn(usize, usize) -> bool,
        owners: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        let free = (0..owners.len()).find(|&at| owners[at].is_none() && fits(claim, at));
        let found = free.or_else(|| {
            (0..owners.len()).find(|&at| {
                !tried[at] && fits(claim, at) && {
                    tried[at] = true;
                    owners[at].is_some_and(|owner| crate::source::with_stack(|| place(owner, fits, owners, tried)))
                }
            })
        });
        found.map(|at| owners[at] = Some(claim)).is_some()
    }
    let mut owners = vec![None; actual.len()];
    claimed.len() == actual.len()
        && (0..claimed.len()).all(|claim| {
            place(claim, &|a, b| fits(&claimed[a], &actual[b]), &mut owners, &mut vec![false; actual.len()])
        })
}

/// The integer that `1.0` is, where a float can tell it from the next.
fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < 2f64.powi(53)).then_some(number as i64)
}

/// Whether JSON describes a value: as text in the language, or in JSON's own terms.
fn describes(json: &Json, value: &Value, ty: &Type) -> bool {
    let in_order = |items: &[Json], types: &mut dyn Iterator<Item = &Type>| {
        items.len() == value.items().len()
            && items.iter().zip(value.items()).zip(types).all(|((json, value), ty)| describes(json, value, ty))
    };
    match (json, value, ty) {
        (Json::String(text), ..)
            if [Style::Exact, Style::Readable].iter().any(|&style| same_text(text, &value.written(ty, style))) =>
        {
            true
        }
        (Json::String(text), Value::Variant(tag, _), _) if *text == ty.variants()[*tag].name => true,
        (_, Value::Variant(_, payload), _) if ty.data_kind() == Some(DataKind::Option) => {
            payload.first().map_or(json.is_null(), |inner| describes(json, inner, &ty.fields(1)[0]))
        }
        (Json::Bool(claimed), Value::Int(own), Type::Bool) => *claimed == (*own != 0),
        (Json::Number(claimed), Value::Int(own), Type::Int | Type::Range(_) | Type::Ref(_)) => {
            claimed.as_i64().or_else(|| whole(claimed.as_f64()?)) == Some(*own)
        }
        (Json::Array(items), _, Type::Set(element)) => {
            pair_off(items, value.items(), |json, item| describes(json, item, element))
        }
        (Json::Array(items), _, Type::Seq(element)) => in_order(items, &mut std::iter::repeat(&**element)),
        (Json::Array(items), Value::Variant(tag, _), _) if ty.variants().len() == 1 => {
            in_order(items, &mut ty.fields(*tag).iter())
        }
        (Json::Object(fields), Value::Variant(..), _) if ty.variants().len() == 1 => {
            fields.iter().all(|(name, json)| has_field(value, ty, name, json))
        }
        (Json::Object(tagged), Value::Variant(tag, _), _) if tagged.len() == 1 => {
            let fields = tagged.get(&ty.variants()[*tag].name).and_then(Json::as_object);
            fields.is_some_and(|fields| fields.iter().all(|(name, json)| has_field(value, ty, name, json)))
        }
        (Json::Object(claimed), Value::Map(entries), Type::Map(entry)) => {
            pair_off(&claimed.iter().collect_vec(), entries, |(key, json), own| {
                let is_key = same_text(key, &own.0.show(&entry.0))
                    || entry.0.sort().is_some() && key.parse().ok() == own.0.as_int();
                is_key && describes(json, &own.1, &entry.1)
            })
        }
        _ => false,
    }
}

fn has_field(value: &Value, ty: &Type, name: &str, json: &Json) -> bool {
    let variant = &ty.variants()[value.tag()];
    variant
        .names
        .iter()
        .position(|own| own == name)
        .is_some_and(|at| describes(json, &value.items()[at], &variant.fields[at]))
}

/// A whole message, or just its name.
fn is_message(model: &Loaded, text: &str, message: &[u8]) -> bool {
    describes(&text.trim().into(), &bytes::value(&model.typed.message, message), &model.typed.message)
}

/// `MESSAGE [from SENDER] [to RECEIVER]`
fn is_mail(model: &Loaded, text: &str, mail: &Mail) -> bool {
    let mut rest = text;
    for (word, instance) in [(" to ", mail.receiver), (" from ", mail.sender)] {
        let Some((before, name)) = rest.rsplit_once(word) else { continue };
        if !is_instance(model, name, instance) {
            return false;
        }
        rest = before;
    }
    is_message(model, rest, &mail.message)
}

/// An instance, or just its family.
fn is_instance(model: &Loaded, name: &str, instance: usize) -> bool {
    same_text(name, &model.typed.actor_of(instance).sort.name) || same_text(name, &model.typed.instance_name(instance))
}

impl Claim {
    pub fn is_whole(&self) -> bool {
        self.actor.is_some() && self.kind.is_some() && self.name.is_some()
    }

    /// Other keys are the log's own business, but a slip of the pen must not make a line say less than was meant.
    pub fn fault(&self) -> Option<String> {
        let slip = self
            .others
            .keys()
            .cartesian_product(KEYS)
            .find(|(key, known)| strsim::osa_distance(&key.to_lowercase(), known) <= 1);
        let is_empty = [&self.actor, &self.name, &self.message, &self.from].iter().all(|text| text.is_none())
            && self.kind.is_none()
            && self.arguments.is_empty()
            && self.changes.is_empty()
            && self.sends.is_none()
            && self.emits.is_none();
        let slip = slip.map(|(key, known)| format!("there is no key `{key}`; did you mean `{known}`?"));
        slip.or(is_empty.then(|| format!("this line says nothing of a step; the keys are `{}`", KEYS.join("`, `"))))
    }

    /// Whether each instance could be the one that is meant.
    pub fn actors(&self, model: &Loaded) -> Vec<bool> {
        let name = self.actor.as_ref().filter(|name| *name != describe::TIME);
        (0..model.typed.instances.len())
            .map(|instance| name.is_none_or(|name| is_instance(model, name, instance)))
            .collect()
    }

    /// A message that is lost is no step of an implementation's, unless the line says so. Nor can it tell a copy.
    pub fn allows(&self, kind: StepKind) -> bool {
        let is_time = self.actor.as_ref().map(|name| name == describe::TIME);
        match self.kind {
            _ if is_time.is_some_and(|is_time| is_time != (kind == StepKind::Tick)) => false,
            None => kind != StepKind::Drop,
            Some(StepKind::Deliver) if kind == StepKind::Duplicate => true,
            Some(claimed) => claimed != StepKind::Rest && claimed == kind,
        }
    }

    pub fn may_be_tick(&self, model: &Loaded) -> bool {
        model.typed.is_timed() && self.allows(StepKind::Tick) && self.is_called(StepKind::Tick.name())
    }

    pub fn may_be_idle(&self, model: &Loaded) -> bool {
        let mut idle = model.typed.rules.iter().filter(|rule| rule.own_fairness() == Some(Fairness::Idle));
        self.allows(StepKind::Action) && idle.any(|rule| self.is_called(&rule.name))
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    /// A step that fails has no effects to compare, so a line that tells of some must name it.
    pub fn may_have_failed(&self) -> bool {
        self.name.is_some() || self.message.is_some() || !self.has_changes()
    }

    fn is_called(&self, name: &str) -> bool {
        self.name.as_ref().is_none_or(|own| own == name)
    }

    /// Whether this could be the message that is delivered or dropped.
    pub fn takes(&self, model: &Loaded, mail: &Mail) -> bool {
        let ty = &model.typed.message;
        let value = mail.value(&model.typed);
        self.is_called(&ty.variants()[value.tag()].name)
            && self.from.as_ref().is_none_or(|name| is_instance(model, name, mail.sender))
            && self.message.as_ref().is_none_or(|text| is_message(model, text, &mail.message))
            && self.arguments.iter().all(|(name, json)| has_field(&value, ty, name, json))
    }

    /// Whether this is what is done.
    pub fn names(&self, model: &Loaded, label: &Label) -> bool {
        if let Some(mail) = &label.mail {
            return self.takes(model, mail);
        }
        let rule = label.rule.map(|rule| &model.typed.rules[rule]);
        let has_argument = |(name, json): (&String, &Json)| {
            rule.is_some_and(|rule| {
                let mut arguments = rule.arguments().into_iter().zip(&label.arguments);
                arguments.any(|((slot, ty), value)| rule.body.frame[slot] == *name && describes(json, value, ty))
            })
        };
        self.is_called(rule.map_or(label.kind.name(), |rule| &rule.name))
            && self.from.is_none()
            && self.message.is_none()
            && self.arguments.iter().all(has_argument)
    }

    /// Says so if it names what the model does not have.
    pub fn stranger(&self, model: &Loaded) -> Option<Note> {
        let typed = &model.typed;
        let names = || {
            typed
                .rules
                .iter()
                .filter(|rule| rule.own_fairness().is_some() || rule.timer().is_some())
                .map(|rule| rule.name.as_str())
                .chain(typed.message.variants().iter().map(|variant| variant.name.as_str()))
                .chain(["crash", "restart", "rest", "tick"])
        };
        let instances = || (0..typed.instances.len()).map(|instance| typed.instance_name(instance));
        let actors = self
            .actor
            .iter()
            .filter(|name| self.kind != Some(StepKind::Rest) && *name != describe::TIME)
            .chain(&self.from);
        let unknown_actor =
            actors.into_iter().find(|name| !(0..typed.instances.len()).any(|own| is_instance(model, name, own)));

        let rules = typed.rules.iter().filter(|rule| self.is_called(&rule.name));
        let parameters = rules.flat_map(|rule| rule.arguments().into_iter().map(|(slot, _)| &rule.body.frame[slot]));
        let fields = typed
            .message
            .variants()
            .iter()
            .filter(|variant| self.is_called(&variant.name))
            .flat_map(|variant| &variant.names);
        let arguments = parameters.chain(fields).collect_vec();
        let error = match (unknown_actor, &self.name) {
            (Some(actor), _) => {
                Diagnostic::error(None, format!("the model has no actor `{actor}`")).suggest(actor, instances())
            }
            (_, Some(name)) if !names().contains(name.as_str()) => {
                Diagnostic::error(None, format!("the model has no action or message `{name}`")).suggest(name, names())
            }
            _ => {
                let name = self.arguments.keys().find(|name| !arguments.contains(name))?;
                Diagnostic::error(None, format!("that step has no argument `{name}`")).suggest(name, arguments)
            }
        };
        Some(describe::note(model, [Some(error.message), error.help].into_iter().flatten().join("; "), None))
    }

    /// How the step's effects differ from those claimed.
    pub fn differences(&self, model: &Loaded, before: &State, transition: &Transition) -> Vec<String> {
        let after = transition.state().unwrap_or(before);
        let own = transition.label.instance;
        let changes = self.changes.iter().filter_map(|(name, json)| {
            let (owner, variable) = match name.rsplit_once('.') {
                Some((owner, variable)) => (
                    (0..after.locals.len()).find(|&other| same_text(owner, &model.typed.instance_name(other))),
                    variable,
                ),
                None => (Some(own), name.as_str()),
            };
            let claimed = json.as_str().map_or(json.to_string(), String::from);
            match owner.and_then(|owner| describe::values(model, after, owner).find(|(own, ..)| *own == variable)) {
                Some((_, ty, value)) => {
                    (!describes(json, &value, ty)).then(|| format!("`{name}` is {}, not {claimed}", value.show(ty)))
                }
                None => Some(format!("there is no variable `{name}`")),
            }
        });
        let list = |items: String| if items.is_empty() { "nothing".into() } else { items };
        let sends = self
            .sends
            .iter()
            .filter(|claimed| !pair_off(claimed, &transition.sends, |text, mail| is_mail(model, text, mail)))
            .map(|claimed| {
                format!(
                    "it sends {}, not {}",
                    list(transition.sends.iter().map(|mail| describe::envelope(Style::Exact, model, mail)).join(", ")),
                    list(claimed.join(", "))
                )
            });
        let emits = self
            .emits
            .iter()
            .filter(|claimed| !pair_off(claimed, &transition.emits, |text, emit| is_message(model, text, &emit.1)))
            .map(|claimed| {
                format!(
                    "it emits {}, not {}",
                    list(
                        transition
                            .emits
                            .iter()
                            .map(|emit| describe::message_text(Style::Exact, model, &emit.1))
                            .join(", ")
                    ),
                    list(claimed.join(", "))
                )
            });
        changes.chain(sends).chain(emits).collect()
    }

    /// The step's changes that a saved step does not list.
    pub fn unlisted(&self, model: &Loaded, before: &State, transition: &Transition) -> IndexMap<String, String> {
        let mut changes = describe::step(Style::Exact, model, before, Some(transition)).changes;
        changes.retain(|name, _| !self.changes.contains_key(name));
        changes
    }

    /// In words, as far as it goes.
    pub fn headline(&self) -> String {
        let arguments = self
            .arguments
            .iter()
            .map(|(name, json)| format!("{name}: {}", json.as_str().map_or(json.to_string(), String::from)))
            .join(", ");
        let what = self
            .message
            .as_ref()
            .or(self.name.as_ref())
            .map(|what| if arguments.is_empty() { what.clone() } else { format!("{what}({arguments})") });
        let verb = match self.kind {
            Some(StepKind::Rest) => return "nothing more happens".into(),
            Some(StepKind::Tick) => return "time passes".into(),
            Some(StepKind::Timeout) => "has a timeout of",
            Some(StepKind::Crash | StepKind::Restart | StepKind::Action | StepKind::Split | StepKind::Heal) => "does",
            Some(StepKind::Drop) => "loses",
            None if self.from.is_none() && !what.as_ref().is_some_and(|what| what.starts_with(char::is_uppercase)) => {
                "does"
            }
            _ => "receives",
        };
        let from = self.from.as_ref().map_or(String::new(), |from| format!(" from {from}"));
        let actor = self.actor.as_deref().unwrap_or("someone");
        let what = what.as_deref().unwrap_or("something");
        if verb == "loses" {
            format!("the network loses {what}{from} to {actor}")
        } else {
            format!("{actor} {verb} {what}{from}")
        }
    }
}
