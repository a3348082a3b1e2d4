//! The initial states: every choice of initial values, then the `init` blocks in every order, then `initially`.

use super::{Moves, Status, System, Wanted, column};
use crate::eval::{Era, Evaluator, Failure, Query};
use crate::limits::{Budget, GaveUp};
use crate::model::{BEHAVIOR, ExprKind, Hook, Model, Node, STATUS, SortKind, StmtKind, reachable};
use crate::semantics::Target;
use rustc_hash::FxHashSet;
use std::ops::ControlFlow;

/// A state's fields, which outlast changes of layout.
type Fields = Vec<u64>;

/// Why the walk ends early: `None` if the caller has seen enough.
type Flow<T = ()> = Result<T, Option<GaveUp>>;

struct Walk<'m, F> {
    system: System<'m>,
    evaluator: Evaluator<'m>,
    /// Then the assumptions.
    initially: Vec<Query>,
    found: F,
    /// For a sample: the choices are shuffled, again after each state that they give.
    shuffler: Option<fastrand::Rng>,
    /// How many states have been given.
    given: usize,
}

/// Gives each initial state, perhaps more than once, and each failure or cut on the way. Bounds are not applied.
pub fn initial_states(
    model: &Model,
    budget: &Budget,
    found: impl FnMut(Target) -> ControlFlow<()>,
) -> Result<(), GaveUp> {
    walk(model, budget, None, found)
}

/// All the starts if there are at most `count`, and otherwise that many at random.
pub fn some_initial_states(model: &Model, budget: &Budget, count: usize, seed: u64) -> Result<Vec<Target>, GaveUp> {
    let first = |shuffler, count| {
        let mut starts = Vec::new();
        walk(model, budget, shuffler, |start| {
            starts.push(start);
            if starts.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
        .map(|()| starts)
    };
    let starts = first(None, count + 1)?;
    if starts.len() <= count { Ok(starts) } else { first(Some(fastrand::Rng::with_seed(seed)), count) }
}

fn walk(
    model: &Model,
    budget: &Budget,
    shuffler: Option<fastrand::Rng>,
    found: impl FnMut(Target) -> ControlFlow<()>,
) -> Result<(), GaveUp> {
    let mut evaluator = Evaluator::new(model, budget.clone());
    let initially =
        model.initially.iter().chain(&model.assumptions).map(|condition| evaluator.compile(condition)).collect();
    Walk { system: System::new(model, budget.clone()), evaluator, initially, found, shuffler, given: 0 }
        .run()
        .or_else(|ended| ended.map_or(Ok(()), Err))
}

/// Whether `initially` can be tried on instances that are only set up, because `init` changes nothing that it reads.
fn filters_early(model: &Model) -> bool {
    let read: Vec<_> = model.initially.iter().flat_map(|condition| model.exprs_under(&condition.expr)).collect();
    let is_read = |actor, field| {
        read.iter().any(|e| matches!(e.kind, ExprKind::State(own) if own == field && e.args[0].actor() == actor))
    };
    let disturbs = |actor, stmt: &StmtKind| match stmt {
        StmtKind::Assign(place, _) => matches!(place.root().kind, ExprKind::State(field) if is_read(actor, field)),
        StmtKind::Become(_) => is_read(actor, BEHAVIOR),
        StmtKind::Stop => is_read(actor, STATUS),
        _ => matches!(stmt, StmtKind::Emit(_) | StmtKind::Spawn { .. }),
    };
    let mut inits =
        (0..model.actors.len()).filter_map(|actor| model.hook(actor, Hook::Init)).map(|rule| &model.rules[rule]);
    !read.is_empty()
        && !read
            .iter()
            .any(|e| matches!(e.kind, ExprKind::Inbox) || e.ty.holds_sort(|sort| sort.kind == SortKind::Spawned))
        && !inits.any(|rule| {
            reachable(&model.functions, rule.nodes()).filter_map(Node::stmt).any(|stmt| disturbs(rule.actor, stmt))
        })
}

impl<F: FnMut(Target) -> ControlFlow<()>> Walk<'_, F> {
    fn report(&mut self, start: Target) -> Flow {
        self.given += usize::from(matches!(start, Target::State(_)));
        if (self.found)(start).is_break() { Err(None) } else { Ok(()) }
    }

    fn poll(&self) -> Flow {
        if self.system.budget.is_spent() { Err(Some(GaveUp::Stopped)) } else { Ok(()) }
    }

    fn moves(&mut self, fields: &[u64], instance: usize, column: u32) -> Flow<Moves> {
        self.poll()?;
        let key = self.system.layout.pack(fields);
        let mut moves = Moves::new(&self.system, Wanted::ALL);
        self.system.expand_filling(&key, &mut moves, |system, key, out| {
            system.expand_column(key, instance, column, out);
            Ok(())
        })?;
        Ok(moves)
    }

    /// Where one instance's set-up or `init` can lead. Failures are reported.
    fn after(&mut self, fields: &[u64], instance: usize, column: u32) -> Flow<Vec<Fields>> {
        let moves = self.moves(fields, instance, column)?;
        let mut targets = Vec::new();
        for (at, made) in moves.list.iter().enumerate() {
            if !made.is_dead_end {
                targets.push(self.system.layout.unpack(moves.target(at)));
            } else {
                self.report(self.system.transition(&moves, at).target)?;
            }
        }
        Ok(targets)
    }

    fn run(&mut self) -> Flow {
        let model = self.system.model;
        let present: Vec<usize> =
            (0..model.instances.len()).filter(|&instance| !model.actor_of(instance).is_spawned()).collect();
        let with_init: Vec<usize> = present
            .iter()
            .copied()
            .filter(|&instance| model.hook(model.instances[instance], Hook::Init).is_some())
            .collect();
        let filters_early = filters_early(model);
        let mut choices = Vec::new();
        for &instance in &present {
            let mut set_up = self.after(&[], instance, column::SETUP)?;
            set_up.sort();
            set_up.dedup();
            choices.push(set_up);
        }
        if filters_early && choices.iter().all(|set_up| !set_up.is_empty()) {
            // An `init` that fails counts even where `initially` then leaves it out.
            for (&instance, set_up) in present.iter().zip(&choices).filter(|(instance, _)| with_init.contains(instance))
            {
                set_up.iter().try_for_each(|fields| self.after(fields, instance, column::INIT).map(drop))?;
            }
        }
        // An odometer over the choices, of which the first `chosen.len()` are made.
        let mut fields = vec![0; model.instances.len()];
        let mut chosen = Vec::new();
        let mut next = 0;
        loop {
            self.poll()?;
            if chosen.len() == present.len() {
                let given = self.given;
                self.run_inits(&fields, &with_init)?;
                if let Some(shuffler) = self.shuffler.as_mut().filter(|_| self.given > given) {
                    choices.iter_mut().for_each(|set_up| shuffler.shuffle(set_up));
                    fields = vec![0; fields.len()];
                    chosen = Vec::new();
                    next = 0;
                    continue;
                }
            } else if let Some(choice) = choices[chosen.len()].get(next) {
                let instance = present[chosen.len()];
                fields[instance] = choice[instance];
                next += 1;
                if !filters_early || choices[chosen.len()].len() == 1 || !self.is_ruled_out(&fields)? {
                    chosen.push(std::mem::take(&mut next));
                }
                continue;
            } else {
                fields[present[chosen.len()]] = 0;
            }
            let Some(resume) = chosen.pop() else { return Ok(()) };
            next = resume;
        }
    }

    /// Reading an instance that is not set up is a fault, so a `false` without one holds whatever the rest will be.
    fn is_ruled_out(&mut self, fields: &[u64]) -> Flow<bool> {
        self.evaluator.clear();
        for (instance, &local) in fields.iter().enumerate().filter(|(_, local)| **local != 0) {
            self.evaluator.load_instance(Era::Now, instance, self.system.reader(instance, local as u32));
        }
        Ok(self.test(self.system.model.initially.len())? == Ok(false))
    }

    fn test(&mut self, conditions: usize) -> Flow<Result<bool, Failure>> {
        for condition in &self.initially[..conditions] {
            match self.evaluator.holds(condition)? {
                Ok(true) => {}
                other => return Ok(other),
            }
        }
        Ok(Ok(true))
    }

    fn run_inits(&mut self, fields: &[u64], instances: &[usize]) -> Flow {
        let mut states = vec![fields.to_vec()];
        for group in self.rivals(fields, instances)? {
            // Once no state is left, a group's failures still count, since it could have gone first.
            let is_hopeless = states.is_empty();
            states.extend(is_hopeless.then(|| fields.to_vec()));
            let mut round: Vec<(Vec<usize>, Fields)> =
                states.into_iter().map(|fields| (group.clone(), fields)).collect();
            for _ in &group {
                let mut seen = FxHashSet::default();
                let mut next = Vec::new();
                for (pending, fields) in round {
                    for &instance in &pending {
                        let rest: Vec<usize> = pending.iter().copied().filter(|&other| other != instance).collect();
                        let targets = self
                            .after(&fields, instance, column::INIT)?
                            .into_iter()
                            .map(|target| (rest.clone(), target));
                        next.extend(targets.filter(|found| seen.insert(found.clone())));
                    }
                }
                round = next;
            }
            states = round.into_iter().map(|(_, fields)| fields).filter(|_| !is_hopeless).collect();
        }
        for fields in states {
            let state = self.system.decode(&self.system.layout.pack(&fields));
            self.evaluator.clear();
            if !self.initially.is_empty() {
                state.load(self.system.model, &mut self.evaluator, Era::Now);
            }
            match self.test(self.initially.len())? {
                Ok(true) => self.report(Target::State(state))?,
                Ok(false) => {}
                Err(failure) => self.report(Target::Failure(failure))?,
            }
        }
        Ok(())
    }

    /// Groups the instances so that only the order of `init` blocks within a group can matter.
    fn rivals(&mut self, fields: &[u64], instances: &[usize]) -> Flow<Vec<Vec<usize>>> {
        let model = self.system.model;
        let stops = model.network.any(crate::model::Link::is_bounded)
            && model.find_stmt(|stmt| matches!(stmt, StmtKind::Stop)).is_some();
        let mut groups: Vec<(Vec<Shared>, Vec<usize>)> = Vec::new();
        for &instance in instances {
            let moves = self.moves(fields, instance, column::INIT)?;
            let system = &self.system;
            let mut touched = Vec::new();
            for step in moves.list.iter().filter_map(|made| made.step).chain(moves.blocked.iter().copied()) {
                let step = &system.steps[step.index()];
                let channels = system.sends_of(step).iter().map(|sent| &system.channels[sent.0.index()]);
                touched.extend(
                    channels
                        .filter(|channel| stops || channel.sender.is_none())
                        .map(|channel| Shared::Inbox(channel.receiver)),
                );
                touched.extend(
                    (system.instances[instance].locals[step.to as usize].status != Status::Live)
                        .then_some(Shared::Inbox(instance)),
                );
                touched.extend(step.rare.as_ref().filter(|rare| rare.emits.is_some()).map(|_| Shared::Monitors));
            }
            touched.extend(
                system.instances[instance]
                    .rows
                    .is_some()
                    .then_some(Shared::Everything)
                    .filter(|_| spawns_in_init(model, instance)),
            );
            let mut members = vec![instance];
            let clashes = |a: &[Shared], b: &[Shared]| {
                a.iter().chain(b).any(|shared| *shared == Shared::Everything)
                    || a.iter().any(|shared| b.contains(shared))
            };
            while let Some(at) = groups.iter().position(|(other, _)| clashes(&touched, other)) {
                let (other, rivals) = groups.remove(at);
                touched.extend(other);
                members.extend(rivals);
            }
            members.sort_unstable();
            groups.push((touched, members));
        }
        Ok(groups.into_iter().map(|(_, members)| members).collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Shared {
    Inbox(usize),
    Monitors,
    /// What an `init` that spawns does depends on those before it.
    Everything,
}

fn spawns_in_init(model: &Model, instance: usize) -> bool {
    let init = model.hook(model.instances[instance], Hook::Init).into_iter().flat_map(|rule| model.rules[rule].nodes());
    reachable(&model.functions, init).any(|node| matches!(node.stmt(), Some(StmtKind::Spawn { .. })))
}
