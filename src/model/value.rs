//! Values as trees, for constants and reports. The evaluator has a faster form of its own.

use super::{DataKind, SortKind, Type};
use itertools::Itertools;

/// The derived order is the language's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// A number, a bool, or the index of an instance or opaque value.
    Int(i64),
    Variant(usize, Vec<Value>),
    /// A Seq, or a Set in order.
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

/// How values and steps are put into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// For JSON and trace files: whole values, with the payloads of variants by position.
    Exact,
    /// For people: payloads with their names and, of a long collection, only what has changed.
    Readable,
}

impl Value {
    pub fn as_int(&self) -> Option<i64> {
        if let Value::Int(value) = *self { Some(value) } else { None }
    }

    /// A collection's elements, or a variant's payload.
    pub fn items(&self) -> &[Value] {
        if let Value::Variant(_, items) | Value::List(items) = self { items } else { &[] }
    }

    pub fn tag(&self) -> usize {
        if let Value::Variant(tag, _) = *self { tag } else { 0 }
    }

    /// The value with `change` applied to each number, bool and reference in it. It must keep distinct ones distinct.
    pub fn mapped(&self, ty: &Type, change: &impl Fn(i64, &Type) -> i64) -> Value {
        match (self, ty) {
            (Value::Int(value), _) => Value::Int(change(*value, ty)),
            (Value::Variant(tag, payload), _) => Value::Variant(
                *tag,
                payload.iter().zip(ty.fields(*tag)).map(|(part, ty)| part.mapped(ty, change)).collect(),
            ),
            (Value::List(items), Type::Seq(element)) => {
                Value::List(items.iter().map(|item| item.mapped(element, change)).collect())
            }
            (Value::List(items), Type::Set(element)) => {
                Value::List(items.iter().map(|item| item.mapped(element, change)).sorted().collect())
            }
            (Value::Map(entries), Type::Map(entry)) => Value::Map(
                entries
                    .iter()
                    .map(|(key, value)| (key.mapped(&entry.0, change), value.mapped(&entry.1, change)))
                    .sorted()
                    .collect(),
            ),
            _ => self.clone(),
        }
    }

    /// The value as it would be written in a model.
    pub fn show(&self, ty: &Type) -> String {
        self.written(ty, Style::Exact)
    }

    pub fn written(&self, ty: &Type, style: Style) -> String {
        match (self, ty) {
            (Value::Int(value), Type::Bool) => (*value != 0).to_string(),
            (Value::Int(index), Type::Ref(sort)) => match sort.kind {
                SortKind::Single | SortKind::Monitor => sort.name.clone(),
                SortKind::Opaque => format!("{}#{index}", sort.name),
                SortKind::Family | SortKind::Spawned => format!("{}[{index}]", sort.name),
            },
            (Value::Int(value), _) => value.to_string(),
            (Value::Variant(tag, payload), _) => {
                let variant = &ty.variants()[*tag];
                let mut fields =
                    payload.iter().zip(&variant.fields).zip(&variant.names).map(|((value, field), name)| {
                        let named = match ty.data_kind() {
                            Some(DataKind::Struct) => true,
                            Some(DataKind::Enum) => style == Style::Readable,
                            _ => false,
                        };
                        let value = value.written(field, style);
                        if named { format!("{name}: {value}") } else { value }
                    });
                if payload.is_empty() {
                    variant.name.clone()
                } else {
                    format!("{}({})", variant.name, fields.join(", "))
                }
            }
            (Value::List(items), _) => {
                let items = items.iter().map(|item| item.written(ty.element().unwrap_or(ty), style)).join(", ");
                if let Type::Seq(_) = ty { format!("[{items}]") } else { format!("{{{items}}}") }
            }
            (Value::Map(entries), _) => {
                let (key, value) = ty.parts().collect_tuple().unwrap_or((ty, ty));
                format!(
                    "{{{}}}",
                    entries
                        .iter()
                        .map(|(k, v)| format!("{}: {}", k.written(key, style), v.written(value, style)))
                        .join(", ")
                )
            }
        }
    }
}
