//! A trace in the Informal Trace Format of Quint and Apalache.

use crate::describe;
use crate::eval::bytes;
use crate::load::Loaded;
use crate::model::{DataKind, SortKind, Type, Value};
use crate::outcome::Trace;
use crate::semantics::State;
use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

/// The variable for the messages in flight. No variable of a model can have this name.
const IN_FLIGHT: &str = "network::in_flight";

/// Quint's name for the step that led to a state.
const ACTION: &str = "mbt::actionTaken";

fn encoded(value: &Value, ty: &Type) -> Json {
    let all = |ty| value.items().iter().map(|item| encoded(item, ty)).collect_vec();
    match (value, ty) {
        (Value::Int(value), Type::Bool) => (*value != 0).into(),
        (Value::Int(_), Type::Ref(_)) => value.show(ty).into(),
        (Value::Int(value), _) => json!({ "#bigint": value.to_string() }),
        (_, Type::Set(element)) => json!({ "#set": all(element) }),
        (_, Type::Seq(element)) => all(element).into(),
        (Value::Map(entries), Type::Map(entry)) => {
            json!({ "#map": entries.iter().map(|(key, value)| [encoded(key, &entry.0), encoded(value, &entry.1)]).collect_vec() })
        }
        _ => {
            let variant = &ty.variants()[value.tag()];
            let mut fields = value.items().iter().zip(&variant.fields).map(|(value, ty)| encoded(value, ty));
            match ty.data_kind() {
                Some(DataKind::Tuple) => json!({ "#tup": fields.collect_vec() }),
                Some(DataKind::Struct) => Map::from_iter(variant.names.iter().cloned().zip(fields)).into(),
                Some(DataKind::Option) if value.tag() == 1 => json!({ "tag": variant.name, "value": fields.next() }),
                _ if variant.fields.is_empty() => json!({ "tag": variant.name, "value": { "#tup": [] } }),
                _ => json!({ "tag": variant.name, "value": Map::from_iter(variant.names.iter().cloned().zip(fields)) }),
            }
        }
    }
}

/// A single actor is a record, and a family is a map from its instances' names to records.
fn variables(model: &Loaded, state: &State) -> Map<String, Json> {
    let record = |instance| {
        Map::from_iter(
            describe::values(model, state, instance).map(|(name, ty, value)| (name.into(), encoded(&value, ty))),
        )
    };
    let typed = &model.typed;
    let mut variables = Map::new();
    for actor in &typed.actors {
        let existing = actor.instances().filter(|&instance| !state.locals[instance].is_empty());
        match actor.sort.kind {
            _ if actor.unnamed => {
                variables.extend(record(actor.first_instance()).into_iter().filter(|(name, _)| name != "alive"))
            }
            SortKind::Single | SortKind::Monitor => {
                variables.extend([(actor.sort.name.clone(), record(actor.first_instance()).into())])
            }
            _ => {
                let entries = existing.map(|instance| json!([typed.instance_name(instance), record(instance)]));
                variables.insert(actor.sort.name.clone(), json!({ "#map": entries.collect_vec() }));
            }
        }
    }
    let mail = state.mail.iter().map(|mail| {
        let message = encoded(&bytes::value(&typed.message, &mail.message), &typed.message);
        json!({ "from": typed.instance_name(mail.sender), "to": typed.instance_name(mail.receiver), "message": message })
    });
    variables.insert(IN_FLIGHT.into(), mail.collect());
    variables
}

impl Trace {
    /// The trace as ITF: every state, with typed values. A lasso's last state repeats the one that `loop` names.
    pub fn itf(&self) -> String {
        let mut states = Vec::new();
        let mut names = Vec::new();
        let mut source = "";
        if let Some((model, run)) = self.origin.as_deref() {
            for (index, state) in run.states().into_iter().enumerate() {
                let step = index.checked_sub(1).map(|before| &self.steps[before]);
                let mut variables = variables(model, state);
                variables.insert(ACTION.into(), step.map_or("init", |step| &step.name).into());
                names = variables.keys().cloned().collect();
                variables.shift_insert(
                    0,
                    "#meta".into(),
                    json!({ "index": index, "step": step.map(|step| step.headline()) }),
                );
                states.push(variables);
            }
            source = &model.name;
        }
        let mut file = json!({ "#meta": { "format": "ITF", "source": source }, "vars": names, "states": states });
        self.loop_start.into_iter().for_each(|start| file["loop"] = start.into());
        format!("{file:#}\n")
    }
}
