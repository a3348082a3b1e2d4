//! The graph that is searched: the system, cut at the bounds and reduced, with the formulas that watch it.

use super::skip;
use crate::goals::Role;
use crate::limits::GaveUp;
use crate::model::{Formula, Model};
use crate::observe::{Group, Observer, Tester, Truth, is_per_instance};
use crate::reduce::{Gap, Layers, Reducer, Reduction, Scratch, Symmetry};
use crate::system::{Admission, Miss, Move, Moves, System, Wanted};

/// Whether the order of two instances' steps can change what is found (P10 in docs/reductions.md). An invariant about
/// single instances is as good as an assertion in each, and every order comes to the same states at rest.
pub fn sees_order(role: Role, model: &Model, formula: &Formula) -> bool {
    match role {
        Role::Invariant => !is_per_instance(model, &formula.expr),
        Role::Reachable | Role::Step | Role::Atom => true,
        Role::Bound
        | Role::Assumption
        | Role::Start
        | Role::Quiescent
        | Role::Premise
        | Role::StepPremise
        | Role::RestPremise => false,
    }
}

/// What becomes of a move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MoveStatus {
    Taken,
    /// By partial-order reduction.
    PutOff,
    /// By this bound, which was false or faulted.
    Cut(u32, Truth),
    DeadEnd,
}

pub struct Space<'m> {
    pub system: System<'m>,
    pub observer: Observer<'m>,
    pub reducer: Reducer,
    /// One for each of the observer's probes. The bounds come first, and the assumptions last.
    pub roles: Vec<Role>,
    pub skips: bool,
    pub finds_deadlocks: bool,
    /// Whether some reduction passes over steps that change nothing that the formulas read.
    pub hides_steps: bool,
    /// The sites to find a step for.
    pub sought: fixedbitset::FixedBitSet,
    drops: bool,
}

/// One thread's scratch space, and what it has found out about the state in hand.
pub struct Worker<'m> {
    pub moves: Moves,
    pub statuses: Vec<MoveStatus>,
    pub put_off: u64,
    pub deleted: u64,
    /// The moves' targets as they are stored, if that is not as they are.
    normal: Vec<u64>,
    pub tester: Tester<'m>,
    pub scratch: Scratch,
}

impl Worker<'_> {
    /// The key under which a move's target is stored.
    #[inline(always)]
    pub fn stored(&self, at: usize) -> &[u64] {
        if self.normal.is_empty() {
            self.moves.target(at)
        } else {
            &self.normal[at * self.moves.words..][..self.moves.words]
        }
    }
}

impl<'m> Space<'m> {
    /// The space starts without the reductions that reorder steps: see [`Space::set_reordering`].
    pub fn new(
        mut system: System<'m>,
        formulas: &[(Role, Formula)],
        is_temporal: bool,
        sought: fixedbitset::FixedBitSet,
        symmetry: &Symmetry,
        uses: impl Fn(Reduction) -> bool,
    ) -> Self {
        let model = system.model();
        let assumptions = model.assumptions.iter().map(|assumption| (Role::Assumption, assumption.clone()));
        let formulas: Vec<_> = formulas.iter().cloned().chain(assumptions).collect();
        let roles: Vec<Role> = formulas.iter().map(|(role, _)| *role).collect();

        let needs_steps = is_temporal
            || !sought.is_clear()
            || symmetry.applies(model)
            || uses(Reduction::Cone) && roles.contains(&Role::Quiescent);
        if !needs_steps {
            system.prefer_inline();
        }
        let group = |role| match role {
            Role::Bound | Role::Assumption => Some(Group::Bounds),
            Role::Start | Role::Quiescent | Role::Step | Role::StepPremise | Role::RestPremise => None,
            _ => Some(Group::States),
        };
        let observer = Observer::new(&system, formulas.iter().map(|(role, formula)| (formula.clone(), group(*role))));
        let visible = uses(Reduction::Por).then(|| {
            (0..formulas.len()).filter(|&probe| sees_order(roles[probe], model, &formulas[probe].1)).collect()
        });
        let reducer = Reducer::new(
            &system,
            &observer,
            Layers {
                symmetry,
                is_temporal,
                visible,
                dead_messages: uses(Reduction::DeadMessages),
                covering: uses(Reduction::Covering),
                eager_sends: uses(Reduction::EagerSends),
            },
        );
        let hides_steps =
            Reduction::ALL.into_iter().any(|reduction| reduction != Reduction::Symmetry && uses(reduction));
        let mut space = Space {
            system,
            observer,
            reducer,
            roles,
            skips: false,
            finds_deadlocks: !model.allow_deadlock,
            hides_steps,
            sought,
            drops: !uses(Reduction::Drops),
        };
        space.set_reordering(false);
        space
    }

    /// Turns the reductions that reorder steps on or off, as far as the reducer has them.
    pub fn set_reordering(&mut self, on: bool) {
        self.reducer.set_reordering(on);
        self.skips = !self.reducer.reorders()
            && !self.reducer.normalizes()
            && skip::applies(self.system.model(), self.drops)
            && !self.roles.contains(&Role::Step);
    }

    pub fn worker(&self, loops: bool) -> Worker<'m> {
        Worker {
            moves: Moves::new(
                &self.system,
                Wanted { loops: loops || !self.sought.is_empty(), drops: self.drops && !self.reducer.covers() },
            ),
            statuses: Vec::new(),
            put_off: 0,
            deleted: 0,
            normal: Vec::new(),
            tester: Tester::new(&self.system, &self.observer),
            scratch: Scratch::default(),
        }
    }

    pub(super) fn fill(&mut self, misses: &mut Vec<Miss>, gaps: &mut Vec<Gap>) -> Result<(), GaveUp> {
        Reducer::intern(&mut self.system, gaps);
        self.system.fill(misses)?;
        let mut marks = Vec::new();
        let observed = self.observer.update(&self.system, &mut marks);
        self.system.annotate(marks);
        observed?;
        self.reducer.update(&self.system, &self.observer, gaps)
    }

    #[inline]
    pub fn test(&self, tester: &mut Tester, probe: usize, keys: &[&[u64]]) -> Result<Truth, GaveUp> {
        tester.test(&self.system, &self.observer, probe, keys)
    }

    /// What the bounds make of a state.
    pub fn bound(&self, tester: &mut Tester, key: &[u64]) -> Result<MoveStatus, GaveUp> {
        for bound in 0..self.system.model().bounds.len() {
            match self.test(tester, bound, &[key])? {
                Truth::True => {}
                broken => return Ok(MoveStatus::Cut(bound as u32, broken)),
            }
        }
        Ok(MoveStatus::Taken)
    }

    /// What the assumptions make of a move from a state that satisfies them.
    fn admit(&self, tester: &mut Tester, made: &Move, target: &[u64]) -> Result<Admission, GaveUp> {
        let count = self.system.model().assumptions.len();
        for assumption in (0..count).filter(|_| made.seen & Group::Bounds.bits() != 0) {
            match self.test(tester, self.roles.len() - count + assumption, &[target])? {
                Truth::True => {}
                Truth::False => return Ok(Admission::Blocked(assumption)),
                Truth::Fault(check) => return Ok(Admission::Fails(check)),
            }
        }
        Ok(Admission::Allowed)
    }

    /// Every move of a state.
    #[inline]
    pub(super) fn moves(&self, tester: &mut Tester, key: &[u64], out: &mut Moves) -> Result<(), GaveUp> {
        self.system.expand_assuming(key, out, &mut |made, target| self.admit(tester, made, target))
    }

    /// Finds a state's moves and their statuses. Returns false if the tables must be filled first.
    #[inline]
    pub fn expand(&self, worker: &mut Worker, key: &[u64], tag: u32) -> Result<bool, GaveUp> {
        let moves = &mut worker.moves;
        let misses = moves.misses.len();
        if skip::tag::instance(tag) > 0 {
            skip::expand(&self.system, key, tag, moves);
        } else {
            self.moves(&mut worker.tester, key, moves)?;
        }
        if self.reducer.covers() {
            let first = moves.list.len();
            self.system.expand_past_losses(key, moves);
            self.system.assume_from(first, moves, &mut |made, target| self.admit(&mut worker.tester, made, target))?;
        }
        if moves.misses.len() > misses {
            return Ok(false);
        }
        self.classify_moves(worker).map(|()| true)
    }

    #[inline]
    pub(super) fn classify_moves(&self, worker: &mut Worker) -> Result<(), GaveUp> {
        let Worker { moves, statuses, tester, .. } = worker;
        statuses.clear();
        for (at, made) in moves.list.iter().enumerate() {
            statuses.push(match made.seen & Group::Bounds.bits() {
                _ if made.is_dead_end => MoveStatus::DeadEnd,
                0 => MoveStatus::Taken,
                _ => self.bound(tester, moves.target(at))?,
            });
        }
        Ok(())
    }

    /// Puts off the moves that can wait, and finds where the others are stored. Returns false if the tables must be filled first.
    #[inline]
    pub fn reduce(&self, worker: &mut Worker, key: &[u64], may_put_off: bool) -> bool {
        let Worker { moves, statuses, normal, scratch, put_off, deleted, .. } = worker;
        moves.assert_current(self.system.layout());
        *put_off = 0;
        *deleted = 0;
        normal.clear();
        if may_put_off
            && let Some(ample) =
                self.reducer.ample(&self.system, key, moves, |at| statuses[at] == MoveStatus::Taken, scratch)
        {
            for (status, _) in statuses.iter_mut().zip(&moves.list).filter(|(status, made)| {
                **status == MoveStatus::Taken && !made.is_loop && ample >> made.instance & 1 == 0
            }) {
                *status = MoveStatus::PutOff;
                *put_off += 1;
            }
        }
        if !self.reducer.normalizes() {
            return true;
        }
        let lacking = moves.misses.len() + scratch.gaps.len();
        normal.extend(&moves.keys[..statuses.len() * key.len()]);
        for ((target, status), made) in normal.chunks_exact_mut(key.len()).zip(statuses).zip(&moves.list) {
            // The caller takes this for a miss, and finds out when it fills the tables.
            if self.system.budget().is_spent() {
                return false;
            }
            if *status == MoveStatus::Taken && (!made.is_loop || !may_put_off) {
                *deleted +=
                    u64::from(self.reducer.normalize(&self.system, target, Some(key), &mut moves.misses, scratch));
            }
        }
        moves.misses.len() + scratch.gaps.len() == lacking
    }

    /// Finds every move of a state, and where each is stored. Returns false if the tables must be filled first.
    pub fn expand_all(&self, worker: &mut Worker, key: &[u64]) -> Result<bool, GaveUp> {
        Ok(self.expand(worker, key, skip::tag::NONE)? && self.reduce(worker, key, false))
    }
}
