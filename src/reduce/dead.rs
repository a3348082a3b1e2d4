//! Dead messages: those whose delivery does nothing, in every local state that their receiver can still reach.
//!
//! A message that does nothing now is taken to be dead, unless each [`Guess`] at why has failed before.
//! [`Dead::validate`] then follows each deletion along all steps seen, under every renaming.

use super::Gap;
use super::control::Controls;
use super::rename::Renaming;
use crate::eval::bytes;
use crate::limits::GaveUp;
use crate::model::{BEHAVIOR, Type, Value};
use crate::system::{ChannelId, LetterId, Miss, Status, System};
use fixedbitset::FixedBitSet;
use itertools::Itertools;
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

/// How many of a message's numbers, and of its receiver's, are compared.
const MAX_NUMBERS: usize = 6;

/// Why a kind of message that does nothing now may never do anything again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Guess {
    /// Its receiver is past the control states that have a use for it.
    TooLate { control: usize, tag: usize },
    /// One of its numbers, such as a term, is below one of its receiver's, which only grows.
    Stale { actor: usize, tag: usize, field: usize, variable: usize },
}

/// The integers among some values, and the lengths of the Seqs.
fn numbers<'t, 'v>(values: impl Iterator<Item = (&'t Type, &'v Value)>) -> Box<[i64]> {
    let number = |(ty, value): (&Type, &Value)| match ty {
        Type::Seq(_) => Some(value.items().len() as i64),
        _ => value.as_int().filter(|_| ty.is_int()),
    };
    values.filter_map(number).take(MAX_NUMBERS).collect()
}

pub struct Dead {
    reactions: Vec<Vec<Reactions>>,
    /// The kind and the numbers of each instance's letters.
    letters: Vec<Vec<(usize, Box<[i64]>)>>,
    /// The numbers of each instance's local states.
    locals: Vec<Vec<Box<[i64]>>>,
    actors: Vec<usize>,
    refuted: FxHashSet<Guess>,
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

        Dead {
            reactions,
            letters: vec![Vec::new(); system.actors().end],
            locals: vec![Vec::new(); system.actors().end],
            actors: system.model().instances.clone(),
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
            let message = &system.model().message;
            for letter in &system.letters(instance)[self.letters[instance].len()..] {
                let value = bytes::value(message, system.message(instance, letter.id));
                let own = numbers(message.fields(value.tag()).iter().zip(value.items()));
                self.letters[instance].push((value.tag(), own));
            }
            for local in self.locals[instance].len() as u32..system.locals(instance).len() as u32 {
                // Local state 0 has no values.
                let types = system.stored_types(instance).filter(|_| local > 0);
                let values = bytes::values(types.clone(), system.local_bytes(instance, local));
                self.locals[instance].push(numbers(types.zip(&values).skip(BEHAVIOR + 1)));
            }
        }
    }

    fn guesses(&self, controls: &Controls, (instance, local, letter): Offer) -> impl Iterator<Item = Guess> {
        let (tag, fields) = &self.letters[instance][letter.index()];
        let variables = self.locals[instance][local as usize].iter().enumerate();
        let pairs = fields.iter().enumerate().cartesian_product(variables).filter(|((_, field), (_, own))| field < own);
        let actor = self.actors[instance];
        let stale = pairs.map(move |((field, _), (variable, _))| Guess::Stale { actor, tag: *tag, field, variable });
        std::iter::once(Guess::TooLate { control: controls.of(instance, local), tag: *tag }).chain(stale)
    }

    fn is_trusted(&self, controls: &Controls, offer: Offer) -> bool {
        self.guesses(controls, offer).any(|guess| !self.refuted.contains(&guess))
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
        // A comparison is not why messages do nothing if it is true of one that does something.
        for (&offer, _) in offers.iter().zip(&inert).filter(|(_, is_inert)| !**is_inert) {
            let stale =
                self.guesses(controls, offer).filter(|guess| matches!(guess, Guess::Stale { .. })).collect_vec();
            self.refuted.extend(stale);
        }
        for (&offer @ (instance, local, letter), is_inert) in offers.iter().zip(inert) {
            let is_trusted = is_inert && self.is_trusted(controls, offer);
            let reactions = &mut self.reactions[instance][local as usize];
            reactions.known.grow_and_insert(letter.index());
            reactions.inert.extend(is_inert.then_some(letter.index()));
            reactions.deleted.extend(is_trusted.then_some(letter.index()));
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
                count += 1;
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
            let mut refuted = FxHashSet::default();
            for &(instance, from, to) in &steps {
                let before = &self.reactions[instance][from as usize];
                let after = &self.reactions[instance][to as usize];
                for letter in before.deleted.difference(&after.deleted) {
                    match after.known.contains(letter) {
                        true => refuted.extend(self.guesses(controls, (instance, from, LetterId::new(letter)))),
                        false => offers.push((instance, to, LetterId::new(letter))),
                    }
                }
            }
            if !refuted.is_empty() {
                validity = Validity::Refuted;
                tracing::debug!(guesses = refuted.len(), "some messages come alive again");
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
