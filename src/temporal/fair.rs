//! Fair cycles in the product of a graph and an acceptor (Emerson and Lei's refinement for strong fairness).

use super::scc::{Components, Numbers, Point, shortest_path};
use super::{Cover, FairnessLabel, Graph, InnerArc, Node, Path, SINK};
use crate::limits::{Budget, GaveUp};
use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// A fair loop is first looked for among this many concrete points, and then among several times as many.
const FIRST_UNFOLDING: usize = 4096;

/// Whose states a component is written out on.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Quotient,
    Concrete,
}

/// A move of an acceptor: its next layer, and the number of the set of promises that it leaves open.
pub type Turn = (u32, u32);

/// Something that runs beside a graph. A cycle is accepted if no promise stays open all the way round.
pub trait Acceptor {
    /// Its moves on leaving a node.
    fn turns(&mut self, point: Point) -> Result<&[Turn], GaveUp>;
    fn promises(&self, set: u32) -> &[u32];
}

pub struct Product<'a, A> {
    pub graph: &'a Graph,
    pub cover: &'a mut dyn Cover,
    pub acceptor: A,
    pub budget: &'a Budget,
}

#[derive(Clone, Copy)]
struct Arc {
    target: usize,
    /// Which of its source's edges it follows.
    edge: usize,
    fairness: FairnessLabel,
    promises: u32,
}

/// One component of the product, written out. Its last points may have been left without their arcs.
#[derive(Default)]
struct Unfolded {
    points: IndexSet<Point, FxBuildHasher>,
    arcs: Vec<Arc>,
    enabled: Vec<FairnessLabel>,
    /// Where each point's arcs and enabled labels end.
    ends: Vec<(usize, usize)>,
}

impl Unfolded {
    fn starts(&self, point: usize) -> (usize, usize) {
        point.checked_sub(1).map_or((0, 0), |before| self.ends[before])
    }

    fn arcs(&self, point: usize) -> &[Arc] {
        &self.arcs[self.starts(point).0..self.ends[point].0]
    }

    fn enabled(&self, point: usize) -> &[FairnessLabel] {
        &self.enabled[self.starts(point).1..self.ends[point].1]
    }
}

/// What a set of points and arcs, gone round for ever, would still owe.
#[derive(Default)]
struct Debts {
    /// `None` before the first arc.
    promises: Option<Vec<u32>>,
    taken: FxHashSet<FairnessLabel>,
    /// In how many of the points each fairness is enabled.
    enabled: FxHashMap<FairnessLabel, usize>,
    points: usize,
}

impl Debts {
    fn add_point(&mut self, enabled: &[FairnessLabel]) {
        self.points += 1;
        enabled.iter().for_each(|&fairness| *self.enabled.entry(fairness).or_default() += 1);
    }

    fn add_arc(&mut self, fairness: FairnessLabel, promises: &[u32]) {
        self.taken.insert(fairness);
        self.promises.get_or_insert_with(|| promises.to_vec()).retain(|promise| promises.contains(promise));
    }

    fn is_accepted(&self) -> bool {
        self.promises.as_ref().is_some_and(Vec::is_empty)
    }

    fn owed(&self) -> impl Iterator<Item = FairnessLabel> {
        let is_due = |fairness: FairnessLabel, count: usize| {
            !self.taken.contains(&fairness) && (fairness.is_strong() || count == self.points)
        };
        self.enabled.iter().filter(move |(fairness, count)| is_due(**fairness, **count)).map(|(fairness, _)| *fairness)
    }
}

impl<A: Acceptor> Product<'_, A> {
    #[inline]
    pub fn successors(&mut self, point: Point, out: &mut Vec<Point>) -> Result<(), GaveUp> {
        for &(layer, _) in self.acceptor.turns(point)? {
            out.extend(
                self.graph
                    .edges(point.node)
                    .iter()
                    .filter(|edge| edge.target != SINK)
                    .map(|edge| Point { node: edge.target, layer }),
            );
        }
        Ok(())
    }

    /// The points that the starts reach, nearly in the order of their nodes.
    fn reached(&mut self, starts: impl Iterator<Item = Point>) -> Result<Vec<Point>, GaveUp> {
        let mut layers = Vec::<FixedBitSet>::new();
        let mut nodes = FixedBitSet::with_capacity(self.graph.limit());
        let mark = |layers: &mut Vec<FixedBitSet>, nodes: &mut FixedBitSet, point: Point| {
            if layers.len() <= point.layer as usize {
                layers.resize_with(point.layer as usize + 1, || FixedBitSet::with_capacity(nodes.len()));
            }
            nodes.insert(point.node as usize);
            !layers[point.layer as usize].put(point.node as usize)
        };
        starts.for_each(|start| _ = mark(&mut layers, &mut nodes, start));
        let mut reached = Vec::new();
        let mut next = Vec::new();
        for node in 0..self.graph.limit() {
            let mut done = reached.len();
            if nodes.contains(node) {
                reached.extend(
                    layers
                        .iter()
                        .positions(|layer| layer.contains(node))
                        .map(|layer| Point { node: node as Node, layer: layer as u32 }),
                );
            }
            while let Some(&point) = reached.get(done) {
                self.budget.check()?;
                self.successors(point, &mut next)?;
                reached.extend(
                    next.drain(..).filter(|&point| mark(&mut layers, &mut nodes, point) && point.node as usize <= node),
                );
                done += 1;
            }
        }
        Ok(reached)
    }

    /// Numbers each point that the starts reach and that lies on a fair, accepted cycle. Points of one component share a number.
    pub fn fair_points(&mut self, starts: impl Iterator<Item = Point>) -> Result<Option<Numbers>, GaveUp> {
        let mut components = Components::new(self.graph.limit(), self.budget);
        let mut fair = Numbers::new(self.graph.limit());
        let mut members = Numbers::new(self.graph.limit());
        let mut count = 0;
        let mut any = false;
        // Most edges lead to later nodes. Going backwards, their targets are mostly done, and memory is read in order.
        for start in self.reached(starts)?.into_iter().rev() {
            components.start(start);
            while let Some(component) = components.next(|point, out| self.successors(point, out))? {
                count += 1;
                component.iter().for_each(|&point| members.set(point, count));
                if !self.keeps_promises(&component, |point| members.get(point) == count)? {
                    continue;
                }
                let level = if self.cover.judges_quotient() { Level::Quotient } else { Level::Concrete };
                let mut first = component[0];
                if level == Level::Concrete {
                    first.node = self.cover.lift(first.node);
                }
                let unfolded = self.unfold(first, level, usize::MAX, |point| members.get(point) == count)?;
                for point in
                    self.fair_parts(&unfolded, level)?.into_iter().flatten().map(|point| unfolded.points[point])
                {
                    fair.set(Point { node: self.image(point.node, level), ..point }, count);
                    any = true;
                }
            }
        }
        Ok(any.then_some(fair))
    }

    /// The quick test, with no regard to fairness.
    fn keeps_promises(&mut self, component: &[Point], inside: impl Fn(Point) -> bool) -> Result<bool, GaveUp> {
        let mut debts = Debts::default();
        for &point in component {
            for (layer, promises) in self.acceptor.turns(point)?.to_vec() {
                if self.graph.edges(point.node).iter().any(|edge| inside(Point { node: edge.target, layer })) {
                    debts.add_arc(FairnessLabel::NONE, self.acceptor.promises(promises));
                }
            }
            if debts.is_accepted() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn image(&self, node: Node, level: Level) -> Node {
        if level == Level::Concrete { self.cover.image(node) } else { node }
    }

    /// All that a point reaches through points whose images are `inside`, or the nearest `most` of them.
    fn unfold(
        &mut self,
        first: Point,
        level: Level,
        most: usize,
        inside: impl Fn(Point) -> bool,
    ) -> Result<Unfolded, GaveUp> {
        let mut unfolded = Unfolded::default();
        let mut edges = Vec::new();
        let mut enabled = Vec::new();
        unfolded.points.insert(first);
        while let Some(&point) = unfolded.points.get_index(unfolded.ends.len()) {
            self.budget.check()?;
            match level {
                _ if unfolded.ends.len() >= most => edges.clear(),
                Level::Concrete => self.cover.steps(point.node)?.clone_into(&mut edges),
                Level::Quotient => self.graph.edges(point.node).clone_into(&mut edges),
            }
            let image = |node| if level == Level::Concrete { self.cover.image(node) } else { node };
            for &(layer, promises) in self.acceptor.turns(Point { node: image(point.node), ..point })? {
                for (at, edge) in
                    edges.iter().enumerate().filter(|(_, edge)| inside(Point { node: image(edge.target), layer }))
                {
                    let target = unfolded.points.insert_full(Point { node: edge.target, layer }).0;
                    unfolded.arcs.push(Arc { target, edge: at, fairness: edge.fairness, promises });
                }
            }
            enabled.extend(edges.iter().map(|edge| edge.fairness).filter(|fairness| *fairness != FairnessLabel::NONE));
            enabled.sort_unstable();
            enabled.dedup();
            unfolded.enabled.append(&mut enabled);
            unfolded.ends.push((unfolded.arcs.len(), unfolded.enabled.len()));
        }
        Ok(unfolded)
    }

    /// The largest strongly connected sets that are fair and accepted.
    fn fair_parts(&mut self, unfolded: &Unfolded, level: Level) -> Result<Vec<Vec<usize>>, GaveUp> {
        let mut fair = Vec::new();
        let mut open = vec![(0..unfolded.points.len()).collect::<Vec<_>>()];
        // Each point's place, from 1, in the set being looked at.
        let mut places = vec![0; unfolded.points.len()];
        while let Some(set) = open.pop() {
            let mut components = Components::new(set.len(), self.budget);
            let local = |place: usize| Point { node: place as Node, layer: 0 };
            set.iter().zip(1..).for_each(|(&point, place)| places[point] = place);
            (0..set.len()).for_each(|place| components.start(local(place)));
            let successors = |point: Point, out: &mut Vec<Point>| {
                out.extend(
                    unfolded
                        .arcs(set[point.node as usize])
                        .iter()
                        .filter_map(|arc| usize::checked_sub(places[arc.target], 1))
                        .map(local),
                );
                Ok(())
            };
            let parts: Vec<Vec<Point>> =
                std::iter::from_fn(|| components.next(successors).transpose()).collect::<Result<_, _>>()?;
            set.iter().for_each(|&point| places[point] = 0);
            for part in parts {
                let part = part.iter().map(|point| set[point.node as usize]).collect_vec();
                part.iter().zip(1..).for_each(|(&point, place)| places[point] = place);
                let starving = self.starving(unfolded, level, &part, &places);
                part.iter().for_each(|&point| places[point] = 0);
                match starving? {
                    None => {}
                    // A cycle can only be fair by staying away from those.
                    Some(starving) if starving.contains(&true) => {
                        open.push(
                            part.into_iter().zip(starving).filter(|member| !member.1).map(|member| member.0).collect(),
                        );
                    }
                    Some(_) => fair.push(part),
                }
            }
        }
        Ok(fair)
    }

    /// If a strongly connected part is accepted: whether each of its points has a step that is owed a turn.
    fn starving(
        &mut self,
        unfolded: &Unfolded,
        level: Level,
        part: &[usize],
        places: &[usize],
    ) -> Result<Option<Vec<bool>>, GaveUp> {
        let inner = |point| unfolded.arcs(point).iter().filter(|arc| places[arc.target] != 0);
        let mut debts = Debts::default();
        for &point in part {
            debts.add_point(unfolded.enabled(point));
            inner(point).for_each(|arc| debts.add_arc(arc.fairness, self.acceptor.promises(arc.promises)));
        }
        if !debts.is_accepted() {
            return Ok(None);
        }
        if level == Level::Quotient {
            let nodes = part.iter().map(|&point| unfolded.points[point].node).collect_vec();
            let arcs = part.iter().enumerate().flat_map(|(source, &point)| {
                inner(point).map(move |arc| InnerArc { source, edge: arc.edge, target: places[arc.target] - 1 })
            });
            return self.cover.starving(&nodes, &arcs.collect_vec()).map(Some);
        }
        let owed: FxHashSet<FairnessLabel> = debts.owed().collect();
        Ok(Some(part.iter().map(|&point| unfolded.enabled(point).iter().any(|label| owed.contains(label))).collect()))
    }

    /// Ends a path, which has come to a fair point in this `layer`, with a short fair loop.
    pub fn close(&mut self, path: &mut Path, layer: u32, fair: &Numbers) -> Result<(), GaveUp> {
        let number = fair.get(Point { node: self.cover.image(path.end()), layer });
        let first = Point { node: path.end(), layer };
        let mut most = if self.cover.judges_quotient() { FIRST_UNFOLDING } else { usize::MAX };
        let (unfolded, parts) = loop {
            let unfolded = self.unfold(first, Level::Concrete, most, |point| fair.get(point) == number)?;
            let parts = self.fair_parts(&unfolded, Level::Concrete)?;
            if !parts.is_empty() || unfolded.points.len() <= most {
                break (unfolded, parts);
            }
            most *= 4;
        };
        let mut part_of = vec![usize::MAX; unfolded.points.len()];
        for (at, part) in parts.iter().enumerate() {
            part.iter().for_each(|&point| part_of[point] = at);
        }
        // The shortest way from a point, through points that are `allowed`, that ends with an arc that `helps`.
        let walk = |from: usize, allowed: &dyn Fn(usize) -> bool, helps: &dyn Fn(&Arc) -> bool| {
            let arcs = |point| unfolded.arcs(point).iter().filter(|arc| allowed(arc.target));
            let points = shortest_path(
                [from],
                |point, out| self.budget.check().map(|()| out.extend(arcs(point).map(|arc| arc.target))),
                |point| arcs(point).any(helps),
            )?;
            let points =
                points.ok_or(GaveUp::TooLarge(None, "a fair cycle was lost; this is a fault in actproof".into()))?;
            let way = points.windows(2).filter_map(|pair| arcs(pair[0]).find(|arc| arc.target == pair[1]));
            Ok(way
                .chain(points.last().and_then(|&last| arcs(last).rfind(|arc| helps(arc))))
                .copied()
                .collect::<Vec<Arc>>())
        };
        let lead_in = if part_of[0] == usize::MAX {
            walk(0, &|_| true, &|arc| part_of[arc.target] != usize::MAX)?
        } else {
            Vec::new()
        };
        let entry = lead_in.last().map_or(0, |arc| arc.target);
        let mut cycle = Vec::new();
        let mut debts = Debts::default();
        let mut here = entry;
        debts.add_point(unfolded.enabled(entry));
        loop {
            let owed: FxHashSet<FairnessLabel> = debts.owed().collect();
            let is_paid = debts.is_accepted() && owed.is_empty();
            if is_paid && here == entry {
                break;
            }
            let keeps = |arc: &Arc| {
                debts.promises.as_ref().map_or(owed.is_empty(), |open| {
                    open.iter().any(|promise| !self.acceptor.promises(arc.promises).contains(promise))
                })
            };
            let disables = |arc: &Arc| {
                owed.iter().any(|fairness| !fairness.is_strong() && !unfolded.enabled(arc.target).contains(fairness))
            };
            let helps = |arc: &Arc| {
                if is_paid { arc.target == entry } else { owed.contains(&arc.fairness) || keeps(arc) || disables(arc) }
            };
            for arc in walk(here, &|point| part_of[point] == part_of[entry], &helps)? {
                debts.add_arc(arc.fairness, self.acceptor.promises(arc.promises));
                debts.add_point(unfolded.enabled(arc.target));
                cycle.push(arc);
                here = arc.target;
            }
        }
        path.loop_start = Some(path.steps.len() + lead_in.len());
        path.steps.extend(lead_in.iter().chain(&cycle).map(|arc| (arc.edge, unfolded.points[arc.target].node)));
        path.tighten();
        Ok(())
    }
}
