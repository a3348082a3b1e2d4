//! Constants, types and functions, each worked out on first use.

use super::scope::Scope;
use super::{Checked, Checker, Meaning, all, placement};
use crate::eval::{self};
use crate::limits::GaveUp;
use crate::model::{
    Bounds, Constant, DataKind, Expr, ExprKind, Formula, Function, Node, Op, Parametric, Params, Quota, Sort, SortKind,
    Type, Value, Variant, reachable,
};
use crate::source::{Diagnostic, Span};
use crate::syntax::ast::{self, DeclKind, Population};
use std::sync::Arc;

pub const MAX_INSTANCES: usize = 10_000;

/// How many types one type may be made of, with repeats.
const MAX_TYPE_WEIGHT: usize = 20_000;

impl<'a> Checker<'a> {
    pub(super) fn global(&mut self, name: &str, used_at: Span) -> Checked<Meaning> {
        let Some(index) = self.globals.get_index_of(name) else {
            let known: Vec<&str> = self.globals.keys().copied().chain(["bool", "int", "nat"]).collect();
            return self.unknown(used_at, format!("there is no type called `{name}`"), name, known);
        };
        self.mention_global(used_at, name);
        self.demand(|checker| &mut checker.globals[index].meaning, (name, used_at), |checker| checker.define(index))
    }

    fn define(&mut self, index: usize) -> Checked<Meaning> {
        let Some(decl) = self.globals[index].decl else {
            let variants = all(self
                .messages
                .clone()
                .into_iter()
                .map(|(variant, _)| self.variant(&variant.name, &variant.fields)))?;
            return Ok(Meaning::Type(Type::data(DataKind::Enum, "Message", variants)));
        };
        let ty = match &decl.kind {
            DeclKind::Constant(constant) => return self.constant(constant).map(Meaning::Constant),
            DeclKind::Alias(_, ty) => self.ty(ty)?,
            DeclKind::Enum(name, variants) => Type::data(
                DataKind::Enum,
                &name.text,
                all(variants.iter().map(|variant| self.variant(&variant.name, &variant.fields)))?,
            ),
            DeclKind::Struct(record) => {
                Type::data(DataKind::Struct, &record.name.text, vec![self.variant(&record.name, &record.fields)?])
            }
            DeclKind::Opaque(name, size) => self.new_sort(index, name, SortKind::Opaque, Some(size))?,
            DeclKind::Actor(actor) => match &actor.population {
                Population::Single => self.new_sort(index, &actor.name, SortKind::Single, None)?,
                Population::Monitor => self.new_sort(index, &actor.name, SortKind::Monitor, None)?,
                Population::Family(size) => self.new_sort(index, &actor.name, SortKind::Family, Some(size))?,
                Population::Spawned(size) => self.new_sort(index, &actor.name, SortKind::Spawned, Some(size))?,
            },
            _ => unreachable!("no other declaration has an upper-case name of its own"),
        };
        self.weigh(&ty, decl.span).map(|()| Meaning::Type(ty))
    }

    pub(super) fn weigh(&mut self, ty: &Type, span: Span) -> Checked<()> {
        if ty.weight() > MAX_TYPE_WEIGHT {
            self.error(span, format!("this type has more than {MAX_TYPE_WEIGHT} parts"))
        } else {
            Ok(())
        }
    }

    fn new_sort(&mut self, index: usize, name: &ast::Name, kind: SortKind, size: Option<&ast::Expr>) -> Checked<Type> {
        let size = size.map(|size| self.count(size, "a size", MAX_INSTANCES)).transpose()?;
        let (size, written_size) = size.map(|size| (size.most, size.written)).unzip();
        let id = self.globals[index].sort.unwrap_or_default();
        Ok(Type::Ref(Arc::new(Sort {
            id,
            name: name.text.clone(),
            kind,
            size: size.unwrap_or(Parametric::absolute(1)),
            written_size,
        })))
    }

    /// A variant, or a behavior, whose parameters alone may have defaults.
    pub(super) fn payload(&mut self, name: &ast::Name, fields: &[ast::Param]) -> Checked<Variant> {
        let mut seen = rustc_hash::FxHashSet::default();
        let types = all(fields.iter().map(|field| match seen.insert(&field.name.text) {
            true => self.ty(&field.ty).inspect(|ty| self.mention(field.name.span, field.name.span, Some(ty))),
            false => self.error(field.name.span, format!("`{}` is declared twice", field.name.text)),
        }))?;
        Ok(super::declared(name, fields, types))
    }

    pub(super) fn variant(&mut self, name: &ast::Name, fields: &[ast::Param]) -> Checked<Variant> {
        match fields.iter().find_map(|field| field.default.as_ref()) {
            Some(default) => self.error(default.span, "only a behavior's parameters have defaults"),
            None => self.payload(name, fields),
        }
    }

    pub(super) fn named_type(&mut self, name: &str, span: Span) -> Checked<Type> {
        self.type_arg(name).map_or_else(|| self.global_type(name, span), Ok)
    }

    /// The same, where no type parameter can hide it.
    pub(super) fn global_type(&mut self, name: &str, span: Span) -> Checked<Type> {
        match name {
            "bool" => Ok(Type::Bool),
            "int" => Ok(Type::Int),
            "nat" => Ok(Type::nat()),
            "Set" | "Seq" | "Option" | "Map" => {
                self.refuse(span, format!("`{name}` needs the types that it holds"), format!("write `{name}<…>`"))
            }
            _ => match self.global(name, span)? {
                Meaning::Type(ty) => Ok(ty),
                Meaning::Constant(_) => self.refuse(
                    span,
                    format!("`{name}` is a constant, not a type"),
                    format!("for a range, write `0..{name}`"),
                ),
            },
        }
    }

    pub(super) fn message_type(&mut self) -> Checked<Type> {
        self.named_type("Message", Span::default())
    }

    pub(super) fn ty(&mut self, e: &ast::Expr) -> Checked<Type> {
        match &e.kind {
            ast::ExprKind::Name(name) => match self.named_type(name, e.span)? {
                Type::Ref(sort) if sort.kind == SortKind::Monitor => self.error(e.span, "a monitor is not a type"),
                ty => Ok(ty),
            },
            ast::ExprKind::Tuple(parts) => Ok(Type::tuple(all(parts.iter().map(|part| self.ty(part)))?)),
            ast::ExprKind::Generic(name, args) => {
                match (name.text.as_str(), &all(args.iter().map(|arg| self.ty(arg)))?[..]) {
                    ("Set", [element]) => Ok(Type::set(element.clone())),
                    ("Seq", [element]) => Ok(Type::seq(element.clone())),
                    ("Option", [inner]) => Ok(Type::option(inner.clone())),
                    ("Map", [key, value]) => Ok(Type::map(key.clone(), value.clone())),
                    ("Map", _) => self.refuse(e.span, "`Map` takes two types", "write `Map<Key, Value>`"),
                    (name, _) => self.error(e.span, format!("`{name}` takes one type")),
                }
            }
            ast::ExprKind::Range { low: Some(low), high: Some(high), inclusive } => {
                let (low, written_low) = self.integer(low)?;
                let (high, written_high) = self.integer(high)?;
                let op = if *inclusive { Op::RangeInclusive } else { Op::Range };
                let written = Expr::op(op, vec![written_low, written_high], Type::set(Type::Int), e.span);
                let ends = high.checked_sub(i64::from(!inclusive)).map_or((0, Some(-1)), |high| (low, Some(high)));
                let ends = Parametric::new(ends, Params::under(&self.functions, &written));
                Ok(Type::Range(Arc::new(Bounds { ends, written: Some(written) })))
            }
            _ => self.refuse(e.span, "expected a type", "such as `int`, `0..N`, `(int, bool)` or `Set<Node>`"),
        }
    }

    fn integer(&mut self, e: &ast::Expr) -> Checked<(i64, Expr)> {
        let formula = Scope::new(self, "a constant").formula(e, &Type::Int)?;
        Ok((self.evaluate(&formula)?.as_int().unwrap_or_default(), formula.expr))
    }

    /// A constant from 0 to `most`.
    pub(super) fn count(&mut self, e: &ast::Expr, what: &str, most: usize) -> Checked<Quota> {
        let (value, written) = self.integer(e)?;
        match usize::try_from(value) {
            Ok(count) if count <= most => {
                Ok(Quota { most: Parametric::new(count, Params::under(&self.functions, &written)), written })
            }
            _ => self.error(e.span, format!("{what} must be from 0 to {most}, but this is {value}")),
        }
    }

    pub(super) fn evaluate(&mut self, formula: &Formula) -> Checked<Value> {
        let calls = |nodes: Vec<Node>| -> Vec<(usize, Span)> {
            let exprs = reachable(&[], nodes).filter_map(Node::expr);
            exprs.filter_map(|e| if let ExprKind::Call(id) = e.kind { Some((id, e.span)) } else { None }).collect()
        };
        let mut pending = calls(vec![Node::Expr(&formula.expr)]);
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some((function, span)) = pending.pop() {
            // A spec starts with its model's functions, which are checked.
            if self.function_entries.contains_key(&function) && seen.insert(function) {
                self.function_body(function, span)?;
                pending.extend(calls(self.functions[function].nodes().collect()));
            }
        }
        if let Some(span) = placement::state_read(&self.functions, [Node::Expr(&formula.expr)], true) {
            return self.error(span, "a constant cannot depend on the state");
        }
        if let Some(span) = placement::effect(&self.functions, [Node::Expr(&formula.expr)]) {
            return self.error(span, "a constant cannot choose, send or have any other effect");
        }
        match eval::constant(&self.functions, formula) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(failure)) => self.error(failure.span, failure.message),
            Err(GaveUp::TooLarge(span, message)) => self.error(span.unwrap_or(formula.expr.span), message),
            Err(GaveUp::Stopped) => unreachable!("a constant has no stop flag"),
        }
    }

    fn constant(&mut self, decl: &ast::Constant) -> Checked<Arc<Constant>> {
        let declared = decl.ty.as_ref().map(|ty| self.ty(ty)).transpose()?;
        let mut scope = Scope::new(self, "a constant");
        let (mut expr, ty) = scope.initial_value(&decl.value, declared)?;
        let given = scope.overrides.iter().rfind(|(name, _)| decl.is_param && name.text == decl.name.text);
        if let Some((_, value)) = given {
            expr = scope.stored(value, &ty)?;
        }
        let mut frame = scope.frame();
        if let Some(value) = scope.given.get(decl.name.text.as_str()).cloned() {
            if value.expr.ty.join(&ty).is_none() {
                return scope.mismatch(&value.expr, &ty);
            }
            expr = super::expr::store(value.expr, &ty);
            frame = value.frame;
        }
        if let ExprKind::All = expr.kind {
            // Its type is what it stands for, so that must not be widened.
            let span = expr.span;
            let nothing = Expr::new(ExprKind::Collection, Vec::new(), ty.clone(), span);
            expr = Expr::op(Op::Add, vec![expr, nothing], ty.clone(), span);
        }
        let definition = Formula { expr: Expr { ty, ..expr }, frame };
        let value = self.evaluate(&definition)?;
        let mut params = Params::under(&self.functions, &definition.expr);
        // A spec's own constant is another than its model's of the same name.
        let name = self.refined_by.map_or(decl.name.text.clone(), |property| format!("{property}.{}", decl.name.text));
        if decl.is_param {
            params.insert(&name);
        }
        let value = Parametric::new(value, params);
        Ok(Arc::new(Constant { name, definition, value }))
    }

    /// Each param, tested against its `where`.
    pub(super) fn params(&mut self) -> Checked<Vec<(Arc<Constant>, Option<Formula>)>> {
        let decls = self.globals.values().filter_map(|global| match &global.decl?.kind {
            DeclKind::Constant(constant) if constant.is_param => Some(constant),
            _ => None,
        });
        let decls: Vec<&ast::Constant> = decls.collect();
        self.overrides.iter().for_each(|(name, _)| self.mention_global(name.span, &name.text));
        for (name, _) in self.overrides.iter().filter(|(name, _)| !decls.iter().any(|decl| decl.name.text == name.text))
        {
            let message = format!("the model has no param called `{}`", name.text);
            _ = self.unknown::<(), _>(name.span, message, &name.text, decls.iter().map(|decl| &decl.name.text));
        }
        all(decls.iter().map(|decl| {
            let Meaning::Constant(param) = self.global(&decl.name.text, decl.name.span)? else {
                unreachable!("it is a param")
            };
            let condition =
                decl.condition.as_ref().map(|e| Scope::new(self, "a constant").formula(e, &Type::Bool)).transpose()?;
            match &condition {
                Some(condition) if self.evaluate(condition)? == Value::Int(0) => {
                    let value = param.value.given().show(&param.definition.expr.ty);
                    self.report(Diagnostic::error(
                        condition.expr.span,
                        format!("`{}` is {value}, which this does not allow", param.name),
                    ))
                }
                _ => Ok((param, condition)),
            }
        }))
    }

    pub(super) fn signature(&mut self, id: usize, used_at: Span) -> Checked<(Vec<Type>, Option<Type>)> {
        let decl = self.function_entries[&id].decl;
        self.demand(
            |checker| &mut checker.entry(id).signature,
            (&decl.name.text, used_at),
            |checker| {
                checker.enter_function(id);
                let params = checker.variant(&decl.name, &decl.params);
                let result = decl.result.as_ref().map(|ty| checker.ty(ty));
                Ok((params?.fields, result.transpose()?))
            },
        )
    }

    pub(super) fn function_body(&mut self, id: usize, used_at: Span) -> Checked<()> {
        let decl = self.function_entries[&id].decl;
        let owner = self.function_entries[&id].owner;
        self.demand(
            |checker| &mut checker.entry(id).body,
            (&decl.name.text, used_at),
            |checker| {
                let (params, result) = checker.signature(id, decl.name.span)?;
                checker.enter_function(id);
                let mut scope = match (owner, &result) {
                    (Some(owner), None) => Scope::step(checker, owner)?,
                    (Some(owner), Some(_)) => Scope::reader(checker, owner, "a function with a result")?,
                    (None, None) => Scope::shared_procedure(checker),
                    (None, Some(_)) => Scope::new(checker, "a function outside an actor"),
                };
                let bound = all(decl
                    .params
                    .iter()
                    .zip(&params)
                    .map(|(param, ty)| scope.bind(&param.name, Some(ty.clone()), false)));
                scope.result = result.clone().map(|ty| (scope.slot("result"), ty));
                let decreases = decl.body.decreases.as_ref().map(|measure| scope.measure(measure)).transpose();
                let body = scope.body(&decl.body)?;
                let _ = bound?;
                let name = decl.name.text.clone();
                checker.functions[id] =
                    Function { name, owner, params, result, decreases: decreases?, body, span: decl.name.span };
                Ok(())
            },
        )
    }

    /// Checks the functions that nothing has needed yet, and the instances of generic ones that those call.
    pub(super) fn remaining_functions(&mut self) -> Checked<()> {
        let mut checked = Ok(());
        let mut id = 0;
        while id < self.functions.len() {
            if self.function_entries.get(&id).is_some_and(|entry| !entry.is_generic()) {
                checked = self.function_body(id, Span::default()).and(checked);
            }
            id += 1;
        }
        checked
    }
}
