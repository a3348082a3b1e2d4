//! States like a counterexample that fail the same induction. A clause that rules them all out has found the cause.

use crate::eval::bytes;
use crate::load::Loaded;
use crate::model::{BEHAVIOR, LIVE, STATUS, Storage, Type, Value};
use crate::prove::refute::Inductive;
use crate::semantics::{Mail, State};
use crate::smt::Goal;
use itertools::Itertools;

const TRIES: usize = 600;
const COUNT: usize = 40;

/// Adds 1 to every variable's and message's number from `least` on, which keeps their order.
fn renumber(model: &crate::model::Model, state: &mut State, least: i64) {
    let change = |number: i64, ty: &Type| number.saturating_add((matches!(ty, Type::Int) && number >= least).into());
    for instance in 0..state.locals.len() {
        let (declared, Some(mut fields)) = (&model.actor_of(instance).fields, state.fields(model, instance)) else {
            continue;
        };
        for (value, field) in
            fields.iter_mut().zip(declared).skip(BEHAVIOR).filter(|(_, field)| field.storage != Storage::Let)
        {
            *value = value.mapped(&field.ty, &change);
        }
        state.locals[instance] = bytes::of(declared.iter().map(|field| &field.ty).zip(&fields));
    }
    state
        .mail
        .iter_mut()
        .for_each(|mail| mail.message = bytes::mapped([&model.message].into_iter(), &mail.message, &change));
}

/// Takes a variable or a message from a reachable state, leaves a message out or gives it other ends, or renumbers.
fn mutated(model: &Loaded, state: &State, donor: &State, rng: &mut fastrand::Rng) -> Option<State> {
    let typed = &model.typed;
    let mut state = state.clone();
    match rng.u8(..24) {
        0..4 => _ = state.mail.remove(rng.choice(0..state.mail.len())?),
        4..6 => state.mail.push(rng.choice(&donor.mail)?.clone()),
        6..9 => {
            let at = rng.choice(0..state.mail.len())?;
            let Mail { sender, receiver, .. } = &mut state.mail[at];
            let end = if rng.bool() { sender } else { receiver };
            *end = rng.choice(typed.actor_of(*end).instances())?;
        }
        9 => renumber(typed, &mut state, rng.i64(-3..2)),
        _ => {
            let instance = rng.choice(0..state.locals.len())?;
            let declared = &typed.actor_of(instance).fields;
            let mut fields = state.fields(typed, instance)?;
            let free =
                (BEHAVIOR..fields.len()).filter(|&field| field == BEHAVIOR || declared[field].storage != Storage::Let);
            let field = rng.choice(free.collect_vec())?;
            fields[field] = donor.fields(typed, instance)?.swap_remove(field);
            state.locals[instance] = bytes::of(declared.iter().map(|field| &field.ty).zip(&fields));
        }
    }
    state.sort_mail(typed);
    let is_live = |instance| state.fields(typed, instance).is_some_and(|fields| fields[STATUS] == Value::Int(LIVE));
    let is_sound = state.mail.iter().all(|mail| is_live(mail.receiver) && !state.locals[mail.sender].is_empty());
    let mut in_sets = state.mail.iter().filter(|mail| typed.link(mail.sender, mail.receiver).is_set());
    (is_sound && in_sets.all_unique()).then_some(state)
}

/// The state itself comes first.
pub fn of(model: &Loaded, first: &State, goal: Goal, assumed: &[usize], donors: &[State]) -> Vec<State> {
    let mut found = vec![first.clone()];
    let mut now = first.clone();
    let mut rng = fastrand::Rng::with_seed(0);
    let Some(inductive) = Inductive::new(model, goal, assumed) else { return found };
    let mut replayer = inductive.replayer(&Default::default());
    for tries in 1..=TRIES {
        let next = rng.choice(donors).and_then(|donor| mutated(model, &now, donor, &mut rng));
        now = next.filter(|next| inductive.breaking_step(&mut replayer, next, None).is_some()).unwrap_or(now);
        found.extend((tries % (TRIES / COUNT) == 0).then(|| now.clone()));
    }
    found.into_iter().unique().collect()
}
