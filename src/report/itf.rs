//! A trace in the Informal Trace Format of Quint and Apalache.

use crate::describe;
use crate::load::Loaded;
use crate::model::{Actor, DataKind, Model, SortKind, Type, Value, Variant};
use crate::outcome::{PropertyReport, Trace};
use crate::semantics::{Label, State};
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value as Json, json};

/// The variable for the messages in flight. No variable of a model can have this name.
const IN_FLIGHT: &str = "network::in_flight";

/// Quint's names for the step that led to a state, and for its arguments.
const ACTION: &str = "mbt::actionTaken";
const PICKS: &str = "mbt::nondetPicks";

/// `itf-py` makes a Python name of each field.
const PYTHON_KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from \
                               global if import in is lambda nonlocal not or pass raise return try while with yield";

/// A record's fields, under names that every reader takes: those that one would not get a `_` after them.
fn fields<N: AsRef<str>, T>(fields: impl IntoIterator<Item = (N, T)>) -> Vec<(String, T)> {
    let fields = fields.into_iter().map(|(name, field)| (name.as_ref().to_owned(), field)).collect_vec();
    let names = fields.iter().map(|(name, _)| name.clone()).collect_vec();
    let looks_like_a_variant = names.iter().all(|name| name == "tag" || name == "value");
    let rename = |mut name: String| {
        if name == "tag" && looks_like_a_variant || PYTHON_KEYWORDS.split(' ').contains(name.as_str()) {
            while names.contains(&name) {
                name.push('_');
            }
        }
        name
    };
    fields.into_iter().map(|(name, field)| (rename(name), field)).collect()
}

fn record<N: AsRef<str>>(values: impl IntoIterator<Item = (N, Json)>) -> Json {
    Map::from_iter(fields(values)).into()
}

fn record_type<N: AsRef<str>>(types: impl IntoIterator<Item = (N, String)>) -> String {
    format!("{{ {} }}", fields(types).iter().map(|(name, ty)| format!("{name}: {ty}")).join(", "))
}

/// A variant of a type, with these values in it.
fn data(ty: &Type, variant: &Variant, mut values: impl Iterator<Item = Json>) -> Json {
    let payload = match ty.data_kind() {
        Some(DataKind::Tuple) => return json!({ "#tup": values.collect_vec() }),
        Some(DataKind::Struct) => return record(variant.names.iter().zip(values)),
        _ if variant.fields.is_empty() => json!({ "#tup": [] }),
        Some(DataKind::Option) => values.next().into(),
        _ => record(variant.names.iter().zip(values)),
    };
    json!({ "tag": variant.name, "value": payload })
}

fn encoded(value: &Value, ty: &Type) -> Json {
    let all = |ty| value.items().iter().map(|item| encoded(item, ty)).collect_vec();
    match (value, ty) {
        (Value::Int(value), Type::Bool) => (*value != 0).into(),
        (Value::Int(_), Type::Ref(_)) => value.show(ty).into(),
        (Value::Int(value), _) => json!({ "#bigint": value.to_string() }),
        (_, Type::Set(element)) => json!({ "#set": all(element) }),
        (_, Type::Seq(element)) => all(element).into(),
        (Value::Map(entries), Type::Map(entry)) => {
            let pairs = entries.iter().map(|(key, value)| [encoded(key, &entry.0), encoded(value, &entry.1)]);
            json!({ "#map": pairs.collect_vec() })
        }
        _ => {
            let variant = &ty.variants()[value.tag()];
            data(ty, variant, value.items().iter().zip(&variant.fields).map(|(value, ty)| encoded(value, ty)))
        }
    }
}

/// What stands where a step has no value of this type.
fn blank(ty: &Type) -> Json {
    match ty {
        Type::Bool => false.into(),
        Type::Int | Type::Range(_) | Type::Never => json!({ "#bigint": "0" }),
        Type::Ref(_) => "".into(),
        Type::Set(_) => json!({ "#set": [] }),
        Type::Seq(_) => json!([]),
        Type::Map(_) => json!({ "#map": [] }),
        Type::Data(_) => {
            ty.variants().first().map_or("".into(), |first| data(ty, first, first.fields.iter().map(blank)))
        }
    }
}

/// In Apalache's syntax.
fn type_of(ty: &Type) -> String {
    let payload = |variant: &Variant| match ty.data_kind() {
        Some(DataKind::Tuple) => format!("<<{}>>", variant.fields.iter().map(type_of).join(", ")),
        _ if variant.fields.is_empty() => "UNIT".into(),
        Some(DataKind::Option) => type_of(&variant.fields[0]),
        _ => record_type(variant.names.iter().zip(variant.fields.iter().map(type_of))),
    };
    match ty {
        Type::Bool => "Bool".into(),
        Type::Int | Type::Range(_) | Type::Never => "Int".into(),
        Type::Ref(_) => "Str".into(),
        Type::Set(element) => format!("Set({})", type_of(element)),
        Type::Seq(element) => format!("Seq({})", type_of(element)),
        Type::Map(entry) => format!("(({}) -> ({}))", type_of(&entry.0), type_of(&entry.1)),
        Type::Data(data) => match (data.kind, &data.variants[..]) {
            (_, []) => "Str".into(),
            (DataKind::Tuple | DataKind::Struct, [only]) => payload(only),
            (_, variants) => {
                variants.iter().map(|variant| format!("{}({})", variant.name, payload(variant))).join(" | ")
            }
        },
    }
}

/// A single actor is a record, and a family is a map from its instances' names to records.
fn is_single(actor: &Actor) -> bool {
    matches!(actor.sort.kind, SortKind::Single | SortKind::Monitor)
}

fn variables(model: &Loaded, state: &State) -> Map<String, Json> {
    let typed = &model.typed;
    let values =
        |instance| describe::values(model, state, instance).map(|(name, ty, value)| (name, encoded(&value, ty)));
    let mut variables = Map::new();
    for actor in &typed.actors {
        let name = actor.sort.name.clone();
        if actor.unnamed {
            variables.extend(values(actor.first_instance()).skip(1).map(|(name, value)| (name.into(), value)));
        } else if is_single(actor) {
            variables.insert(name, record(values(actor.first_instance())));
        } else {
            let existing = actor.instances().filter(|&instance| !state.locals[instance].is_empty());
            let entries = existing.map(|instance| json!([typed.instance_name(instance), record(values(instance))]));
            variables.insert(name, json!({ "#map": entries.collect_vec() }));
        }
    }
    let mail = state.mail.iter().map(|mail| {
        let [from, to] = [mail.sender, mail.receiver].map(|end| typed.instance_name(end).into());
        record([("from", from), ("to", to), ("message", encoded(&mail.value(typed), &typed.message))])
    });
    variables.insert(IN_FLIGHT.into(), mail.collect());
    variables
}

fn variable_types(model: &Model) -> IndexMap<String, String> {
    let mut types = IndexMap::new();
    for actor in &model.actors {
        let own = describe::shown_fields(actor).map(|(_, name, ty)| (name, type_of(ty)));
        if actor.unnamed {
            types.extend(own.skip(1).map(|(name, ty)| (name.into(), ty)));
        } else {
            let own = record_type(own);
            types.insert(actor.sort.name.clone(), if is_single(actor) { own } else { format!("(Str -> {own})") });
        }
    }
    let mail = record_type([("from", "Str".into()), ("to", "Str".into()), ("message", type_of(&model.message))]);
    types.insert(IN_FLIGHT.into(), format!("Seq({mail})"));
    types
}

/// Every parameter of an action and field of a message, since Apalache wants one record type for all states.
struct Picks<'m> {
    model: &'m Model,
    types: IndexMap<String, Type>,
}

impl<'m> Picks<'m> {
    /// Who takes the step, and who sent its message.
    const ENDS: [&'static str; 2] = ["actor", "from"];

    fn new(model: &'m Model) -> Self {
        let mut picks = Picks { model, types: IndexMap::new() };
        for rule in &model.rules {
            for (slot, ty) in rule.arguments() {
                picks.add(&rule.body.frame[slot], ty);
            }
        }
        for variant in model.message.variants() {
            for (name, ty) in variant.names.iter().zip(&variant.fields) {
                picks.add(name, ty);
            }
        }
        picks
    }

    fn add(&mut self, name: &str, ty: &Type) {
        self.types.insert(self.key(name, ty), ty.clone());
    }

    /// A name that is taken for another type gets a `_` after it.
    fn key(&self, name: &str, ty: &Type) -> String {
        let mut key = name.to_owned();
        while self.types.get(&key).is_some_and(|taken| type_of(taken) != type_of(ty)) {
            key.push('_');
        }
        key
    }

    fn ty(&self) -> String {
        let ends = Self::ENDS.into_iter().map(|end| (end, "Str".into()));
        record_type(ends.chain(self.types.iter().map(|(name, ty)| (name.as_str(), type_of(ty)))))
    }

    fn of(&self, label: Option<&Label>) -> Json {
        let model = self.model;
        let mail = label.and_then(|label| label.mail.as_ref());
        let mut values: IndexMap<_, _> = self.types.iter().map(|(name, ty)| (name.clone(), blank(ty))).collect();
        let mut pick = |name: &str, value: &Value, ty: &Type| values.insert(self.key(name, ty), encoded(value, ty));
        if let Some(message) = mail.map(|mail| mail.value(model)) {
            let variant = &model.message.variants()[message.tag()];
            for ((name, ty), value) in variant.names.iter().zip(&variant.fields).zip(message.items()) {
                pick(name, value, ty);
            }
        } else if let Some((label, rule)) = label.and_then(|label| Some((label, &model.rules[label.rule?]))) {
            for ((slot, ty), value) in rule.arguments().into_iter().zip(&label.arguments) {
                pick(&rule.body.frame[slot], value, ty);
            }
        }
        let ends = [label.map(|label| label.instance), mail.map(|mail| mail.sender)];
        let ends = ends.map(|end| end.map_or(String::new(), |end| model.instance_name(end)).into());
        record(Self::ENDS.map(String::from).into_iter().zip(ends).chain(values))
    }
}

fn document(trace: &Trace) -> Json {
    let mut file = json!({ "#meta": { "format": "ITF", "source": "", "varTypes": {} }, "vars": [], "states": [] });
    let Some((model, run)) = trace.origin.as_deref() else { return file };
    let picks = Picks::new(&model.typed);
    let state = |(index, state): (usize, &State)| {
        let step = index.checked_sub(1).map(|before| &trace.steps[before]);
        let label = index.checked_sub(1).and_then(|before| Some(&run.steps[before].as_ref()?.label));
        let mut own =
            Map::from_iter([("#meta".into(), json!({ "index": index, "step": step.map(|step| step.headline()) }))]);
        own.extend(variables(model, state));
        own.insert(ACTION.into(), step.map_or("init", |step| &step.name).into());
        own.insert(PICKS.into(), picks.of(label));
        own
    };
    let mut types = variable_types(&model.typed);
    types.extend([(ACTION.into(), "Str".into()), (PICKS.into(), picks.ty())]);
    let params = model.typed.params.iter().map(|(param, _)| param);
    let params = params.map(|param| (param.name.clone(), encoded(param.value.given(), &param.definition.expr.ty)));
    file["#meta"]["source"] = model.name.as_str().into();
    file["#meta"]["varTypes"] = json!(types);
    file["#meta"]["params"] = params.collect();
    file["vars"] = types.into_keys().collect();
    file["states"] = run.states().into_iter().enumerate().map(state).collect();
    if let Some(start) = trace.loop_start {
        file["loop"] = start.into();
    }
    file
}

impl Trace {
    /// The trace as ITF: every state, with typed values. A lasso's last state repeats the one that `loop` names.
    pub fn itf(&self) -> String {
        format!("{:#}\n", document(self))
    }
}

impl PropertyReport {
    /// Its trace as ITF, with the property and its verdict in `#meta`.
    pub fn itf(&self) -> Option<String> {
        let mut file = document(self.trace.as_ref()?);
        file["#meta"]["property"] = self.name.as_str().into();
        file["#meta"]["verdict"] = json!(self.verdict);
        Some(format!("{file:#}\n"))
    }
}
