//! The model at small values of the params that stand for any.

use super::Prover;
use crate::load::Loaded;
use crate::model::{Constant, Type, Value};
use itertools::Itertools;

/// The most instances in a model that is written out for the solver.
const MAX_INSTANCES: usize = 12;
const MAX_SIZES: usize = 16;
/// How many combinations of values are looked at.
const MAX_COMBINATIONS: usize = 10_000;

/// Values for the params that stand for any.
pub type Sizes = Vec<(String, Value)>;

/// A few values of a param's type, least first, and then its own.
fn candidates(param: &Constant) -> Vec<Value> {
    let small = match &param.definition.expr.ty {
        Type::Bool => vec![Value::Int(0), Value::Int(1)],
        ty if ty.is_int() => (0..5).map(Value::Int).collect(),
        Type::Set(_) | Type::Seq(_) => vec![Value::List(Vec::new())],
        Type::Map(_) => vec![Value::Map(Vec::new())],
        ty => {
            let bare = ty.variants().iter().positions(|variant| variant.fields.is_empty());
            bare.map(|tag| Value::Variant(tag, Vec::new())).collect()
        }
    };
    small.into_iter().chain([param.value.given().clone()]).unique().collect()
}

/// The values next to a number.
fn neighbours(param: &Constant) -> Vec<Value> {
    let number = param.value.given().as_int().filter(|_| param.definition.expr.ty.is_int());
    number.into_iter().flat_map(|number| [1, -1, 2].map(|step| Value::Int(number.saturating_add(step)))).collect()
}

impl Prover<'_> {
    fn open_params(&self) -> Vec<&Constant> {
        let params = self.model.typed.params.iter().map(|(param, _)| &**param);
        params.filter(|param| self.open.contains(&param.name)).collect()
    }

    /// Those of the sizes that the model allows. `any int` gives the numbers in the model, and their neighbours.
    fn instantiated(&self, sizes: impl Iterator<Item = Sizes>) -> impl Iterator<Item = (Sizes, Loaded)> {
        let literals = self.model.typed.code().filter_map(|node| node.expr()?.value()?.as_int());
        let around = |number: i64| [number.saturating_sub(1), number, number.saturating_add(1)];
        let numbers = literals.chain([0]).flat_map(around).collect_vec();
        sizes.filter_map(move |sizes| self.model.variant(&sizes, &numbers).map(|model| (sizes, model)))
    }

    /// The smallest sizes, least first.
    pub(super) fn small_sizes(&self) -> Vec<(Sizes, Loaded)> {
        let named =
            |param: &Constant| candidates(param).into_iter().map(|value| (param.name.clone(), value)).collect_vec();
        let total = |sizes: &Sizes| {
            sizes.iter().filter_map(|(_, value)| value.as_int()).map(|size| i128::from(size).pow(2)).sum::<i128>()
        };
        let combinations = self.open_params().into_iter().map(named).multi_cartesian_product();
        self.instantiated(combinations.take(MAX_COMBINATIONS).sorted_by_key(total)).take(MAX_SIZES).collect()
    }

    /// Those that are small enough to write out.
    pub(super) fn small_instances(&self) -> Vec<(Sizes, Loaded)> {
        self.small_sizes().into_iter().filter(|(_, small)| small.typed.instances.len() <= MAX_INSTANCES).collect()
    }

    /// Sizes that differ from each other: the given one, each param's neighbours in turn, and all params together.
    pub(super) fn varied_sizes(&self) -> impl Iterator<Item = (Sizes, Loaded)> {
        let params = self.open_params();
        let given: Sizes = params.iter().map(|param| (param.name.clone(), param.value.given().clone())).collect();
        let with = |at: usize, value: Value| {
            let mut sizes = given.clone();
            sizes[at].1 = value;
            sizes
        };
        let mut alone = Vec::new();
        for (at, param) in params.iter().enumerate() {
            let others = neighbours(param).into_iter().chain(candidates(param)).unique();
            let others = others.filter(|value| value != param.value.given());
            alone.extend(others.enumerate().map(|(turn, value)| (turn, with(at, value))));
        }
        alone.sort_by_key(|(turn, _)| *turn);
        let together = (1..5).map(|turn| {
            let nth = |param: &&Constant| {
                let mut values = candidates(param);
                (param.name.clone(), values.swap_remove(turn % values.len()))
            };
            params.iter().map(nth).collect()
        });
        let others = alone.into_iter().map(|(_, sizes)| sizes).interleave(together);
        self.instantiated([given].into_iter().chain(others).unique().collect_vec().into_iter())
    }
}
