//! Values as JSON, in the forms that a log may use too.

use super::{changed_instances, changed_values, name_in_step, qualified, values};
use crate::eval::bytes;
use crate::load::Loaded;
use crate::model::{DataKind, Type, Value};
use crate::semantics::{Mail, State, Transition};
use serde_json::{Map, Value as Json, json};

fn value(own: &Value, ty: &Type) -> Json {
    match (own, ty) {
        (Value::Int(flag), Type::Bool) => (*flag != 0).into(),
        (Value::Int(_), Type::Ref(_)) => own.show(ty).into(),
        (Value::Int(number), _) => (*number).into(),
        (Value::Map(entries), Type::Map(entry)) => {
            Json::Object(entries.iter().map(|(key, own)| (key.show(&entry.0), value(own, &entry.1))).collect())
        }
        (_, Type::Set(element) | Type::Seq(element)) => own.items().iter().map(|item| value(item, element)).collect(),
        _ => {
            let variant = &ty.variants()[own.tag()];
            let mut items = own.items().iter().zip(&variant.fields).map(|(item, ty)| value(item, ty));
            match ty.data_kind() {
                Some(DataKind::Option) => items.next().into(),
                Some(DataKind::Tuple) => items.collect(),
                Some(DataKind::Struct) => fields(own, ty),
                _ if variant.fields.is_empty() => variant.name.as_str().into(),
                _ => json!({ &variant.name: fields(own, ty) }),
            }
        }
    }
}

fn fields(own: &Value, ty: &Type) -> Json {
    let variant = &ty.variants()[own.tag()];
    let items = own.items().iter().zip(&variant.fields).map(|(item, ty)| value(item, ty));
    Json::Object(variant.names.iter().cloned().zip(items).collect())
}

fn message(model: &Loaded, message: &[u8]) -> Json {
    let ty = &model.typed.message;
    let own = bytes::value(ty, message);
    json!({ "name": ty.variants()[own.tag()].name, "fields": fields(&own, ty) })
}

fn mail(model: &Loaded, mail: &Mail) -> Json {
    let mut json = message(model, &mail.message);
    json["from"] = model.typed.instance_name(mail.sender).into();
    json["to"] = model.typed.instance_name(mail.receiver).into();
    json
}

/// Without the entries that hold nothing.
fn object<const N: usize>(entries: [(&str, Json); N]) -> Map<String, Json> {
    let is_empty = |json: &Json| {
        json.is_null() || json.as_array().is_some_and(Vec::is_empty) || json.as_object().is_some_and(Map::is_empty)
    };
    entries.into_iter().filter(|(_, json)| !is_empty(json)).map(|(key, json)| (key.into(), json)).collect()
}

pub fn start(model: &Loaded, state: &State) -> Map<String, Json> {
    let of = |instance| {
        let shown = values(model, state, instance).skip(usize::from(state.is_live(&model.typed, instance)));
        shown.map(move |(name, ty, own)| (qualified(model, instance, name), value(&own, ty)))
    };
    object([
        ("initial", Json::Object((0..state.locals.len()).flat_map(of).collect())),
        ("in_flight", state.mail.iter().map(|own| mail(model, own)).collect()),
    ])
}

pub fn step(model: &Loaded, before: &State, transition: &Transition) -> Map<String, Json> {
    let label = &transition.label;
    let after = transition.state().unwrap_or(before);
    let rule = label.rule.map(|rule| &model.typed.rules[rule]);
    let parameters =
        rule.into_iter().flat_map(|rule| rule.arguments().into_iter().map(|(slot, ty)| (&rule.body.frame[slot], ty)));
    let arguments = parameters.zip(&label.arguments).map(|((name, ty), own)| (name.clone(), value(own, ty)));
    let changes = changed_instances(before, transition).flat_map(|instance| {
        changed_values(model, before, after, instance)
            .map(move |(field, ty, own)| (name_in_step(model, label, instance, field), value(&own, ty)))
    });
    object([
        ("arguments", Json::Object(arguments.collect())),
        ("message", label.mail.as_ref().map(|own| mail(model, own)).into()),
        ("changes", Json::Object(changes.collect())),
        ("sends", transition.sends.iter().map(|own| mail(model, own)).collect()),
        ("emits", transition.emits.iter().map(|(_, own)| message(model, own)).collect()),
    ])
}
