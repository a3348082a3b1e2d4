//! The graph that is searched: the system, cut at the bounds, with the formulas that watch it.

use super::skip;
use crate::eval::GaveUp;
use crate::model::Formula;
use crate::observe::{Group, Observer, Tester, Truth};
use crate::system::{Miss, Moves, State, System, Wanted};

/// What the search does with a formula.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Bound,
    Invariant,
    Reachable,
    Quiescent,
    Step,
    /// Part of a temporal formula. The search only looks for its faults.
    Atom,
    /// The left side of an implication: the search notes whether it is ever true.
    Premise,
}

/// What becomes of a move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Taken,
    /// By this bound, which was false or faulted.
    Cut(usize, Truth),
    DeadEnd,
}

pub struct Space<'m> {
    pub system: System<'m>,
    pub observer: Observer<'m>,
    /// One for each of the observer's probes. The bounds come first.
    pub roles: Vec<Role>,
    pub skips: bool,
}

/// One thread's scratch space.
pub struct Worker<'m> {
    pub moves: Moves,
    pub fates: Vec<Fate>,
    pub tester: Tester<'m>,
}

impl<'m> Space<'m> {
    pub fn new(mut system: System<'m>, formulas: &[(Role, Formula)]) -> Self {
        let roles: Vec<Role> = formulas.iter().map(|(role, _)| *role).collect();
        if !roles.contains(&Role::Atom) {
            system.prefer_inline();
        }
        let group = |role| match role {
            Role::Bound => Some(Group::Bounds),
            Role::Quiescent | Role::Step => None,
            _ => Some(Group::States),
        };
        let observer = Observer::new(&system, formulas.iter().map(|(role, formula)| (formula.clone(), group(*role))));
        Space { skips: skip::applies(system.model) && !roles.contains(&Role::Step), system, observer, roles }
    }

    pub fn worker(&self, loops: bool) -> Worker<'m> {
        Worker {
            moves: Moves::new(&self.system, Wanted { loops, drops: true }),
            fates: Vec::new(),
            tester: Tester::new(&self.system, &self.observer),
        }
    }

    /// Fills the gaps in the tables. Keys made before this may be out of date after it.
    pub fn fill(&mut self, misses: &mut Vec<Miss>) -> Result<(), GaveUp> {
        self.system.fill(misses)?;
        self.observer.update(&mut self.system)
    }

    pub fn encode(&mut self, state: &State) -> Result<Vec<u64>, GaveUp> {
        let key = self.system.encode(state);
        self.observer.update(&mut self.system).map(|()| key)
    }

    #[inline]
    pub fn test(&self, tester: &mut Tester, probe: usize, keys: &[&[u64]]) -> Result<Truth, GaveUp> {
        tester.test(&self.system, &self.observer, probe, keys)
    }

    /// What the bounds make of a state.
    pub fn bound(&self, tester: &mut Tester, key: &[u64]) -> Result<Fate, GaveUp> {
        for bound in 0..self.system.model.bounds.len() {
            match self.test(tester, bound, &[key])? {
                Truth::True => {}
                broken => return Ok(Fate::Cut(bound, broken)),
            }
        }
        Ok(Fate::Taken)
    }

    /// Finds a state's moves and their fates. Returns false if the tables must be filled first.
    #[inline]
    pub fn expand(&self, worker: &mut Worker, key: &[u64], tag: u32) -> Result<bool, GaveUp> {
        let Worker { moves, fates, tester } = worker;
        let misses = moves.misses.len();
        if skip::tag::instance(tag) > 0 {
            skip::expand(&self.system, key, tag, moves);
        } else {
            self.system.expand(key, moves)?;
        }
        if moves.misses.len() > misses {
            return Ok(false);
        }
        fates.clear();
        for (at, made) in moves.list.iter().enumerate() {
            fates.push(match made.seen & Group::Bounds.bits() {
                _ if made.is_dead_end => Fate::DeadEnd,
                0 => Fate::Taken,
                _ => self.bound(tester, moves.target(at))?,
            });
        }
        Ok(true)
    }
}
