//! Resolves names, types and sugar, and turns the syntax tree into the model.
//!
//! Declarations come in any order and types depend on constants, so each is worked out when first needed.

mod actors;
mod calls;
mod constructors;
mod declarations;
mod exhaustive;
mod expr;
mod generics;
mod globals;
mod lints;
#[cfg_attr(not(feature = "lsp"), expect(dead_code, reason = "only the language server reads what is recorded"))]
mod mentions;
mod operators;
mod pattern;
mod placement;
mod refinement;
mod scope;
mod stmt;
mod timers;
mod world;

pub use mentions::Mentions;

use crate::model::{
    self, Constant, Expr, Formula, Model, Parametric, Params, Program, Property, PropertyKind, Sort, SortKind, Type,
};
use crate::source::{Diagnostic, Span, with_stack};
use crate::syntax::ast::{self, Decl, DeclKind};
use indexmap::IndexMap;
use scope::{Old, Scope};
use std::sync::Arc;

/// An error has been recorded. What depends on the faulty part is skipped without another.
#[derive(Clone, Copy, Debug)]
struct Reported;

type Checked<T> = Result<T, Reported>;

#[derive(Clone, Default)]
enum Lazy<T> {
    #[default]
    Pending,
    Busy,
    Done(Checked<T>),
}

/// What an upper-case name stands for.
#[derive(Clone)]
enum Meaning {
    Constant(Arc<Constant>),
    Type(Type),
}

struct Global<'a> {
    /// `None` for `Message`.
    decl: Option<&'a Decl>,
    /// For an actor, monitor or opaque type.
    sort: Option<usize>,
    meaning: Lazy<Meaning>,
}

struct FunctionEntry<'a> {
    decl: &'a ast::Function,
    owner: Option<usize>,
    /// Empty for a generic function itself, which is checked only as its instances.
    type_args: Vec<Type>,
    signature: Lazy<(Vec<Type>, Option<Type>)>,
    body: Lazy<()>,
}

struct FieldEntry<'a> {
    span: Span,
    storage: ast::Storage,
    ty: Option<&'a ast::Expr>,
    value: Option<&'a ast::Expr>,
    is_timer: bool,
    /// Its type, and its initializer if the type had to be taken from that.
    checked: Lazy<(Type, Option<Formula>)>,
}

struct ActorEntry<'a> {
    /// `None` for the top level of a model with no actor.
    decl: Option<&'a ast::Actor>,
    members: Vec<&'a Decl>,
    fields: IndexMap<&'a str, FieldEntry<'a>>,
    behaviors: Vec<&'a ast::Behavior>,
    functions: IndexMap<&'a str, usize>,
}

#[derive(Default)]
struct Checker<'a> {
    overrides: &'a [(ast::Name, ast::Expr)],
    numbers: &'a [i64],
    globals: IndexMap<&'a str, Global<'a>>,
    /// The enums that have a variant of each name.
    variants: IndexMap<&'a str, Vec<&'a str>>,
    messages: Vec<(&'a ast::Variant, bool)>,
    /// The links, as far as types depend on them: without their numbers.
    links: model::Network,
    /// Each family that can be split, with the keeper of its sides.
    keepers: IndexMap<usize, usize>,
    /// The actors that send, or if `true` emit, each message. `None` is one that is not written as a constructor.
    senders: rustc_hash::FxHashMap<(bool, Option<&'a str>), Vec<usize>>,
    actors: Vec<ActorEntry<'a>>,
    /// By their numbers in `functions`.
    function_entries: rustc_hash::FxHashMap<usize, FunctionEntry<'a>>,
    /// The instances of each generic function.
    instances: rustc_hash::FxHashMap<usize, Vec<usize>>,
    /// What the type parameters of the function in hand stand for.
    type_args: Vec<(&'a str, Type)>,
    /// While a spec is checked: the name of the property that refines it.
    refined_by: Option<&'a str>,
    /// The params that the property gives it.
    given: IndexMap<&'a str, Formula>,
    top_functions: IndexMap<&'a str, usize>,
    /// Those that are declared, their instances and the initializers, once checked.
    functions: Vec<model::Function>,
    diagnostics: Vec<Diagnostic>,
    /// Kept only for an editor.
    mentions: Option<Mentions>,
}

/// The model, unless there are errors, and all errors and warnings in source order.
/// If there are `numbers`, `any int` chooses among them.
pub fn check(
    declarations: &[Decl],
    overrides: &[(ast::Name, ast::Expr)],
    numbers: &[i64],
) -> (Option<Model>, Vec<Diagnostic>) {
    let keepers = world::keepers(declarations);
    let mut checker = Checker { overrides, numbers, ..Checker::default() };
    let model = with_stack(|| {
        checker.declare(declarations, &keepers);
        let model = checker.model(declarations).ok().filter(|_| checker.diagnostics.is_empty())?;
        checker.diagnostics = placement::check(&model);
        if !checker.diagnostics.is_empty() {
            return None;
        }
        checker.diagnostics = lints::check(&model, &checker.messages);
        Some(model)
    });
    let mut diagnostics = checker.diagnostics;
    diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    diagnostics.dedup();
    (model, diagnostics)
}

/// Checks every item, and only then fails if one did.
fn all<T>(items: impl IntoIterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    items.into_iter().collect::<Vec<_>>().into_iter().collect()
}

impl<'a> Checker<'a> {
    fn report<T>(&mut self, diagnostic: Diagnostic) -> Checked<T> {
        self.diagnostics.push(diagnostic);
        Err(Reported)
    }

    fn error<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        self.report(Diagnostic::error(span, message))
    }

    fn refuse<T>(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Checked<T> {
        self.report(Diagnostic::error(span, message).help(help))
    }

    /// Reports a name that is not among the `known`. Suggestions cost time, so only the first errors get one.
    fn unknown<T, S: AsRef<str>>(
        &mut self,
        span: Span,
        message: String,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Checked<T> {
        let known: Vec<S> = known.into_iter().collect();
        self.offer(name, &known);
        let error = Diagnostic::error(span, message);
        self.report(if self.diagnostics.len() < 100 { error.suggest(name, known) } else { error })
    }

    /// Works something out once, and finds cycles.
    fn demand<T: Clone>(
        &mut self,
        cell: impl for<'s> Fn(&'s mut Self) -> &'s mut Lazy<T>,
        (name, used_at): (&str, Span),
        work: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        match cell(self).clone() {
            Lazy::Done(done) => done,
            Lazy::Busy => self.error(used_at, format!("`{name}` is defined in terms of itself")),
            Lazy::Pending => {
                *cell(self) = Lazy::Busy;
                let outer = std::mem::take(&mut self.type_args);
                let done = with_stack(|| work(self));
                self.type_args = outer;
                *cell(self) = Lazy::Done(done.clone());
                done
            }
        }
    }

    fn model(&mut self, declarations: &'a [Decl]) -> Checked<Model> {
        let names: Vec<&str> = self.globals.keys().copied().collect();
        let meanings = all(names.iter().map(|name| self.global(name, Span::default())));
        let params = self.params();

        let mut rules = Vec::new();
        let actors = all((0..self.actors.len()).map(|actor| self.actor(actor, &mut rules)));
        let network = self.network(declarations);
        let faults = self.faults(declarations);
        let partitions = self.partitions(declarations);
        let mut mappings = Vec::new();
        let mut properties = self.properties(declarations, &mut mappings);
        let mut conditions = |pick: fn(&DeclKind) -> Option<&ast::Expr>| {
            all(declarations
                .iter()
                .filter_map(|decl| pick(&decl.kind))
                .map(|e| self.property_scope().formula(e, &Type::Bool)))
        };
        let initially = conditions(|kind| if let DeclKind::Initially(e) = kind { Some(e) } else { None });
        let assumptions = conditions(|kind| if let DeclKind::Assume(e) = kind { Some(e) } else { None });
        let bounds = conditions(|kind| if let DeclKind::Bound(e) = kind { Some(e) } else { None });
        let functions = self.remaining_functions();

        let meanings = meanings?;
        let mut actors = actors?;
        let params = params?;
        let every_param: Params = params.iter().map(|(param, _)| param.name.clone()).collect();
        let mut instances = Vec::new();
        for (id, actor) in actors.iter_mut().enumerate() {
            actor.offset = Parametric::new(instances.len(), every_param.clone());
            instances.resize(instances.len() + actor.sort.count(), id);
            if instances.len() > globals::MAX_INSTANCES {
                let span = self.actors[id].decl.map_or(Span::default(), |decl| decl.name.span);
                return self.error(span, format!("the model has more than {} instances", globals::MAX_INSTANCES));
            }
        }
        let opaque = meanings.iter().zip(self.globals.values()).filter_map(|(meaning, global)| match meaning {
            Meaning::Type(Type::Ref(sort)) if sort.kind == SortKind::Opaque && global.sort.is_some() => {
                Some(sort.clone())
            }
            _ => None,
        });
        let sorts: Vec<Arc<Sort>> = actors.iter().map(|actor| actor.sort.clone()).chain(opaque).collect();
        let specs = self.specs(declarations, &mappings, &sorts, properties.as_mut().map_err(|_| Reported)?);
        functions.and(self.remaining_functions())?;
        let program = Program {
            params,
            sites: crate::model::Sites::of(&rules, &self.functions),
            functions: std::mem::take(&mut self.functions),
            sorts,
            actors,
            rules,
            message: self.message_type()?,
            reliable: self.messages.iter().map(|(_, reliable)| *reliable).collect(),
            network: network?,
            faults: faults?,
            partitions: partitions?,
            specs: specs?,
            initially: initially?,
            assumptions: assumptions?,
            bounds: bounds?,
            allow_deadlock: declarations.iter().any(|decl| matches!(decl.kind, DeclKind::AllowDeadlock)),
            properties: properties?,
        };
        Ok(Model { facts: model::Facts::of(&program), program, instances })
    }

    /// The scope of a property: in a model with no actor, its variables are read by their bare names.
    fn property_scope(&mut self) -> Scope<'_, 'a> {
        let mut unnamed = self.unnamed_actor();
        if let Some(this) = unnamed.as_mut().filter(|_| self.refined_by.is_some()) {
            this.kind = model::ExprKind::This;
        }
        let mut scope = Scope::new(self, "a property");
        scope.is_property = true;
        scope.owner = unnamed.map(|this| (0, this));
        scope
    }

    /// A `refines` is left without its formula, and is added to `refinements` with its number.
    fn properties(
        &mut self,
        declarations: &'a [Decl],
        refinements: &mut Vec<(usize, &'a ast::Refinement)>,
    ) -> Checked<Vec<Property>> {
        let mut declared = Vec::new();
        for decl in declarations {
            declared.push((None, decl));
            if let DeclKind::Actor(actor) = &decl.kind
                && let Some(id) = self
                    .globals
                    .get(actor.name.text.as_str())
                    .filter(|global| global.decl.is_some_and(|own| std::ptr::eq(own, decl)))
                    .and_then(|global| global.sort)
            {
                declared.extend(actor.members.iter().map(|member| (Some(id), member)));
            }
        }
        let mut names = rustc_hash::FxHashSet::default();
        declared.retain(|(_, decl)| matches!(decl.kind, DeclKind::Property(..) | DeclKind::Refines(_)));
        all(declared.into_iter().enumerate().filter_map(|(id, (actor, decl))| {
            let (kind, name, checked) = match &decl.kind {
                DeclKind::Property(kind, name, formula) => (*kind, name, self.property(actor, *kind, name, formula)),
                DeclKind::Refines(refinement) => {
                    refinements.push((id, refinement));
                    let blank = Formula { expr: Expr::bool(false, decl.span), frame: Default::default() };
                    (PropertyKind::Refines, &refinement.name, Ok((refinement.name.text.clone(), blank)))
                }
                _ => return None,
            };
            Some(checked.and_then(|(full_name, formula)| {
                if crate::eval::Builtin::ALL.iter().any(|builtin| builtin.name() == name.text) {
                    return self.refuse(
                        name.span,
                        format!("`{}` is a built-in check", name.text),
                        "choose another name",
                    );
                }
                if !names.insert(full_name.clone()) {
                    return self.error(name.span, format!("there are two properties called `{full_name}`"));
                }
                Ok(Property { name: full_name, kind, doc: decl.doc.clone(), formula, span: decl.span })
            }))
        }))
    }

    fn property(
        &mut self,
        actor: Option<usize>,
        kind: PropertyKind,
        name: &ast::Name,
        e: &ast::Expr,
    ) -> Checked<(String, Formula)> {
        let sort = actor.map(|actor| self.sort(actor, name.span)).transpose()?;
        let mut scope = self.property_scope();
        scope.property = Some(kind);
        scope.old = if kind == PropertyKind::Step { Old::Allowed } else { Old::Refused };
        let Some(sort) = sort else { return Ok((name.text.clone(), scope.formula(e, &Type::Bool)?)) };
        let ty = Type::Ref(sort.clone());
        let slot = scope.slot(if sort.kind == SortKind::Single { "" } else { "self" });
        scope.owner = Some((sort.id, Expr::var(slot, ty.clone(), name.span)));
        let body = scope.formula(e, &Type::Bool)?;
        let forall = model::ExprKind::Fold(model::FoldKind::Forall, vec![model::Pattern::Bind(slot)]);
        let args = vec![Expr::all(ty, name.span), Expr::bool(true, name.span), body.expr];
        Ok((
            format!("{}.{}", sort.name, name.text),
            Formula { expr: Expr::new(forall, args, Type::Bool, e.span), frame: body.frame },
        ))
    }
}

/// A variant, or a signature, with these types for its parameters.
fn declared(name: &ast::Name, params: &[ast::Param], types: Vec<Type>) -> model::Variant {
    let spans = [name.span].into_iter().chain(params.iter().map(|param| param.name.span)).collect();
    model::Variant {
        spans,
        ..model::Variant::new(&name.text, params.iter().map(|param| param.name.text.clone()).zip(types))
    }
}
