//! The keys of a spec that describe a system.

use super::read::Reader;
use super::tree::{Node, NodeKind};
use crate::syntax::ast::*;

fn decl(kind: DeclKind, at: &Node) -> Decl {
    Decl { kind, doc: None, span: at.span }
}

/// What an action's or a handler's map says.
#[derive(Default)]
struct Rule {
    doc: Option<String>,
    guard: Option<Expr>,
    from: Option<(Name, Option<Name>)>,
    fairness: Option<Fairness>,
    body: Body,
}

impl Reader<'_> {
    /// Reads an entry of the top level, if it is about the system.
    pub fn top_level(&mut self, key: &Node, value: &Node, out: &mut Vec<Decl>) -> bool {
        let kind = match key.word() {
            "invariants" => PropertyKind::Invariant,
            "steps" => PropertyKind::Step,
            "quiescent" => PropertyKind::Quiescent,
            "reachable" => PropertyKind::Reachable,
            "ltl" => PropertyKind::Ltl,
            "ctl" => PropertyKind::Ctl,
            "laws" => PropertyKind::Law,
            _ => return self.declarations(key, value, out),
        };
        self.properties(kind, value, out);
        true
    }

    fn declarations(&mut self, key: &Node, value: &Node, out: &mut Vec<Decl>) -> bool {
        match key.word() {
            "consts" => out.extend(
                self.constants(value, false).into_iter().map(|constant| decl(DeclKind::Constant(constant), key)),
            ),
            "types" => out.extend(
                self.entries(value).filter_map(|(name, ty)| Some(decl(self.type_declaration(name, ty)?, name))),
            ),
            "messages" => out.extend(self.entries(value).filter_map(|(name, fields)| {
                let (reliable, mut variant) = self.parse(name, |text, errors| text.message(errors))?;
                variant.fields.extend(self.fields(fields));
                Some(decl(DeclKind::Message { variant, reliable }, name))
            })),
            "actors" | "monitors" => {
                self.entries(value).for_each(|(name, actor)| _ = self.actor(name, actor, key.word() == "monitors", out))
            }
            "initially" => out.extend(self.expressions(value).into_iter().map(|e| decl(DeclKind::Initially(e), key))),
            "bounds" => out.extend(self.expressions(value).into_iter().map(|e| decl(DeclKind::Bound(e), key))),
            "allow_deadlock" => out.extend(self.flag(value).then(|| decl(DeclKind::AllowDeadlock, key))),
            "assume" => out.extend(self.expressions(value).into_iter().map(|e| decl(DeclKind::Assume(e), key))),
            "refines" => out.extend(
                self.entries(value)
                    .filter_map(|(name, node)| Some(decl(DeclKind::Refines(self.refinement(name, node)?), name))),
            ),
            "description" | "functions" | "lets" | "vars" | "init" | "actions" | "timers" | "on_timeout" => {
                return self.member(key, value, out);
            }
            _ => return false,
        }
        true
    }

    fn upper_name(&mut self, node: &Node) -> Option<Name> {
        self.parse(node, |text, errors| text.name(true, errors))
    }

    fn lower_name(&mut self, node: &Node) -> Option<Name> {
        self.parse(node, |text, errors| text.name(false, errors))
    }

    fn properties(&mut self, kind: PropertyKind, node: &Node, out: &mut Vec<Decl>) {
        out.extend(self.entries(node).filter_map(|(name, formula)| {
            let (own, formula) = self.lower_name(name).zip(self.expression(formula))?;
            Some(decl(DeclKind::Property(kind, own, formula), name))
        }));
    }

    fn refinement(&mut self, key: &Node, node: &Node) -> Option<Refinement> {
        let mut path = None;
        let mut params = Vec::new();
        let mut mapping = Vec::new();
        for (key, value) in self.entries(node) {
            match key.word() {
                "spec" => path = self.name(value),
                "params" => params = self.assignments(value, Self::upper_name),
                "mapping" => mapping = self.assignments(value, Self::lower_name),
                _ => self.unknown(key, "refinement"),
            }
        }
        if path.is_none() {
            self.error(key, "this does not say what is refined", Some("add `spec: some_file.act`"));
        }
        Some(Refinement { name: self.lower_name(key)?, path: path?, params, mapping, spec: Vec::new() })
    }

    fn assignments(&mut self, node: &Node, name: fn(&mut Self, &Node) -> Option<Name>) -> Vec<(Name, Expr)> {
        self.entries(node).filter_map(|(key, value)| name(self, key).zip(self.expression(value))).collect()
    }

    pub fn constants(&mut self, node: &Node, is_param: bool) -> Vec<Constant> {
        self.entries(node).filter_map(|(name, value)| self.constant(name, value, is_param)).collect()
    }

    pub fn constant(&mut self, name: &Node, value: &Node, is_param: bool) -> Option<Constant> {
        let (name, (ty, value, condition)) =
            self.upper_name(name).zip(self.parse_value(value, |text, errors| text.definition(is_param, errors)))?;
        Some(Constant { is_param, name, ty, value, condition })
    }

    fn fields(&mut self, node: &Node) -> Vec<Param> {
        self.entries(node)
            .filter_map(|(name, ty)| self.lower_name(name).zip(self.expression(ty)))
            .map(|(name, ty)| Param { name, ty, default: None })
            .collect()
    }

    fn type_declaration(&mut self, name: &Node, ty: &Node) -> Option<DeclKind> {
        let name = self.upper_name(name)?;
        Some(match ty.kind {
            NodeKind::List(_) => DeclKind::Enum(
                name,
                self.items(ty).filter_map(|variant| self.parse(variant, |text, errors| text.variant(errors))).collect(),
            ),
            NodeKind::Map(_) => DeclKind::Struct(Variant { name, fields: self.fields(ty) }),
            _ => match self.parse(ty, |text, errors| text.opaque_or_type(errors))? {
                (true, size) => DeclKind::Opaque(name, size),
                (false, ty) => DeclKind::Alias(name, ty),
            },
        })
    }

    fn actor(&mut self, key: &Node, node: &Node, is_monitor: bool, out: &mut Vec<Decl>) -> Option<()> {
        let Variant { name, fields: params } = self.parse(key, |text, errors| text.variant(errors))?;
        let mut actor = Actor {
            name,
            population: if is_monitor { Population::Monitor } else { Population::Single },
            params,
            members: Vec::new(),
        };
        for (key, value) in self.entries(node) {
            match key.word() {
                "count" | "at_most" if !matches!(actor.population, Population::Single) => {
                    self.error(key, "only an actor has `count` or `at_most`, and not both", None)
                }
                "count" => actor.population = Population::Family(self.expression(value)?),
                "at_most" => actor.population = Population::Spawned(self.expression(value)?),
                "args" => actor.params.extend(self.fields(value)),
                "crashes" | "restarts" => {
                    let kind = if key.word() == "crashes" { FaultKind::Crash } else { FaultKind::Restart };
                    let limit = self.parse(value, |text, errors| text.fault_limit(errors))?;
                    out.push(decl(DeclKind::Fault { kind, actor: actor.name.clone(), limit }, key));
                }
                "partitions" => {
                    out.push(decl(self.parse(value, |text, errors| text.partition(actor.name.clone(), errors))?, key))
                }
                "invariants" => self.properties(PropertyKind::Invariant, value, &mut actor.members),
                "behaviors" => actor.members.extend(self.entries(value).filter_map(|(name, behavior)| {
                    Some(decl(DeclKind::Behavior(self.behavior(name, behavior)?), name))
                })),
                _ if self.member(key, value, &mut actor.members) => {}
                _ => self.unknown(key, "actor"),
            }
        }
        out.push(decl(DeclKind::Actor(actor), key));
        Some(())
    }

    fn behavior(&mut self, key: &Node, node: &Node) -> Option<Behavior> {
        let Variant { name, fields: params } = self.parse(key, |text, errors| text.variant(errors))?;
        let mut behavior = Behavior { name, waiting: false, params, members: Vec::new() };
        for (key, value) in self.entries(node) {
            match key.word() {
                "waiting" => behavior.waiting = self.flag(value),
                _ if self.member(key, value, &mut behavior.members) => {}
                _ => self.unknown(key, "behavior"),
            }
        }
        Some(behavior)
    }

    /// Reads an entry that stands for members, if it is one. The type checker says where each may stand.
    fn member(&mut self, key: &Node, value: &Node, out: &mut Vec<Decl>) -> bool {
        match key.word() {
            "description" => _ = self.name(value),
            "lets" => self.variables(Storage::Let, value, out),
            "vars" => self.variables(Storage::Var, value, out),
            "durable" => self.variables(Storage::Durable, value, out),
            "init" => out.push(self.hook(Hook::Init, key, value)),
            "on_crash" => out.push(self.hook(Hook::Crash, key, value)),
            "on_restart" => out.push(self.hook(Hook::Restart, key, value)),
            "functions" => out.extend(
                self.items(value).filter_map(|item| self.parse(item, |text, errors| text.functions(errors))).flatten(),
            ),
            "ignore" | "defer" => {
                let reaction = if key.word() == "ignore" { Reaction::Ignore } else { Reaction::Defer };
                out.extend(self.names(value).filter_map(|line| {
                    Some(decl(self.parse(line, |text, errors| text.pass_over(reaction, errors))?, line))
                }));
            }
            "on" => {
                for (key, handlers) in self.entries(value) {
                    let Some(pattern) = self.parse(key, |text, errors| text.pattern(errors)) else { continue };
                    out.extend(self.handlers(key, handlers, "handler", |Rule { guard, from, body, .. }| {
                        let patterns = vec![pattern.clone()];
                        DeclKind::Handler(Handler { reaction: Reaction::Handle, patterns, from, guard, body })
                    }));
                }
            }
            "timers" => out
                .extend(self.names(value).filter_map(|name| Some(decl(DeclKind::Timer(self.lower_name(name)?), name)))),
            "on_timeout" => {
                for (key, handlers) in self.entries(value) {
                    let Some(timer) = self.lower_name(key) else { continue };
                    out.extend(self.handlers(key, handlers, "timeout", |Rule { guard, body, .. }| {
                        DeclKind::Timeout(Timeout { timer: timer.clone(), guard, body })
                    }));
                }
            }
            "actions" => out.extend(self.entries(value).filter_map(|(key, action)| {
                let (name, params) = self.parse(key, |text, errors| text.action_head(errors))?;
                let Rule { doc, guard, fairness, body, .. } = self.rule(action, "action");
                Some(Decl {
                    doc,
                    ..decl(
                        DeclKind::Action(Action {
                            fairness: fairness.unwrap_or(Fairness::Plain),
                            name,
                            params,
                            guard,
                            body,
                        }),
                        key,
                    )
                })
            })),
            _ => return false,
        }
        true
    }

    /// One handler, or a list of several that are tried in order.
    fn handlers(&mut self, key: &Node, node: &Node, definition: &str, kind: impl Fn(Rule) -> DeclKind) -> Vec<Decl> {
        let is_several = self.items(node).any(|handler| matches!(handler.kind, NodeKind::Map(_)));
        let handlers = if is_several { self.items(node).collect() } else { vec![node] };
        let declare = |handler| {
            let mut rule = self.rule(handler, definition);
            let place = if let NodeKind::List(_) = node.kind { handler } else { key };
            Decl { doc: rule.doc.take(), ..decl(kind(rule), place) }
        };
        handlers.into_iter().map(declare).collect()
    }

    fn variables(&mut self, storage: Storage, node: &Node, out: &mut Vec<Decl>) {
        out.extend(self.entries(node).filter_map(|(key, value)| {
            let (name, (ty, value, _)) =
                self.lower_name(key).zip(self.parse(value, |text, errors| text.definition(false, errors)))?;
            Some(decl(DeclKind::Variable(Variable { storage, name, ty, value }), key))
        }));
    }

    fn hook(&mut self, hook: Hook, key: &Node, value: &Node) -> Decl {
        decl(DeclKind::Hook(hook, Body { block: self.statements(value), ..Body::default() }), key)
    }

    /// Text alone is the `do`.
    fn rule(&mut self, node: &Node, definition: &str) -> Rule {
        let mut rule = Rule::default();
        if !matches!(node.kind, NodeKind::Map(_)) {
            rule.body.block = self.statements(node);
            return rule;
        }
        for (key, value) in self.entries(node) {
            match key.word() {
                "description" => rule.doc = self.name(value).map(|doc| doc.text),
                "when" => rule.guard = self.expression(value),
                "do" => rule.body.block = self.statements(value),
                "requires" => rule.body.requires = self.expressions(value),
                "ensures" => rule.body.ensures = self.expressions(value),
                "from" if definition == "handler" => rule.from = self.parse(value, |text, errors| text.sender(errors)),
                "fair" if definition == "action" => {
                    let kinds = [
                        ("false", Fairness::Plain),
                        ("true", Fairness::Weak),
                        ("strong", Fairness::Strong),
                        ("idle", Fairness::Idle),
                    ];
                    let word = self.one_of(value, &kinds.map(|kind| kind.0));
                    rule.fairness = kinds
                        .iter()
                        .find(|kind| word.as_ref().is_some_and(|word| word.text == kind.0))
                        .map(|kind| kind.1);
                }
                _ => self.unknown(key, definition),
            }
        }
        rule
    }
}
