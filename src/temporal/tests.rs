//! The checks against brute force, on seeded random graphs and formulas.

use super::*;
use crate::limits::Budget;
use crate::model::Temporal::{self, *};
use fastrand::Rng;

const ATOMS: usize = 2;

/// Up to four states. A state whose fair steps all leave it unchanged is at rest, as in a model.
fn random_graph(rng: &mut Rng, cuts: bool) -> Graph {
    let states = rng.u32(1..=4);
    let mut graph = Graph::with_nodes(states as usize + 1);
    for node in 1..=states {
        let edge = |rng: &mut Rng| {
            let fairness = [
                FairnessLabel::NONE,
                FairnessLabel::new(0, false),
                FairnessLabel::new(1, false),
                FairnessLabel::new(2, true),
            ][rng.usize(..4)];
            Edge { target: rng.u32(u32::from(!cuts)..=states), fairness }
        };
        let mut edges: Vec<Edge> = (0..rng.usize(..3)).map(|_| edge(rng)).collect();
        edges.extend((node < states).then(|| Edge { target: node + 1, ..edge(rng) }));
        if edges.iter().all(|edge| edge.fairness == FairnessLabel::NONE || edge.target == node) {
            edges.push(Edge { target: node, fairness: FairnessLabel::NONE });
        }
        let letter = graph.letters.insert_full((0..ATOMS).filter(|_| rng.bool()).collect()).0;
        graph.set(node, letter, &edges);
    }
    graph.initial = vec![1];
    graph
}

fn op(op: Temporal, args: impl Into<Vec<Formula>>) -> Formula {
    Formula::Op(op, args.into(), Default::default())
}

fn random_formula(rng: &mut Rng, depth: usize) -> Formula {
    let choice = if depth == 0 { rng.usize(..9) / 8 } else { rng.usize(..13) };
    let value = rng.bool();
    let atom = rng.usize(..ATOMS);
    let mut sub = || random_formula(rng, depth - 1);
    match choice {
        0 | 2 => Formula::Atom(atom),
        1 => Formula::Const(value),
        3 => sub().negated(),
        4 => Formula::And(vec![sub(), sub()]),
        5 => Formula::Or(vec![sub(), sub()]),
        6 => Formula::Iff(Box::new([sub(), sub()])),
        7..=9 => op([Always, Eventually, Next][choice - 7], [sub()]),
        _ => op([Until, Unless, LeadsTo][choice - 10], [sub(), sub()]),
    }
}

fn breaks(formula: &Formula, graph: &Graph, path: &Path) -> bool {
    let length = path.steps.len() + usize::from(path.loop_start.is_none());
    let atom = |atom, position| graph.letters[graph.letter(path.node(position)).unwrap()].contains(atom);
    let is_fair = path.loop_start.is_none_or(|start| {
        let enabled =
            |position, fairness| graph.edges(path.node(position)).iter().any(|edge| edge.fairness == fairness);
        let taken = |fairness| {
            (start..length)
                .any(|position| graph.edges(path.node(position))[path.steps[position].0].fairness == fairness)
        };
        let is_owed = |fairness: FairnessLabel| {
            if fairness.is_strong() {
                (start..length).any(|at| enabled(at, fairness))
            } else {
                (start..length).all(|at| enabled(at, fairness))
            }
        };
        path.node(start) == path.end()
            && [FairnessLabel::new(0, false), FairnessLabel::new(1, false), FairnessLabel::new(2, true)]
                .into_iter()
                .all(|fairness| taken(fairness) || !is_owed(fairness))
    });
    is_fair && value_on(formula, length, path.loop_start, &atom) == Some(false)
}

/// Whether some run of at most `budget` more steps, finite or a lasso, breaks the formula.
fn brute_force(formula: &Formula, graph: &Graph, path: &mut Path, budget: usize) -> bool {
    let loops = (0..path.steps.len()).filter(|&start| path.node(start) == path.end()).map(Some);
    if loops.chain([None]).any(|loop_start| breaks(formula, graph, &Path { loop_start, ..path.clone() })) {
        return true;
    }
    graph.edges(path.end()).iter().enumerate().filter(|(_, edge)| budget > 0 && edge.target != SINK).any(
        |(at, edge)| {
            path.steps.push((at, edge.target));
            let found = brute_force(formula, graph, path, budget - 1);
            path.steps.pop();
            found
        },
    )
}

fn counterexample(formula: &Formula, graph: &Graph) -> Option<Path> {
    check_ltl(formula, graph, &mut &*graph, &Budget::default()).unwrap()
}

#[test]
fn ltl_agrees_with_brute_force() {
    let mut violated = 0;
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let graph = random_graph(rng, seed % 3 == 0);
        let formula = random_formula(rng, 3);
        match counterexample(&formula, &graph) {
            Some(path) => {
                assert!(breaks(&formula, &graph, &path), "seed {seed}: {path:?} does not break {formula:?}");
                violated += 1;
            }
            None => assert!(
                !brute_force(&formula, &graph, &mut Path::at(1), 6),
                "seed {seed}: missed a violation of {formula:?}"
            ),
        }
    }
    assert!((400..1100).contains(&violated), "{violated} of 1500 are violated");
}

#[test]
fn ctl_agrees_with_ltl_where_both_can_say_the_same() {
    for seed in 0..3000 {
        let graph = random_graph(&mut Rng::with_seed(seed), false);
        let p = || Formula::Atom(0);
        let q = || Formula::Atom(1);
        let implies = |a: Formula, b| Formula::Or(vec![a.negated(), b]);
        let pairs = [
            (op(AG, [p()]), op(Always, [p()])),
            (op(AF, [p()]), op(Eventually, [p()])),
            (op(AX, [op(AX, [p()])]), op(Next, [op(Next, [p()])])),
            (op(AU, [p(), q()]), op(Until, [p(), q()])),
            (op(AG, [op(AF, [p()])]), op(Always, [op(Eventually, [p()])])),
            (op(AG, [implies(p(), op(AF, [q()]))]), op(LeadsTo, [p(), q()])),
            (op(EG, [p()]).negated(), op(Always, [p()]).negated()),
            (op(EU, [p(), q()]).negated(), op(Until, [p(), q()]).negated()),
            (op(EF, [op(EX, [p()])]).negated(), op(Eventually, [op(Next, [p()])]).negated()),
        ];
        for (ctl, ltl) in pairs {
            match check_ctl(&ctl, &graph, &mut &graph, &Budget::default()).unwrap() {
                CtlVerdict::Holds => assert!(counterexample(&ltl, &graph).is_none(), "seed {seed}: {ctl:?}"),
                CtlVerdict::Fails(refutation) => {
                    assert!(breaks(&ltl, &graph, &refutation.path), "seed {seed}: {ctl:?}")
                }
                CtlVerdict::Undecided => panic!("seed {seed}: nothing is cut"),
            }
        }
    }
}

fn in_spot_syntax(formula: &Formula) -> String {
    let infix = |parts: &[Formula], symbol| format!("({})", itertools::join(parts.iter().map(in_spot_syntax), symbol));
    match formula {
        Formula::Const(value) => value.to_string(),
        Formula::Atom(atom) => format!("p{atom}"),
        Formula::Not(inner) => format!("!({})", in_spot_syntax(inner)),
        Formula::And(parts) => infix(parts, " & "),
        Formula::Or(parts) => infix(parts, " | "),
        Formula::Iff(sides) => infix(&sides[..], " <-> "),
        Formula::Op(Until, args, _) => infix(args, " U "),
        Formula::Op(Unless, args, _) => infix(args, " W "),
        Formula::Op(LeadsTo, args, _) => format!("G{}", infix(args, " -> F ")),
        Formula::Op(op, args, _) => format!(
            "{}{}",
            if *op == Always {
                "G"
            } else if *op == Next {
                "X"
            } else {
                "F"
            },
            infix(args, "")
        ),
        Formula::Case(..) => unreachable!(),
    }
}

/// Each formula is tried on a random lasso, and for validity on the graph of all words.
#[test]
#[ignore = "needs Spot's ltlfilt on PATH"]
fn ltl_agrees_with_spot() {
    let accepts = |formula: &str, filter: &str| {
        let status = std::process::Command::new("ltlfilt").args(["-q", "-f", formula, filter]).status().unwrap();
        assert!(matches!(status.code(), Some(0 | 1)), "{formula} {filter}");
        status.success()
    };
    let graph_of = |letters: &[usize], successors: &dyn Fn(Node) -> Vec<Node>, initial| {
        let mut graph = Graph::with_nodes(letters.len() + 1);
        for (node, bits) in (1..).zip(letters) {
            let letter = graph.letters.insert_full((0..ATOMS).filter(|atom| bits >> atom & 1 == 1).collect()).0;
            graph.set(
                node,
                letter,
                &successors(node)
                    .into_iter()
                    .map(|target| Edge { target, fairness: FairnessLabel::NONE })
                    .collect::<Vec<_>>(),
            );
        }
        graph.initial = initial;
        graph
    };
    let all_words = graph_of(&[0, 1, 2, 3], &|_| vec![1, 2, 3, 4], vec![1, 2, 3, 4]);
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let formula = random_formula(rng, 4);
        let letters = (0..rng.usize(1..7)).map(|_| rng.usize(..4)).collect::<Vec<_>>();
        let text = in_spot_syntax(&formula);
        let start = rng.usize(..letters.len());
        let lasso = graph_of(
            &letters,
            &|node| vec![if node as usize == letters.len() { start as Node + 1 } else { node + 1 }],
            vec![1],
        );
        let spell = |letters: &[usize]| {
            letters.iter().map(|bits| ["!p0&!p1;", "p0&!p1;", "!p0&p1;", "p0&p1;"][*bits]).collect::<String>()
        };
        let word = format!(
            "--accept-word={}cycle{{{}}}",
            spell(&letters[..start]),
            spell(&letters[start..]).trim_end_matches(';')
        );
        assert_eq!(counterexample(&formula, &lasso).is_none(), accepts(&text, &word), "{text} {word}");
        assert_eq!(counterexample(&formula, &all_words).is_none(), accepts(&text, "--equivalent-to=true"), "{text}");
    }
}
