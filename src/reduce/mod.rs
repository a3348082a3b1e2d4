//! Reductions: layers that make the searched graph smaller, and change no verdict.

mod canon;
mod conditions;
mod cone;
mod control;
mod dead;

mod loops;
mod por;
mod rename;
mod symmetry;

pub use conditions::obstacle;
pub use cone::outside_cone;
pub use dead::Validity;

pub use symmetry::Symmetry;

use crate::limits::GaveUp;
use crate::observe::Observer;
use crate::source::Span;
use crate::system::{Miss, Moves, System};
pub use rename::{Permutation, Renaming};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reduction {
    Por,
    Symmetry,
    DeadMessages,
    Drops,
    Cone,
    Covering,
    /// Only together with covering.
    EagerSends,
}

impl Reduction {
    pub const ALL: [Reduction; 7] =
        [Self::Por, Self::Symmetry, Self::DeadMessages, Self::Drops, Self::Cone, Self::Covering, Self::EagerSends];

    /// Those that can make a trace longer.
    pub const REORDERING: [Reduction; 4] = [Self::Por, Self::DeadMessages, Self::Covering, Self::EagerSends];

    pub fn name(self) -> &'static str {
        match self {
            Self::Por => "por",
            Self::Symmetry => "symmetry",
            Self::DeadMessages => "dead-messages",
            Self::Drops => "needless-drops",
            Self::Cone => "cone-of-influence",
            Self::Covering => "covering",
            Self::EagerSends => "eager-sends",
        }
    }
}

/// Why a reduction is off.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub text: String,
    pub span: Option<Span>,
}

impl Obstacle {
    pub fn at(span: Span, text: impl Into<String>) -> Obstacle {
        Obstacle { text: text.into(), span: Some(span) }
    }

    pub fn plain(text: impl Into<String>) -> Obstacle {
        Obstacle { text: text.into(), span: None }
    }
}

/// Something that a reduction needs, and its tables lack.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Gap {
    Offer(dead::Offer),
    Renamed { field: usize, id: u32, renaming: Renaming },
}

/// The reductions that work on keys and moves. Each can be taken off.
pub struct Reducer {
    controls: control::Controls,
    por: Option<por::Por>,
    dead: Option<dead::Dead>,
    canon: Option<canon::Canon>,
    covering: bool,
    eager_sends: bool,
    /// Whether eager sends have had to give up on some state.
    is_flooded: AtomicBool,
    /// Whether those that reorder are in use. They learn even while they are not.
    reorders: bool,
}

/// One thread's scratch space.
#[derive(Default)]
pub struct Scratch {
    pub gaps: Vec<Gap>,
    disturbed: Vec<usize>,
    por: por::Scratch,
    canon: canon::Scratch,
}

/// What a [`Reducer`] is to do.
pub struct Layers<'a> {
    pub symmetry: &'a Symmetry,
    pub is_temporal: bool,
    /// For partial-order reduction: the probes that see the order of steps.
    pub visible: Option<Vec<usize>>,
    pub dead_messages: bool,
    pub covering: bool,
    pub eager_sends: bool,
}

impl Reducer {
    pub fn new(system: &System, observer: &Observer, layers: Layers) -> Reducer {
        let model = system.model();
        let symmetry = layers.symmetry;
        let generators = || {
            let parts =
                model.sorts.iter().flat_map(|sort| symmetry.parts(sort).into_iter().map(move |part| (sort, part)));
            parts.flat_map(|(sort, part)| Renaming::generators(model, sort, part)).collect()
        };
        let form = match layers {
            Layers { is_temporal: true, .. } => canon::Form::Exact,
            Layers { covering: true, .. } => canon::Form::LocalsFirst,
            _ => canon::Form::Quick,
        };
        Reducer {
            controls: control::Controls::new(system, symmetry),
            por: layers.visible.map(|visible| por::Por::new(system, observer, visible)),
            dead: layers.dead_messages.then(|| dead::Dead::new(system, generators())),
            canon: symmetry.applies(model).then(|| canon::Canon::new(model, symmetry, form)),
            covering: layers.covering,
            eager_sends: layers.eager_sends,
            is_flooded: AtomicBool::new(false),
            reorders: false,
        }
    }

    pub fn remove(&mut self, reduction: Reduction) {
        self.por.take_if(|_| reduction == Reduction::Por);
        self.dead.take_if(|_| reduction == Reduction::DeadMessages);
        self.covering &= reduction != Reduction::Covering;
        self.eager_sends &= reduction != Reduction::EagerSends;
    }

    pub fn can_reorder(&self) -> bool {
        self.por.is_some() || self.dead.is_some() || self.covering
    }

    #[inline]
    pub fn covers(&self) -> bool {
        self.reorders && self.covering
    }

    #[inline]
    pub fn sends_eagerly(&self) -> bool {
        self.reorders && self.eager_sends
    }

    pub fn is_flooded(&self) -> bool {
        self.is_flooded.load(Relaxed)
    }

    #[inline]
    pub fn reorders(&self) -> bool {
        self.reorders
    }

    pub fn set_reordering(&mut self, on: bool) {
        self.reorders = on && self.can_reorder();
    }

    pub fn uses_symmetry(&self) -> bool {
        self.canon.is_some()
    }

    /// Whether a fact that partial-order reduction has relied on has changed since.
    pub fn is_stale(&self) -> bool {
        self.por.as_ref().is_some_and(|por| por.is_stale)
    }

    /// For a new search on the same tables, which has relied on nothing yet.
    pub fn start_again(&mut self) {
        self.por.iter_mut().for_each(por::Por::start_again);
    }

    /// Whether `normalize` can change a key.
    #[inline]
    pub fn normalizes(&self) -> bool {
        self.canon.is_some() || self.reorders && (self.dead.is_some() || self.eager_sends)
    }

    /// Enters the renamed contents that are lacking. The system must settle after this.
    pub fn intern(system: &mut System, gaps: &mut Vec<Gap>) {
        gaps.sort_unstable();
        gaps.dedup();
        for gap in gaps.iter() {
            if let Gap::Renamed { field, id, renaming } = gap {
                renaming.contents(system, *field, *id).intern(system);
            }
        }
    }

    /// Catches up with the system's tables, and fills the other gaps.
    pub fn update(&mut self, system: &System, observer: &Observer, gaps: &mut Vec<Gap>) -> Result<(), GaveUp> {
        self.canon.iter_mut().for_each(|canon| canon.update(system));
        if self.por.is_some() || self.dead.is_some() {
            self.controls.update(system);
        }
        self.por.iter_mut().for_each(|por| por.learn(system, observer, &self.controls));
        let offers: Vec<_> =
            gaps.drain(..).filter_map(|gap| if let Gap::Offer(offer) = gap { Some(offer) } else { None }).collect();
        self.dead.as_mut().map_or(Ok(()), |dead| {
            dead.update(system);
            dead.look_at(system, &self.controls, &offers)
        })
    }

    /// Follows up the guesses about dead messages. The system must settle after this.
    pub fn validate(&mut self, system: &mut System, budget: u64) -> Result<Validity, GaveUp> {
        self.dead.as_mut().map_or(Ok(Validity::Valid), |dead| dead.validate(system, &mut self.controls, budget))
    }

    /// The instances whose moves are enough in this state, if not all are needed.
    #[inline]
    pub fn ample(
        &self,
        system: &System,
        key: &[u64],
        moves: &Moves,
        is_taken: impl Fn(usize) -> bool,
        scratch: &mut Scratch,
    ) -> Option<por::Set> {
        self.por.as_ref().filter(|_| self.reorders)?.choose(
            system,
            &self.controls,
            key,
            moves,
            is_taken,
            &mut scratch.por,
        )
    }

    /// A move's target as `normalize` has just made it, but not renamed. The tables have all that this needs.
    pub fn without_dead(&self, system: &System, target: &[u64], source: &[u64]) -> Vec<u64> {
        let mut key = target.to_vec();
        let mut misses = Vec::new();
        let mut gaps = Vec::new();
        self.delete_dead(system, &mut key, Some(source), &mut misses, &mut gaps);
        assert!(misses.is_empty() && gaps.is_empty(), "the move has not been normalized");
        key
    }

    #[inline]
    fn delete_dead(
        &self,
        system: &System,
        key: &mut [u64],
        parent: Option<&[u64]>,
        misses: &mut Vec<Miss>,
        gaps: &mut Vec<Gap>,
    ) -> u32 {
        self.dead.as_ref().filter(|_| self.reorders).map_or(0, |dead| dead.delete(system, key, parent, misses, gaps))
    }

    /// Makes a key the one that is stored for it, and counts the messages deleted. It is finished only if it adds no miss and no gap.
    pub fn normalize(
        &self,
        system: &System,
        key: &mut [u64],
        parent: Option<&[u64]>,
        misses: &mut Vec<Miss>,
        scratch: &mut Scratch,
    ) -> u32 {
        let lacking = misses.len() + scratch.gaps.len();
        if self.sends_eagerly() {
            system.disturbed(key, parent, &mut scratch.disturbed);
            if system.send_eagerly(key, &mut scratch.disturbed, misses).is_err() {
                self.is_flooded.store(true, Relaxed);
            }
            if misses.len() + scratch.gaps.len() > lacking {
                return 0;
            }
        }
        let deleted = self.delete_dead(system, key, parent, misses, &mut scratch.gaps);
        let is_new = misses.len() + scratch.gaps.len() == lacking && !(self.covers() && parent == Some(key));
        if let Some(canon) = self.canon.as_ref().filter(|_| is_new) {
            canon.canonicalize(system, key, &mut scratch.canon, &mut scratch.gaps);
        }
        deleted
    }

    /// How `normalize` has just renamed a move's target. This and the next two are for exact forms.
    pub fn normalizing_permutation(
        &self,
        system: &System,
        target: &[u64],
        source: &[u64],
        scratch: &mut Scratch,
    ) -> Permutation {
        let Some(canon) = &self.canon else { return self.identity() };
        let mut key = self.without_dead(system, target, source);
        canon.canonicalize(system, &mut key, &mut scratch.canon, &mut scratch.gaps);
        assert!(scratch.gaps.is_empty(), "the move has not been normalized");
        scratch.canon.chosen()
    }

    pub fn identity(&self) -> Permutation {
        Permutation(self.canon.iter().flat_map(canon::Canon::names).collect())
    }

    pub fn renaming(&self, permutation: &Permutation) -> Renaming {
        self.canon.as_ref().map_or(Renaming(Vec::new()), |canon| canon.renaming(&permutation.0))
    }
}
