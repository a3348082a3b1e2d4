//! The tables against the plain stepper, and their parts against plain data.

use super::channel::{Channel, Letter, Sent};
use super::{Layout, LetterId, System, initial_states};
use crate::limits::Budget;
use crate::load::{Loaded, Settings};
use crate::model::Model;
use crate::semantics::{State, Stepper, Target, Transition};
use fastrand::Rng;
use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

const STATES_PER_MODEL: usize = 60;
const MAX_STARTS: usize = 500;

const NETWORKS: [&str; 14] = [
    "fifo within 1",
    "unordered lossy at most 1 within 2",
    "mailbox lossy at most 1 capacity 2",
    "unordered lossy at most 2 duplicating",
    "fifo",
    "fifo capacity 1",
    "fifo lossy capacity 1",
    "fifo duplicating",
    "mailbox",
    "mailbox lossy capacity 2",
    "unordered",
    "unordered capacity 1",
    "unordered duplicating",
    "unordered lossy duplicating capacity 2",
];

/// The steps as a set, without what only the stepper knows.
fn comparable(steps: &[Transition]) -> BTreeSet<String> {
    let shown = |step: &Transition| format!("{:?}", Transition { lost: Vec::new(), sites: Vec::new(), ..step.clone() });
    steps.iter().map(shown).collect()
}

/// Says how many states were compared.
fn compare(name: &str, model: &Model) -> usize {
    let budget = Budget::default();
    let mut stepper = Stepper::new(model, budget.clone());
    let gather = |starts: &mut Vec<Target>, start| {
        starts.push(start);
        if starts.len() < MAX_STARTS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let mut by_tables = Vec::new();
    let mut by_value = Vec::new();
    let listed = initial_states(model, &budget, |start| gather(&mut by_tables, start));
    if listed.is_err() || by_tables.len() == MAX_STARTS {
        return 0;
    }
    stepper.starts(None, |start, _| gather(&mut by_value, start)).unwrap();
    let set = |starts: &[Target]| starts.iter().map(|start| format!("{start:?}")).collect::<BTreeSet<_>>();
    assert_eq!(set(&by_tables), set(&by_value), "the starts of {name}");

    let mut system = System::new(model, budget);
    let mut states: IndexSet<State> = by_value.iter().filter_map(Target::state).cloned().collect();
    let mut rng = Rng::with_seed(1);
    let mut done = 0;
    while done < states.len().min(STATES_PER_MODEL) {
        // Mostly a recent one, to get deep.
        states.swap_indices(done, rng.usize(states.len().saturating_sub(4).max(done)..states.len()));
        let Ok(steps) = stepper.transitions(&states[done]) else { break };
        let found = system.transitions(&states[done]).unwrap();
        assert_eq!(comparable(&found), comparable(&steps), "{name}, in {:?}", states[done]);
        states.extend(steps.iter().filter_map(Transition::state).cloned());
        done += 1;
    }
    done
}

#[test]
fn the_tables_give_the_steps_of_the_plain_stepper_on_every_kind_of_link() {
    let entries = ["tests/cases", "models"].into_iter().flat_map(walkdir::WalkDir::new);
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "act"));
    let jobs = paths.cartesian_product(NETWORKS).collect_vec();
    let compared = jobs.par_iter().map(|(path, network)| {
        let settings = Settings { network: Some(network.to_string()), ..Settings::default() };
        let Ok(model) = Loaded::read(path, &settings) else { return 0 };
        if model.typed.code().filter_map(|node| node.expr()).any(|e| e.is_infinite()) {
            return 0;
        }
        crate::source::with_stack(|| compare(&format!("{} on {network}", path.display()), &model.typed))
    });
    let compared: usize = compared.sum();
    assert!(compared > 10_000, "only {compared} states");
}

#[test]
fn keys_keep_their_fields_as_a_layout_widens() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut layout = Layout::new(0);
        let mut values: Vec<u64> = Vec::new();
        let mut key = layout.pack(&values);
        for _ in 0..40 {
            let older = layout.clone();
            if values.is_empty() || rng.bool() {
                layout.add_field();
                values.push(0);
            }
            let field = rng.usize(..values.len());
            let value = rng.u64(..) >> rng.u32(..64);
            layout.admit(field, value);
            layout.settle();
            let mut moved = vec![0; layout.words];
            for (from, to) in layout.moves_from(&older) {
                to.set(&mut moved, from.get(&key));
            }
            assert_eq!(moved, layout.pack(&values), "seed {seed}");
            values[field] = value;
            layout.places[field].set(&mut moved, value);
            assert_eq!(layout.places.iter().map(|place| place.get(&moved)).collect_vec(), values, "seed {seed}");
            key = moved;
        }
    }
}

#[test]
fn a_channel_gives_equal_contents_one_id() {
    for (network, is_ordered) in [("fifo", true), ("unordered", false)] {
        let model =
            Loaded::parse("link.act", &format!("network {network}\nactor A {{ }}"), &Settings::default()).unwrap();
        let mut channel = Channel::new(0, Some(0), 0, model.typed.link(0, 0).clone());
        let letters =
            (0..3).map(|id| Letter { id: LetterId::new(id), sender: 0, reliable: false, age: 0 }).collect_vec();
        let mut rng = Rng::with_seed(1);
        let mut plain: Vec<usize> = Vec::new();
        let mut id = 0;
        let mut seen = BTreeSet::new();
        for _ in 0..5000 {
            if plain.len() < rng.usize(1..7) {
                let sent = rng.usize(..letters.len());
                let burst = channel.burst(true, [letters[sent].id].into_iter());
                channel.fill_send(id, burst, &letters);
                let Sent::Gives(after) = channel.after_send(id, burst) else { panic!("there is no capacity") };
                id = after;
                plain.push(sent);
            } else {
                let run = rng.usize(..channel.runs(id).len());
                plain.remove(channel.runs(id)[..run].iter().map(|run| run.count as usize).sum());
                channel.fill_rest(id, run as u32);
                id = channel.rest(super::ChannelId::new(0), id, run, &mut Vec::new()).unwrap();
            }
            if !is_ordered {
                plain.sort_unstable();
            }
            assert_eq!(channel.letters(id).map(|letter| letter.id.index()).collect_vec(), plain);
            seen.insert((plain.clone(), id));
        }
        assert!(seen.len() > 50 && seen.iter().map(|(plain, _)| plain).all_unique(), "{network}");
    }
}
