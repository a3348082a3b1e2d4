//! Types. Each one is self-contained, so that it can direct the handling of its values.

use super::{Expr, Parametric};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub enum Type {
    Bool,
    Int,
    /// `nat` or a range: an `int` that is checked when it is stored.
    Range(Arc<Bounds>),
    /// A reference to an instance, or an opaque value.
    Ref(Arc<Sort>),
    /// A tuple, struct, enum or Option.
    Data(Arc<Data>),
    Set(Arc<Type>),
    Seq(Arc<Type>),
    Map(Arc<(Type, Type)>),
    /// The element type of a `[]`, `{}` or `None` that needs no other. It has no values.
    Never,
}

#[derive(Debug)]
pub struct Bounds {
    /// The least value, and the greatest, which `nat` lacks.
    pub ends: Parametric<(i64, Option<i64>)>,
    /// The range as written, since its ends may depend on params. `None` for `nat`.
    pub written: Option<Expr>,
}

/// The instances of one actor, or the values of one opaque type, numbered from 0.
#[derive(Debug)]
pub struct Sort {
    /// Actors come first, so an actor's sort has the actor's own index.
    pub id: usize,
    pub name: String,
    pub kind: SortKind,
    pub size: Parametric<usize>,
    pub written_size: Option<Expr>,
}

impl Sort {
    /// How many values it has, for the params as they are given.
    #[inline]
    pub fn count(&self) -> usize {
        *self.size.given()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKind {
    Single,
    Family,
    Spawned,
    Monitor,
    Opaque,
}

#[derive(Debug)]
pub struct Data {
    pub kind: DataKind,
    pub name: String,
    pub variants: Vec<Variant>,
    /// No variant has a payload, so a value is just its tag.
    pub plain: bool,
    /// How many types it is made of, with repeats.
    weight: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataKind {
    Tuple,
    Option,
    Struct,
    Enum,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: String,
    pub names: Vec<String>,
    pub fields: Vec<Type>,
    /// If it is declared: where its name is, and then each field's.
    pub spans: Vec<crate::source::Span>,
}

impl Variant {
    pub fn new(name: &str, fields: impl IntoIterator<Item = (String, Type)>) -> Self {
        let (names, fields) = fields.into_iter().unzip();
        Variant { name: name.into(), names, fields, spans: Vec::new() }
    }
}

impl Type {
    pub fn data(kind: DataKind, name: &str, variants: Vec<Variant>) -> Type {
        let plain = variants.iter().all(|variant| variant.fields.is_empty());
        let weight =
            variants.iter().flat_map(|variant| &variant.fields).map(Type::weight).fold(1, usize::saturating_add);
        Type::Data(Arc::new(Data { kind, name: name.into(), variants, plain, weight }))
    }

    pub fn tuple(parts: impl IntoIterator<Item = Type>) -> Type {
        let fields = parts.into_iter().enumerate().map(|(at, part)| (at.to_string(), part));
        Type::data(DataKind::Tuple, "", vec![Variant::new("", fields)])
    }

    pub fn option(inner: Type) -> Type {
        Type::data(
            DataKind::Option,
            "Option",
            vec![Variant::new("None", []), Variant::new("Some", [("value".into(), inner)])],
        )
    }

    pub fn set(element: Type) -> Type {
        Type::Set(Arc::new(element))
    }

    pub fn seq(element: Type) -> Type {
        Type::Seq(Arc::new(element))
    }

    pub fn map(key: Type, value: Type) -> Type {
        Type::Map(Arc::new((key, value)))
    }

    pub fn nat() -> Type {
        Type::Range(Arc::new(Bounds { ends: Parametric::absolute((0, None)), written: None }))
    }

    pub fn weight(&self) -> usize {
        match self {
            Type::Data(data) => data.weight,
            _ => self.parts().map(Type::weight).fold(1, usize::saturating_add),
        }
    }

    pub fn is_int(&self) -> bool {
        matches!(self, Type::Int | Type::Range(_) | Type::Never)
    }

    /// Whether a value is one machine word, and compares as that word does.
    #[inline]
    pub fn is_scalar(&self) -> bool {
        match self {
            Type::Data(data) => data.plain,
            Type::Set(_) | Type::Seq(_) | Type::Map(_) => false,
            _ => true,
        }
    }

    /// What a collection gives when it is walked: for a map, its keys.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::Set(element) | Type::Seq(element) => Some(element),
            Type::Map(entry) => Some(&entry.0),
            _ => None,
        }
    }

    pub fn sort(&self) -> Option<&Arc<Sort>> {
        if let Type::Ref(sort) = self { Some(sort) } else { None }
    }

    pub fn variants(&self) -> &[Variant] {
        if let Type::Data(data) = self { &data.variants } else { &[] }
    }

    /// The types of a variant's payload. Nothing, for a type without that variant.
    pub fn fields(&self, tag: usize) -> &[Type] {
        self.variants().get(tag).map_or(&[], |variant| &variant.fields)
    }

    pub fn data_kind(&self) -> Option<DataKind> {
        if let Type::Data(data) = self { Some(data.kind) } else { None }
    }

    /// The types directly inside this one.
    pub fn parts(&self) -> impl Iterator<Item = &Type> {
        let value = if let Type::Map(entry) = self { Some(&entry.1) } else { None };
        self.element().into_iter().chain(value).chain(self.variants().iter().flat_map(|variant| &variant.fields))
    }

    /// Whether this type, or one at any depth inside it, passes the test.
    pub fn holds(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self) || self.parts().any(|part| part.holds(test))
    }

    pub fn holds_sort(&self, test: impl Fn(&Sort) -> bool) -> bool {
        self.holds(&|ty| ty.sort().is_some_and(|sort| test(sort)))
    }

    pub fn holds_spawned(&self) -> bool {
        self.holds_sort(|sort| sort.kind == SortKind::Spawned)
    }

    pub fn is_finite(&self) -> bool {
        !self.holds(&|ty| match ty {
            Type::Range(bounds) => bounds.written.is_none(),
            _ => matches!(ty, Type::Int | Type::Seq(_)),
        })
    }

    /// The same shape around other parts. Declared types have no parts to replace.
    fn rebuild(&self, mut parts: impl Iterator<Item = Type>) -> Type {
        let mut next = || parts.next().unwrap_or(Type::Never);
        match (self, self.data_kind()) {
            (Type::Set(_), _) => Type::set(next()),
            (Type::Seq(_), _) => Type::seq(next()),
            (Type::Map(_), _) => Type::map(next(), next()),
            (_, Some(DataKind::Option)) => Type::option(next()),
            (_, Some(DataKind::Tuple)) => Type::tuple(parts),
            _ => self.clone(),
        }
    }

    fn is_declared(&self) -> bool {
        matches!(self.data_kind(), Some(DataKind::Struct | DataKind::Enum))
    }

    /// With `int` for every `nat` and range outside declared types.
    pub fn widened(&self) -> Type {
        if let Type::Range(_) = self { Type::Int } else { self.rebuild(self.parts().map(Type::widened)) }
    }

    fn same_shape(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Range(a), Type::Range(b)) => Arc::ptr_eq(a, b) || a.written.is_none() && b.written.is_none(),
            (Type::Ref(a), Type::Ref(b)) => a.id == b.id,
            (Type::Data(a), Type::Data(b)) if self.is_declared() => Arc::ptr_eq(a, b),
            (Type::Data(a), Type::Data(b)) => a.kind == b.kind && self.parts().count() == other.parts().count(),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// The least type that holds the values of both, if they can be compared at all.
    pub fn join(&self, other: &Type) -> Option<Type> {
        match (self, other) {
            (Type::Never, known) | (known, Type::Never) => Some(known.clone()),
            _ if !self.same_shape(other) => (self.is_int() && other.is_int()).then_some(Type::Int),
            _ if self.is_declared() => Some(self.clone()),
            _ => {
                let parts: Option<Vec<Type>> = self.parts().zip(other.parts()).map(|(a, b)| a.join(b)).collect();
                Some(self.rebuild(parts?.into_iter()))
            }
        }
    }

    /// Whether every value of this type is one of `target` too, with no range to check.
    pub fn fits(&self, target: &Type) -> bool {
        match (self, target) {
            (Type::Never, _) | (Type::Range(_), Type::Int) => true,
            _ => {
                self.same_shape(target)
                    && (self.is_declared() || self.parts().zip(target.parts()).all(|(a, b)| a.fits(b)))
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use itertools::Itertools;
        let parts = self.parts().format(", ");
        match self {
            Type::Bool => write!(f, "bool"),
            Type::Int => write!(f, "int"),
            Type::Range(bounds) => match bounds.ends.given() {
                (low, Some(high)) => write!(f, "{low}..={high}"),
                (_, None) => write!(f, "nat"),
            },
            Type::Ref(sort) => write!(f, "{}", sort.name),
            Type::Data(data) if data.kind == DataKind::Tuple => write!(f, "({parts})"),
            Type::Data(data) if data.kind == DataKind::Option => write!(f, "Option<{parts}>"),
            Type::Data(data) => write!(f, "{}", data.name),
            Type::Set(_) => write!(f, "Set<{parts}>"),
            Type::Seq(_) => write!(f, "Seq<{parts}>"),
            Type::Map(_) => write!(f, "Map<{parts}>"),
            Type::Never => write!(f, "_"),
        }
    }
}
