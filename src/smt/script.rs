//! Terms as SMT-LIB text.

use super::term::{Head, Sort, Term, Terms};
use indexmap::IndexMap;
use itertools::Itertools;
use std::fmt::Write;

impl Terms {
    /// Every term under the roots, after those under it, with how often it is used.
    pub fn under(&self, roots: impl IntoIterator<Item = Term>) -> IndexMap<Term, usize> {
        let mut uses = IndexMap::new();
        let mut pending = Vec::from_iter(roots);
        while let Some(term) = pending.pop() {
            let count = uses.entry(term).or_insert(0);
            *count += 1;
            if *count == 1 {
                pending.extend(self.parts(term).1.iter());
            }
        }
        uses.sort_keys();
        uses
    }

    pub fn symbols_under(&self, roots: impl IntoIterator<Item = Term>) -> Vec<usize> {
        self.under(roots)
            .into_keys()
            .filter_map(|term| if let Head::Symbol(id) = self.parts(term).0 { Some(id) } else { None })
            .unique()
            .collect()
    }

    /// A stand-alone query. `sorts` has the names of the model's sorts. All names are the model's own, and so are ASCII words.
    pub fn script(&self, sorts: &[String], assertions: &[Term], values: &[Term]) -> String {
        let uses = self.under(assertions.iter().chain(values).copied());
        let symbols = self.symbols.borrow();
        let sort =
            |sort: Sort| if let Sort::Named(id) = sort { format!("|{}'s|", sorts[id]) } else { format!("{sort:?}") };
        let declared =
            |vars: &[Term]| vars.iter().map(|&var| format!("(x{} {})", var.0, sort(self.sort(var)))).join(" ");
        let mut out = String::from(if values.is_empty() {
            "(set-logic ALL)\n"
        } else {
            "(set-option :produce-models true)\n(set-logic ALL)\n"
        });
        let used_sorts = uses.keys().map(|&term| self.sort(term)).filter(|used| matches!(used, Sort::Named(_)));
        used_sorts.unique().for_each(|used| _ = writeln!(out, "(declare-sort {} 0)", sort(used)));
        for id in self.symbols_under(assertions.iter().chain(values).copied()) {
            let (name, args, result) = &symbols[id];
            let name = self.hint(*name);
            _ = writeln!(
                out,
                "(declare-fun |{name}#{id}| ({}) {})",
                args.iter().map(|&arg| sort(arg)).join(" "),
                sort(*result)
            );
        }
        let mut texts: IndexMap<Term, String> = IndexMap::new();
        for (&term, &count) in &uses {
            let (head, args, result) = self.parts(term);
            let call = |name: String, args: String| if args.is_empty() { name } else { format!("({name} {args})") };
            let operands = args.iter().map(|arg| &texts[arg]).join(" ");
            let mut text = match &head {
                Head::Bool(value) => value.to_string(),
                Head::Int(value) if *value < 0 => format!("(- {})", value.unsigned_abs()),
                Head::Int(value) => value.to_string(),
                Head::Var(_) => format!("x{}", term.0),
                Head::Symbol(id) => call(format!("|{}#{id}|", self.hint(symbols[*id].0)), operands),
                Head::Op(op) => call(op.to_string(), operands),
                Head::Forall(vars) => format!("(forall ({}) {operands})", declared(vars)),
                Head::Triggered => {
                    format!("(! {} :pattern ({}))", texts[&args[0]], args[1..].iter().map(|arg| &texts[arg]).join(" "))
                }
            };
            // A shared term is written once, as a macro over its free variables.
            if head != Head::Triggered && text.len() > if count > 1 { 120 } else { 4000 } {
                let free = self.free(term);
                _ = writeln!(out, "(define-fun t{} ({}) {} {text})", term.0, declared(&free), sort(result));
                text = call(format!("t{}", term.0), free.iter().map(|var| format!("x{}", var.0)).join(" "));
            }
            texts.insert(term, text);
        }
        assertions.iter().for_each(|assertion| _ = writeln!(out, "(assert {})", texts[assertion]));
        out += "(check-sat)\n";
        if !values.is_empty() {
            // By name, so that the answer is easy to read.
            let names = values.iter().enumerate().map(|(at, value)| {
                format!("(declare-const v{at} {})\n(assert (= v{at} {}))\n", sort(self.sort(*value)), texts[value])
            });
            out.insert_str(out.len() - "(check-sat)\n".len(), &names.collect::<String>());
            _ = writeln!(out, "(get-value ({}))", (0..values.len()).map(|at| format!("v{at}")).join(" "));
        }
        out
    }
}
