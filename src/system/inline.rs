//! A plain state machine never meets a local state twice, so tables would only cost. Its variables go straight
//! into the key instead, one field for each number in their encoding, and each step is evaluated.

use super::{Miss, Move, Moves, Place, System};
use crate::eval::{Branch, Ending, Heap, Stimulus, Word, bytes};
use crate::limits::GaveUp;
use crate::model::{Fairness, Feature, Model, StmtKind, Type};
use crate::semantics::StepKind;

impl System<'_> {
    fn is_plain(model: &Model) -> bool {
        use Feature::*;
        // With no sends, the links do not matter.
        let known = [Action, Handler, Fifo, Mailbox, Unordered, Loss, Duplication, Capacity];
        let acts = |stmt: &StmtKind| matches!(stmt, StmtKind::Send(..) | StmtKind::Stop);
        model.instances.len() == 1
            && model.actors.len() == 1
            && model.actors[0].behaviors.is_empty()
            && model.facts.unknown_feature(&known).is_none()
            && model.find_stmt(acts).is_none()
    }

    /// Does without tables if the model allows. Moves then do not say which step they are.
    pub fn prefer_inline(&mut self) {
        self.inline = Self::is_plain(self.model).then(|| vec![Vec::new(); self.model.actors[0].fields.len()]);
    }

    pub fn is_inline(&self) -> bool {
        self.inline.is_some()
    }

    pub(super) fn make_room(&mut self, variable: usize, position: usize, value: u64) {
        let Some(fields) = self.inline.as_mut().map(|variables| &mut variables[variable]) else { return };
        // Every widening rewrites the store, so a long collection grows by an eighth at a time.
        let grows = fields.get(position).is_none_or(|&field| self.layout.places[field].mask == 0);
        let last = position + if grows { position / 8 } else { 0 };
        while fields.len() <= last {
            fields.push(self.layout.add_field());
        }
        fields[position..=last].iter().for_each(|&field| self.layout.admit(field, value));
    }

    /// Gives the variables in a key, in turn.
    pub fn inline_reader(&self, key: &[u64]) -> impl FnMut(&mut Heap, usize, &Type) -> Word {
        let variables = self.inline.as_deref().unwrap_or_default();
        move |heap, variable, ty| {
            let mut fields = variables[variable].iter();
            heap.decode(ty, &mut || fields.next().map_or(0, |&field| self.layout.places[field].get(key)))
        }
    }

    pub(super) fn encode_inline(&mut self, mut state: &[u8]) -> Vec<u64> {
        let mut heap = Heap::default();
        let mut fields = Vec::new();
        for (variable, field) in self.model.actors[0].fields.iter().enumerate() {
            let before = state;
            let mut position = 0;
            heap.read(&field.ty, &mut state);
            let mut tokens = &before[..before.len() - state.len()];
            while !tokens.is_empty() && !self.omitted[0][variable] {
                let token = bytes::take(&mut tokens);
                self.make_room(variable, position, token);
                fields.resize(self.layout.places.len(), 0);
                fields[self.inline.as_deref().unwrap_or_default()[variable][position]] = token;
                position += 1;
            }
        }
        fields
    }

    pub(super) fn expand_inline(&self, variables: &[Vec<usize>], key: &[u64], out: &mut Moves) -> Result<(), GaveUp> {
        let model = self.model;
        let places = &self.layout.places;
        let report = |branch: Branch| {
            let rule = branch.rule.unwrap_or_default();
            let is_fair = model.rules[rule].fairness() != Some(Fairness::Plain);
            let mut made = Move { is_fair, seen: u64::MAX, ..Move::new(StepKind::Action, 0, None) };
            let next = Moves::draft(&mut out.keys, out.list.len(), key);
            out.ran[rule] = true;
            branch.effects.arms.iter().for_each(|&site| out.ran[site as usize] = true);
            if let Ending::Failed(failure) = branch.ending {
                return out.list.push(Move { is_dead_end: true, fails: Some(failure.check), ..made });
            }
            for (variable, (before, &after)) in branch.before.iter().zip(branch.after).enumerate() {
                if *before == after || self.omitted[0][variable] {
                    continue;
                }
                let fields = &variables[variable];
                let mut position = 0;
                branch.heap.encode(&model.actors[0].fields[variable].ty, after, &mut |value| {
                    let place = fields.get(position).map_or(Place::default(), |&field| places[field]);
                    if value > place.mask {
                        out.misses.push(Miss::Room { variable: variable as u32, position: position as u32, value });
                    }
                    place.set(next, value & place.mask);
                    position += 1;
                });
                fields.iter().skip(position).for_each(|&field| places[field].set(next, 0u32));
            }
            made.changes = key.iter().zip(next).any(|(a, b)| a != b);
            made.is_loop = !made.changes;
            if made.changes || out.wanted.loops {
                out.list.push(made);
            }
        };
        self.with_interpreter(|interpreter| {
            interpreter.run(0, self.inline_reader(key), &[], Stimulus::Actions { idle: false }, report)
        })
        .map(drop)
    }
}
