//! What a proof is about, in words. Whatever depends on a param that stands for any value is given by its definition.

use crate::load::Loaded;
use crate::model::{Constant, Formula, Params};
use itertools::Itertools;

/// A param's definition, if its value varies with the `open` ones.
pub fn definition(model: &Loaded, open: &Params, param: &Constant) -> Option<String> {
    param.value.fixed(open).is_none().then(|| model.sources.quote(param.definition.expr.span))
}

/// The params for which a proof holds, as in `all N >= 1, Q = N / 2 + 1`.
pub fn of(model: &Loaded, open: &Params) -> String {
    let describe = |param: &Constant, condition: Option<&Formula>| {
        let name = &param.name;
        // The `where` of a param that is not open can still narrow those that are.
        let narrows = |condition: &&Formula| Params::under(&model.typed.functions, &condition.expr).meets(open);
        let condition = condition.filter(narrows).map(|condition| model.sources.quote(condition.expr.span));
        let subject = match definition(model, open, param) {
            _ if open.contains(name) => format!("all {name}"),
            Some(definition) => format!("{name} = {definition}"),
            None => format!("{name} = {}", param.value.given().show(&param.definition.expr.ty)),
        };
        match condition {
            Some(text) if open.contains(name) && text.starts_with(&format!("{name} ")) => format!("all {text}"),
            Some(text) => format!("{subject} where {text}"),
            None => subject,
        }
    };
    model.typed.params.iter().map(|(param, condition)| describe(param, condition.as_ref())).join(", ")
}
