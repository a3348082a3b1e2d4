//! Collects every declared name, and refuses clashes and members in the wrong place.

use super::{ActorEntry, Checker, FieldEntry, FunctionEntry, Global, Lazy};
use crate::model::Type;
use crate::source::Span;
use crate::syntax::ast::{
    self, Decl, DeclKind, ExprKind, Hook, Name, Population, PropertyKind, Reaction, StmtKind, Storage,
};
use indexmap::IndexMap;

const BUILT_IN_TYPES: [&str; 7] = ["Message", "Option", "Set", "Seq", "Map", "Some", "None"];

pub const BUILT_IN_FUNCTIONS: [&str; 14] = [
    "min",
    "max",
    "abs",
    "subsets",
    "count",
    "sum",
    "old",
    "always",
    "eventually",
    "next",
    "until",
    "unless",
    "leadsto",
    "prev",
];

pub const RESERVED_VARIABLES: [&str; 5] = ["index", "alive", "inbox", "others", "result"];

fn is_member(kind: &DeclKind) -> bool {
    matches!(
        kind,
        DeclKind::Variable(_)
            | DeclKind::Hook(..)
            | DeclKind::Handler(_)
            | DeclKind::Action(_)
            | DeclKind::Behavior(_)
            | DeclKind::Timer(_)
            | DeclKind::Timeout(_)
    )
}

impl<'a> Checker<'a> {
    pub(super) fn declare(&mut self, declarations: &'a [Decl], keepers: &'a [(&'a Name, Decl)]) {
        self.globals.insert("Message", Global { decl: None, sort: None, meaning: Lazy::Pending });
        let actors = |monitors| {
            declarations.iter().chain(keepers.iter().map(|(_, keeper)| keeper)).filter_map(move |decl| {
                match &decl.kind {
                    DeclKind::Actor(actor) if matches!(actor.population, Population::Monitor) == monitors => {
                        Some((decl, actor))
                    }
                    _ => None,
                }
            })
        };
        if actors(false).next().is_none() {
            let members =
                declarations.iter().filter(|decl| is_member(&decl.kind) || matches!(decl.kind, DeclKind::Function(_)));
            self.declare_actor(None, members.collect());
            self.top_functions = self.actors[0].functions.clone();
        }
        for (decl, actor) in actors(false).chain(actors(true)) {
            if self.declare_global(&actor.name, decl, Some(self.actors.len())) {
                self.declare_actor(Some(actor), actor.members.iter().collect());
            }
        }
        let has_actors = actors(false).next().is_some();
        let mut sorts = self.actors.len();
        self.declare_world(declarations, keepers);
        for decl in declarations {
            match &decl.kind {
                DeclKind::Constant(ast::Constant { name, .. })
                | DeclKind::Alias(name, _)
                | DeclKind::Enum(name, _)
                | DeclKind::Struct(ast::Variant { name, .. }) => _ = self.declare_global(name, decl, None),
                DeclKind::Opaque(name, _) => sorts += usize::from(self.declare_global(name, decl, Some(sorts))),
                DeclKind::Function(function) if has_actors => self.declare_function(function, None),
                kind if has_actors && is_member(kind) => {
                    _ = self.refuse::<()>(
                        decl.span,
                        "this belongs to an actor",
                        "move it inside one; only a model with no `actor` has members at top level",
                    );
                }
                _ => {}
            }
        }
        for decl in declarations {
            match &decl.kind {
                DeclKind::Enum(name, variants) => {
                    variants.iter().for_each(|variant| self.declare_variant(&variant.name, &name.text))
                }
                DeclKind::Message { variant, reliable } => {
                    self.declare_variant(&variant.name, "Message");
                    self.messages.push((variant, *reliable));
                }
                _ => {}
            }
        }
        for actor in 0..self.actors.len() {
            self.note_messages(actor);
        }
    }

    fn twice(&mut self, name: &Name) {
        _ = self.refuse::<()>(name.span, format!("`{}` is declared twice", name.text), "rename one of them");
    }

    fn built_in(&mut self, name: &Name) {
        _ = self.refuse::<()>(name.span, format!("`{}` is built in", name.text), "choose another name");
    }

    fn declare_global(&mut self, name: &'a Name, decl: &'a Decl, sort: Option<usize>) -> bool {
        if BUILT_IN_TYPES.contains(&name.text.as_str()) {
            self.built_in(name);
        } else if self.globals.contains_key(name.text.as_str()) {
            self.twice(name);
        } else {
            return self
                .globals
                .insert(&name.text, Global { decl: Some(decl), sort, meaning: Lazy::Pending })
                .is_none();
        }
        false
    }

    fn declare_variant(&mut self, name: &'a Name, owner: &'a str) {
        let global = self.globals.get(name.text.as_str()).and_then(|global| global.decl);
        let owners = self.variants.entry(&name.text).or_default();
        if global.is_some_and(|decl| !matches!(decl.kind, DeclKind::Enum(..))) || owners.contains(&owner) {
            self.twice(name);
        } else if name.text == "Some" || name.text == "None" {
            self.built_in(name);
        } else {
            owners.push(owner);
        }
    }

    fn declare_function(&mut self, decl: &'a ast::Function, owner: Option<usize>) {
        let names = owner.map_or(&mut self.top_functions, |owner| &mut self.actors[owner].functions);
        if BUILT_IN_FUNCTIONS.contains(&decl.name.text.as_str()) {
            self.built_in(&decl.name);
        } else if names.insert(&decl.name.text, self.functions.len()).is_some() {
            self.twice(&decl.name);
        }
        for (at, name) in decl.type_params.iter().enumerate() {
            if BUILT_IN_TYPES.contains(&name.text.as_str()) {
                self.built_in(name);
            } else if decl.type_params[..at].iter().any(|earlier| earlier.text == name.text) {
                self.twice(name);
            }
        }
        self.add_function(decl, owner, Vec::new());
    }

    pub(super) fn add_function(
        &mut self,
        decl: &'a ast::Function,
        owner: Option<usize>,
        type_args: Vec<Type>,
    ) -> usize {
        let id = self.functions.len();
        self.functions.push(Default::default());
        self.function_entries
            .insert(id, FunctionEntry { decl, owner, type_args, signature: Lazy::Pending, body: Lazy::Pending });
        id
    }

    /// One with neither a type nor a value is a timer.
    fn declare_field(
        &mut self,
        name: &'a Name,
        storage: Storage,
        ty: Option<&'a ast::Expr>,
        value: Option<&'a ast::Expr>,
    ) {
        let actor = self.actors.len() - 1;
        let field = FieldEntry {
            span: name.span,
            storage,
            ty,
            value,
            is_timer: ty.or(value).is_none(),
            checked: Lazy::Pending,
        };
        if RESERVED_VARIABLES.contains(&name.text.as_str()) {
            self.built_in(name);
        } else if self.actors[actor].fields.insert(&name.text, field).is_some() {
            self.twice(name);
        }
    }

    fn declare_actor(&mut self, decl: Option<&'a ast::Actor>, members: Vec<&'a Decl>) {
        let implicit = |name| {
            (
                name,
                FieldEntry {
                    span: Span::default(),
                    storage: Storage::Var,
                    ty: None,
                    value: None,
                    is_timer: false,
                    checked: Lazy::Pending,
                },
            )
        };
        let id = self.actors.len();
        self.actors.push(ActorEntry {
            decl,
            members: members.clone(),
            fields: IndexMap::from(["(status)", "(behavior)"].map(implicit)),
            behaviors: Vec::new(),
            functions: IndexMap::new(),
        });
        for param in decl.iter().flat_map(|decl| &decl.params) {
            if !decl.is_some_and(|decl| matches!(decl.population, Population::Spawned(_))) {
                _ = self.refuse::<()>(
                    param.name.span,
                    "only a spawned actor has parameters",
                    "declare it as `actor Name[at most N](…)`",
                );
            }
            self.declare_field(&param.name, Storage::Let, Some(&param.ty), None);
        }
        let is_monitor = decl.is_some_and(|decl| matches!(decl.population, Population::Monitor));
        let mut hooks: Vec<Hook> = Vec::new();
        for member in members {
            let fits_monitor = match &member.kind {
                DeclKind::Handler(handler) => handler.reaction != Reaction::Defer,
                kind => matches!(kind, DeclKind::Variable(_) | DeclKind::Function(_) | DeclKind::Property(..)),
            };

            match &member.kind {
                _ if is_monitor && !fits_monitor => {
                    _ = self.error::<()>(
                        member.span,
                        "a monitor has only variables, functions, invariants and `on` handlers",
                    );
                }
                DeclKind::Variable(variable) => {
                    self.declare_field(&variable.name, variable.storage, variable.ty.as_ref(), Some(&variable.value))
                }
                DeclKind::Timer(name) => self.declare_field(name, Storage::Var, None, None),
                DeclKind::Function(function) => self.declare_function(function, Some(id)),
                DeclKind::Behavior(behavior) => self.declare_behavior(id, behavior),
                DeclKind::Hook(hook, _) if hooks.contains(hook) => {
                    _ = self.refuse::<()>(member.span, "the actor already has a block of this kind", "join the two");
                }
                DeclKind::Hook(hook, _) => hooks.push(*hook),
                DeclKind::Handler(_)
                | DeclKind::Timeout(_)
                | DeclKind::Action(_)
                | DeclKind::Property(PropertyKind::Invariant, ..) => {}
                _ => {
                    _ = self.refuse::<()>(member.span, "this cannot stand inside an actor", "move it to the top level")
                }
            }
        }
    }

    fn declare_behavior(&mut self, actor: usize, behavior: &'a ast::Behavior) {
        if self.actors[actor].behaviors.iter().any(|other| other.name.text == behavior.name.text) {
            self.twice(&behavior.name);
        }
        self.actors[actor].behaviors.push(behavior);
        for member in behavior
            .members
            .iter()
            .filter(|member| !matches!(member.kind, DeclKind::Handler(_) | DeclKind::Timeout(_) | DeclKind::Action(_)))
        {
            _ = self.refuse::<()>(
                member.span,
                "a behavior holds only handlers and actions",
                "move this out, into the actor",
            );
        }
    }

    /// Records what an actor sends and emits, from which an untyped `from` gets its type.
    fn note_messages(&mut self, actor: usize) {
        let entry = &self.actors[actor];
        let inner = entry.behaviors.iter().flat_map(|behavior| &behavior.members);
        let block = |member: &'a Decl| match &member.kind {
            DeclKind::Function(ast::Function { body, .. })
            | DeclKind::Handler(ast::Handler { body, .. })
            | DeclKind::Timeout(ast::Timeout { body, .. })
            | DeclKind::Action(ast::Action { body, .. })
            | DeclKind::Hook(_, body) => Some(&body.block),
            _ => None,
        };
        let mut blocks: Vec<_> = entry.members.iter().copied().chain(inner).filter_map(block).collect();
        let mut called = rustc_hash::FxHashSet::default();
        while let Some(block) = blocks.pop() {
            for stmt in block {
                match &stmt.kind {
                    StmtKind::Send(message, _) | StmtKind::Emit(message) => {
                        let name = head(message).filter(|name| self.variants.contains_key(name));
                        self.senders.entry((matches!(stmt.kind, StmtKind::Emit(_)), name)).or_default().push(actor);
                    }
                    StmtKind::Expr(call) => {
                        let name = head(call).filter(|name| !self.actors[actor].functions.contains_key(name));
                        let procedure =
                            name.and_then(|name| self.top_functions.get(name)).filter(|&&id| called.insert(id));
                        blocks.extend(procedure.map(|id| &self.function_entries[id].decl.body.block));
                    }
                    StmtKind::If(_, then, otherwise) => blocks.extend([then, otherwise]),
                    StmtKind::Match(_, arms) => blocks.extend(arms.iter().map(|arm| &arm.body)),
                    StmtKind::For(.., body) | StmtKind::While { body, .. } => blocks.push(body),
                    _ => {}
                }
            }
        }
    }
}

/// The name in `M`, `M(…)` or `Message.M(…)`, which may be a message's.
fn head(e: &ast::Expr) -> Option<&str> {
    match &e.kind {
        ExprKind::Name(name) | ExprKind::Field(_, Name { text: name, .. }) => Some(name),
        ExprKind::Call(callee, _) => head(callee),
        _ => None,
    }
}
