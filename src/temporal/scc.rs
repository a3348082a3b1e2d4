//! Searches over implicit graphs, with no recursion.

use super::Node;
use crate::limits::{Budget, GaveUp};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A node of a graph, in one layer: the state of an automaton that runs beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    pub node: Node,
    pub layer: u32,
}

/// A number for each point, zero at first. A layer takes memory only as it is used.
pub struct Numbers {
    layers: Vec<Vec<u32>>,
    nodes: usize,
}

impl Numbers {
    pub fn new(nodes: usize) -> Numbers {
        Numbers { layers: Vec::new(), nodes }
    }

    #[inline]
    pub fn get(&self, point: Point) -> u32 {
        self.layers.get(point.layer as usize).map_or(0, |layer| layer[point.node as usize])
    }

    #[inline]
    pub fn set(&mut self, point: Point, number: u32) {
        while self.layers.len() <= point.layer as usize {
            self.layers.push(vec![0; self.nodes]);
        }
        self.layers[point.layer as usize][point.node as usize] = number;
    }
}

const DONE: u32 = u32::MAX;

/// Strongly connected components, by Gabow's path-based algorithm. A point's number is its place on the stack.
pub struct Components<'s> {
    numbers: Numbers,
    stack: Vec<Point>,
    /// Where each open component starts on the stack, and whether it has a cycle.
    roots: Vec<(u32, bool)>,
    /// The depth-first path: each point's number, and where its successors start in `pending`.
    path: Vec<(u32, usize)>,
    pending: Vec<Point>,
    budget: &'s Budget,
}

impl<'s> Components<'s> {
    pub fn new(nodes: usize, budget: &'s Budget) -> Self {
        Components {
            numbers: Numbers::new(nodes),
            stack: Vec::new(),
            roots: Vec::new(),
            path: Vec::new(),
            pending: Vec::new(),
            budget,
        }
    }

    /// Adds a point to search from.
    pub fn start(&mut self, point: Point) {
        self.pending.push(point);
    }

    /// The next component with a cycle, among all that the starts reach.
    pub fn next(
        &mut self,
        mut successors: impl FnMut(Point, &mut Vec<Point>) -> Result<(), GaveUp>,
    ) -> Result<Option<Vec<Point>>, GaveUp> {
        loop {
            let (number, first) = self.path.last().copied().unwrap_or((0, 0));
            if self.pending.len() > first
                && let Some(point) = self.pending.pop()
            {
                match self.numbers.get(point) {
                    0 => self.enter(point, &mut successors)?,
                    DONE => {}
                    open => {
                        self.roots.truncate(self.roots.partition_point(|root| root.0 <= open));
                        self.roots.last_mut().into_iter().for_each(|root| root.1 = true);
                    }
                }
            } else if self.path.pop().is_none() {
                return Ok(None);
            } else if let Some((_, has_cycle)) = self.roots.pop_if(|root| root.0 == number) {
                let members = number as usize - 1;
                self.stack[members..].iter().for_each(|&member| self.numbers.set(member, DONE));
                if has_cycle {
                    return Ok(Some(self.stack.split_off(members)));
                }
                self.stack.truncate(members);
            }
        }
    }

    #[inline]
    fn enter(
        &mut self,
        point: Point,
        successors: &mut impl FnMut(Point, &mut Vec<Point>) -> Result<(), GaveUp>,
    ) -> Result<(), GaveUp> {
        self.budget.check()?;
        self.stack.push(point);
        let number = self.stack.len() as u32;
        let first = self.pending.len();
        self.numbers.set(point, number);
        self.roots.push((number, false));
        self.path.push((number, first));
        successors(point, &mut self.pending)?;
        // Looking at them all at once overlaps the cache misses.
        let mut kept = first;
        for at in first..self.pending.len() {
            self.pending[kept] = self.pending[at];
            kept += usize::from(self.numbers.get(self.pending[at]) != DONE);
        }
        self.pending.truncate(kept);
        Ok(())
    }
}

/// A shortest path from one of the `starts` to a goal, both ends included.
pub fn shortest_path<T: Copy + Eq + std::hash::Hash>(
    starts: impl IntoIterator<Item = T>,
    mut successors: impl FnMut(T, &mut Vec<T>) -> Result<(), GaveUp>,
    mut is_goal: impl FnMut(T) -> bool,
) -> Result<Option<Vec<T>>, GaveUp> {
    let mut queue: VecDeque<T> = starts.into_iter().collect();
    let (mut parents, mut next): (FxHashMap<T, Option<T>>, _) =
        (queue.iter().map(|&start| (start, None)).collect(), Vec::new());
    while let Some(current) = queue.pop_front() {
        if is_goal(current) {
            let mut path: Vec<T> = std::iter::successors(Some(current), |point| parents[point]).collect();
            path.reverse();
            return Ok(Some(path));
        }
        successors(current, &mut next)?;
        for point in next.drain(..) {
            parents.entry(point).or_insert_with(|| {
                queue.push_back(point);
                Some(current)
            });
        }
    }
    Ok(None)
}
