//! The way back from a state to a start, by the hints that states keep of their parents.

use super::search::Search;
use super::space::{MoveStatus, Worker};
use super::store::StateId;
use super::visit::Sighting;
use crate::limits::GaveUp;
use serde::{Deserialize, Serialize};

/// A stored state's fields, and the hint of its parent unless it is initial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stop {
    fields: Vec<u64>,
    hint: Option<u16>,
}

/// A question for the process that holds the state in the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    State(StateId),
    Parent(Vec<u64>, u16),
}

impl Search<'_, '_> {
    pub(super) fn answer(&mut self, question: &Question, worker: &mut Worker) -> Result<Option<Stop>, GaveUp> {
        let stop = |search: &Self, id| {
            let hint = search.initial.binary_search(&id).is_err().then(|| search.store.hint(id));
            Ok(Some(Stop { fields: search.fields(id), hint }))
        };
        let (child, hint) = match question {
            Question::State(id) => return stop(self, *id),
            Question::Parent(child, hint) => (child, *hint),
        };
        for parent in self.store.hinted(hint) {
            self.space.system.budget().check()?;
            self.expand_fully(&self.fields(parent), worker)?;
            let key = self.space.system.layout().pack(child);
            if (0..worker.statuses.len()).any(|at| worker.statuses[at] == MoveStatus::Taken && worker.stored(at) == key)
            {
                return stop(self, parent);
            }
        }
        Ok(None)
    }

    /// The fields of the states on the way to a sighting's. There are none if a guess that it rests on has been refuted.
    pub fn path_to(
        &mut self,
        end: StateId,
        Sighting { process, .. }: Sighting,
    ) -> Result<Option<Vec<Vec<u64>>>, GaveUp> {
        self.fill(&mut Vec::new(), &mut Vec::new())?;
        let mut path = Vec::new();
        let mut worker = self.space.worker(false);
        let mut next = Some((usize::from(process), Question::State(end)));
        while let Some((process, question)) = next {
            let stop = if process == self.store.part.process {
                self.answer(&question, &mut worker)
            } else {
                self.ask(process, question, &mut worker)
            }?;
            let Some(Stop { fields, hint }) = stop.filter(|_| path.len() as u64 <= self.stored()) else {
                return Ok(None);
            };
            next = hint.map(|hint| (self.store.part.hinted(hint), Question::Parent(fields.clone(), hint)));
            path.push(fields);
        }
        path.reverse();
        Ok(Some(path))
    }
}
