//! Single runs, tested as the search tests its states: at random, or by a script.

use super::novelty::{Discovery, LocalHashes, Seen};
use super::space::{MoveStatus, Space, Worker};
use super::visit::{Agenda, Sighting, Tally};
use crate::eval::Builtin;
use crate::goals::{Goal, Role};
use crate::limits::{Budget, GaveUp};
use crate::model::{Formula, Model};
use crate::observe::Group;
use crate::reduce::Symmetry;
use crate::semantics::{State, StepKind};
use crate::system::{ClassId, LetterId, Move, Moves, System, Wanted};
use fastrand::Rng;

/// Which step was taken, in the numbers of one walker's tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cue {
    /// The kind, the instance, the rule, and the sender.
    roughly: (StepKind, usize, Option<usize>, Option<usize>),
    /// The letter, and the action with its arguments.
    exactly: (Option<LetterId>, Option<ClassId>),
    /// Which of the branches that have all those in common.
    branch: usize,
}

/// How a run picks its steps.
pub enum Guide<'a> {
    /// Up to this many at random. The run depends on the seed alone, and not on what the tables hold.
    /// It picks an instance first, unless it picks `among_all` moves, so that a busy instance is picked more often.
    Chance { seed: u64, steps: u32, among_all: bool, by_rule: bool },
    /// These, or others much like them, as far as they can be taken. The run ends when it meets the goal.
    Script(&'a [Cue], Goal),
}

/// What a run has done. Only the parts that are `Some` are filled in.
#[derive(Default)]
pub struct Record<'a> {
    pub cues: Option<Vec<Cue>>,
    /// After each step.
    pub states: Option<Vec<State>>,
    /// What it meets that is not in this goes into `discoveries`.
    seen: Option<&'a Seen>,
    pub discoveries: Vec<Discovery>,
}

impl<'a> Record<'a> {
    pub fn of_cues() -> Self {
        Record { cues: Some(Vec::new()), ..Record::default() }
    }

    pub fn of_states() -> Self {
        Record { states: Some(Vec::new()), ..Record::default() }
    }

    pub fn of_discoveries(seen: &'a Seen) -> Self {
        Record { seen: Some(seen), ..Record::default() }
    }
}

pub struct Walker<'m> {
    hashes: LocalHashes,
    space: Space<'m>,
    worker: Worker<'m>,
    others: Moves,
    agenda: Agenda,

    key: Vec<u64>,
    /// The worker's moves, in an order that depends on their meaning alone.
    options: Vec<usize>,
    formulas: &'m [(Role, Formula)],
    /// The sites that ran on earlier tables.
    ran_before: Vec<bool>,
}

/// For each kind of step: how many of 256 offers of one are accepted. Runs differ in this, since a run that loses or
/// crashes whenever it can never gets far, and one that never does misses faults (Groce et al., "Swarm testing").
struct SwarmWeights {
    kinds: [u8; 7],
    /// In some runs, each handler and action has a weight of its own instead.
    rules: Vec<u8>,
}

impl SwarmWeights {
    fn new(rng: &mut Rng, rules: usize) -> SwarmWeights {
        let mut weight = || [255, 63, 15, 3][rng.usize(..4)];
        let kinds = std::array::from_fn(|kind| if kind == StepKind::Deliver as usize { 255 } else { weight() });
        SwarmWeights { kinds, rules: (0..rules).map(|_| weight()).collect() }
    }

    fn accepts(&self, rng: &mut Rng, system: &System, made: &Move) -> bool {
        let rule =
            system.step_of(made).filter(|_| made.kind.is_progress()).and_then(|step| self.rules.get(step.rule()?));
        // The world's steps share the weights of those that are most like them.
        let kind = match made.kind {
            StepKind::Timeout => StepKind::Deliver,
            StepKind::Tick => StepKind::Rest,
            StepKind::Split => StepKind::Crash,
            StepKind::Heal => StepKind::Restart,
            kind => kind,
        };
        rng.u8(..) <= *rule.unwrap_or(&self.kinds[kind as usize])
    }
}

impl<'m> Walker<'m> {
    /// One that is `for_scripts` can say which step it takes, and may be slower.
    pub fn new(model: &'m Model, formulas: &'m [(Role, Formula)], for_scripts: bool, budget: &Budget) -> Self {
        let space = Space::new(
            System::new(model, budget.clone()),
            formulas,
            for_scripts,
            Default::default(),
            &Symmetry::none(model),
            |_| false,
        );
        let others = Moves::new(&space.system, Wanted { loops: true, drops: false });
        let agenda = Agenda::new(&space, &Tally::default());
        Walker {
            hashes: LocalHashes::default(),
            worker: space.worker(false),
            others,
            agenda,
            space,
            key: Vec::new(),
            options: Vec::new(),
            formulas,
            ran_before: Vec::new(),
        }
    }

    /// About how much memory its tables take.
    pub fn size(&self) -> usize {
        self.space.system.size()
    }

    /// Marks the sites that its runs have found enabled.
    pub fn mark_sites(&self, ran: &mut [bool]) {
        ran.iter_mut().zip(&self.ran_before).for_each(|(ran, before)| *ran |= before);
        self.space.system.mark_sites(&self.worker.moves, ran);
    }

    /// Starts on fresh tables.
    pub fn forget(&mut self) {
        let system = &self.space.system;
        let mut ran_before = vec![false; self.space.system.model().sites.len()];
        self.mark_sites(&mut ran_before);
        *self =
            Walker { ran_before, ..Walker::new(system.model(), self.formulas, !system.is_inline(), system.budget()) };
    }

    /// Where the last run has ended.
    pub fn state(&self) -> State {
        self.space.system.decode(&self.key)
    }

    /// Tests what must be true of initial states alone.
    pub fn test_start(&mut self, start: &State, tally: &mut Tally) -> Result<(), GaveUp> {
        if self.space.roles.contains(&Role::Start) {
            self.key = self.space.system.encode(start);
            self.fill()?;
            tally.test_start(&self.space, &mut self.worker, &self.key)?;
        }
        Ok(())
    }

    /// Adds what one run meets to the tally. A sighting's `length` says how far into the run it is.
    pub fn run(&mut self, start: &State, guide: &Guide, tally: &mut Tally, record: &mut Record) -> Result<(), GaveUp> {
        self.key = self.space.system.encode(start);
        self.fill()?;
        if !tally.is_within_bounds(&self.space, &mut self.worker, &self.key)? {
            return Ok(());
        }
        let (mut rng, mut script) = match *guide {
            Guide::Chance { seed, .. } => (Rng::with_seed(seed), [].iter()),
            Guide::Script(cues, _) => (Rng::with_seed(0), cues.iter()),
        };
        let model = self.space.system.model();
        // The moves of a plain state machine do not say which rule they are.
        let by_rule = matches!(guide, Guide::Chance { by_rule: true, .. }) && model.instances.len() > 1;
        let weights = SwarmWeights::new(&mut rng, if by_rule { model.rules.len() } else { 0 });
        let mut instances = Vec::from_iter(self.space.system.actors());

        let mut seen = u64::MAX;
        for length in 0.. {
            if self.space.system.budget().is_spent() {
                return Err(GaveUp::Stopped);
            }
            let here = Sighting { length, state: Some(0), ..Sighting::START };
            let is_at_rest = self.test_state(seen, here, tally)?;
            let mut offer = |walker: &mut Self, instance| {
                walker.offer(instance, Sighting { length: length + 1, by_step: true, ..here }, tally)
            };
            let taken = match *guide {
                Guide::Chance { steps, .. } if length >= steps => None,
                Guide::Chance { .. } if is_at_rest => offer(self, None).map(|()| rng.choice(&self.options).copied())?,
                Guide::Chance { among_all: false, .. } => self.choose(&mut rng, &weights, &mut instances, offer)?,
                Guide::Chance { .. } => offer(self, None).map(|()| self.choose_among_all(&mut rng, &weights))?,

                Guide::Script(_, goal) => {
                    offer(self, None)?;
                    let cues = self.cues();
                    let like = |cue: &Cue, fits: fn(&Cue, &Cue) -> bool| cues.iter().position(|own| fits(own, cue));
                    let found =
                        script.find_map(|cue| like(cue, Cue::eq).or_else(|| like(cue, |a, b| a.roughly == b.roughly)));
                    found.filter(|_| !tally.sightings.contains_key(&goal)).map(|at| self.options[at])
                }
            };
            let Some(at) = taken else { break };
            self.note(at, length + 1, record);
            seen = self.worker.moves.list[at].seen;
            self.key.copy_from_slice(self.worker.moves.target(at));
            tally.transitions += 1;
        }
        Ok(())
    }

    /// Records the move that is about to be taken, as the run's step number `steps`.
    fn note(&self, at: usize, steps: u32, record: &mut Record) {
        let system = &self.space.system;
        let target = self.worker.moves.target(at);
        if let Some(cues) = &mut record.cues {
            cues.extend(self.options.iter().position(|own| *own == at).map(|nth| self.cues()[nth]));
        }
        if let Some(states) = &mut record.states {
            states.push(system.decode(target));
        }
        let mover = self.worker.moves.list[at].instance();
        if let Some(seen) = record.seen
            && !system.is_inline()
            && system.id(target, mover) != system.id(&self.key, mover)
        {
            self.hashes.visit(system, target, mover, |class, hash| {
                record.discoveries.extend((!seen.contains(&hash)).then_some(Discovery { class, hash, steps }));
            });
        }
    }

    fn choose_among_all(&self, rng: &mut Rng, weights: &SwarmWeights) -> Option<usize> {
        loop {
            let at = *rng.choice(&self.options)?;
            if weights.accepts(rng, &self.space.system, &self.worker.moves.list[at]) {
                return Some(at);
            }
        }
    }

    /// Tries the instances in a random order, so that most steps expand only one of them.
    fn choose(
        &mut self,
        rng: &mut Rng,
        weights: &SwarmWeights,
        instances: &mut [usize],
        mut offer: impl FnMut(&mut Self, Option<usize>) -> Result<(), GaveUp>,
    ) -> Result<Option<usize>, GaveUp> {
        let mut any_declined = true;
        while std::mem::take(&mut any_declined) {
            for tried in 0..instances.len() {
                instances.swap(tried, rng.usize(tried..instances.len()));
                offer(self, Some(instances[tried]))?;
                match rng.choice(&self.options) {
                    Some(&at) if weights.accepts(rng, &self.space.system, &self.worker.moves.list[at]) => {
                        return Ok(Some(at));
                    }
                    declined => any_declined |= declined.is_some(),
                }
            }
        }
        Ok(None)
    }

    fn fill(&mut self) -> Result<(), GaveUp> {
        let fields = self.space.system.layout().unpack(&self.key);
        self.worker.moves.misses.append(&mut self.others.misses);
        self.space.fill(&mut self.worker.moves.misses, &mut Vec::new())?;
        self.key = self.space.system.layout().pack(&fields);
        self.hashes.update(&self.space.system);
        Ok(())
    }

    /// Finds the moves of one instance or of all: the worker's, or those `aside`.
    fn expand(&mut self, instance: Option<usize>, aside: bool) -> Result<(), GaveUp> {
        loop {
            let system = &self.space.system;
            let moves = if aside { &mut self.others } else { &mut self.worker.moves };
            moves.clear(system.layout());
            match instance.filter(|_| system.is_separable()) {
                Some(instance) => system.expand_instance(&self.key, instance, moves),
                None => self.space.moves(&mut self.worker.tester, &self.key, moves)?,
            }
            if moves.misses.is_empty() {
                return Ok(());
            }
            self.fill()?;
        }
    }

    /// Tests the moves of one instance or of all, and lists those that can be taken.
    fn offer(&mut self, instance: Option<usize>, place: Sighting, tally: &mut Tally) -> Result<(), GaveUp> {
        self.expand(instance, false)?;
        self.space.classify_moves(&mut self.worker)?;
        self.options.clear();
        self.options
            .extend((0..self.worker.statuses.len()).filter(|&at| self.worker.statuses[at] == MoveStatus::Taken));
        if self.options.len() < self.worker.statuses.len() || !self.agenda.on_steps.is_empty() {
            self.agenda.test_steps(&self.space, &mut self.worker, tally, &self.key, place)?;
        }
        let system = &self.space.system;
        let moves = &self.worker.moves.list;
        let meaning = |made: &Move| {
            (made.instance, made.kind, made.letter.map(|letter| system.letter_bytes(made.instance(), letter)))
        };
        self.options.sort_by(|&a, &b| meaning(&moves[a]).cmp(&meaning(&moves[b])));
        Ok(())
    }

    /// Whether some move, idle actions aside, `counts`.
    fn has_move(&mut self, counts: fn(&Move) -> bool) -> Result<bool, GaveUp> {
        let parts = if self.space.system.is_separable() { usize::MAX } else { 1 };
        for instance in self.space.system.actors().take(parts) {
            self.expand(Some(instance), true)?;
            if self.others.list.iter().any(counts) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Says whether idle actions may run.
    fn test_state(&mut self, seen: u64, here: Sighting, tally: &mut Tally) -> Result<bool, GaveUp> {
        let has_idle = self.space.system.has_idle();
        let is_calm = (has_idle || !self.agenda.at_rest.is_empty()) && !self.has_move(Move::stirs)?;
        let may_be_stuck = self.agenda.deadlock && self.space.system.model().facts.can_wait;
        let mut is_at_rest = false;
        if is_calm || may_be_stuck && !self.has_move(Move::progresses)? {
            self.expand(None, true)?;
            is_at_rest = !self.others.list.iter().any(Move::stirs);
            if may_be_stuck
                && !self.others.list.iter().any(Move::progresses)
                && self.space.system.is_stuck(&self.key, &self.others.list)
            {
                tally.find(Goal::Builtin(Builtin::Deadlock), here);
            }
        }
        let in_state = self.agenda.in_states.iter().filter(|_| seen & Group::States.bits() != 0);
        for &probe in in_state.chain(self.agenda.at_rest.iter().filter(|_| is_at_rest)) {
            tally.judge(
                probe,
                self.space.roles[probe],
                self.space.test(&mut self.worker.tester, probe, &[&self.key])?,
                here,
            );
        }
        Ok(is_calm && has_idle)
    }

    /// One for each option.
    fn cues(&self) -> Vec<Cue> {
        let system = &self.space.system;
        let mut cues = Vec::<Cue>::new();
        for made in self.options.iter().map(|&at| &self.worker.moves.list[at]) {
            let step = system.step_of(made);
            let sender = system.letter_of(made).map(|letter| letter.sender());
            let cue = Cue {
                roughly: (made.kind, made.instance(), step.and_then(|step| step.rule()), sender),
                exactly: (made.letter, step.and_then(|step| step.class)),
                branch: 0,
            };
            let twin = cues.last().filter(|last| Cue { branch: 0, ..**last } == cue);
            cues.push(Cue { branch: twin.map_or(0, |twin| twin.branch + 1), ..cue });
        }
        cues
    }
}
