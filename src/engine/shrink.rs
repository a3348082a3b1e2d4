//! Delta debugging: leaves out ever smaller stretches of a run, for as long as its goal is still met.

use crate::explore::{Cue, Guide, Record, Tally, Walker};
use crate::goals::Goal;
use crate::semantics::State;
use itertools::Itertools;

/// Shrinking takes at most this many steps, so that it ends soon and always alike.
const MAX_STEPS: u64 = 3_000_000;

/// Pairs of steps are left out only among the first so many.
const MAX_PAIRED: usize = 100;

/// If the budget runs out, it gives the shortest script so far.
pub fn shrink(walker: &mut Walker, start: &State, goal: Goal, mut cues: Vec<Cue>) -> Vec<Cue> {
    let mut work = 0;
    // `None` once the work is used up; else whether the script meets the goal, and with which steps.
    let mut attempt = |script: &[Cue]| {
        let mut tally = Tally::default();
        let mut record = Record::of_cues();
        (work < MAX_STEPS).then_some(())?;
        walker.run(start, &Guide::Script(script, goal), &mut tally, &mut record).ok()?;
        work += 1 + tally.transitions;
        Some(record.cues.filter(|_| tally.sightings.contains_key(&goal)))
    };
    cues = attempt(&cues).flatten().unwrap_or(cues);
    loop {
        let before = cues.len();
        for size in std::iter::successors(Some(before.div_ceil(2)), |&size| (size > 1).then_some(size.div_ceil(2))) {
            let mut at = 0;
            while at < cues.len() {
                match attempt(&[&cues[..at], &cues[(at + size).min(cues.len())..]].concat()) {
                    Some(Some(shorter)) => cues = shorter,
                    Some(None) => at += size,
                    None => return cues,
                }
            }
        }
        // Two steps that undo each other can only go together.
        let paired = if cues.len() == before { before.min(MAX_PAIRED) } else { 0 };
        for pair in (0..paired).array_combinations::<2>() {
            let rest = cues.iter().enumerate().filter(|(at, _)| !pair.contains(at)).map(|(_, cue)| *cue);
            let Some(shorter) = attempt(&rest.collect_vec()) else { return cues };
            cues = shorter.unwrap_or(cues);
        }
        if cues.len() == before {
            return cues;
        }
    }
}
