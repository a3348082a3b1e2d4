//! ITF as its readers need it.

mod common;

use common::Folder;
use serde_json::{Value, json};

const MODEL: &str = "param N: int = 2
struct Cell { tag: int, value: int }
message Put(cell: Cell, class: bool)
actor Node[N] {
  var held = Cell(0, 0)
  action put(v in 1..2) { send Put(Cell(v, v), true) to others }
  on Put(c, _) { held = c }
}
invariant empty: forall n in Node: n.held.value == 0";

fn trace() -> (Folder, Value) {
    let folder = Folder::with(MODEL);
    assert_eq!(folder.run("check model.act --trace out.itf.json").0, 1);
    let trace = serde_json::from_str(&folder.read("out.itf.json")).unwrap();
    (folder, trace)
}

#[test]
fn a_trace_has_its_types_picks_params_and_property() {
    let (_, trace) = trace();
    let keys =
        |object: &Value| json!(object.as_object().unwrap().keys().filter(|key| *key != "#meta").collect::<Vec<_>>());
    let (meta, states) = (&trace["#meta"], trace["states"].as_array().unwrap());
    assert!(states.iter().chain([&meta["varTypes"]]).all(|object| keys(object) == trace["vars"]));
    assert_eq!(meta["varTypes"]["Node"], "(Str -> { alive: Bool, held: { tag_: Int, value: Int } })");
    assert_eq!([&meta["params"], &meta["property"]], [&json!({"N": {"#bigint": "2"}}), &json!("empty")]);
    assert_eq!(states[1]["network::in_flight"][0]["from_"], "Node[0]");
    assert_eq!(states[1]["mbt::nondetPicks"]["v"], json!({"#bigint": "1"}));
    let picks = &states[2]["mbt::nondetPicks"];
    assert_eq!(
        [&picks["actor"], &picks["from_"], &picks["class_"]],
        [&json!("Node[1]"), &json!("Node[0]"), &json!(true)]
    );
}

#[test]
#[ignore = "installs the readers with pip and npm"]
fn a_trace_loads_in_quint_and_itf_py() {
    let (folder, _) = trace();
    let script = r#"set -e
        python3 -m pip install -q --target py itf-py==0.5.0
        PYTHONPATH=py python3 -c 'import itf_py, json
assert itf_py.trace_from_json(json.load(open("out.itf.json"))).states[2].values["Node"]["Node[1]"].held.tag_ == 1'
        npm install -s --no-save --ignore-scripts --prefix . @informalsystems/quint@0.35.0
        node -e 'const { ofItf } = require("@informalsystems/quint/dist/src/itf");
const text = JSON.stringify(ofItf(require("./out.itf.json")), (_, v) => typeof v == "bigint" ? Number(v) : v);
require("assert")(text.includes(`"value":"tag_"`))'"#;
    let output = std::process::Command::new("sh").args(["-c", script]).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
