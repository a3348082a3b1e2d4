//! Canonical forms against renaming by value.

use super::{Search, Space};
use crate::eval::bytes;
use crate::limits::Budget;
use crate::load::{Loaded, Settings};
use crate::model::{Model, Value};
use crate::reduce::{Reduction, Renaming, Symmetry};
use crate::semantics::{State, Stepper, Transition};
use crate::system::{System, some_initial_states};
use itertools::Itertools;

/// Its states are arbitrary graphs, the hard case for colour refinement.
const GRAPHS: &str = "network unordered
    message Link(peer: Node)
    actor Node[4] {
      var next: Set<Node> = {}
      action point(other in Node) when next.len() < 2 { next += {other} }
      action forget { next = {} }
      action tell(other in Node) when other in next { next -= {other}; send Link(self) to other }
      on Link(peer) { next = {peer} }
    }";

fn renamed(model: &Model, renaming: &Renaming, state: &State) -> State {
    let mut image = state.clone();
    for instance in 0..state.locals.len() {
        let types = model.actor_of(instance).fields.iter().map(|field| &field.ty);
        let values = state.fields(model, instance).unwrap();
        let values: Vec<Value> =
            values.iter().zip(types.clone()).map(|(value, ty)| renaming.value(value, ty)).collect();
        image.locals[renaming.instance(model, instance)] = bytes::of(types.zip(&values));
    }
    image.mail = state.mail.iter().map(|mail| renaming.mail(model, mail)).collect();
    image.sort_mail(model);
    image
}

#[test]
fn a_canonical_form_is_a_renaming_of_its_state_and_the_same_for_all_its_renamings() {
    let model = Loaded::parse("graphs.act", GRAPHS, &Settings::default()).unwrap();
    let model = &*model.typed;
    let budget = Budget::default();
    let system = System::new(model, budget.clone());
    let uses = |reduction| reduction == Reduction::Symmetry;
    let mut search =
        Search::new(Space::new(system, &[], true, Default::default(), &Symmetry::of(model, &[]), uses), None, u64::MAX);
    let mut worker = search.space.worker(false);
    let mut form = |state: &State| {
        let key = search.key_for(state, &mut worker).unwrap();
        search.space.system.decode(&key)
    };
    let sort = model.actors[model.instances[0]].sort.id;
    let renaming = |images| {
        let mut renaming = Renaming(vec![Vec::new(); model.sorts.len()]);
        renaming.0[sort] = images;
        renaming
    };
    let renamings = (0..4).permutations(4).map(renaming).collect_vec();
    let mut stepper = Stepper::new(model, budget.clone());
    let mut state = some_initial_states(model, &budget, 1, 0).unwrap()[0].state().unwrap().clone();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let orbit = renamings.iter().map(|renaming| renamed(model, renaming, &state)).collect_vec();
        let forms = orbit.iter().map(&mut form).unique().collect_vec();
        assert!(forms.len() == 1 && orbit.contains(&forms[0]), "{state:?}");
        let steps = stepper.transitions(&state).unwrap();
        state = rng.choice(steps.iter().filter_map(Transition::state).collect_vec()).unwrap().clone();
    }
}
