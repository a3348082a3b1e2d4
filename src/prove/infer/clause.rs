//! Clauses, and how they are written.

use itertools::Itertools;

/// A condition, or its negation, as text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atom {
    /// Tests that bind the names in it, such as `a is Done(leader_a)`. They are part of it.
    pub guards: Vec<String>,
    /// What follows the guards, and the negation of that.
    pub yes: String,
    pub no: String,
    /// Whether it is one of the model's own functions or conditions.
    pub is_derived: bool,
}

impl Atom {
    /// Without the guards that are `known` already.
    pub fn text(&self, value: bool, known: &[&String]) -> String {
        let mut guards = self.guards.iter().filter(|guard| !known.contains(guard)).peekable();
        match (value, guards.peek()) {
            (true, _) => guards.chain([&self.yes]).join(" && "),
            (false, None) => self.no.clone(),
            (false, Some(_)) => format!("!({})", self.text(true, known)),
        }
    }
}

/// For no values of the binders are all the literals true.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clause {
    pub binders: String,
    /// The names that a binder takes from a message.
    pub payload: Vec<String>,
    pub literals: Vec<(Atom, bool)>,
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    text.as_bytes().chunk_by(move |a, b| is_word(a) && is_word(b)).flat_map(str::from_utf8)
}

impl Clause {
    pub fn text(&self) -> String {
        self.quantified(&self.body(self.literals.iter().map(|literal| vec![literal.clone()]).collect()))
    }

    fn quantified(&self, body: &str) -> String {
        let is_unused = |word: &str| self.payload.iter().any(|name| name == word) && !words(body).contains(word);
        let binders: String = words(&self.binders).map(|word| if is_unused(word) { "_" } else { word }).collect();
        if binders.is_empty() { body.into() } else { format!("forall {binders}: {body}") }
    }

    /// `A && (B || C) ==> D`, for groups of literals of which not all hold.
    fn body(&self, mut groups: Vec<Vec<(Atom, bool)>>) -> String {
        // What reads best as a conclusion comes last: a negation, or else a comparison.
        let rank = |group: &Vec<(Atom, bool)>| {
            (
                !group[0].1 && !group[0].0.yes.contains(" == "),
                !group[0].1,
                !group[0].0.no.starts_with('!') && !group[0].0.no.contains(" !in "),
            )
        };
        groups.sort_by_key(rank);
        let Some(last) = groups.pop() else { return "false".into() };
        let mut known = Vec::new();
        let mut premises = Vec::new();
        for group in &groups {
            let either = group.iter().map(|(atom, value)| atom.text(*value, &known)).join(" || ");
            premises.push(if group.len() > 1 && groups.len() > 1 { format!("({either})") } else { either });
            known.extend(
                group.iter().filter(|literal| literal.1 && group.len() == 1).flat_map(|literal| &literal.0.guards),
            );
        }
        if let [(atom, true)] = &last[..] {
            premises.extend(atom.guards.iter().filter(|guard| !known.contains(guard)).cloned());
            known.extend(&atom.guards);
        }
        let mut conclusions = Vec::new();
        for (atom, value) in &last {
            conclusions.push(atom.text(!value, &known));
            known.extend(atom.guards.iter().filter(|_| !value));
        }
        [premises, conclusions].iter().filter(|side| !side.is_empty()).map(|side| side.join(" && ")).join(" ==> ")
    }
}

/// Clauses that differ in one literal become one line.
pub fn merged(clauses: Vec<Clause>) -> Vec<String> {
    let groups = |clause: &Clause| clause.literals.iter().map(|literal| vec![literal.clone()]).collect_vec();
    let mut lines = clauses.iter().map(|clause| (clause, groups(clause))).collect_vec();
    let same = |a: &Vec<(Atom, bool)>, b: &Vec<(Atom, bool)>| {
        a.len() == b.len() && a.iter().all(|literal| b.contains(literal))
    };
    loop {
        let pair = (0..lines.len()).array_combinations().find_map(|[a, b]| {
            let odd = |own: usize, other: usize| {
                lines[own]
                    .1
                    .iter()
                    .positions(|group| !lines[other].1.iter().any(|theirs| same(group, theirs)))
                    .exactly_one()
                    .ok()
            };
            (lines[a].0.binders == lines[b].0.binders).then_some((a, odd(a, b)?, b, odd(b, a)?))
        });
        let Some((a, here, b, there)) = pair else { break };
        let more = lines.remove(b).1.remove(there);
        lines[a].1[here].extend(more);
    }
    lines.into_iter().map(|(clause, groups)| clause.quantified(&clause.body(groups))).collect()
}
