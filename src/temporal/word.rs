//! LTL on a single run, straight from the definitions. It confirms what the automata find.

use super::Formula;
use crate::model::Temporal;

/// Kleene's three values, in order.
const FALSE: u8 = 0;
const UNKNOWN: u8 = 1;
const TRUE: u8 = 2;

struct Word<'a> {
    length: usize,
    /// The position after the last. With none, all past the end is unknown.
    loop_start: Option<usize>,
    atom: &'a dyn Fn(usize, usize) -> bool,
}

/// A formula's value on a run of `length` states, where `atom(number, position)` gives the atoms.
pub fn value_on(
    formula: &Formula,
    length: usize,
    loop_start: Option<usize>,
    atom: &dyn Fn(usize, usize) -> bool,
) -> Option<bool> {
    Some(Word { length, loop_start, atom }.values(formula)[0])
        .filter(|&value| value != UNKNOWN)
        .map(|value| value == TRUE)
}

fn not(values: Vec<u8>) -> Vec<u8> {
    values.into_iter().map(|value| TRUE - value).collect()
}

fn zip(a: Vec<u8>, b: &[u8], combine: fn(u8, u8) -> u8) -> Vec<u8> {
    a.into_iter().zip(b).map(|(a, b)| combine(a, *b)).collect()
}

impl Word<'_> {
    fn after(&self, values: &[u8], position: usize) -> u8 {
        values.get(position + 1).copied().or(self.loop_start.map(|start| values[start])).unwrap_or(UNKNOWN)
    }

    fn until(&self, p: &[u8], q: &[u8]) -> Vec<u8> {
        let mut values = vec![FALSE; self.length];
        for position in (0..self.length).rev().cycle().take(2 * self.length) {
            values[position] = q[position].max(p[position].min(self.after(&values, position)));
        }
        values
    }

    fn values(&self, formula: &Formula) -> Vec<u8> {
        let all = |value| vec![value; self.length];
        match formula {
            Formula::Const(value) => all(u8::from(*value) * TRUE),
            Formula::Atom(atom) => {
                (0..self.length).map(|position| u8::from((self.atom)(*atom, position)) * TRUE).collect()
            }
            Formula::Not(inner) => not(self.values(inner)),
            Formula::Case(_, inner) => self.values(inner),
            Formula::And(parts) => {
                parts.iter().fold(all(TRUE), |so_far, part| zip(so_far, &self.values(part), u8::min))
            }
            Formula::Or(parts) => {
                parts.iter().fold(all(FALSE), |so_far, part| zip(so_far, &self.values(part), u8::max))
            }
            Formula::Iff(sides) => {
                zip(self.values(&sides[0]), &self.values(&sides[1]), |a, b| a.min(b).max(TRUE - a.max(b)))
            }
            Formula::Op(op, args, _) => {
                let p = self.values(&args[0]);
                let q = args.get(1).map_or(Vec::new(), |q| self.values(q));
                let always = |p| not(self.until(&all(TRUE), &not(p)));
                match op {
                    Temporal::Next => (0..self.length).map(|position| self.after(&p, position)).collect(),
                    Temporal::Eventually => self.until(&all(TRUE), &p),
                    Temporal::Always => always(p),
                    Temporal::Until => self.until(&p, &q),
                    Temporal::Unless => zip(self.until(&p, &q), &always(p), u8::max),
                    _ => always(zip(not(p), &self.until(&all(TRUE), &q), u8::max)),
                }
            }
        }
    }
}
