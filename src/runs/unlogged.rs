//! The steps that no node can log, and when a run needs them.

use super::log::Line;
use crate::limits::GaveUp;
use crate::load::Loaded;
use crate::model::{CRASHED, Delivery, ExprKind, FaultKind, Model};
use crate::semantics::{Mail, State, StepKind, Stepper, Transition};

/// Which of them a run may take. Each takes in those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unlogged {
    Losses,
    /// A delivery that leaves its message in the queue.
    Copies,
    Ticks,
    Faults,
}

fn can_crash(model: &Model) -> bool {
    model.faults.iter().any(|fault| fault.kind == FaultKind::Crash && fault.is_possible())
}

impl Unlogged {
    /// What to try, in turn, until some run explains the log. So no crash is made up only to keep a property.
    pub fn stages(model: &Model) -> impl Iterator<Item = Unlogged> + use<> {
        let has_faults = can_crash(model) || !model.partitions.is_empty();
        let has_copies = model.network.any(|link| link.delivery(false) == Delivery::MayRepeat);
        let stages = [
            (Unlogged::Losses, true),
            (Unlogged::Copies, has_copies),
            (Unlogged::Ticks, model.is_timed()),
            (Unlogged::Faults, has_faults),
        ];
        stages.into_iter().filter_map(|(stage, applies)| applies.then_some(stage))
    }

    pub fn covers(self, kind: StepKind) -> bool {
        match kind {
            StepKind::Drop => true,
            StepKind::Tick => self >= Unlogged::Ticks,
            StepKind::Crash | StepKind::Split | StepKind::Heal => self >= Unlogged::Faults,
            StepKind::Action
            | StepKind::Deliver
            | StepKind::Duplicate
            | StepKind::Restart
            | StepKind::Timeout
            | StepKind::Rest => false,
        }
    }
}

/// A loss can be put off until just before the first step that the message is in the way of. These are the ways.
pub struct Losses<'m> {
    model: &'m Loaded,
    /// An assumption reads an inbox, so any message can be in the way of any step.
    is_mail_assumed: bool,
}

impl<'m> Losses<'m> {
    pub fn new(model: &'m Loaded) -> Self {
        let typed = &model.typed;
        let mut read = typed.assumptions.iter().flat_map(|assumption| typed.exprs_under(&assumption.expr));
        Losses { model, is_mail_assumed: read.any(|e| matches!(e.kind, ExprKind::Inbox)) }
    }

    /// The drops that the next step may need. It is that of one of these lines or, with `None`, any.
    pub fn needed(
        &self,
        stepper: &mut Stepper,
        state: &State,
        next: Option<&[&Line]>,
    ) -> Result<Vec<Transition>, GaveUp> {
        let (model, typed) = (self.model, &*self.model.typed);
        if !typed.network.any(|link| link.can_lose()) && !can_crash(typed) {
            return Ok(Vec::new());
        }
        let has_idle = typed.idle_action().is_some();
        let claims = || next.into_iter().flatten().map(|line| (&line.claim, line.claim.actors(model)));
        let claims: Vec<_> = claims().collect();
        let holds_up_idle = has_idle && (next.is_none() || claims.iter().any(|(claim, _)| claim.may_be_idle(model)));
        let is_awaited = |mail: &Mail| {
            next.is_none() || claims.iter().any(|(claim, actors)| actors[mail.receiver] && claim.takes(model, mail))
        };
        let may_send = |sender: usize| next.is_none() || claims.iter().any(|(_, actors)| actors[sender]);
        let mut is_needed = Vec::with_capacity(state.mail.len());
        for queue in state.queues(typed) {
            let start = is_needed.len();
            let link = typed.link(queue[0].sender, queue[0].receiver);
            let can_be_in_the_way = link.keeps_order() || link.is_bounded() || link.is_timed() || has_idle;
            is_needed.extend(queue.iter().map(|mail| {
                // It is free to lose only until its sender restarts.
                let is_orphan = !link.loses_freely() && state.status(typed, mail.sender) == Some(CRASHED);
                let takes_room = link.is_bounded() && (link.is_shared() || can_crash(typed) || may_send(mail.sender));
                self.is_mail_assumed
                    || holds_up_idle
                    || takes_room
                    || link.is_overdue(mail.age)
                    || is_orphan && can_be_in_the_way
            }));
            if link.keeps_order()
                && link.can_lose()
                && let Some(head) = stepper.head(state, &queue[0])?.map(|head| head - start)
                && queue[head + 1..].iter().any(is_awaited)
            {
                // The stepper drops the last of a row of equal messages.
                let equal = queue[head..].iter().take_while(|mail| **mail == queue[head]).count();
                is_needed[start + head + equal - 1] = true;
            }
        }
        if !is_needed.contains(&true) {
            return Ok(Vec::new());
        }
        let everyone = vec![true; typed.instances.len()];
        let mut steps = stepper.some_steps(state, &everyone, &|_| false, &|at| is_needed[at])?;
        steps.retain(|step| step.label.kind == StepKind::Drop);
        Ok(steps)
    }
}
