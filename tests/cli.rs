//! The command as users meet it: errors, reports, limits, and the examples in the docs.

mod common;

/// The exit code and all output of a command on a model, without the times.
fn run(model: impl AsRef<[u8]>, arguments: &str) -> (i32, String) {
    common::Folder::with(model).run(&format!("{arguments} model.act"))
}

fn refused(model: impl AsRef<[u8]>, arguments: &str) -> String {
    let (code, text) = run(model, arguments);
    assert_eq!(code, 2, "{text}");
    text
}

#[test]
fn several_syntax_errors_in_one_run() {
    insta::assert_snapshot!(refused(
        "actr A {}\nactor B {\n  var x = (1 +\n  action up when x = 1 { x += 1 }\n  action Down { sned M to A }\n}\ninvariant B.x < 2\n",
        "check"
    ));
}

#[test]
fn several_type_errors_in_one_run() {
    let model = "message Vote(term: int)
actor A[2] {
  let id = 1
  var seen: Set<A> = {}
  var empty = {}
  action go when any bool { send Vot(1) to others; id = 2 }
  on Vote(t, u) from a { seen += a }
}
invariant few: forall a in A: a.sen.len() < count && a.id
";
    insta::assert_snapshot!(
        refused(model, "check")
            + "\n"
            + &refused("actor A { action go when B.up {} }\nactor B { var up = true }", "check")
    );
}

#[test]
fn warnings_before_and_after_the_search() {
    let model = "message Ask
message Unused
enum Light { Red, Green }
monitor Watch { on Ask {} }
actor A {
  var light = Red
  init { send Ask to self }
  behavior Awake { on Ask { match light { Red => {} } } on Ask {} action turn when light == Green {} }
  behavior Asleep {}
}
invariant safe: A.light == Green ==> A is Asleep
";
    insta::assert_snapshot!(run(model, "check --reduce none").1);
}

#[test]
fn reports_explain_their_traces() {
    let case = |name: &str, arguments| run(std::fs::read(name).unwrap(), arguments).1;
    let reports = [
        case("models/counter.act", "check --keep-going --network 'fifo lossy'"),
        case("tests/cases/fair_weak_strong.act", "check --property weak_done"),
        case("tests/cases/unhandled.act", "check"),
        case("tests/cases/symmetry_broken_by_loop.act", "check --property picks_the_other"),
    ];
    insta::assert_snapshot!(reports.join("\n\n"));
}

#[test]
fn a_file_gives_the_same_result_however_it_is_saved() {
    let text = std::fs::read_to_string("models/two_phase.act").unwrap();
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\r"),
        text.replace("  ", "\t").trim_end().into(),
    ] {
        assert_eq!(run(saved, "check --property consistent"), run(&text, "check --property consistent"));
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let doubling: String = (1..40).map(|n| format!("struct S{n} {{ a: S{0}, b: S{0} }}\n", n - 1)).collect();
    let cases: [(Vec<u8>, &str); 13] = [
        ("opaque V[10001]".into(), "from 0 to 10000"),
        ("actor A[6000] {}\nactor B[6000] {}".into(), "more than 10000 instances"),
        ("var x = 0\nltl wide: forall a, b in 0..1000: eventually(x == a + b)".into(), "100000"),
        (format!("const A = {}1", "(".repeat(100_000)).into(), "nested more than 500"),
        (format!("const A = 1{}", " + 1".repeat(100_000)).into(), "nested more than 500"),
        (b"var x = 1\n\xff\xfe\x00".into(), "line 2 is not UTF-8"),
        (b"v\0a\0r\0".into(), "not a text file"),
        ("import \"model.act\"".into(), "in a cycle"),
        ("actor A[1000000000] {}".into(), "from 0 to 10000"),
        (vec![b' '; 9 << 20], "larger than the limit"),
        (format!("struct S0 {{ a: int }}\n{doubling}").into(), "more than 20000 parts"),
        ("const A = count(i in 0..1000000000000)".into(), "takes too long"),
        ("var x = any int".into(), "use `prove`"),
    ];
    for (model, message) in cases {
        assert!(refused(model, "check").contains(message), "{message}");
    }
}

#[test]
fn files_past_a_limit_are_refused() {
    let folder = common::Folder::with("import \"0.act\"");
    (0..110).for_each(|number| folder.write(&format!("{number}.act"), format!("import \"{}.act\"", number + 1)));
    folder.write("deep.yaml", format!("vars: {}{}", "[".repeat(70), "]".repeat(70)));
    std::fs::File::create(folder.path("huge.json")).unwrap().set_len(2 << 30).unwrap();
    for (arguments, message) in [
        ("check model.act", "more than 100 deep"),
        ("check deep.yaml", "more than 64"),
        ("replay model.act huge.json", "limit of 1024 MiB"),
        ("fmt huge.json", "limit of 8 MiB"),
    ] {
        let (code, text) = folder.run(arguments);
        assert!(code == 2 && text.contains(message), "{text}");
    }
}

#[test]
fn an_empty_file_is_pointed_out() {
    let (code, text) = run("", "check");
    assert!(code == 2 && text.contains("has nothing to run or judge"), "{text}");
}

#[test]
fn a_pipe_gets_no_colours_and_may_close() {
    for command in ["check models/two_phase.act", "graph models/counter.act", "completions bash"] {
        let start = |output: std::process::Stdio| {
            std::process::Command::new(env!("CARGO_BIN_EXE_actproof"))
                .args(command.split(' '))
                .stdout(output)
                .output()
                .unwrap()
        };
        let (read, closed) = (start(std::process::Stdio::piped()), start(std::io::pipe().unwrap().1.into()));
        assert!(!read.stdout.contains(&0x1b) && closed.status.success() && closed.stderr.is_empty(), "{closed:?}");
    }
}

#[test]
fn a_limit_ends_in_a_report_of_what_grows() {
    let counter =
        "var n = 0\nvar m = 0\naction up { n += 1 }\naction on_ { m += 1 }\ninvariant natural: n >= 0 && m >= 0";
    for (limit, reason) in [
        ("--max-states 100", "limit of 100 states"),
        ("--max-time 200ms", "time limit"),
        ("--max-memory 40M", "memory limit"),
        ("--max-depth 5", "limit of 5 steps"),
    ] {
        let (code, text) = run(counter, &format!("check {limit}"));
        assert!(code == 3 && text.contains(reason) && text.contains("distinct values"), "{text}");
    }
    let many_starts =
        run("actor N[16] { var x = any 0..4 }\ninvariant natural: forall n in N: n.x >= 0", "check --max-time 200ms");
    let many_ways = run("var x = any 0..1000000000000\ninvariant natural: x >= 0", "check");
    assert!(
        many_starts.0 == 3 && many_ways.0 == 3 && many_ways.1.contains("model.act:1:9: this chooses among"),
        "{many_starts:?} {many_ways:?}"
    );
}

#[test]
fn a_short_liveness_violation_is_found_in_an_infinite_model() {
    let (code, text) = run("var n = 0\naction up { n += 1 }\nltl grows: eventually(n > 5)", "check --max-time 60s");
    assert!(code == 1 && text.contains("for ever"), "{text}");
}

#[test]
fn long_cycles_and_many_fairness_conditions_are_no_trouble() {
    let ring = "var n = 0\nfair action up { n = (n + 1) % 100000 }\nltl returns: always(eventually(n == 0))\nltl stays: eventually(always(n == 0))";
    assert!(run(ring, "check --keep-going").1.contains("in 100,000 steps"));
    let lock = "message Go\nactor Lock { var free = true; strong fair action grant(c in Client) when free { free = false; send Go to c } on Go { free = true } }
                actor Client[10] { var runs = false; on Go { runs = true } fair action done when runs { runs = false; send Go to Lock } }
                ltl served: forall c in Client: leadsto(!c.runs, c.runs)";
    assert_eq!(
        [run(lock, "check").0, run(lock, "check --reduce none").0, run(lock.replace("strong ", ""), "check").0],
        [0, 0, 1]
    );
}

/// A property in an `act` block of the docs ends with its verdict, as a comment.
#[test]
fn the_examples_in_the_docs_get_the_verdicts_that_they_say() {
    for (page, command) in [
        ("README.md", "check --keep-going"),
        ("docs/properties.md", "check --keep-going"),
        ("docs/proving.md", "prove"),
    ] {
        let text = std::fs::read_to_string(page).unwrap();
        let models: Vec<&str> =
            text.split("```act\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
        assert!(!models.is_empty());
        for model in models {
            let report = run(model, command).1;
            for (declaration, verdict) in model.lines().filter_map(|line| line.split_once("  // ")) {
                let (kind, name) = declaration.split(':').next().unwrap().split_once(' ').unwrap();
                assert!(
                    report.lines().any(|line| line.split_whitespace().take(3).eq([name, kind, verdict])),
                    "{page}: {name} is not {verdict}\n{report}"
                );
            }
        }
    }
}

/// An `act` block starts the file, a `diff` block edits it, and a `console` block has commands with parts of their output.
#[test]
fn the_tutorial_does_what_it_says() {
    let (text, folder, mut commands) =
        (std::fs::read_to_string("docs/tutorial.md").unwrap(), common::Folder::with(""), 0);
    for (kind, block) in text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        let side = |left_out: char| {
            block
                .lines()
                .filter(|line| !line.starts_with(left_out))
                .map(|line| format!("{}\n", &line[1..]))
                .collect::<String>()
        };
        match kind {
            "act" => folder.write("election.act", block),
            "diff" => {
                assert_eq!(folder.read("election.act").matches(&side('+')).count(), 1, "{block}");
                folder.write("election.act", folder.read("election.act").replace(&side('+'), &side('-')));
            }
            _ => {
                for (arguments, shown) in
                    block.split("$ actproof ").skip(1).map(|command| command.split_once('\n').unwrap())
                {
                    let output = folder.run(arguments).1;
                    assert!(
                        shown.lines().all(|line| line == "…" || output.contains(line)),
                        "{arguments}\n{shown}\n{output}"
                    );
                    commands += 1;
                }
            }
        }
    }
    assert!(commands >= 10);
}
