//! Functions that are verified once, and then used by their contracts.

use super::{CHECKS, PATIENT, Prover, jobs_of};
use crate::model::{self, ExprKind, Node, StmtKind, reachable};
use crate::smt::{Encoding, Mode, StepCase};
use itertools::Itertools;

fn code_under(model: &model::Model, function: usize) -> impl Iterator<Item = Node<'_>> {
    reachable(&model.functions, model.functions[function].nodes())
}

fn recurses(model: &model::Model, id: usize) -> bool {
    code_under(model, id).filter_map(Node::expr).any(|e| matches!(e.kind, ExprKind::Call(callee) if callee == id))
}

/// The pure functions with a contract, which are verified once.
pub fn contracted(model: &model::Model) -> Vec<usize> {
    let is_pure = |id: usize| {
        model.functions[id].result.is_some()
            && !code_under(model, id)
                .filter_map(Node::expr)
                .any(|e| e.reads_state() || e.is_this() && !model.actors[e.actor()].unnamed)
    };
    (0..model.functions.len())
        .filter(|&id| is_pure(id) && (!model.functions[id].body.ensures.is_empty() || recurses(model, id)))
        .collect()
}

impl Prover<'_> {
    /// Verifies each pure function that has a contract, once. Says which may then be used by their contracts alone.
    pub(super) fn trusted_functions(&mut self) -> Vec<bool> {
        let model = &self.model.typed;
        let under = |id| code_under(model, id);
        let functions = contracted(model);
        // A function with no loop and no recursion is better known by its body.
        let is_opaque = |id: usize| {
            recurses(model, id)
                || under(id).any(|node| matches!(node.stmt(), Some(StmtKind::While { .. } | StmtKind::For(..))))
        };
        // Only direct recursion is measured by `decreases`.
        let callees = |id: usize| {
            under(id)
                .filter_map(Node::expr)
                .filter_map(|e| if let ExprKind::Call(callee) = e.kind { Some(callee) } else { None })
        };
        let is_mutual = |id: usize| callees(id).any(|other| other != id && callees(other).contains(&id));
        let mut trusted = (0..model.functions.len())
            .map(|id| functions.contains(&id) && is_opaque(id) && !is_mutual(id))
            .collect_vec();
        let jobs =
            functions.iter().map(|&id| StepCase::Call(id)).cartesian_product([CHECKS[0], CHECKS[2]]).collect_vec();
        loop {
            let assumed = trusted.clone();
            let Ok(mut encoding) = Encoding::new(model, Mode::Sets, self.open, &assumed, self.budget) else {
                return vec![false; trusted.len()];
            };
            let left = self.attempt(&mut encoding, &jobs, &[], PATIENT / 4, true);
            for id in left.iter().filter_map(|(job, _)| if let StepCase::Call(id) = job.0 { Some(id) } else { None }) {
                trusted[id] = false;
            }
            // With no `ensures` a function promises nothing, so it is judged where it is called.
            let broken = left
                .into_iter()
                .filter(|(job, _)| matches!(job.0, StepCase::Call(id) if !model.functions[id].body.ensures.is_empty()))
                .collect_vec();
            self.refute(&jobs_of(&broken), &[], false);
            self.give_up(broken, &[]);
            if trusted == assumed {
                return trusted;
            }
        }
    }
}
