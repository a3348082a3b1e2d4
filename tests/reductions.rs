//! No reduction may change a verdict or the length of a shortest trace.

mod common;

use common::generator;

use actproof::{Model, Options, Reduce, Report, Settings, Verdict};
use std::collections::BTreeMap;

const MAX_STATES: u64 = 10_000;
const REDUCTIONS: [&str; 7] =
    ["por", "symmetry", "dead-messages", "needless-drops", "cone-of-influence", "covering", "eager-sends"];

fn search(report: &Report) -> &actproof::Statistics {
    report.search.as_ref().unwrap()
}

fn check(model: &Model, reduce: Reduce, threads: usize, max_states: u64) -> Option<Report> {
    let options = Options {
        reduce,
        keep_going: true,
        threads: Some(threads),
        max_states: Some(max_states),
        ..Options::default()
    };
    model.check(&options).ok().filter(|report| search(report).complete)
}

fn summary(report: &Report) -> Vec<(&str, Verdict, Option<&str>, Option<usize>)> {
    let length = |property: &actproof::PropertyReport| {
        property.trace.as_ref().filter(|_| !["ltl", "ctl"].contains(&property.kind)).map(|trace| trace.steps.len())
    };
    report
        .properties
        .iter()
        .map(|property| (property.name.as_str(), property.verdict, property.reason.as_deref(), length(property)))
        .collect()
}

/// Most models have some property that turns covering off, so the others are tried alone too.
fn compare_each_property(model: &Model, text: &str, shrunk: &mut BTreeMap<String, u64>) {
    let run = |name: &str, reduce| {
        let options =
            Options { properties: vec![name.into()], reduce, keep_going: true, threads: Some(1), ..Options::default() };
        model.check(&options).unwrap()
    };
    let names = text.lines().filter_map(|line| line.split_once(':')?.0.split_once(' '));
    for (_, name) in names.filter(|(kind, _)| ["invariant", "step", "reachable", "refines"].contains(kind)) {
        let [plain, covered] = [Reduce::None, Reduce::Covering].map(|reduce| run(name, reduce));
        assert!(search(&covered).complete, "{name}\n{text}\n{covered}");
        assert_eq!(summary(&covered), summary(&plain), "{name}\n{text}\n{covered}\n{plain}");
        for used in search(&covered).reductions.iter().filter(|_| search(&covered).states < search(&plain).states) {
            *shrunk.entry(format!("Covering: {used}")).or_insert(0) += 1;
        }
    }
}

#[test]
fn random_models_agree_in_every_mode() {
    compare_modes(generator::model, 20);
}

#[test]
fn random_models_with_links_faults_time_and_assumptions_agree_in_every_mode() {
    compare_modes(generator::model_in_a_world, 60);
}

/// `MODELS=20000 cargo test --release --test reductions` is the long run, and `FIRST` moves its seeds.
/// Partial order and covering must each make one model in `rarity` smaller.
fn compare_modes(generate: fn(u64) -> String, rarity: u64) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (wanted, mut compared, mut shrunk) = (setting("MODELS", 400), 0, BTreeMap::new());
    for seed in setting("FIRST", 0).. {
        let text = generate(seed);
        let model =
            Model::parse("random.act", &text, &Settings::default()).unwrap_or_else(|errors| panic!("{text}\n{errors}"));
        let Some(plain) = check(&model, Reduce::None, 1, MAX_STATES) else { continue };
        assert!(
            plain.properties.iter().all(|property| property.verdict != Verdict::Unknown
                || ["quiescent", "reachable"].contains(&property.kind)
                || ["no fair run", "no run that shows it"].iter().any(|cut| property
                    .reason
                    .as_ref()
                    .unwrap()
                    .starts_with(cut))),
            "seed {seed}\n{text}\n{plain}"
        );
        compare_each_property(&model, &text, &mut shrunk);
        for reduce in [Reduce::Auto, Reduce::Por, Reduce::Symmetry, Reduce::Covering] {
            let reduced = check(&model, reduce, 1, 2 * MAX_STATES)
                .unwrap_or_else(|| panic!("seed {seed}, {reduce:?}: not complete\n{text}"));
            assert_eq!(summary(&reduced), summary(&plain), "seed {seed}, {reduce:?}\n{text}\n{reduced}\n{plain}");
            for name in search(&reduced).reductions.iter().filter(|_| search(&reduced).states < search(&plain).states) {
                *shrunk.entry(format!("{reduce:?}: {name}")).or_insert(0) += 1;
            }
        }
        compared += 1;
        if compared == wanted {
            break;
        }
    }
    println!("{compared} models agree; made smaller: {shrunk:?}");
    assert!(
        REDUCTIONS.iter().all(|name| shrunk.keys().any(|used| used.ends_with(name)))
            && ["Por: por", "Covering: covering"].iter().all(|name| shrunk[*name] > wanted / rarity),
        "the models do not exercise every reduction: {shrunk:?}"
    );
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let mut compared = 0;
    for seed in 0..60 {
        let model = Model::parse("random.act", &generator::model(seed), &Settings::default()).unwrap();
        for (reduce, keep_going) in [(Reduce::Auto, true), (Reduce::None, false)] {
            let output = |threads| {
                let options = Options {
                    reduce,
                    keep_going,
                    threads: Some(threads),
                    max_states: Some(MAX_STATES),
                    ..Options::default()
                };
                let mut report = serde_json::to_value(model.check(&options).ok()?).unwrap();
                report["seconds"].take();
                Some(report)
            };
            let alone = output(1);
            assert_eq!(alone, output(3), "seed {seed}");
            compared += usize::from(alone.is_some_and(|report| report["states"].as_u64() > Some(100)));
        }
    }
    assert!(compared > 20, "only {compared} searches were large enough to share out");
}
