//! What clauses are made of: some bound names, and the atoms that the model suggests over them.

use super::clause::{Atom, words};
use crate::load::Loaded;
use crate::model::{
    Actor, BEHAVIOR, DataKind, Expr, ExprKind, FaultKind, Node, Op, SortKind, StmtKind, Storage, Type, reachable,
};
use crate::smt::routes;
use itertools::Itertools;

pub const MAX_ATOMS: usize = 512;
const MAX_NAMES: usize = 3;

/// The most ways to fill in one message's payload, or one function's arguments.
const MAX_FILLINGS: usize = 12;

/// The bound names, as bits.
pub type Names = u8;

pub struct Template {
    /// As after `forall`.
    pub binders: String,
    pub payload: Vec<String>,
    /// The names that a clause must use in its literals, or it would belong to a smaller template.
    pub wanted: Names,
    /// How many things it binds.
    pub weight: usize,
    pub atoms: Vec<(Atom, Names)>,
    /// The numbers among which linear facts are looked for.
    pub numbers: Vec<(String, Names)>,
}

#[derive(Clone)]
struct Term {
    text: String,
    ty: Type,
    guards: Vec<String>,
    names: Names,
}

impl Term {
    fn part(&self, text: String, ty: &Type) -> Term {
        Term { text, ty: ty.widened(), ..self.clone() }
    }

    fn has_type(&self, ty: &Type) -> bool {
        self.ty.is_int() == ty.is_int() && self.ty.join(ty).is_some()
    }

    /// A name for a part of it that no other term's part has.
    fn name_for(&self, part: &str) -> String {
        let own = words(&self.text).filter(|word| word.starts_with(char::is_alphabetic) && *word != "get").join("_");
        format!("{}_{part}", own.to_lowercase())
    }
}

/// A message in flight that a template binds: its kind, its receiver and perhaps its sender.
type Letter<'t> = (usize, &'t Term, Option<&'t Term>);

struct Vocabulary<'m> {
    model: &'m Loaded,
    /// The bound instances and opaque values, then the single actors.
    subjects: Vec<Term>,
    terms: Vec<Term>,
    atoms: Vec<(Atom, Names)>,
}

fn inbox((_, receiver, sender): Letter) -> String {
    sender.map_or(format!("{}.inbox", receiver.text), |sender| format!("{}.inbox_from({})", receiver.text, sender.text))
}

fn applied(name: &str, arguments: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Some(arguments.into_iter().join(", "))
        .filter(|list| !list.is_empty())
        .map_or(name.into(), |list| format!("{name}({list})"))
}

/// Simplest first.
pub fn templates(model: &Loaded) -> Vec<Template> {
    let typed = &model.typed;
    let many = typed.sorts.iter().filter(|sort| sort.written_size.is_some()).collect_vec();
    let mut templates = Vec::new();
    for sorts in (0..=MAX_NAMES).flat_map(|count| many.iter().combinations_with_replacement(count)) {
        let mut subjects = Vec::new();
        let mut binders = Vec::new();
        for (group, letters) in
            sorts.chunk_by(|a, b| a.id == b.id).zip([["a", "b", "c"], ["p", "q", "r"], ["u", "v", "w"]])
        {
            let names = letters[..group.len()].iter().map(|letter| unused(typed, letter)).collect_vec();
            binders.push(format!("{} in {}", names.join(", "), group[0].name));
            for text in names {
                subjects.push(Term {
                    text,
                    ty: Type::Ref((*group[0]).clone()),
                    guards: Vec::new(),
                    names: 1 << subjects.len(),
                });
            }
        }
        let written = typed.actors.iter().filter(|actor| typed.partition_kept_by(actor.sort.id).is_none());
        let singles = written.filter(|actor| actor.sort.written_size.is_none());
        subjects.extend(singles.map(|actor| Term {
            text: actor.sort.name.clone(),
            ty: Type::Ref(actor.sort.clone()),
            guards: Vec::new(),
            names: 0,
        }));
        // Names of one sort are alike, so a message need only be bound for the first of them.
        let nth = |term: &Term| {
            subjects.iter().filter(|other| other.has_type(&term.ty)).position(|other| other.text == term.text)
        };
        let is_first = |&(_, receiver, sender): &Letter| {
            nth(receiver) == Some(0)
                && sender.is_none_or(|sender| nth(sender) == Some(usize::from(sender.has_type(&receiver.ty))))
        };
        let bound =
            letters(typed, &subjects).filter(is_first).filter(|letter| !typed.message.fields(letter.0).is_empty());
        for letter in [None].into_iter().chain(bound.map(Some)) {
            let mut vocabulary = Vocabulary { model, subjects: subjects.clone(), terms: Vec::new(), atoms: Vec::new() };
            let mut binders = binders.clone();
            let mut wanted = (1 << sorts.len()) - 1;
            let mut payload = Vec::new();
            if let Some(letter @ (tag, receiver, sender)) = letter {
                let variant = &typed.message.variants()[tag];
                payload = variant
                    .names
                    .iter()
                    .map(|name| if name.len() == 1 { format!("{name}_") } else { name.clone() })
                    .collect_vec();
                binders.push(format!("{} in {}", applied(&variant.name, &payload), inbox(letter)));
                wanted &= !(receiver.names | sender.map_or(0, |sender| sender.names));
                for (name, ty) in payload.iter().zip(&variant.fields) {
                    vocabulary.add(Term { text: name.clone(), ty: ty.widened(), guards: Vec::new(), names: 0 }, 0);
                }
            }
            vocabulary.fill();
            let numbers = if letter.is_none() && sorts.len() <= 1 { vocabulary.numbers() } else { Vec::new() };
            let atoms = vocabulary.atoms.into_iter().unique().take(MAX_ATOMS).collect();
            templates.push(Template {
                binders: binders.join(", "),
                payload,
                wanted,
                weight: sorts.len() + usize::from(letter.is_some()),
                atoms,
                numbers,
            });
        }
    }
    templates.sort_by_key(|template| template.weight);
    templates
}

/// A name that hides no variable of a model without actors.
fn unused(model: &crate::model::Model, name: &str) -> String {
    let is_taken =
        model.actors.iter().any(|actor| actor.unnamed && actor.fields.iter().any(|field| field.name == name));
    if is_taken { unused(model, &format!("{name}_")) } else { name.into() }
}

fn letters<'t>(model: &crate::model::Model, subjects: &'t [Term]) -> impl Iterator<Item = Letter<'t>> {
    let routes = routes(model);
    let of = |actor| subjects.iter().filter(move |term| term.ty.sort().is_some_and(|sort| sort.id == actor));
    let each = |&(from, to, tag): &(usize, usize, usize)| {
        let is_telling = model.sorts[from].written_size.is_some()
            || routes.iter().filter(|route| (route.1, route.2) == (to, tag)).count() > 1;
        let senders = [None].into_iter().chain(of(from).filter(move |_| is_telling).map(Some));
        of(to).cartesian_product(senders).map(move |(receiver, sender)| (tag, receiver, sender))
    };
    routes.iter().flat_map(each).collect_vec().into_iter()
}

impl Vocabulary<'_> {
    fn atom(&mut self, terms: &[&Term], yes: String, no: String) {
        let guards = terms.iter().flat_map(|term| &term.guards).unique().cloned().collect();
        self.atoms.push((
            Atom { guards, yes, no, is_derived: false },
            terms.iter().fold(0, |names, term| names | term.names),
        ));
    }

    fn test(&mut self, terms: &[&Term], yes: String) {
        let no = if yes.contains(' ') && !yes.ends_with(')') || yes.contains(" is ") {
            format!("!({yes})")
        } else {
            format!("!{yes}")
        };
        self.atom(terms, yes, no);
    }

    fn mark_derived(&mut self) {
        self.atoms.last_mut().into_iter().for_each(|(atom, _)| atom.is_derived = true);
    }

    fn relate(&mut self, terms: &[&Term], left: &str, [yes, no]: [&str; 2], right: &str) {
        self.atom(terms, format!("{left} {yes} {right}"), format!("{left} {no} {right}"));
    }

    fn uses(&self, test: impl Fn(&Expr) -> bool) -> bool {
        self.model.typed.code().filter_map(Node::expr).any(test)
    }

    /// A term, and its parts.
    fn add(&mut self, term: Term, depth: usize) {
        let text = &term.text;
        let ty = term.ty.clone();
        match (&ty, ty.data_kind()) {
            _ if depth > 3 => return,
            (_, Some(DataKind::Struct | DataKind::Tuple)) => {
                let variant = &ty.variants()[0];
                variant
                    .names
                    .iter()
                    .zip(&variant.fields)
                    .for_each(|(name, ty)| self.add(term.part(format!("{text}.{name}"), ty), depth + 1));
            }
            (_, Some(_)) => self.add_variants(&term, &ty, depth),
            (Type::Seq(_), _) => self.add(term.part(format!("{text}.len()"), &Type::Int), depth + 1),
            (Type::Map(entry), _) => {
                for key in self.subjects.iter().filter(|key| key.has_type(&entry.0)).cloned().collect_vec() {
                    let name = term.name_for(&key.text.to_lowercase());
                    let guards =
                        [term.guards.clone(), vec![format!("{text}.get({}) is Some({name})", key.text)]].concat();
                    self.add(
                        Term { text: name, ty: entry.1.widened(), guards, names: term.names | key.names },
                        depth + 1,
                    );
                }
            }
            (Type::Ref(sort), _) if sort.kind == SortKind::Family => {
                let lets = self.model.typed.actors[sort.id].fields[BEHAVIOR + 1..]
                    .iter()
                    .filter(|field| field.storage == Storage::Let && field.ty.is_int());
                self.terms.extend(lets.map(|field| term.part(format!("{text}.{}", field.name), &field.ty)));
            }
            _ => {}
        }
        self.terms.push(term);
    }

    /// The variants of an enum, an Option or a behavior, and their payloads.
    fn add_variants(&mut self, term: &Term, ty: &Type, depth: usize) {
        let is_behavior = term.ty.sort().is_some();
        for variant in ty.variants().iter().take(
            if ty.variants().len() == 2 && ty.variants()[0].fields.is_empty() && !is_behavior { 1 } else { usize::MAX },
        ) {
            match variant.fields.is_empty() && !is_behavior {
                true => self.relate(&[term], &term.text, ["==", "!="], &variant.name),
                false => self.test(&[term], format!("{} is {}", term.text, variant.name)),
            }
        }
        // `x == Some(a)` says all that there is to say of an Option of an instance.
        for variant in ty
            .variants()
            .iter()
            .filter(|_| ty.data_kind() != Some(DataKind::Option) || ty.fields(1)[0].sort().is_none())
        {
            let is_shared = |name: &String| ty.variants().iter().filter(|other| other.names.contains(name)).count() > 1;
            let name = |name: &String| {
                term.name_for(&if is_shared(name) {
                    format!("{}_{name}", variant.name.to_lowercase())
                } else {
                    name.clone()
                })
            };
            let names = variant.names.iter().map(name).collect_vec();
            let guards =
                [term.guards.clone(), vec![format!("{} is {}", term.text, applied(&variant.name, &names))]].concat();
            for (text, ty) in names.into_iter().zip(&variant.fields) {
                self.add(Term { text, ty: ty.widened(), guards: guards.clone(), names: term.names }, depth + 1);
            }
        }
    }

    fn add_subject(&mut self, subject: &Term) {
        let typed = &self.model.typed;
        let Some(actor) = subject.ty.sort().and_then(|sort| typed.actors.get(sort.id)) else {
            return self.terms.push(subject.clone());
        };
        let owner = if actor.unnamed { String::new() } else { format!("{}.", subject.text) };
        if subject.names != 0 {
            self.terms.push(subject.clone());
        }
        if !actor.behaviors.is_empty() {
            self.add_variants(subject, &actor.fields[BEHAVIOR].ty, 0);
        }
        let stops = typed.code_of(actor.sort.id).any(|node| matches!(node.stmt(), Some(StmtKind::Stop)));
        if stops || typed.faults.iter().any(|fault| fault.kind == FaultKind::Crash && fault.actor == actor.sort.id) {
            self.test(&[subject], format!("{owner}alive"));
        }
        if self.uses(|e| e.is_op(Op::IndexOf) && subject.has_type(&e.args[0].ty)) {
            self.terms.push(subject.part(format!("{owner}index"), &Type::Int));
        }
        for (at, field) in actor.fields.iter().enumerate().skip(BEHAVIOR + 1) {
            let is_timer = actor.timers.iter().any(|timer| timer.field == at);
            let (suffix, ty) = if is_timer { (".left()", &Type::Int) } else { ("", &field.ty) };
            self.add(subject.part(format!("{owner}{}{suffix}", field.name), ty), 0);
        }
        for timer in actor.timers.iter().filter(|timer| timer.rings) {
            self.test(&[subject], format!("{owner}{}.is_due()", actor.fields[timer.field].name));
        }
        for text in self.conditions(actor, &subject.text, &owner) {
            self.atom(
                &[subject],
                if text.contains("||") || text.contains(':') || text.contains("==>") {
                    format!("({text})")
                } else {
                    text.clone()
                },
                format!("!({text})"),
            );
            self.mark_derived();
        }
    }

    /// The actor's own guards and tests that are more than a comparison of two terms, as a property would write them.
    fn conditions(&self, actor: &Actor, subject: &str, owner: &str) -> Vec<String> {
        let typed = &self.model.typed;
        let tested = typed.code_of(actor.sort.id).filter_map(|node| match node.stmt()? {
            StmtKind::If(condition, ..) | StmtKind::Assert(condition, _) | StmtKind::Assume(condition) => {
                Some(condition)
            }
            _ => None,
        });
        let mut pending = tested.chain(typed.rules[actor.rules.clone()].iter().map(|rule| &rule.guard)).collect_vec();
        let mut found = Vec::new();
        let is_member = |word: &str| {
            actor.fields[BEHAVIOR + 1..].iter().any(|field| field.name == word)
                || typed.functions.iter().any(|function| function.owner == Some(actor.sort.id) && function.name == word)
        };
        while let Some(e) = pending.pop() {
            let is_bound = |slot| {
                e.contains(&|binder| {
                    matches!(binder.kind, ExprKind::Fold(..)) && binder.bindings().iter().any(|bound| bound.0 == slot)
                })
            };
            let is_open = e.contains(&|part| {
                matches!(part.kind, ExprKind::Var(slot) if !is_bound(slot)) || matches!(part.kind, ExprKind::Any)
            });
            let is_rich = e.contains(&|part| {
                matches!(
                    part.kind,
                    ExprKind::Fold(..) | ExprKind::Op(Op::Len | Op::Add | Op::Sub | Op::Mul | Op::Rem | Op::Div)
                )
            });
            if matches!(e.kind, ExprKind::Op(Op::And | Op::Or | Op::Implies))
                || e.is_op(Op::Not) && e.args[0].span != e.span
            {
                pending.extend(&e.args);
            } else if is_rich && !is_open && is_total(typed, [Node::Expr(e)]) {
                let text = self.model.sources.quote(e.span);
                let mut before = "";
                let renamed = words(&text).map(|word| match (std::mem::replace(&mut before, word), word) {
                    (_, "self") => subject.into(),
                    (_, "others") => format!("({} - {{{subject}}})", actor.sort.name),
                    (before, _) if before != "." && is_member(word) => format!("{owner}{word}"),
                    _ => word.into(),
                });
                found.push(renamed.collect());
            }
        }
        found
    }

    /// The ways to give terms to some parameters.
    fn fillings(&self, types: &[Type]) -> Vec<Vec<Term>> {
        let fitting = types.iter().map(|ty| {
            self.terms
                .iter()
                .filter(|term| term.has_type(ty) && (term.guards.is_empty() || !ty.is_int()))
                .cloned()
                .collect_vec()
        });
        fitting.multi_cartesian_product().take(MAX_FILLINGS).collect()
    }

    /// The numbers that the model compares with, and its int params.
    fn landmarks(&self) -> Vec<String> {
        let typed = &self.model.typed;
        let formulas = typed.properties.iter().flat_map(|property| typed.exprs_under(&property.formula.expr));
        let compared = typed
            .code()
            .filter_map(Node::expr)
            .chain(formulas)
            .filter(|e| matches!(e.kind, ExprKind::Op(Op::Eq | Op::Lt | Op::Le | Op::Gt | Op::Ge)));
        let named = |e: &Expr| match &e.kind {
            ExprKind::Constant(constant) if e.ty.is_int() => Some(constant.name.clone()),
            ExprKind::Literal(value) if e.ty.is_int() => Some(value.show(&e.ty)),
            _ => None,
        };
        ["0".into()].into_iter().chain(compared.flat_map(|e| &e.args).filter_map(named)).unique().take(5).collect()
    }

    fn fill(&mut self) {
        const EQUAL: [&str; 2] = ["==", "!="];
        const ORDERS: [[&str; 2]; 3] = [["<=", ">"], [">=", "<"], EQUAL];
        let typed = &self.model.typed;
        let subjects = self.subjects.clone();
        subjects.iter().for_each(|subject| self.add_subject(subject));
        let terms = self.terms.clone();
        let landmarks = self.landmarks();
        for term @ Term { text, ty, .. } in &terms {
            match ty {
                Type::Bool => self.test(&[term], text.clone()),
                Type::Set(_) | Type::Map(_) => self.test(&[term], format!("{text}.is_empty()")),
                Type::Int => landmarks
                    .iter()
                    .cartesian_product(ORDERS)
                    .for_each(|(number, order)| self.relate(&[term], text, order, number)),
                _ => {}
            }
        }
        for function in typed
            .functions
            .iter()
            .filter(|function| matches!(function.result, Some(Type::Bool)) && is_total(typed, function.nodes()))
        {
            let is_initializer =
                |actor: &Actor| actor.initializers().any(|(_, id)| std::ptr::eq(&typed.functions[id], function));
            let owner = function.owner.filter(|&owner| !typed.actors[owner].unnamed);
            let types = owner
                .map(|owner| Type::Ref(typed.sorts[owner].clone()))
                .into_iter()
                .chain(function.params.clone())
                .collect_vec();
            for terms in self.fillings(&types).into_iter().filter(|_| !typed.actors.iter().any(is_initializer)) {
                let (receiver, arguments) = terms.split_at(usize::from(owner.is_some()));
                let call = format!(
                    "{}{}({})",
                    receiver.iter().map(|term| format!("{}.", term.text)).join(""),
                    function.name,
                    arguments.iter().map(|term| &term.text).join(", ")
                );
                self.test(&terms.iter().collect_vec(), call);
                self.mark_derived();
            }
        }
        for letter @ (tag, receiver, sender) in letters(typed, &subjects) {
            for payload in self.fillings(typed.message.fields(tag)) {
                let message = applied(&typed.message.variants()[tag].name, payload.iter().map(|term| &term.text));
                self.relate(
                    &payload.iter().chain([receiver]).chain(sender).collect_vec(),
                    &message,
                    ["in", "!in"],
                    &inbox(letter),
                );
            }
        }
        let is_ring = |ty: &Type| {
            self.model
                .typed
                .code()
                .filter_map(Node::expr)
                .any(|e| matches!(e.kind, ExprKind::Op(Op::Next | Op::Prev)) && e.ty.join(ty).is_some())
        };
        let is_ring = terms.iter().map(|term| term.ty.sort().is_some() && is_ring(&term.ty)).collect_vec();
        for [(i, a), (j, b)] in terms.iter().enumerate().permutations(2).map(|pair| [pair[0], pair[1]]) {
            let both = [a, b];
            let x = &a.text;
            let y = &b.text;
            match &a.ty {
                Type::Set(element) | Type::Seq(element) if b.has_type(element) => {
                    self.relate(&both, y, ["in", "!in"], x)
                }
                Type::Map(entry) if b.has_type(&entry.0) => self.relate(&both, y, ["in", "!in"], x),
                ty if ty.data_kind() == Some(DataKind::Option) && b.has_type(&ty.fields(1)[0]) => {
                    self.relate(&both, x, EQUAL, &format!("Some({y})"))
                }
                ty if !b.has_type(ty) => {}
                Type::Set(_) => self.test(&both, format!("{x}.is_subset({y})")),
                Type::Seq(_) => self.test(&both, format!("{x}.is_prefix({y})")),
                Type::Int if i < j => ORDERS.into_iter().for_each(|order| self.relate(&both, x, order, y)),
                Type::Ref(_) => {
                    (i < j).then(|| self.relate(&both, x, EQUAL, y));
                    is_ring[i].then(|| self.relate(&both, x, EQUAL, &format!("{y}.next()")));
                    let is_ordered = self.uses(|e| {
                        matches!(e.kind, ExprKind::Op(Op::Lt | Op::Le | Op::Gt | Op::Ge))
                            && e.args[0].ty.holds(&|ty| a.has_type(ty))
                    });
                    is_ordered.then(|| self.relate(&both, x, ["<", ">="], y));
                }
                _ if i < j => self.relate(&both, x, EQUAL, y),
                _ => {}
            }
        }
        let on_ring = terms
            .iter()
            .zip(is_ring)
            .filter(|(term, is_ring)| *is_ring && subjects.iter().any(|subject| subject.text == term.text));
        for three in on_ring
            .map(|(term, _)| term)
            .permutations(3)
            .filter(|three| three.iter().all(|term| term.has_type(&three[0].ty)))
        {
            // Going round from the first up to the last, one meets the second.
            let [a, b, c] = [0, 1, 2].map(|at| &three[at].text);
            let passes = format!("(if {a} < {c} {{ {a} <= {b} && {b} < {c} }} else {{ {a} <= {b} || {b} < {c} }})");
            self.atom(&three, passes.clone(), format!("!{passes}"));
        }
        if self.uses(|e| (e.is_op(Op::Add) || e.is_op(Op::Sub)) && e.ty.is_int()) {
            for pair in terms.iter().filter(|term| term.ty.is_int()).permutations(2) {
                self.relate(&pair, &pair[0].text, EQUAL, &format!("{} + 1", pair[1].text));
            }
        }
    }

    fn numbers(&self) -> Vec<(String, Names)> {
        let typed = &self.model.typed;
        let plain = self.terms.iter().filter(|term| term.guards.is_empty()).filter_map(|term| match term.ty {
            Type::Int => Some((term.text.clone(), term.names)),
            Type::Set(_) | Type::Map(_) => Some((format!("{}.len()", term.text), term.names)),
            _ => None,
        });
        let counts =
            letters(typed, &self.subjects).filter(|_| !typed.network.all(crate::model::Link::is_set)).map(|letter| {
                (
                    format!("count({} in {})", typed.message.variants()[letter.0].name, inbox(letter)),
                    letter.1.names | letter.2.map_or(0, |sender| sender.names),
                )
            });
        let params = typed
            .params
            .iter()
            .filter(|(param, _)| param.definition.expr.ty.is_int())
            .map(|(param, _)| (param.name.clone(), 0));
        params.chain(plain).chain(counts).unique().collect()
    }
}

/// Whether code has a value in every state, overflow aside.
fn is_total<'a>(model: &'a crate::model::Model, roots: impl IntoIterator<Item = Node<'a>>) -> bool {
    !reachable(&model.functions, roots).any(|node| match node {
        Node::Expr(e) => {
            matches!(
                e.kind,
                ExprKind::Op(Op::Index | Op::Slice | Op::Unwrap | Op::First | Op::Last | Op::Least | Op::Greatest)
            ) || matches!(e.kind, ExprKind::Op(Op::Div | Op::Rem)) && e.args[1].value().is_none()
        }
        Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::While { .. } | StmtKind::Assert(..)),
    })
}
