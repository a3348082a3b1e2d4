//! Between the encoder's states and the evaluator's.

use crate::eval::bytes;
use crate::model::Model;
use crate::semantics::{Mail, State};
use crate::smt::{Address, Snapshot};

pub fn state_of(model: &Model, snapshot: &Snapshot) -> State {
    let number = |(actor, index): Address| model.actors[actor].first_instance() + index;
    let mail = snapshot.mail.iter().map(|(sender, receiver, message)| {
        Mail::new(number(*sender), number(*receiver), bytes::of([(&model.message, message)]))
    });
    let mut state = State { mail: mail.collect(), ..State::blank(model) };
    for (address, values) in &snapshot.locals {
        let types = model.actors[address.0].fields.iter().map(|field| &field.ty);
        state.locals[number(*address)] = bytes::of(types.zip(values));
    }
    state.sort_mail(model);
    state
}

#[cfg(test)]
pub fn snapshot_of(model: &Model, state: &State) -> Snapshot {
    let address = |instance: usize| (model.instances[instance], model.index_of(instance));
    let local = |instance| Some((address(instance), state.fields(model, instance)?));
    let mail =
        |mail: &Mail| (address(mail.sender), address(mail.receiver), bytes::value(&model.message, &mail.message));
    Snapshot {
        locals: (0..state.locals.len()).filter_map(local).collect(),
        mail: state.mail.iter().map(mail).collect(),
    }
}
