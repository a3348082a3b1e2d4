//! Which reductions are in use, and why not the others.

use crate::engine::{Options, Reduce, Task};
use crate::load::Loaded;
use crate::outcome::ReductionOff;
use crate::reduce::{self, Obstacle, Reduction, Symmetry};
use itertools::Itertools;
use std::collections::BTreeMap;

pub struct Choice {
    off: BTreeMap<Reduction, Obstacle>,
    /// Which of covering and partial-order reduction is used where both are allowed. They are not sound together.
    prefers_covering: bool,
    pub symmetry: Symmetry,
    /// For each actor and field: whether the cone of influence leaves it out.
    pub omitted: Vec<Vec<bool>>,
}

/// Why the user's choice rules a reduction out.
fn unasked(reduce: Reduce, reduction: Reduction) -> Option<Obstacle> {
    let word = match (reduce, reduction) {
        (Reduce::Auto, _) | (Reduce::Por, Reduction::Por) | (Reduce::Symmetry, Reduction::Symmetry) => return None,
        (Reduce::Covering, Reduction::Covering | Reduction::EagerSends) => return None,
        (Reduce::Covering, _) => "covering",
        (Reduce::None, _) => "none",
        (Reduce::Por, _) => "por",
        (Reduce::Symmetry, _) => "symmetry",
    };
    Some(Obstacle::plain(format!("--reduce {word}")))
}

impl Choice {
    /// All that the model's text and the options allow.
    pub fn new(task: &Task, options: &Options) -> Self {
        let model = &*task.model.typed;
        let properties = task.properties.iter().map(|&id| &model.properties[id]).collect_vec();
        let mut choice = Choice {
            off: BTreeMap::new(),
            prefers_covering: false,
            symmetry: Symmetry::none(model),
            omitted: Vec::new(),
        };
        for reduction in Reduction::ALL {
            let obstacle =
                unasked(options.reduce, reduction).or_else(|| reduce::obstacle(reduction, model, &properties));
            choice.off.extend(obstacle.map(|obstacle| (reduction, obstacle)));
        }
        for reduction in Reduction::REORDERING {
            if options.max_depth.is_some() {
                choice.rule_out(reduction, Obstacle::plain("it would change what lies within --max-depth"));
            } else if options.peers().is_some() && reduction == Reduction::Por {
                choice.rule_out(
                    reduction,
                    Obstacle::plain("it needs a pass over all states, which a cluster does not make"),
                );
            }
        }

        if choice.uses(Reduction::Symmetry) {
            choice.symmetry = Symmetry::of(model, &properties);
        }
        if !choice.symmetry.applies(model) {
            let nothing = Obstacle::plain("no family or opaque type has two values that are free to trade places");
            choice.rule_out(Reduction::Symmetry, choice.symmetry.broken.first().cloned().unwrap_or(nothing));
        }

        if choice.uses(Reduction::Cone) {
            let formulas = properties.iter().map(|property| &property.formula).chain(model.conditions());
            choice.omitted = reduce::outside_cone(model, formulas);
        }
        if !choice.omitted.iter().flatten().any(|omitted| *omitted) {
            choice.rule_out(Reduction::Cone, Obstacle::plain("every variable can affect some check"));
        }

        for reduction in [Reduction::DeadMessages, Reduction::Cone, Reduction::Covering]
            .into_iter()
            .filter(|_| !task.sites.is_clear())
        {
            choice.rule_out(reduction, Obstacle::plain("it would hide some code"));
        }
        choice
    }

    fn obstacle(&self, reduction: Reduction) -> Option<Obstacle> {
        self.off.get(&reduction).cloned().or_else(|| match reduction {
            Reduction::Por if self.prefers_covering && self.allows(Reduction::Covering) => {
                Some(Obstacle::plain("it saves little in this model, and covering takes its place"))
            }
            Reduction::Covering if !self.prefers_covering && self.allows(Reduction::Por) => {
                Some(Obstacle::plain("partial-order reduction takes its place"))
            }
            Reduction::EagerSends => self.obstacle(Reduction::Covering),
            _ => None,
        })
    }

    /// Whether it is sound and has not been given up, though another may be used in its place.
    pub fn allows(&self, reduction: Reduction) -> bool {
        !self.off.contains_key(&reduction) && (reduction != Reduction::EagerSends || self.allows(Reduction::Covering))
    }

    pub fn uses(&self, reduction: Reduction) -> bool {
        self.allows(reduction) && self.obstacle(reduction).is_none()
    }

    pub fn prefer_covering(&mut self) {
        self.prefers_covering = true;
    }

    /// Only the first obstacle counts.
    pub fn rule_out(&mut self, reduction: Reduction, obstacle: Obstacle) {
        self.off.entry(reduction).or_insert(obstacle);
    }

    pub fn in_use(&self) -> Vec<&'static str> {
        Reduction::ALL.into_iter().filter(|&reduction| self.uses(reduction)).map(Reduction::name).collect()
    }

    pub fn not_in_use(&self, model: &Loaded) -> Vec<ReductionOff> {
        let entry = |name, obstacle: &Obstacle| ReductionOff {
            name,
            reason: obstacle.text.clone(),
            location: obstacle.span.map(|span| model.sources.locate(span)),
        };
        let is_partial = self.uses(Reduction::Symmetry);
        let name = if is_partial { "further symmetry" } else { Reduction::Symmetry.name() };
        // Where there is no symmetry at all, the first of these is its obstacle.
        let broken = self.symmetry.broken.iter().skip(usize::from(!is_partial)).map(|obstacle| entry(name, obstacle));
        let off = Reduction::ALL
            .into_iter()
            .filter_map(|reduction| Some(entry(reduction.name(), &self.obstacle(reduction)?)));
        off.chain(broken).collect()
    }
}
