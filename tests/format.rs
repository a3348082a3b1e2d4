//! `fmt` and `new`.

mod common;

use actproof::{Model, Options, Settings, format, models_in};
use common::{Folder, generator};
use rayon::prelude::*;
use std::path::Path;

fn formatted(text: &str) -> String {
    format("test.act", text).unwrap_or_else(|errors| panic!("{text}\n{errors}"))
}

#[test]
fn the_one_style() {
    let untidy = "

///   A doc comment.  \nparam N:int=3 where N>=1;const M = - 1
enum Light{Red,
\t\tGreen(shade:int),}
actor A [ N ]
{   // after a brace

\tvar seen:Set< (int,bool) >={ };var n=0


      action go ( k in 0 .. N ) when ! ( k ! in { 1 , 2 } )&&n>=- ( k ) { n+=1 n-=- 2 ; }
  fn f(a:int)->int
requires a>0
  {
  if a>1{ return [ 1 ] [ 0 ] ;
  }
  else
  { /* inside */ match a { 1=>return 2,
  _=>{ return f (a - 1) } } }
      // before a brace

  }
 on M{

 }
}
invariant i:forall a in A:
a.n<=N||(a.n==1
&&true) // last";
    insta::assert_snapshot!(formatted(untidy));
    let long = format!("action a {{ {} }}", ["x += 1"; 20].join("; "));
    assert_eq!(formatted(&long).lines().count(), 22);
}

/// Other space, line breaks where they cannot matter, and comments.
fn ruffled(text: &str, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut line = |line: &str| match line.contains("//") || line.contains('"') || text.contains("/*") {
        true => line.to_owned(),
        false => {
            let words = line.split(' ').map(|word| match rng.u8(..12) {
                0 if word.ends_with([',', '{', '&']) => format!("{word} // ruffle\n"),
                1 => format!("{word} /* ruffle */ "),
                2 => format!("{word}\t  "),
                _ => format!("{word} "),
            });
            words.collect()
        }
    };
    text.lines().map(|own| line(own) + "\n").collect()
}

#[test]
fn formatting_is_idempotent_keeps_comments_and_changes_no_verdict() {
    let files =
        ["tests/cases", "tests/proofs"].into_iter().flat_map(|folder| models_in(Path::new(folder))).map(Result::unwrap);
    let mut models: Vec<_> = files
        .filter(|file| file.extension().unwrap() == "act")
        .map(|file| (std::fs::read_to_string(&file).unwrap(), file))
        .collect();
    let random = (0..100).flat_map(|seed| [generator::model(seed), generator::model_in_a_world(seed)]);
    models.extend(random.map(|text| (text, "random.act".into())));
    models.retain(|(text, file)| Model::parse(file, text, &Settings::default()).is_ok());
    assert!(models.len() > 300);
    models.par_iter().zip(0..models.len()).for_each(|((text, file), seed)| {
        let options = Options { keep_going: true, threads: Some(1), max_states: Some(2000), ..Options::default() };
        let verdicts = |text: &str| {
            let report = Model::parse(file, text, &Settings::default()).unwrap().check(&options).ok()?;
            Some(report.properties.into_iter().map(|property| (property.name, property.verdict)).collect::<Vec<_>>())
        };
        let comments = |text: &str| {
            text.lines().filter_map(|line| Some(line.split_once("//")?.1.trim_end().to_owned())).collect::<Vec<_>>()
        };
        for text in [text, &ruffled(text, seed as u64)] {
            let once = formatted(text);
            assert_eq!(formatted(&once), once, "{}", file.display());
            assert_eq!((comments(&once), once.matches("/*").count()), (comments(text), text.matches("/*").count()));
        }
        assert_eq!(verdicts(&formatted(text)), verdicts(text), "{}", file.display());
    });
}

#[test]
fn the_library_is_formatted() {
    let models = concat!(env!("CARGO_MANIFEST_DIR"), "/models");
    assert_eq!(Folder::with("").run(&format!("fmt --check '{models}'")), (0, String::new()));
}

#[test]
fn fmt_changes_only_what_it_should() {
    let folder = Folder::with("\u{feff}var  x=1\r\n");
    folder.write("broken.act", "var  x = (");
    folder.write("spec.yaml", "vars:   {x: 1}");
    assert_eq!(folder.run("fmt --check model.act"), (1, "model.act is not formatted".into()));
    let (code, text) = folder.run("fmt .");
    assert!(code == 2 && text.contains("broken.act:1:11"), "{text}");
    assert_eq!(
        ["model.act", "broken.act", "spec.yaml"].map(|name| folder.read(name)),
        ["\u{feff}var x = 1\r\n", "var  x = (", "vars:   {x: 1}"]
    );
    assert_eq!([folder.run("fmt --check model.act").0, folder.run("fmt spec.yaml").0], [0, 2]);
    assert_eq!(folder.answer("fmt -", "var  y=2"), (0, "var y = 2".into()));
}

#[test]
fn new_writes_models_that_stand_alone_and_replaces_nothing() {
    let folder = Folder::with("mine");
    for (arguments, file) in [
        ("lock.act", "lock.act"),
        ("a.yaml", "a.yaml"),
        ("two-phase", "two-phase.act"),
        ("primary_backup b.act", "b.act"),
    ] {
        assert_eq!(
            [folder.run(&format!("new {arguments}")).0, folder.run(&format!("check {file}")).0],
            [0, 0],
            "{file}"
        );
    }
    assert_eq!(folder.run("fmt --check lock.act b.act").0, 0);
    assert_eq!((folder.run("new").0, folder.read("model.act")), (2, "mine".into()));
    assert!(folder.run("new rafter").1.contains("raft, raft_election"));
    assert!(folder.run("completions zsh").1.contains("--for-all"));
}
