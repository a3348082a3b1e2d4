//! LTL: looks for a fair run that satisfies the negation.

use super::automaton::{Automaton, Id, SATISFIED, Terms};
use super::fair::{Acceptor, Product};
use super::scc::{Point, shortest_path};
use super::{Cover, Formula, Graph, Path, SINK};
use crate::limits::{Budget, GaveUp};

/// A fair lasso that breaks the formula or, failing that, a finite run that already does.
pub fn check_ltl(
    formula: &Formula,
    graph: &Graph,
    cover: &mut dyn Cover,
    budget: &Budget,
) -> Result<Option<Path>, GaveUp> {
    let mut terms = Terms::new();
    let negation = terms.translate(formula).1;

    let mut finite = None;
    for case in terms.split(negation, budget)? {
        let mut product =
            Product { graph, cover: &mut *cover, acceptor: Automaton::new(&terms, case, graph, budget), budget };
        if let Some(lasso) = product.lasso(case, terms.awaited(case))? {
            return Ok(Some(lasso));
        }
        if graph.has_cuts && finite.is_none() {
            finite = product.bad_prefix(case)?;
        }
    }
    Ok(finite)
}

impl Product<'_, Automaton<'_>> {
    fn starts(&mut self, case: Id) -> Vec<Point> {
        let layer = self.acceptor.state(&[case]);
        self.graph.initial.iter().filter(|&&node| node != SINK).map(|&node| Point { node, layer }).collect()
    }

    fn concrete(&mut self, points: &[Point]) -> Result<Path, GaveUp> {
        let mut path = Path::at(self.cover.lift(points[0].node));
        path.follow(self.cover, points[1..].iter().map(|point| point.node)).map(|()| path)
    }

    fn lasso(&mut self, case: Id, awaited: Option<Id>) -> Result<Option<Path>, GaveUp> {
        let graph = self.graph;
        let starts = self.starts(case);
        // Every node is reachable, so `eventually(p)` needs no search of its own.
        let fair = match awaited.map(|awaited| self.acceptor.state(&[awaited])) {
            Some(layer) => self.fair_points(graph.nodes().map(|node| Point { node, layer }))?,
            None => self.fair_points(starts.iter().copied())?,
        };
        let Some(fair) = fair else { return Ok(None) };
        let is_fair = |point| fair.get(point) != 0;
        let Some(points) = shortest_path(
            starts,
            |point, out| self.budget.check().and_then(|()| self.successors(point, out)),
            is_fair,
        )?
        else {
            return Ok(None);
        };
        let mut path = self.concrete(&points)?;
        self.close(&mut path, points[points.len() - 1].layer, &fair).map(|()| Some(path))
    }

    fn bad_prefix(&mut self, case: Id) -> Result<Option<Path>, GaveUp> {
        const END: Point = Point { node: SINK, layer: SATISFIED };
        let starts = self.starts(case);
        let successors = |point, out: &mut Vec<Point>| {
            self.budget.check()?;
            out.extend(self.acceptor.turns(point)?.iter().any(|turn| turn.0 == SATISFIED).then_some(END));
            self.successors(point, out)
        };
        shortest_path(starts, successors, |point| point == END)?
            .map(|points| self.concrete(&points[..points.len() - 1]))
            .transpose()
    }
}
