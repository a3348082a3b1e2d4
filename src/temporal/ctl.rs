//! CTL: labels the graph with a bit set for each part of the formula, in time linear in the graph.
//!
//! Cuts lead to the sink, where atoms are unknown, so each part has a set where it must hold and one where it may.
//! Every finite run goes on to a fair one, so only `EG` needs fairness.

use super::fair::{Acceptor, Product, Turn};
use super::scc::{Point, shortest_path};
use super::{Cover, Formula, Graph, Node, Path, SINK};
use crate::limits::{Budget, GaveUp};
use crate::model::Temporal;
use crate::source::Span;
use fixedbitset::FixedBitSet;
use std::rc::Rc;

/// Why a formula fails: a path from an initial state, and the part that fails at its end or on its loop.
pub struct Refutation {
    pub path: Path,
    pub names: Vec<(String, String)>,
    /// The last temporal part that was followed, its value, and after how many steps.
    pub part: Option<(Span, bool, usize)>,
    /// The atom that settles it at the end of the path.
    pub atom: Option<usize>,
}

pub enum CtlVerdict {
    Holds,
    Undecided,
    Fails(Refutation),
}

enum Shape<'f> {
    Atom(Option<usize>),
    Not,
    And,
    Next,
    Until,
    Globally,
    /// Its one child, as the user wrote it.
    Written(&'f Formula),
}

/// A part of the formula, with the nodes where it is known to be false and known to be true.
struct Labelled<'f> {
    shape: Shape<'f>,
    children: Vec<Part<'f>>,
    known: [FixedBitSet; 2],
}

type Part<'f> = Rc<Labelled<'f>>;

/// Accepts the runs that stay inside a set.
struct Inside<'a>(&'a FixedBitSet);

impl Acceptor for Inside<'_> {
    fn turns(&mut self, point: Point) -> Result<&[Turn], GaveUp> {
        Ok(if self.0.contains(point.node as usize) { &[(0, 0)] } else { &[] })
    }

    fn promises(&self, _: u32) -> &[u32] {
        &[]
    }
}

struct Labeller<'a> {
    graph: &'a Graph,
    cover: &'a mut dyn Cover,
    budget: &'a Budget,
    /// The sources of each node's edges, and where each node's start.
    sources: Vec<Node>,
    starts: Vec<usize>,
    has_cuts: bool,
}

fn complement(set: &FixedBitSet) -> FixedBitSet {
    let mut others = set.clone();
    others.toggle_range(..);
    others
}

fn not(part: Part) -> Part {
    Rc::new(Labelled { shape: Shape::Not, known: [part.known[1].clone(), part.known[0].clone()], children: vec![part] })
}

pub fn check_ctl(
    formula: &Formula,
    graph: &Graph,
    cover: &mut dyn Cover,
    budget: &Budget,
) -> Result<CtlVerdict, GaveUp> {
    let mut labeller = Labeller::new(graph, cover, budget);
    let root = labeller.label(formula)?;
    // A start that is cut is no state to show.
    let Some(&start) = graph.initial.iter().find(|&&node| node != SINK && root.known[0].contains(node as usize)) else {
        let holds = graph.initial.iter().all(|&node| root.known[1].contains(node as usize));
        return Ok(if holds { CtlVerdict::Holds } else { CtlVerdict::Undecided });
    };
    let mut refutation =
        Refutation { path: Path::at(labeller.cover.lift(start)), names: Vec::new(), part: None, atom: None };
    labeller.show(&root, false, &mut refutation).map(|()| CtlVerdict::Fails(refutation))
}

/// Whether some fair run meets no cut. Every node is reachable, so one fair cycle is enough.
pub fn has_fair_run(graph: &Graph, cover: &mut dyn Cover, budget: &Budget) -> Result<bool, GaveUp> {
    let nodes: FixedBitSet = graph.nodes().map(|node| node as usize).collect();
    let mut product = Product { graph, cover, acceptor: Inside(&nodes), budget };
    Ok(product.fair_points(graph.nodes().map(|node| Point { node, layer: 0 }))?.is_some())
}

impl<'a> Labeller<'a> {
    fn new(graph: &'a Graph, cover: &'a mut dyn Cover, budget: &'a Budget) -> Self {
        let edges = || {
            graph
                .nodes()
                .flat_map(|node| graph.edges(node).iter().map(move |edge| (node, edge.target as usize)))
                .chain([(SINK, SINK as usize)])
        };
        let mut starts = vec![0; graph.limit() + 1];
        edges().for_each(|(_, target)| starts[target] += 1);
        (0..graph.limit()).for_each(|node| starts[node + 1] += starts[node]);
        let mut sources = vec![SINK; starts[graph.limit()]];
        edges().for_each(|(source, target)| {
            starts[target] -= 1;
            sources[starts[target]] = source;
        });
        Labeller { graph, cover, budget, has_cuts: graph.has_cuts || graph.initial.contains(&SINK), sources, starts }
    }

    fn sources(&self, node: usize) -> impl Iterator<Item = usize> {
        self.sources[self.starts[node]..self.starts[node + 1]].iter().map(|&source| source as usize)
    }

    fn constant<'f>(&self, value: bool) -> Part<'f> {
        let none = FixedBitSet::with_capacity(self.graph.limit());
        let known = if value { [none.clone(), complement(&none)] } else { [complement(&none), none] };
        Rc::new(Labelled { shape: Shape::Atom(None), children: Vec::new(), known })
    }

    fn and<'f>(&self, children: Vec<Part<'f>>) -> Part<'f> {
        let mut known = self.constant(true).known.clone();
        for child in &children {
            known[0].union_with(&child.known[0]);
            known[1].intersect_with(&child.known[1]);
        }
        Rc::new(Labelled { shape: Shape::And, children, known })
    }

    fn or<'f>(&self, children: Vec<Part<'f>>) -> Part<'f> {
        not(self.and(children.into_iter().map(not).collect()))
    }

    /// The nodes that reach `goal` through `through`.
    fn reach(&self, through: &FixedBitSet, mut goal: FixedBitSet) -> Result<FixedBitSet, GaveUp> {
        let mut pending: Vec<usize> = goal.ones().collect();
        while let Some(node) = pending.pop() {
            self.budget.check()?;
            pending.extend(self.sources(node).filter(|&source| through.contains(source) && !goal.put(source)));
        }
        Ok(goal)
    }

    fn product<'p>(&'p mut self, inside: &'p FixedBitSet) -> Product<'p, Inside<'p>> {
        Product { graph: self.graph, cover: self.cover, acceptor: Inside(inside), budget: self.budget }
    }

    fn exists(&mut self, shape: &Shape, sets: &[FixedBitSet]) -> Result<FixedBitSet, GaveUp> {
        let mut found = FixedBitSet::with_capacity(self.graph.limit());
        match shape {
            Shape::Next => found.extend(sets[0].ones().flat_map(|node| self.sources(node))),
            Shape::Until => return self.reach(&sets[0], sets[1].clone()),
            _ => {
                let points = || sets[0].ones().map(|node| Point { node: node as Node, layer: 0 });
                let fair = self.product(&sets[0]).fair_points(points())?;
                found.extend(
                    points()
                        .filter(|&point| point.node == SINK || fair.as_ref().is_some_and(|fair| fair.get(point) != 0))
                        .map(|point| point.node as usize),
                );
                return self.reach(&sets[0], found);
            }
        }
        Ok(found)
    }

    /// `EX`, `EU` or `EG`.
    fn existential<'f>(&mut self, shape: Shape<'f>, children: Vec<Part<'f>>) -> Result<Part<'f>, GaveUp> {
        let must = self.exists(&shape, &children.iter().map(|child| child.known[1].clone()).collect::<Vec<_>>())?;
        let may = match self.has_cuts {
            true => {
                self.exists(&shape, &children.iter().map(|child| complement(&child.known[0])).collect::<Vec<_>>())?
            }
            false => must.clone(),
        };
        Ok(Rc::new(Labelled { shape, children, known: [complement(&may), must] }))
    }

    fn label<'f>(&mut self, formula: &'f Formula) -> Result<Part<'f>, GaveUp> {
        let mut all = |parts: &'f [Formula]| parts.iter().map(|part| self.label(part)).collect::<Result<Vec<_>, _>>();
        let inner = match formula {
            Formula::Const(value) => return Ok(self.constant(*value)),
            &Formula::Atom(atom) => {
                let mut known = [(); 2].map(|()| FixedBitSet::with_capacity(self.graph.limit()));
                for (node, letter) in self.graph.nodes().filter_map(|node| Some((node, self.graph.letter(node)?))) {
                    known[usize::from(self.graph.letters[letter].contains(atom))].insert(node as usize);
                }
                return Ok(Rc::new(Labelled { shape: Shape::Atom(Some(atom)), children: Vec::new(), known }));
            }
            Formula::Not(inner) => return self.label(inner).map(not),
            Formula::And(parts) => return all(parts).map(|parts| self.and(parts)),
            Formula::Or(parts) => return all(parts).map(|parts| self.or(parts)),
            Formula::Iff(sides) => {
                return all(&sides[..]).map(|sides| self.or(vec![self.and(sides.clone()), not(self.or(sides))]));
            }
            Formula::Case(_, inner) => self.label(inner)?,
            Formula::Op(op, args, _) => {
                let args = all(args)?;
                let p = args[0].clone();
                let q = args[args.len() - 1].clone();
                let anywhere = self.constant(true);
                match op {
                    Temporal::EX => self.existential(Shape::Next, vec![p])?,
                    Temporal::EF => self.existential(Shape::Until, vec![anywhere, p])?,
                    Temporal::EG => self.existential(Shape::Globally, vec![p])?,
                    Temporal::EU => self.existential(Shape::Until, vec![p, q])?,
                    Temporal::AX => not(self.existential(Shape::Next, vec![not(p)])?),
                    Temporal::AG => not(self.existential(Shape::Until, vec![anywhere, not(p)])?),
                    Temporal::AF => not(self.existential(Shape::Globally, vec![not(p)])?),
                    _ => {
                        let neither = not(self.or(vec![p, q.clone()]));
                        let ways_out = vec![
                            self.existential(Shape::Until, vec![not(q.clone()), neither])?,
                            self.existential(Shape::Globally, vec![not(q)])?,
                        ];
                        not(self.or(ways_out))
                    }
                }
            }
        };
        Ok(Rc::new(Labelled { shape: Shape::Written(formula), known: inner.known.clone(), children: vec![inner] }))
    }

    /// Goes on, through `through`, to the nearest node that is a goal.
    fn go(&mut self, path: &mut Path, through: &FixedBitSet, is_goal: impl Fn(Node) -> bool) -> Result<bool, GaveUp> {
        let successors = |node: Node, out: &mut Vec<Node>| {
            let edges =
                self.graph.edges(node).iter().filter(|edge| edge.target != SINK && through.contains(node as usize));
            self.budget.check().map(|()| out.extend(edges.map(|edge| edge.target)))
        };
        let Some(nodes) = shortest_path([self.cover.image(path.end())], successors, is_goal)? else { return Ok(false) };
        path.follow(self.cover, nodes[1..].iter().copied()).map(|()| true)
    }

    /// Extends the path for as long as one run can show that the part has this value at its end.
    fn show(&mut self, part: &Labelled, value: bool, out: &mut Refutation) -> Result<(), GaveUp> {
        let here = self.cover.image(out.path.end());
        let children = &part.children;
        let holds = |child: usize, node: Node| children[child].known[1].contains(node as usize);
        match part.shape {
            Shape::Atom(atom) => out.atom = atom,
            Shape::Not => self.show(&children[0], !value, out)?,
            Shape::Written(formula) => {
                match formula {
                    Formula::Case(names, _) => out.names.extend(names.iter().cloned()),
                    Formula::Op(.., span) => out.part = Some((*span, value, out.path.steps.len())),
                    _ => {}
                }
                self.show(&children[0], value, out)?;
            }
            Shape::And => {
                let mut settling =
                    children.iter().filter(|child| child.known[usize::from(value)].contains(here as usize));
                // The first false part is to blame. Of true parts, the last is the conclusion of an implication.
                if let Some(child) = if value { settling.next_back() } else { settling.next() } {
                    self.show(child, value, out)?;
                }
            }
            Shape::Next if value => {
                if let Some(edge) =
                    self.graph.edges(here).iter().find(|edge| edge.target != SINK && holds(0, edge.target))
                {
                    out.path.follow(self.cover, [edge.target])?;
                    self.show(&children[0], true, out)?;
                }
            }
            Shape::Until if value && self.go(&mut out.path, &children[0].known[1], |node| holds(1, node))? => {
                self.show(&children[1], true, out)?
            }
            Shape::Globally if value => {
                let inside = &children[0].known[1];
                if let Some(fair) = self.product(inside).fair_points([Point { node: here, layer: 0 }].into_iter())?
                    && self.go(&mut out.path, inside, |node| fair.get(Point { node, layer: 0 }) != 0)?
                {
                    self.product(inside).close(&mut out.path, 0, &fair)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
