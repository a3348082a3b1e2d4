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
pub use rename::Renaming;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reduction {
    Por,
    Symmetry,
    DeadMessages,
    Drops,
    Cone,
}

impl Reduction {
    pub const ALL: [Reduction; 5] = [Self::Por, Self::Symmetry, Self::DeadMessages, Self::Drops, Self::Cone];

    pub fn name(self) -> &'static str {
        ["por", "symmetry", "dead-messages", "needless-drops", "cone-of-influence"][self as usize]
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
    /// Whether `por` and `dead` are in use. They learn even while they are not.
    reorders: bool,
}

/// One thread's scratch space.
#[derive(Default)]
pub struct Scratch {
    pub gaps: Vec<Gap>,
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
}

impl Reducer {
    pub fn new(system: &System, observer: &Observer, layers: Layers) -> Reducer {
        let model = system.model();
        let symmetry = layers.symmetry;
        let generators =
            || model.sorts.iter().flat_map(|sort| Renaming::generators(model, sort, symmetry.free(sort))).collect();
        Reducer {
            controls: control::Controls::new(system, symmetry),
            por: layers.visible.map(|visible| por::Por::new(system, observer, visible)),
            dead: layers.dead_messages.then(|| dead::Dead::new(system, generators())),
            canon: symmetry.applies(model).then(|| canon::Canon::new(model, symmetry, layers.is_temporal)),
            reorders: false,
        }
    }

    pub fn remove(&mut self, reduction: Reduction) {
        self.por.take_if(|_| reduction == Reduction::Por);
        self.dead.take_if(|_| reduction == Reduction::DeadMessages);
    }

    pub fn can_reorder(&self) -> bool {
        self.por.is_some() || self.dead.is_some()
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
        self.canon.is_some() || self.reorders && self.dead.is_some()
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
        if self.can_reorder() {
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

    /// The first half of `normalize`, which renames nothing.
    #[inline]
    pub fn delete_dead(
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
        let deleted = self.delete_dead(system, key, parent, misses, &mut scratch.gaps);
        if let Some(canon) = self.canon.as_ref().filter(|_| misses.len() + scratch.gaps.len() == lacking) {
            canon.canonicalize(system, key, &mut scratch.canon, &mut scratch.gaps);
        }
        deleted
    }
}
