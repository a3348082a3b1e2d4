//! Runs the steps of one instance: every rule that a stimulus triggers, in every branch.

use super::call::{Routine, call};
use super::compile::{Code, Compiler, Matcher};
use super::fold::{Binders, Domain};
use super::heap::{Heap, Word, low};
use super::machine::{Address, Effects, Eval, Exit, Failure, MAX_BRANCHES, Machine, Unwind};
use crate::limits::{Budget, GaveUp};
use crate::model::{BEHAVIOR, CRASHED, Fairness, Hook, LIVE, Model, Reaction, STATUS, Storage, Timer, Trigger, Type};
use crate::source::Span;

/// What makes an instance take a step.
#[derive(Clone, Copy)]
pub enum Stimulus<'a> {
    /// Its variables get their initial values.
    Setup,
    Hook(Hook),
    /// A tick passes.
    Tick,
    /// All its idle actions, or all the others and its timeouts.
    Actions {
        idle: bool,
    },
    Message {
        sender: usize,
        bytes: &'a [u8],
    },
}

/// What became of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    Taken,
    Deferred,
    Unmatched,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// By a `spawn` past the limit.
    Cut(Span),
    Failed(Box<Failure>),
}

/// One way in which a step can go.
pub struct Branch<'a> {
    pub rule: Option<usize>,
    pub ending: Ending,
    pub effects: &'a Effects,
    /// The instance's fields before and after. Equal words are equal values.
    pub before: &'a [Word],
    pub after: &'a [Word],
    pub heap: &'a Heap,
    /// The rule's frame, if its parameters were bound.
    pub frame: Option<&'a [Word]>,
}

struct CompiledRule {
    behavior: Option<(usize, Vec<usize>)>,
    message: Matcher,
    params: Vec<(Matcher, Domain)>,
    guard: Code,
    routine: Routine,
    span: Span,
}

/// What stays the same from step to step.
struct Program<'m> {
    model: &'m Model,
    rules: Vec<CompiledRule>,
}

pub struct Interpreter<'m> {
    program: Program<'m>,
    machine: Machine,
}

/// One instance's answer to one stimulus. The stack holds its fields before, its fields now, then a frame.
struct Turn<'a, 'm, F> {
    program: &'a Program<'m>,
    address: Address,
    fields: usize,
    branches: u64,
    report: F,
}

impl<'m> Interpreter<'m> {
    pub fn new(model: &'m Model, budget: Budget) -> Self {
        let mut machine = Machine::new(budget);
        machine.sites = model.sites.clone();
        let rules = Compiler::run(&mut machine, &model.functions, |compiler| {
            compiler
                .wanted
                .extend(model.actors.iter().flat_map(|actor| actor.initializers()).map(|(_, function)| function));
            let compile = |rule: &crate::model::Rule| CompiledRule {
                behavior: rule.behavior.clone(),
                message: match &rule.trigger {
                    Trigger::Message { pattern, .. } => compiler.pattern(pattern, &model.message),
                    _ => Matcher::Wild,
                },
                params: match &rule.trigger {
                    Trigger::Action { params, .. } => {
                        params.iter().map(|(pattern, domain)| compiler.binder(pattern, domain)).collect()
                    }
                    _ => Vec::new(),
                },
                guard: compiler.expr(&rule.guard),
                routine: compiler.routine(&rule.body, None),
                span: rule.span,
            };
            model.rules.iter().map(compile).collect()
        });
        Interpreter { program: Program { model, rules }, machine }
    }

    /// Reports each branch of each step. `field` gives the value of one of the instance's fields,
    /// and `census` how many instances each actor has.
    pub fn run(
        &mut self,
        instance: usize,
        mut field: impl FnMut(&mut Heap, usize, &Type) -> Word,
        census: &[u32],
        stimulus: Stimulus,
        report: impl FnMut(Branch),
    ) -> Result<Offer, GaveUp> {
        let m = &mut self.machine;
        let model = self.program.model;
        let fields = &model.actor_of(instance).fields;
        m.reset();
        census.clone_into(&mut m.snapshots[0].census);
        for (at, declared) in fields.iter().enumerate() {
            m.stack.push(field(&mut m.heap, at, &declared.ty));
        }
        m.stack.extend_from_within(..);
        let address = (model.instances[instance] as u32, model.index_of(instance) as u32);
        m.this = address;
        m.base = fields.len();
        m.old_base = 0;
        Turn { program: &self.program, address, fields: fields.len(), branches: 0, report }.answer(m, stimulus)
    }
}

const OFF: Word = Timer::OFF as Word;

/// `None` if it is off.
fn ticks_left(m: &Machine, timer: &Timer) -> Option<Word> {
    let value = m.stack[m.base + timer.field];
    (low(value) == Timer::LEFT).then(|| m.heap.at(value, 0))
}

fn count_down(m: &mut Machine, timer: &Timer) {
    m.stack[m.base + timer.field] = match ticks_left(m, timer) {
        None | Some(..=0) => return,
        Some(1) if !timer.rings => OFF,
        Some(left) => m.heap.alloc(&[left - 1], Timer::LEFT),
    };
}

impl CompiledRule {
    #[inline]
    fn applies(&self, behavior: Word) -> bool {
        self.behavior.as_ref().is_none_or(|(tag, _)| *tag == low(behavior))
    }

    /// Copies the behavior's parameters into the frame, where the body may assign them.
    #[inline]
    fn bind_behavior(&self, m: &mut Machine) {
        if let Some((_, slots)) = &self.behavior {
            for (at, &slot) in slots.iter().enumerate() {
                *m.local(slot) = m.heap.at(m.stack[m.base + BEHAVIOR], at);
            }
        }
    }

    #[inline]
    fn execute(&self, m: &mut Machine) -> Eval<()> {
        self.bind_behavior(m);
        self.routine.requires.check(m)?;
        if self.routine.block.run(m).is_err() && !matches!(m.exit, Exit::Return | Exit::Halt) {
            return Err(Unwind);
        }
        self.routine.ensures.check(m)
    }
}

impl Program<'_> {
    /// Runs the initializers of `self`'s fields: all of them, or those that a restart does not keep.
    fn initialize(&self, m: &mut Machine, all: bool) -> Eval<()> {
        let actor = &self.model.actors[m.this.0 as usize];
        m.stack[m.base + STATUS] = LIVE;
        for (field, function) in
            actor.initializers().filter(|(field, _)| all || actor.fields[*field].storage == Storage::Var)
        {
            let value = call(m, function, m.stack.len())?;
            m.stack[m.base + field] = value;
        }
        Ok(())
    }

    fn run_hook(&self, m: &mut Machine, hook: Hook) -> Eval<()> {
        let Some(rule) = self.model.hook(m.this.0 as usize, hook) else { return Ok(()) };
        m.old_base = m.stack.len();
        m.stack.extend_from_within(m.base..m.base + self.model.actors[m.this.0 as usize].fields.len());
        m.push_frame(self.rules[rule].routine.slots);
        self.rules[rule].execute(m)
    }

    /// Sets up the instances that the step has spawned, and those that they spawn.
    #[cold]
    fn set_up_spawned(&self, m: &mut Machine) -> Eval<()> {
        let mut next = 0;
        while let Some((address, args)) = m.effects.spawns.get(next).cloned() {
            let actor = &self.model.actors[address.0 as usize];
            (m.this, m.base) = (address, m.stack.len());
            m.stack.resize(m.base + actor.fields.len(), 0);
            let mut args = &m.effects.bytes[args];
            for param in BEHAVIOR + 1..=BEHAVIOR + actor.params {
                m.stack[m.base + param] = m.heap.read(&actor.fields[param].ty, &mut args);
            }
            self.initialize(m, true)?;
            self.run_hook(m, Hook::Init)?;
            let start = m.effects.bytes.len();
            for (field, &value) in actor.fields.iter().zip(&m.stack[m.base..]) {
                m.heap.write(&field.ty, value, &mut m.effects.bytes);
            }
            m.effects.spawns[next].1 = start..m.effects.bytes.len();
            next += 1;
        }
        Ok(())
    }
}

impl<F: FnMut(Branch)> Turn<'_, '_, F> {
    fn answer(&mut self, m: &mut Machine, stimulus: Stimulus) -> Result<Offer, GaveUp> {
        let program = self.program;
        let actor = self.address.0 as usize;
        let behavior = m.stack[BEHAVIOR];
        let timers = &program.model.actors[actor].timers;
        let applicable =
            program.model.actors[actor].rules.clone().filter(|&rule| program.rules[rule].applies(behavior));
        match stimulus {
            Stimulus::Setup => self.branch(m, None, |m| program.initialize(m, true))?,
            Stimulus::Hook(hook) => self.branch(m, program.model.hook(actor, hook), |m| {
                if hook == Hook::Restart {
                    program.initialize(m, false)?;
                }
                program.run_hook(m, hook)?;
                if hook == Hook::Crash {
                    m.stack[m.base + STATUS] = CRASHED;
                    timers.iter().for_each(|timer| m.stack[m.base + timer.field] = OFF);
                }
                Ok(())
            })?,
            Stimulus::Tick => self.branch(m, None, |m| {
                timers.iter().for_each(|timer| count_down(m, timer));
                Ok(())
            })?,
            Stimulus::Actions { idle } => {
                for timer in timers.iter().filter(|_| !idle) {
                    if ticks_left(m, timer) == Some(0) {
                        self.time_out(
                            m,
                            applicable.clone().filter(|&rule| program.model.rules[rule].timer() == Some(timer.field)),
                        )?;
                    }
                }
                for rule in applicable {
                    if program.model.rules[rule].fairness().is_some_and(|fairness| (fairness == Fairness::Idle) == idle)
                    {
                        self.enter(m, rule);
                        self.action(m, rule, &program.rules[rule].params)?;
                    }
                }
            }
            Stimulus::Message { sender, mut bytes } => {
                let message = m.heap.read(&program.model.message, &mut bytes);
                for rule in applicable {
                    if let Some(offer) = self.offer(m, rule, sender, message)? {
                        return Ok(offer);
                    }
                }
                return Ok(Offer::Unmatched);
            }
        }
        Ok(Offer::Taken)
    }

    #[inline]
    fn enter(&self, m: &mut Machine, rule: usize) {
        m.stack.truncate(2 * self.fields);
        m.push_frame(self.program.rules[rule].routine.slots);
        self.program.rules[rule].bind_behavior(m);
        m.iterations = 0;
    }

    /// What this line does with the message, if it is the one that decides.
    fn offer(&mut self, m: &mut Machine, id: usize, sender: usize, message: Word) -> Result<Option<Offer>, GaveUp> {
        let model = self.program.model;
        let rule = &self.program.rules[id];
        let Trigger::Message { reaction, from, .. } = &model.rules[id].trigger else { return Ok(None) };
        self.enter(m, id);
        if from.is_some_and(|(_, actor)| actor != model.instances[sender]) || !rule.message.matches(m, message) {
            return Ok(None);
        }
        if let Some((slot, _)) = from {
            *m.local(*slot) = model.index_of(sender) as Word;
        }
        match rule.guard.holds(m) {
            Ok(false) => return Ok(None),
            Ok(true) if *reaction == Reaction::Defer => return Ok(Some(Offer::Deferred)),
            Ok(true) => self.branch(m, Some(id), |m| rule.execute(m))?,
            Err(Unwind) => self.end(m, Some(id), Err(Unwind), true)?,
        }
        Ok(Some(Offer::Taken))
    }

    /// Runs the first of a due timer's rules whose guard is true.
    fn time_out(&mut self, m: &mut Machine, rules: impl Iterator<Item = usize>) -> Result<(), GaveUp> {
        for id in rules {
            let rule = &self.program.rules[id];
            self.enter(m, id);
            match rule.guard.holds(m) {
                Ok(false) => {}
                Ok(true) => return self.branch(m, Some(id), |m| rule.execute(m)),
                Err(Unwind) => return self.end(m, Some(id), Err(Unwind), true),
            }
        }
        Ok(())
    }

    /// Runs an action for each value of its remaining parameters.
    fn action(&mut self, m: &mut Machine, id: usize, params: &Binders) -> Result<(), GaveUp> {
        let Some(((matcher, domain), rest)) = params.split_first() else { return self.guarded(m, id) };
        let Ok(items) = domain.items(m) else { return self.end(m, Some(id), Err(Unwind), false) };
        if items.len() > MAX_BRANCHES.into() {
            return Err(self.too_many(Some(id)));
        }
        let heap = m.heap.words.len();
        for at in items.positions() {
            if m.tick(self.program.rules[id].span).is_err() {
                return self.end(m, Some(id), Err(Unwind), false);
            }
            if matcher.matches(m, items.get(m, at)) {
                if rest.is_empty() { self.guarded(m, id) } else { self.action(m, id, rest) }?;
                m.heap.words.truncate(heap);
            }
        }
        Ok(())
    }

    #[inline]
    fn guarded(&mut self, m: &mut Machine, id: usize) -> Result<(), GaveUp> {
        let rule = &self.program.rules[id];
        match rule.guard.holds(m) {
            Ok(false) => Ok(()),
            Ok(true) => self.branch(m, Some(id), |m| rule.execute(m)).map(|()| rule.bind_behavior(m)),
            Err(Unwind) => self.end(m, Some(id), Err(Unwind), true),
        }
    }

    /// Runs `step` once for each sequence of choices that it can make.
    #[inline]
    fn branch(
        &mut self,
        m: &mut Machine,
        rule: Option<usize>,
        step: impl Fn(&mut Machine) -> Eval<()>,
    ) -> Result<(), GaveUp> {
        let heap = m.heap.words.len();
        let stack = m.stack.len();
        let frame = m.frame;
        // A guard is no part of the step.
        m.effects.arms.clear();
        loop {
            let mut run = step(m);
            if run.is_ok() && !m.effects.spawns.is_empty() {
                run = self.program.set_up_spawned(m);
            }
            if let Err(gave_up) = self.end(m, rule, run, true) {
                m.abandon_branches();
                return Err(gave_up);
            }
            m.heap.words.truncate(heap);
            m.stack.truncate(stack);
            for field in 0..self.fields {
                m.stack[self.fields + field] = m.stack[field];
            }
            m.this = self.address;
            m.base = self.fields;
            m.old_base = 0;
            m.frame = frame;
            if !m.next_branch() {
                return Ok(());
            }
        }
    }

    #[inline]
    fn end(&mut self, m: &mut Machine, rule: Option<usize>, run: Eval<()>, bound: bool) -> Result<(), GaveUp> {
        let ending = match run.map_err(|Unwind| std::mem::take(&mut m.exit)) {
            Ok(()) => Ok(Some(Ending::Done)),
            Err(Exit::Cut(span)) => Ok(Some(Ending::Cut(span))),
            Err(Exit::Failed(failure)) => Ok(Some(Ending::Failed(Box::new(failure)))),
            Err(Exit::GaveUp(gave_up)) => Err(gave_up),
            Err(Exit::Blocked | Exit::Return | Exit::Halt) => Ok(None),
        };
        if let Ok(Some(ending)) = ending.as_ref() {
            let (before, rest) = m.stack.split_at(self.fields);
            let (after, frame) = rest.split_at(self.fields);
            let ending = ending.clone();
            let frame = bound.then_some(frame);
            (self.report)(Branch { rule, ending, effects: &m.effects, before, after, heap: &m.heap, frame });
        }
        m.effects.clear();
        m.iterations = 0;
        self.branches += 1;
        if self.branches > MAX_BRANCHES {
            return Err(self.too_many(rule));
        }
        ending.map(drop)
    }

    #[cold]
    fn too_many(&self, rule: Option<usize>) -> GaveUp {
        let span = rule.map(|rule| self.program.rules[rule].span);
        GaveUp::TooLarge(span, format!("one instance can go more than {MAX_BRANCHES} ways from one state"))
    }
}
