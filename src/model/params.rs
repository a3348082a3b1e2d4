//! Values that depend on params. A proof for all N must not read what they happen to be for one N.

use super::{Expr, ExprKind, Function, Node, Pattern, Type, reachable};
use std::collections::BTreeSet;

/// Some params, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Params(BTreeSet<String>);

/// A number or constant that was worked out from the params' given values.
#[derive(Clone, Debug, Default)]
pub struct Parametric<T> {
    value: T,
    params: Params,
}

impl<T> Parametric<T> {
    pub fn new(value: T, params: Params) -> Self {
        Parametric { value, params }
    }

    /// One that no param changes.
    pub fn absolute(value: T) -> Self {
        Parametric::new(value, Params::default())
    }

    /// The value, unless it depends on one of the `open` params, which stand for any value.
    pub fn fixed(&self, open: &Params) -> Option<&T> {
        self.params.0.is_disjoint(&open.0).then_some(&self.value)
    }

    pub fn depends_on(&self, param: &str) -> bool {
        self.params.contains(param)
    }

    /// The value for the params as they are given. The encoder may not call this: see `clippy.toml`.
    #[inline(always)]
    pub fn given(&self) -> &T {
        &self.value
    }
}

impl FromIterator<String> for Params {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Params(names.into_iter().collect())
    }
}

impl Params {
    pub const NONE: &Params = &Params(BTreeSet::new());

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn insert(&mut self, name: &str) {
        self.0.insert(name.into());
    }

    pub fn meets(&self, other: &Params) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    /// All that an expression may depend on: through its constants, its patterns, its types and the functions it calls.
    pub fn under(functions: &[Function], e: &Expr) -> Params {
        let mut found = Params::default();
        for node in reachable(functions, [Node::Expr(e)]) {
            let constants = node.patterns().into_iter().flat_map(Pattern::constants);
            for part in node.expr().into_iter().chain(constants) {
                if let ExprKind::Constant(constant) = &part.kind {
                    found.add(&constant.value);
                }
                found.add_type(&part.ty);
            }
        }
        found
    }

    fn add<T>(&mut self, value: &Parametric<T>) {
        self.0.extend(value.params.0.iter().cloned());
    }

    fn add_type(&mut self, ty: &Type) {
        match ty {
            Type::Ref(sort) => self.add(&sort.size),
            Type::Range(bounds) => self.add(&bounds.ends),
            _ => ty.parts().for_each(|part| self.add_type(part)),
        }
    }
}
