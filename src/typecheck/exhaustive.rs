//! Whether a pattern can match a value that earlier ones do not (Maranget, "Warnings for pattern matching").

use crate::model::{Pattern, Type, Value};

#[derive(Clone)]
enum Shape {
    Any,
    Variant(usize, Vec<Shape>),
    /// A number, or a constant collection.
    Exactly(Value),
    Or(Vec<Shape>),
}

impl Shape {
    fn of(pattern: &Pattern) -> Shape {
        match pattern {
            Pattern::Wild | Pattern::Bind(_) => Shape::Any,
            Pattern::Equal(constant) => constant.value().map_or(Shape::Any, Shape::of_value),
            Pattern::Variant(tag, fields) => Shape::Variant(*tag, fields.iter().map(Shape::of).collect()),
            Pattern::Or(choices) => Shape::Or(choices.iter().map(Shape::of).collect()),
        }
    }

    fn of_value(value: &Value) -> Shape {
        match value {
            Value::Variant(tag, payload) => Shape::Variant(*tag, payload.iter().map(Shape::of_value).collect()),
            _ => Shape::Exactly(value.clone()),
        }
    }

    /// The rows that this shape leaves for the fields of a value with this `head`.
    fn specialize(&self, head: &Shape) -> Vec<Vec<Shape>> {
        match (self, head) {
            (Shape::Or(choices), _) => choices.iter().flat_map(|choice| choice.specialize(head)).collect(),
            (Shape::Any, Shape::Variant(_, fields)) => vec![vec![Shape::Any; fields.len()]],
            (Shape::Any, _) => vec![Vec::new()],
            (Shape::Variant(own, fields), Shape::Variant(tag, _)) if own == tag => vec![fields.clone()],
            (Shape::Exactly(own), Shape::Exactly(value)) if own == value => vec![Vec::new()],
            _ => Vec::new(),
        }
    }
}

/// The outermost shapes that cover a type. `Any` stands for values that no pattern names.
fn heads(ty: &Type) -> Vec<Shape> {
    let numbers = |low, high| (low..=high).map(|number| Shape::Exactly(Value::Int(number))).collect();
    match ty {
        Type::Data(data) => data
            .variants
            .iter()
            .enumerate()
            .map(|(tag, variant)| Shape::Variant(tag, vec![Shape::Any; variant.fields.len()]))
            .collect(),
        Type::Bool => numbers(0, 1),
        Type::Range(bounds) if bounds.ends.given().1.is_some_and(|high| high.abs_diff(bounds.ends.given().0) < 256) => {
            numbers(bounds.ends.given().0, bounds.ends.given().1.unwrap_or(0))
        }
        _ => vec![Shape::Any],
    }
}

/// The question is NP-complete, so the search has a budget.
pub struct OutOfBudget;

/// The head of some value that `row` matches and no earlier row does.
fn useful(
    earlier: &[Vec<Shape>],
    row: &[Shape],
    types: &[&Type],
    budget: &mut usize,
) -> Result<Option<Shape>, OutOfBudget> {
    *budget = budget.checked_sub((1 + earlier.len()) * (1 + row.len())).ok_or(OutOfBudget)?;
    let Some(first) = row.first() else { return Ok(earlier.is_empty().then_some(Shape::Any)) };
    let candidates = match first {
        Shape::Any if earlier.iter().all(|other| matches!(other[0], Shape::Any)) => vec![Shape::Any],
        Shape::Any => heads(types[0]),
        Shape::Or(choices) => choices.clone(),
        _ => vec![first.clone()],
    };
    for head in candidates {
        let found = if let Shape::Or(_) = head {
            useful(earlier, &[std::slice::from_ref(&head), &row[1..]].concat(), types, budget)?
        } else {
            let narrow = |first: &Shape, rest: &[Shape]| {
                first.specialize(&head).into_iter().map(|fields| [&fields, rest].concat()).collect::<Vec<_>>()
            };
            let fields = if let Shape::Variant(tag, _) = head { types[0].fields(tag) } else { &[] };
            let types: Vec<&Type> = fields.iter().chain(types[1..].iter().copied()).collect();
            let earlier: Vec<_> = earlier.iter().flat_map(|other| narrow(&other[0], &other[1..])).collect();
            useful(&earlier, &narrow(&head, &row[1..]).concat(), &types, budget)?
        };
        if found.is_some() {
            return Ok(Some(head));
        }
    }
    Ok(None)
}

/// A pattern, as text, for something that `pattern` matches and none of the `earlier` ones do.
pub fn uncovered<'p>(
    earlier: impl IntoIterator<Item = &'p Pattern>,
    pattern: &Pattern,
    ty: &Type,
) -> Result<Option<String>, OutOfBudget> {
    let earlier: Vec<_> = earlier.into_iter().map(|pattern| vec![Shape::of(pattern)]).collect();
    Ok(useful(&earlier, &[Shape::of(pattern)], &[ty], &mut 100_000)?.map(|head| match head {
        Shape::Variant(tag, _) if ty.variants().len() > 1 => ty.variants()[tag].name.clone(),
        Shape::Exactly(value) => value.show(ty),
        _ => "_".into(),
    }))
}
