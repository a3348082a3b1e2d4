//! Dead messages: those whose delivery does nothing, in every local state that their receiver can still reach.
//!
//! A message that does nothing now is taken to be dead, unless that guess has failed before for its kind in the
//! receiver's control state. [`Dead::validate`] then follows each guess along all steps seen, under every renaming.

use super::Gap;
use super::control::Controls;
use super::rename::Renaming;
use crate::eval::bytes;
use crate::limits::GaveUp;
use crate::system::{ChannelId, LetterId, Miss, Status, System};
use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// An instance, a local state and a letter.
pub type Offer = (usize, u32, LetterId);

/// Of the letters offered in one local state: those looked at, and those that do nothing there.
#[derive(Clone, Default)]
struct Reactions {
    known: FixedBitSet,
    inert: FixedBitSet,
    /// Those that were deleted here, or on the way here.
    deleted: FixedBitSet,
}

pub struct Dead {
    reactions: Vec<Vec<Reactions>>,
    /// The kind of each instance's letters.
    tags: Vec<Vec<usize>>,
    /// Control states, each with a kind of message that may come alive again after it.
    refuted: FxHashSet<(usize, usize)>,
    generators: Vec<Renaming>,
    /// What each generator makes of an instance's local states and letters.
    renamed_locals: FxHashMap<(usize, usize, u32), (usize, u32)>,
    renamed_letters: FxHashMap<(usize, usize, LetterId), LetterId>,
    /// How many offers have been evaluated.
    pub work: u64,
}

pub enum Validity {
    Valid,
    /// Some guess was wrong, and will not be made again.
    Refuted,
    TooCostly,
}

impl Dead {
    pub fn new(system: &System, generators: Vec<Renaming>) -> Dead {
        let reactions = vec![Vec::new(); system.actors().end];
        let tags = vec![Vec::new(); system.actors().end];
        Dead {
            reactions,
            tags,
            refuted: FxHashSet::default(),
            generators,
            renamed_locals: FxHashMap::default(),
            renamed_letters: FxHashMap::default(),
            work: 0,
        }
    }

    pub fn update(&mut self, system: &System) {
        for instance in system.actors() {
            self.reactions[instance].resize_with(system.locals(instance).len(), Reactions::default);
            let new = &system.letters(instance)[self.tags[instance].len()..];
            let tag = |id| bytes::value(&system.model().message, system.message(instance, id)).tag();
            self.tags[instance].extend(new.iter().map(|letter| tag(letter.id)));
        }
    }

    fn is_trusted(&self, controls: &Controls, (instance, local, letter): Offer) -> bool {
        !self.refuted.contains(&(controls.of(instance, local), self.tags[instance][letter.index()]))
    }

    /// Evaluates offers, and marks those that are taken to be dead.
    pub fn look_at(&mut self, system: &System, controls: &Controls, offers: &[Offer]) -> Result<(), GaveUp> {
        let is_inert = |&(instance, local, letter): &Offer| {
            let reactions = &self.reactions[instance][local as usize];
            if reactions.known.contains(letter.index()) {
                Ok(reactions.inert.contains(letter.index()))
            } else {
                system.does_nothing(instance, local, letter)
            }
        };
        let inert: Vec<bool> = offers.par_iter().with_min_len(64).map(is_inert).collect::<Result<_, _>>()?;
        self.work += offers.len() as u64;
        for (&offer @ (instance, local, letter), is_inert) in offers.iter().zip(inert) {
            let is_trusted = self.is_trusted(controls, offer);
            let reactions = &mut self.reactions[instance][local as usize];
            reactions.known.grow_and_insert(letter.index());
            reactions.inert.extend(is_inert.then_some(letter.index()));
            reactions.deleted.extend((is_inert && is_trusted).then_some(letter.index()));
        }
        Ok(())
    }

    /// Deletes the dead messages from a key, looking only where it differs from a `parent` that has none.
    /// Returns how many it deleted. It is finished only if it adds no miss and no gap.
    #[inline]
    pub fn delete(
        &self,
        system: &System,
        key: &mut [u64],
        parent: Option<&[u64]>,
        misses: &mut Vec<Miss>,
        gaps: &mut Vec<Gap>,
    ) -> u32 {
        let mut count = 0;
        for (id, channel) in system.channels().iter().enumerate() {
            let mut queue = system.id(key, channel.field);
            let local = system.id(key, channel.receiver);
            if queue == 0
                || parent.is_some_and(|parent| {
                    system.id(parent, channel.field) == queue && system.id(parent, channel.receiver) == local
                })
            {
                continue;
            }
            let reactions = &self.reactions[channel.receiver][local as usize];
            let unknown = channel.runs(queue).iter().filter(|run| !reactions.known.contains(run.letter.id.index()));
            gaps.extend(unknown.map(|run| Gap::Offer((channel.receiver, local, run.letter.id))));
            while let Some(run) =
                channel.runs(queue).iter().position(|run| reactions.deleted.contains(run.letter.id.index()))
            {
                let Some(rest) = channel.rest(ChannelId::new(id), queue, run, misses) else { break };
                queue = rest;
                count = count + 1;
            }
            system.layout().places[channel.field].set(key, queue);
        }
        count
    }

    /// Makes sure that whatever is deleted in one local state would be deleted in all that follow it.
    pub fn validate(&mut self, system: &mut System, controls: &mut Controls, budget: u64) -> Result<Validity, GaveUp> {
        let mut validity = Validity::Valid;
        let is_live = |system: &System, instance: usize, local: u32| {
            system.locals(instance)[local as usize].status == Status::Live
        };
        let steps = system.steps().iter().map(|step| (step.instance(), step.from, step.to));
        let mut steps: Vec<_> = steps
            .filter(|&(instance, from, to)| {
                instance < system.actors().end && from != to && is_live(system, instance, to)
            })
            .collect();
        steps.sort_unstable();
        steps.dedup();
        loop {
            let mut offers = self.renamed_offers(system, controls);
            let mut refuted = Vec::new();
            for &(instance, from, to) in &steps {
                let before = &self.reactions[instance][from as usize];
                let after = &self.reactions[instance][to as usize];
                for letter in before.deleted.difference(&after.deleted) {
                    match after.known.contains(letter) {
                        true => refuted.push((controls.of(instance, from), self.tags[instance][letter])),
                        false => offers.push((instance, to, LetterId::new(letter))),
                    }
                }
            }
            if !refuted.is_empty() {
                validity = Validity::Refuted;
                self.refuted.extend(refuted);
                self.forget_refuted(controls);
                continue;
            }
            offers.sort_unstable();
            offers.dedup();
            if offers.is_empty() {
                return Ok(validity);
            }
            if self.work + offers.len() as u64 > budget {
                return Ok(Validity::TooCostly);
            }
            self.look_at(system, controls, &offers)?;
        }
    }

    fn forget_refuted(&mut self, controls: &Controls) {
        for instance in 0..self.reactions.len() {
            for local in 0..self.reactions[instance].len() {
                let deleted = self.reactions[instance][local]
                    .deleted
                    .ones()
                    .filter(|&letter| self.is_trusted(controls, (instance, local as u32, LetterId::new(letter))));
                self.reactions[instance][local].deleted = deleted.collect();
            }
        }
    }

    /// The search sees only one naming of each state, so a guess must be followed under all the others.
    fn renamed_offers(&mut self, system: &mut System, controls: &mut Controls) -> Vec<Offer> {
        let mut offers = Vec::new();
        for (number, renaming) in self.generators.iter().enumerate() {
            for (instance, reactions) in self.reactions.iter().enumerate() {
                for (local, reactions) in (0..).zip(reactions).filter(|(_, reactions)| !reactions.deleted.is_clear()) {
                    let &mut (image, image_local) =
                        self.renamed_locals.entry((number, instance, local)).or_insert_with(|| {
                            let (image, state) = renaming.local(system, instance, local);
                            (image, system.intern_local(image, &state))
                        });
                    for letter in reactions.deleted.ones().map(LetterId::new) {
                        let &mut letter = self.renamed_letters.entry((number, instance, letter)).or_insert_with(|| {
                            let mail = renaming.mail(system.model(), &system.mail(instance, letter));
                            system.letter(mail.sender, mail.receiver, &mail.message).id
                        });
                        let is_known = self.reactions[image]
                            .get(image_local as usize)
                            .is_some_and(|there| there.known.contains(letter.index()));
                        offers.extend((!is_known).then_some((image, image_local, letter)));
                    }
                }
            }
        }
        controls.update(system);
        self.update(system);
        offers
    }
}
