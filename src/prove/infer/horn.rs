//! Arithmetic invariants, of loops and of single actors, from Z3's solver for Horn clauses.
//!
//! Each unknown invariant is written into the model as a call of a function that the encoding leaves uninterpreted.

use super::Helpers;
use crate::load::Loaded;
use crate::model::{self, ExprKind, Node, PropertyKind, StmtKind, Type, reachable};
use crate::prove::{CHECKS, PATIENT, Prover};
use crate::smt::{self, Brand, Encoding, Goal, Mode, StepCase};
use crate::source::Span;
use crate::syntax::ast::{self, Decl, DeclKind};
use itertools::Itertools;
use std::time::Instant;

/// The first Z3 that is sure to have the option for it.
const GLOBAL_GUIDANCE: [u32; 3] = [4, 12, 0];

const RELATION: &str = "unknown_invariant_";

/// The `while` loops with no invariant: the condition of each, and the numbers that the code around it reads.
fn bare_loops(model: &model::Model) -> impl Iterator<Item = (Span, Vec<Span>)> {
    let bodies = model
        .rules
        .iter()
        .map(|rule| rule.nodes().collect_vec())
        .chain(model.functions.iter().map(|function| function.nodes().collect()));
    bodies.flat_map(|roots| {
        let is_number = |e: &&model::Expr| match e.kind {
            ExprKind::Var(_) | ExprKind::State(_) | ExprKind::Constant(_) => e.ty.is_int(),
            _ => e.is_op(model::Op::Len) && matches!(e.args[0].ty, Type::Seq(_)),
        };
        let numbers =
            reachable(&[], roots.clone()).filter_map(Node::expr).filter(is_number).map(|e| e.span).collect_vec();
        reachable(&[], roots).filter_map(move |node| match node.stmt()? {
            StmtKind::While { condition, invariants, .. } if invariants.is_empty() => {
                Some((condition.span, numbers.clone()))
            }
            _ => None,
        })
    })
}

pub fn has_bare_loops(model: &model::Model) -> bool {
    bare_loops(model).next().is_some()
}

/// Gives an invariant to the loop with this condition.
pub fn add_invariant(declarations: &mut [Decl], condition: Span, invariant: &ast::Expr) {
    fn within(block: &mut [ast::Stmt], wanted: Span, invariant: &ast::Expr) {
        for stmt in block {
            let inner = match &mut stmt.kind {
                ast::StmtKind::While { condition, invariants, body, .. } => {
                    invariants.extend((condition.span == wanted).then(|| invariant.clone()));
                    vec![body]
                }
                ast::StmtKind::If(_, then, otherwise) => vec![then, otherwise],
                ast::StmtKind::Match(_, arms) => arms.iter_mut().map(|arm| &mut arm.body).collect(),
                ast::StmtKind::For(.., body) => vec![body],
                _ => Vec::new(),
            };
            inner.into_iter().for_each(|block| within(block, wanted, invariant));
        }
    }
    for decl in declarations {
        match &mut decl.kind {
            DeclKind::Actor(ast::Actor { members, .. }) | DeclKind::Behavior(ast::Behavior { members, .. }) => {
                add_invariant(members, condition, invariant)
            }
            DeclKind::Function(ast::Function { body, .. })
            | DeclKind::Hook(_, body)
            | DeclKind::Handler(ast::Handler { body, .. })
            | DeclKind::Action(ast::Action { body, .. }) => within(&mut body.block, condition, invariant),
            _ => {}
        }
    }
}

/// The unknown invariants, each with its loop, unless it is the model's, and its arguments.
fn unknowns(model: &Loaded) -> Vec<(Option<Span>, Vec<String>)> {
    let own = super::atoms::templates(model).swap_remove(0).numbers.into_iter().map(|number| number.0).collect_vec();
    let loops = bare_loops(&model.typed).map(|(condition, numbers)| {
        let is_visible = |text: &String| {
            Helpers { invariants: Vec::new(), loops: vec![(condition, format!("{text} >= 0"))] }
                .added_to(model)
                .is_some()
        };
        (
            Some(condition),
            numbers.into_iter().map(|span| model.sources.quote(span)).unique().filter(is_visible).collect_vec(),
        )
    });
    [(None, own)].into_iter().chain(loops).filter(|(_, arguments)| !arguments.is_empty()).collect()
}

fn helpers(
    unknowns: &[(Option<Span>, Vec<String>)],
    mut text: impl FnMut(usize, &[String]) -> Option<Vec<String>>,
) -> Option<Helpers> {
    let mut helpers = Helpers::default();
    for (at, (place, arguments)) in unknowns.iter().enumerate() {
        for part in text(at, arguments)?.into_iter().filter(|part| part != "true") {
            match place {
                Some(condition) => helpers.loops.push((*condition, part)),
                None => helpers.invariants.push(part),
            }
        }
    }
    Some(helpers)
}

impl Prover<'_> {
    /// Helpers for all the goals together, given that some invariants are `proved`.
    pub(super) fn solve_horn(&mut self, goals: &[Goal], proved: &[Goal]) -> Option<Helpers> {
        let unknowns = unknowns(self.model);
        let mut draft = self.model.draft();
        for (at, (_, arguments)) in unknowns.iter().enumerate() {
            draft.declare(
                "unknown",
                &format!(
                    "fn {RELATION}{at}({}) -> bool = true",
                    (0..arguments.len()).map(|at| format!("x_{at}_: int")).join(", ")
                ),
            );
        }
        let calls =
            helpers(&unknowns, |at, arguments| Some(vec![format!("{RELATION}{at}({})", arguments.join(", "))]))?;
        let model = calls.added_to(&draft.finish().ok().filter(|_| !unknowns.is_empty())?)?;
        let typed = &model.typed;
        let is_relation = typed.functions.iter().map(|function| function.name.starts_with(RELATION)).collect_vec();
        let own = (self.model.typed.properties.len()..typed.properties.len()).map(Goal::Property).collect_vec();
        let invariant = |goal: &Goal| {
            if let Goal::Property(id) = *goal {
                Some(id).filter(|&id| typed.properties[id].kind == PropertyKind::Invariant)
            } else {
                None
            }
        };
        let assumed = proved.iter().chain(&own).filter_map(invariant).collect_vec();
        let wanted = goals
            .iter()
            .chain(&own)
            .chain(CHECKS[..1].iter().filter(|_| !calls.loops.is_empty()))
            .copied()
            .unique()
            .collect_vec();
        let contracts = crate::prove::contracts::contracted(typed).into_iter().map(StepCase::Call);
        let jobs = [StepCase::Init]
            .into_iter()
            .chain(smt::steps(typed, self.open))
            .cartesian_product(wanted)
            .chain(contracts.map(|step| (step, CHECKS[0])));
        let mut encoding = Encoding::new(typed, Mode::Sets, self.open, &is_relation, self.budget).ok()?;
        let script = encoding.horn(jobs, &assumed).ok()?;
        if self.solver.brand == Brand::Cvc5 {
            self.horn_trouble = Some("invariants of loops and of arithmetic need Z3, and the solver is cvc5".into());
            return None;
        }
        // Spacer is fragile, and each of these finds what the other misses.
        let guidance = ["(set-option :fp.spacer.global true)\n", ""];
        // A relation that is inlined comes back with quantifiers.
        let kept = ["inline_linear", "inline_eager", "slice"]
            .map(|rewrite| format!("(set-option :fp.xform.{rewrite} false)\n"));
        let mut solution = None;
        for guidance in &guidance[usize::from(!self.solver.is_z3_since(GLOBAL_GUIDANCE))..] {
            self.queries += 1;
            let script = format!("{guidance}{}{script}", kept.concat());
            let text = self.solver.run(&script, PATIENT / 2, self.budget).map(|(text, _)| text).unwrap_or_default();
            if let Some(error) = text.lines().next().filter(|first| first.starts_with("(error")) {
                self.horn_trouble = Some(format!("on Horn clauses the solver failed, and said `{error:.120}`"));
            }
            solution =
                helpers(&unknowns, |at, arguments| smt::definition(&text, &format!("{RELATION}{at}"), arguments));
            if solution.is_some() || text.starts_with("unsat") {
                break;
            }
        }
        solution.map(|whole| self.pruned(whole, goals))
    }

    /// Without each part that the goals can do without.
    fn pruned(&mut self, mut helpers: Helpers, goals: &[Goal]) -> Helpers {
        for at in (0..helpers.invariants.len() + helpers.loops.len()).rev() {
            let mut fewer = helpers.clone();
            match at.checked_sub(fewer.invariants.len()) {
                Some(at) => _ = fewer.loops.remove(at),
                None => _ = fewer.invariants.remove(at),
            }
            let deadline = Instant::now() + PATIENT / 4;
            if self
                .check_with(&fewer, Some(deadline))
                .is_some_and(|(failed, _)| !goals.iter().any(|goal| failed.contains(goal)))
            {
                helpers = fewer;
            }
        }
        helpers
    }
}
