//! What the processes of a cluster say to each other.
//!
//! Each stores the states whose hash picks it. All fill their tables from the same misses in the same order, so ids mean
//! the same everywhere and keys cross as they are. A digest of the tables goes with each round, to make sure.

use super::antichain::CoveringCounts;
use super::outbox::Part;
use super::path::{Question, Stop};
use super::search::{RoundResult, Search};
use super::space::Worker;
use crate::limits::{GaveUp, StopReason};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Message {
    /// Before a search: digests of what must be the same in all processes.
    Setup(Vec<u64>),
    /// The digest of the tables, what a round has met, and the receiver's states from each of its tasks.
    Round(u64, RoundResult, Vec<Vec<u64>>),
    Count(Count),
    /// Its search is over: why, unless that follows from what all know, and which sites it has seen run.
    Leave(Option<String>, Vec<bool>),
    /// After the search, process 0 asks the others about their states, until it has `None` to ask.
    Ask(Option<(usize, Question)>),
    Answer(Option<Stop>),
    Exit(u8),
}

/// How one process stands after a batch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Count {
    states: u64,
    has_more: bool,
    covering: CoveringCounts,
    is_flooded: bool,
}

/// This process's place among those that share a search.
pub trait Peers: Sync {
    fn part(&self) -> Part;

    /// Sends each process its message, and gives the one from each, in order. It fails once the cluster has.
    fn exchange(&self, message_for: &mut dyn FnMut(usize) -> Message) -> Result<Vec<Message>, String>;

    /// Ends the cluster for good, and gives the reason back.
    fn fail(&self, reason: String) -> String;
}

impl dyn Peers + '_ {
    /// An exchange in which every message must be one that `open` takes.
    pub fn gather<T>(
        &self,
        mut message_for: impl FnMut(usize) -> Message,
        open: impl Fn(Message) -> Option<T>,
    ) -> Result<Vec<T>, String> {
        let each = |(process, message)| match message {
            Message::Leave(Some(reason), _) if open(message.clone()).is_none() => {
                Err(format!("process {process} has stopped: {reason}"))
            }
            Message::Leave(..) => open(message).ok_or(format!("process {process} has stopped")),
            _ => open(message).ok_or_else(|| {
                self.fail(format!("process {process} is at other work: give all the same files and options"))
            }),
        };
        self.exchange(&mut message_for)?.into_iter().enumerate().map(each).collect()
    }
}

fn gave_up(reason: String) -> GaveUp {
    GaveUp::TooLarge(None, reason)
}

impl Search<'_, '_> {
    /// Hands over the successors that belong elsewhere. Gives what all processes have met, and the states from the others.
    pub(super) fn trade(
        &self,
        peers: &dyn Peers,
        mut own: RoundResult,
        mut exports: Vec<Vec<Vec<u64>>>,
    ) -> Result<(RoundResult, Vec<Vec<u64>>), GaveUp> {
        own.tally.sightings.values_mut().for_each(|sighting| sighting.process = peers.part().process as u16);
        let digest = self.space.system.digest();
        let mut all = RoundResult::default();
        let mut imports = Vec::new();
        let round = |to: usize| {
            Message::Round(digest, own.clone(), exports.iter_mut().map(|task| std::mem::take(&mut task[to])).collect())
        };
        let open = |message| {
            if let Message::Round(digest, result, states) = message { Some((digest, result, states)) } else { None }
        };
        for (theirs, mut result, states) in peers.gather(round, open).map_err(gave_up)? {
            if theirs != digest {
                return Err(gave_up(
                    peers.fail("the processes' tables differ: run the same build of actproof on each".into()),
                ));
            }
            all.absorb(&mut result);
            imports.extend(states.into_iter().filter(|states| !states.is_empty()));
        }
        Ok((all, imports))
    }

    /// Whether any process has more to expand. It also learns how they stand.
    pub(super) fn anyone(&mut self, has_more: bool) -> Result<bool, GaveUp> {
        let reducer = &self.space.reducer;
        if reducer.covers() {
            self.covering = self.store.covering_counts();
            self.is_flooded = reducer.is_flooded();
        }
        let Some(peers) = self.peers else { return Ok(has_more) };
        let own = Count { states: self.store.len, has_more, covering: self.covering, is_flooded: self.is_flooded };
        let open = |message| if let Message::Count(count) = message { Some(count) } else { None };
        let counts = peers.gather(|_| Message::Count(own), open).map_err(gave_up)?;
        self.elsewhere = counts.iter().map(|count| count.states).sum::<u64>() - self.store.len;
        self.covering = counts.iter().map(|count| count.covering).sum();
        self.is_flooded = counts.iter().any(|count| count.is_flooded);
        self.within_limit().map(|()| counts.iter().any(|count| count.has_more))
    }

    /// Waits until all have ended their search. Gives the limit that any has met, and adds the sites that they saw run.
    pub fn leave(&self, limit: Option<StopReason>, ran: &mut [bool]) -> Option<StopReason> {
        let Some(peers) = self.peers else { return limit };
        Self::leave_together(peers, limit.map(|limit| limit.to_string()), ran).map(StopReason::Other)
    }

    fn leave_together(peers: &dyn Peers, mut limit: Option<String>, ran: &mut [bool]) -> Option<String> {
        let open = |message| if let Message::Leave(limit, ran) = message { Some((limit, ran)) } else { None };

        // The others may first have to learn from this that the search is over.
        for _ in 0..2 {
            let messages = match peers.exchange(&mut |_| Message::Leave(limit.clone(), ran.into())) {
                Ok(messages) => messages,
                Err(failure) => return Some(failure),
            };
            let Some(all) = messages.into_iter().map(open).collect::<Option<Vec<_>>>() else {
                limit.get_or_insert("the other processes were still searching".into());
                continue;
            };
            all.iter().for_each(|(_, theirs)| ran.iter_mut().zip(theirs).for_each(|(ran, theirs)| *ran |= theirs));
            return limit.or(all
                .into_iter()
                .enumerate()
                .find_map(|(process, (limit, _))| Some(format!("process {process} has stopped: {}", limit?))));
        }
        Some(peers.fail("the processes are at different work: give all the same files and options".into()))
    }

    /// One question of process 0's, and its answer. Each gives its own part, and `None` if there are no more.
    fn converse(
        &mut self,
        asked: Option<(usize, Question)>,
        worker: &mut Worker,
    ) -> Result<Option<Option<Stop>>, GaveUp> {
        let Some(peers) = self.peers else { return Ok(None) };
        let open = |message| if let Message::Ask(asked) = message { Some(asked) } else { None };
        let Some((process, question)) =
            peers.gather(|_| Message::Ask(asked.clone()), open).map_err(gave_up)?.swap_remove(0)
        else {
            return Ok(None);
        };
        let mut answer = None;
        if process == peers.part().process {
            let reply = self.fill(&mut Vec::new(), &mut Vec::new()).and_then(|()| self.answer(&question, worker));
            answer = reply.unwrap_or_default();
        }
        let open = |message| if let Message::Answer(stop) = message { Some(stop) } else { None };
        Ok(Some(peers.gather(|_| Message::Answer(answer.clone()), open).map_err(gave_up)?.swap_remove(process)))
    }

    pub(super) fn ask(
        &mut self,
        process: usize,
        question: Question,
        worker: &mut Worker,
    ) -> Result<Option<Stop>, GaveUp> {
        self.converse(Some((process, question)), worker).map(Option::flatten)
    }

    /// Whether this process makes the report.
    pub fn leads(&self) -> bool {
        self.store.part.process == 0
    }

    /// Answers process 0's questions, until it calls this too.
    pub fn serve(&mut self) {
        if self.peers.is_some() {
            let mut worker = self.space.worker(false);
            while let Ok(Some(_)) = self.converse(None, &mut worker) {}
        }
    }
}
