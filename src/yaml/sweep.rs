//! Params that take several values, one in each run.

use super::read::Reader;
use super::tree::Node;
use crate::syntax::ast::{Constant, Expr, ExprKind};
use itertools::Itertools;

/// How many runs one file may ask for.
pub const MAX_RUNS: usize = 1_000;

/// The numbers in `2..=5` or `2..6`, up to one more than there may be runs.
pub fn range(text: &str) -> Option<Vec<i64>> {
    let (low, high) = text.split_once("..")?;
    let number = |text: &str| text.trim().parse::<i64>().ok();
    let last = high.strip_prefix('=').map_or_else(|| number(high)?.checked_sub(1), number)?;
    Some((number(low)?..=last).take(MAX_RUNS + 1).collect())
}

/// Each way to take one value from each axis, up to one more than there may be runs.
pub fn combinations<T: Clone>(axes: &[Vec<T>]) -> Vec<Vec<T>> {
    axes.iter().map(|axis| axis.iter().cloned()).multi_cartesian_product().take(MAX_RUNS + 1).collect()
}

impl Reader<'_> {
    /// A param with each value of a list or a range.
    pub fn axis(&mut self, name: &Node, values: &Node) -> Option<Vec<Constant>> {
        let numbers = range(values.word());
        if numbers.as_ref().map_or(self.items(values).next().is_none(), Vec::is_empty) {
            self.error(
                values,
                "this param has no value to take",
                Some("write a list such as [2, 3], or a range such as 2..=5"),
            );
            return None;
        }
        let listed: Vec<Constant> =
            self.items(values).map(|value| self.constant(name, value, true)).collect::<Option<_>>()?;
        let with =
            |number| Constant { value: Expr { kind: ExprKind::Int(number), span: values.span }, ..listed[0].clone() };
        Some(numbers.map_or_else(|| listed.clone(), |numbers| numbers.into_iter().map(with).collect()))
    }
}
