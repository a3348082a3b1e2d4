//! What helps a long search: groups of properties, the hunt, a start from a trace, and advice when it runs out.

mod common;

use actproof::{Model, Options, Settings, Simulation, Verdict};
use common::Folder;

/// Far too many states for a search in which the order of steps matters.
const WIDE: &str = "actor Node[30] { var n = 0; fair action up when n < 3 + index % 2 { n += 1 } }
invariant each: forall a in Node: a.n < 5
ctl together: AG(EF(Node[0].n == Node[2].n))";

fn parse(text: &str) -> Model {
    Model::parse("model.act", text, &Settings::default()).unwrap()
}

#[test]
fn a_cheap_property_is_decided_beside_one_that_turns_its_reduction_off() {
    let options = Options { max_states: Some(100_000), ..Options::default() };
    let report = parse(WIDE).check(&options).unwrap();
    let verdicts = ["each", "together", "runtime"].map(|name| report.property(name).unwrap().verdict);
    assert_eq!(verdicts, [Verdict::Holds, Verdict::Unknown, Verdict::Unknown], "{report}");
    assert_eq!(options.control.verdicts(), [("each".into(), "holds".into())]);
    let text = report.to_string();
    assert!(text.contains("`together` turns off por") && text.contains("the end is not in sight"), "{text}");
}

#[test]
fn a_fault_in_a_group_s_property_is_not_lost_with_it() {
    let model = parse(&format!("{WIDE}\nquiescent faulty: 1 / (Node[0].n - 3) == 0"));
    let report = model.check(&Options { max_states: Some(100_000), keep_going: true, ..Options::default() }).unwrap();
    assert_eq!(["faulty", "runtime"].map(|name| report.property(name).unwrap().verdict), [Verdict::Violated; 2]);
}

#[test]
fn the_hunt_finds_what_lies_too_deep_for_the_search_on_any_number_of_threads() {
    let model = parse(
        "actor Node[30] { var n = 0; action up when n < 9 + index { n += 1 } }
         invariant low: sum(a in Node: a.n) < 60",
    );
    let traces = [1, 3].map(|threads| {
        let report = model.check(&Options { threads: Some(threads), ..Options::default() }).unwrap();
        let trace = report.property("low").unwrap().trace.clone().unwrap();
        assert!(trace.steps.len() == 60 && !trace.shortest, "{report}");
        serde_json::to_string(&trace).unwrap()
    });
    assert_eq!(traces[0], traces[1]);
}

#[test]
fn runs_from_new_states_open_a_lock_that_runs_from_the_start_do_not() {
    let model = parse(
        "actor Lock { var at = 0; action try(d in 0..4) when at >= 0 { at = if d == at * at % 3 { at + 1 } else { -1 } } }
         actor Other { }
         invariant shut: Lock.at < 25",
    );
    let report = model.simulate(&Options::default(), Simulation::default()).unwrap();
    assert_eq!(report.property("shut").unwrap().verdict, Verdict::Violated);
}

#[test]
fn simulation_finds_a_lasso_only_if_it_is_fair() {
    let text = "var x = 0\nvar is_done = false\nfair action spin { x = (x + 1) % 5 }
                fair action finish when x == 0 { is_done = true }\nltl ends: eventually(is_done)";
    for (text, verdict) in [(text.into(), Verdict::Violated), (text.replace("when x == 0", ""), Verdict::Unknown)] {
        let report = parse(&text).simulate(&Options::default(), Simulation { seed: 0, runs: Some(200) }).unwrap();
        assert_eq!(report.property("ends").unwrap().verdict, verdict, "{report}");
    }
}

#[test]
fn a_search_from_a_trace_extends_it_and_never_says_holds() {
    let folder = Folder::with(
        "param K: int = 1\nvar n = 0\naction up when n < 9 { n += 1 }\nreachable half: n == K
         invariant small: n < 7\ninvariant later: n != 2\nltl moves: eventually(n > 0)",
    );
    folder.run("check model.act -p K=4 --property half --trace half.json");
    for command in ["check", "simulate --runs 50"] {
        let (code, text) = folder.run(&format!("{command} model.act --from half.json --keep-going --trace out.json"));
        assert!(code == 1 && text.contains("K=4") && text.contains("violated  in 7 steps"), "{text}");
        assert!(
            text.contains("moves      ltl        skipped") && !text.contains("later      invariant  holds"),
            "{text}"
        );
        assert_eq!(folder.run("replay model.act out.json --property small").0, 1);
    }
    folder.write("model.act", "param K: int = 1\nvar n = 0\naction up when n < 2 { n += 1 }");
    let (code, text) = folder.run("check model.act --from half.json");
    assert!(code == 2 && text.contains("step 3 is not possible"), "{text}");
}

#[test]
fn a_cluster_covers_and_deletes_dead_messages() {
    let folder = Folder::with(include_str!("../models/raft.act"));
    let (code, text) = folder.run("check model.act --property election_safety --property all_commit --processes 2");
    assert!(
        code == 0 && text.contains("symmetry, dead-messages") && text.contains("covering, eager-sends\n"),
        "{text}"
    );
    assert!(text.contains("all_commit is reached"), "{text}");
}

#[test]
fn eager_sends_give_up_on_a_set_that_keeps_growing() {
    let text = "network unordered duplicating
message Count(n: int)
actor A { init { send Count(0) to self }  on Count(n) { if n < 300 { send Count(n + 1) to self } } }
invariant alive: A.alive";
    let report = parse(text).check(&Options { reduce: actproof::Reduce::Covering, ..Options::default() }).unwrap();
    let search = report.search.as_ref().unwrap();
    assert!(search.complete && search.reductions_off.iter().any(|off| off.name == "eager-sends"), "{report}");
}
