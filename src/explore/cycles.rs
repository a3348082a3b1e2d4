//! The cycle condition of partial-order reduction: no step may be put off all the way round a cycle.

use super::store::StateId;
use rustc_hash::FxHashMap;

/// Some states on every cycle of these edges: the sources of a depth-first search's back edges.
/// The edges of one source lie side by side.
pub fn breakers(edges: Vec<(StateId, StateId)>) -> Vec<StateId> {
    let mut unvisited = FxHashMap::default();
    let mut on_path = fixedbitset::FixedBitSet::new();
    unvisited.extend(edges.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, own)));
    let mut found = Vec::new();
    let mut path = Vec::new();
    for &(root, _) in &edges {
        let mut next = Some(root);
        loop {
            if let Some((state, own)) = next.take().and_then(|state| unvisited.remove_entry(&state)) {
                on_path.grow_and_insert(state as usize);
                // A state that takes all its moves needs no more thought, wherever they lead.
                let closes = own.iter().any(|edge| on_path.contains(edge.1 as usize));
                found.extend(closes.then_some(state));
                path.push((state, if closes { &[] } else { own }.iter()));
            }
            let Some((state, rest)) = path.last_mut() else { break };
            next = rest.next().map(|edge| edge.1);
            if next.is_none() {
                on_path.remove(*state as usize);
                path.pop();
            }
        }
    }
    found
}
