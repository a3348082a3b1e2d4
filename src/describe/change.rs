//! The new value of a long collection, in terms of the old one.

use crate::model::{Style, Type, Value};

/// A value that is no longer than this is shown whole.
const SHORT: usize = 40;

/// An expression for `new`, in which `name` stands for `old`.
pub fn in_terms_of(name: &str, old: &Value, new: &Value, ty: &Type) -> String {
    let whole = new.written(ty, Style::Readable);
    let brief = (whole.len() > SHORT).then(|| difference(name, old, new, ty)).flatten();
    brief.filter(|brief| brief.len() < whole.len()).unwrap_or(whole)
}

/// The items of a sorted list that another lacks.
fn without<T: Ord + Clone>(items: &[T], others: &[T]) -> Vec<T> {
    items.iter().filter(|item| others.binary_search(item).is_err()).cloned().collect()
}

fn difference(name: &str, old: &Value, new: &Value, ty: &Type) -> Option<String> {
    let list = |items: &[Value], ty: &Type| {
        (!items.is_empty()).then(|| Value::List(items.into()).written(ty, Style::Readable))
    };
    let (removed, added) = match (old, new, ty) {
        (Value::List(old), Value::List(new), Type::Seq(_)) => {
            let same_start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
            let same_end =
                old[same_start..].iter().rev().zip(new[same_start..].iter().rev()).take_while(|(a, b)| a == b).count();
            let start = if same_start == old.len() { name.into() } else { format!("{name}[..{same_start}]") };
            let parts = [
                (same_start > 0).then_some(start),
                list(&new[same_start..new.len() - same_end], ty),
                (same_end > 0).then(|| format!("{name}[{}..]", old.len() - same_end)),
            ];
            return Some(itertools::join(parts.into_iter().flatten(), " + "));
        }
        (Value::List(old), Value::List(new), _) => (list(&without(old, new), ty), list(&without(new, old), ty)),
        (Value::Map(old), Value::Map(new), Type::Map(entry)) => {
            let keys = |entries: &[(Value, Value)]| entries.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>();
            let changed = Some(without(new, old)).filter(|changed| !changed.is_empty());
            let removed = list(&without(&keys(old), &keys(new)), &Type::set(entry.0.clone()));
            (removed, changed.map(|changed| Value::Map(changed).written(ty, Style::Readable)))
        }
        _ => return None,
    };
    let term = |sign: &str, part: Option<String>| part.map_or(String::new(), |part| format!(" {sign} {part}"));
    Some(format!("{name}{}{}", term("-", removed), term("+", added)))
}

#[test]
fn a_long_collection_shows_only_what_has_changed() {
    let list = |items: &[i64]| Value::List(items.iter().map(|&item| Value::Int(1_000_000 + item)).collect());
    let seq = |old, new| in_terms_of("log", &list(old), &list(new), &Type::seq(Type::Int));
    assert_eq!(seq(&[1, 2, 3, 4, 5], &[1, 2, 3, 4, 5, 6]), "log + [1000006]");
    assert_eq!(seq(&[1, 2, 3, 4, 5, 6], &[1, 2, 3, 4, 5]), "log[..5]");
    assert_eq!(seq(&[1, 2, 3, 4, 5, 6], &[2, 3, 4, 5, 6]), "log[1..]");
    assert_eq!(seq(&[1, 2, 3, 4, 5], &[1, 2, 9, 4, 5]), "log[..2] + [1000009] + log[3..]");
    assert_eq!(seq(&[1], &[1, 2]), "[1000001, 1000002]");
    let set = in_terms_of("s", &list(&[1, 2, 3, 4, 5]), &list(&[2, 3, 4, 5, 6]), &Type::set(Type::Int));
    assert_eq!(set, "s - {1000001} + {1000006}");
}
