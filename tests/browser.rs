//! The HTML report in a real browser. `.ci/run` installs Chromium, and runs this.

mod common;

const MODEL: &str = r#"network fifo lossy
crash Backup at most 1
message Inc
actor Primary {
  var counter = 0
  action increment when counter < 2 { counter += 1; send Inc to Backup }
  action never when counter < 0 { counter = 0 }
}
actor Backup {
  var counter = 0
  on Inc { counter += 1; assert counter < 2, "</script><img src=x onerror=document.title='owned'>" }
}
/// </script><img src=x onerror=document.title='owned'> <!-- & more
ltl counts: leadsto(Primary.counter == 1 && Backup.alive, Backup.counter == 1 || !Backup.alive)
"#;

/// Acts as a reader would, and leaves what it saw as the page's only text.
const READER: &str = r##"<script>
const all = (query) => [...document.querySelectorAll(query)], text = (query) => all(query).map((node) => node.textContent).join("|");
const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
const seen = [], look = (what) => seen.push([what, text("#title"), text("#position, #headline"), "changed " + text("#state .changed"),
  "running " + text(".running"), "arrows " + all(".flight.now").length].join(" / "));
look("opened");
seen.push("notes " + text("#notes p:first-child"), "loop rows " + all(".row.loop").length, "lost " + all(".flight.lost").length, "never " + text(".line .never"));
all("nav button").find((button) => button.textContent.startsWith("assertion")).click();
look("assertion");
seen.push("notes " + text("#notes p:last-child"), "blamed " + all(".blamed").map((line) => line.dataset.number));
press("Home"); look("home");
press("ArrowRight"); look("right");
press("ArrowDown"); press("ArrowDown"); press("ArrowLeft"); look("down, down, left");
all(".row")[3].dispatchEvent(new MouseEvent("click")); look("click");
setTimeout(() => (document.body.textContent = ["SEEN", ...seen, "images " + all("img").length, document.title, "SEEN"].join("\n")), 200);
</script>"##;

/// What a script leaves between the two words `SEEN`, once it has run on page.html.
fn seen(folder: &common::Folder, script: &str, width: u32, address: &str) -> String {
    folder.write("read.html", folder.read("page.html") + script);
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let mut browser = std::process::Command::new(names.into_iter().find_map(|name| which::which(name).ok()).unwrap());
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    // As root, Chromium starts only without its sandbox.
    #[cfg(unix)]
    browser.args(
        (std::os::unix::fs::MetadataExt::uid(&folder.path("").metadata().unwrap()) == 0).then_some("--no-sandbox"),
    );
    browser.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let page = browser
        .args([&format!("--window-size={width},800"), "--virtual-time-budget=2000", "--dump-dom"])
        .arg(format!("file://{}{address}", folder.path("read.html").display()))
        .output()
        .unwrap();
    let page = String::from_utf8(page.stdout).unwrap();
    page.split("SEEN\n").nth(1).unwrap().split("\nSEEN").next().unwrap().into()
}

#[test]
#[ignore = "needs Chromium on PATH"]
fn a_report_can_be_stepped_through_and_keeps_text_as_text() {
    let folder = common::Folder::with(MODEL);
    assert_eq!(folder.run("check model.act --keep-going --report page.html").0, 1);
    let seen = seen(&folder, READER, 1400, "");
    assert!(
        seen.contains("images 0\nmodel.act: actproof") && seen.matches("&lt;/script&gt;&lt;img").count() >= 2,
        "{seen}"
    );
    insta::assert_snapshot!(seen);
}

const GATE: &str = "crash Proxy at most 1
message Ping(n: int)
message Done
message Down
actor Proposer[2] { var sent = false\n action ask when !sent { sent = true; send Ping(0) to Primary } }
actor Proxy[2] { ignore Ping\n on crash { emit Down } }
actor Primary {
  var n = 0
  on Ping { send Ping(n) to Proxy; emit Done }
  action count when n < 99 { if n >= 0 { n += 1 } }
}
monitor Watch { var done = false\n var down = false\n on Down { down = true }\n on Done { done = down } }
bound Primary.n <= 30
invariant quiet: !(Watch.done && Primary.n == 25 && !Proxy[0].alive)
invariant sane: Primary.n >= 0
";

/// The first run passes with a violation, the second fails without one, and the third stops early.
const GATE_SPEC: &str = "model: model.act
runs:
  - expect: {quiet: violated}
  - {properties: sane, expect: {sane: holds}}
  - {properties: sane, max_states: 2}
";

const GATEKEEPER: &str = r##"<script>
const all = (query) => [...document.querySelectorAll(query)], text = (query) => all(query).map((node) => node.textContent).join("|");
const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
const inView = (pane, node) => {
  const outer = all(pane)[0].getBoundingClientRect(), inner = node.getBoundingClientRect();
  return inner.top >= outer.top - 1 && inner.bottom <= Math.min(outer.bottom, innerHeight) + 1;
};
const button = (name, nth) => all("nav > button").filter((node) => node.textContent.startsWith(name))[nth];
const seen = ["opened " + text("#title") + " " + location.hash + " " + text("#position")];
seen.push("result " + text("#result"), "surprises " + text(".surprise"), "legend " + all("#legend p").length);
button("sane", 1).click();
seen.push("formula " + text("#formula"), "why " + text(".why"), "coverage " + text(".coverage p, .coverage li"));
all("#formula .place")[0].click();
seen.push("sought " + text(".sought") + " " + inView("#source", all(".sought")[0]));
button("sane", 2).click();
seen.push("early " + text(".coverage p") + " " + all(".line .never").length);
button("quiet", 0).click();
seen.push("expected " + all("#title span")[0].className, "lanes differ " + (new Set(all(".head").map((node) => node.textContent)).size === 5));
let isFollowed = true, isWhole = true, effects = [];
press("Home");
for (let step = 0; step < 28; step++) {
  press("ArrowRight");
  const wanted = [["#diagram", all(".row.now")[0]], ["#state", all("#state .effect, #state .changed")[0]], ["#source", all(".running")[0]]];
  isFollowed &&= wanted.every(([pane, node]) => !node || inView(pane, node));
  isWhole &&= all("#controls")[0].scrollWidth <= all("#controls")[0].clientWidth;
  effects.push(...all(".effect").map((node) => node.textContent));
}
seen.push("followed " + isFollowed, "headlines whole " + isWhole, "effects " + effects.join("|").replace(/n: \d+/, "n"), "address " + location.hash);
const drawing = all("#diagram svg")[1];
dispatchEvent(new Event("resize"));
seen.push("redrawn " + (drawing !== all("#diagram svg")[1]) + " at " + text("#position"));
document.body.textContent = ["SEEN", ...seen, "SEEN"].join("\n");
</script>"##;

#[test]
#[ignore = "needs Chromium on PATH"]
fn a_report_leads_with_its_surprises_and_follows_the_step_at_any_width() {
    let folder = common::Folder::with(GATE);
    folder.write("spec.yaml", GATE_SPEC);
    let (code, text) = folder.run("check spec.yaml --report page.html");
    assert_eq!(code, 1, "{text}");
    let wide = seen(&folder, GATEKEEPER, 1280, "");
    assert_eq!(seen(&folder, GATEKEEPER, 700, ""), wide);
    insta::assert_snapshot!(wide);
    for width in [700, 1280] {
        let linked = seen(&folder, GATEKEEPER, width, "#run=1&property=quiet&step=3");
        assert!(
            linked.starts_with("opened quiet is violated, as expected #run=1&amp;property=quiet&amp;step=3 3 of"),
            "{linked}"
        );
    }
}

#[test]
#[ignore = "needs Chromium on PATH"]
fn a_report_shows_the_loop_invariants_that_were_inferred() {
    let folder = common::Folder::with(
        "var n: nat = 0\naction fill { var i = 0; while i < 3 decreases 3 - i { i += 1 }; n = i }\ninvariant few: n <= 3",
    );
    let (_, text) = folder.run("prove model.act --infer --report page.html");
    let script = r#"<script>document.body.textContent = ["SEEN", document.querySelector("nav .mono").textContent, "SEEN"].join("\n")</script>"#;
    for width in [700, 1280] {
        let seen = seen(&folder, script, width, "");
        assert!(seen.starts_with("invariant ") && seen.ends_with("model.act:2"), "{seen}\n{text}");
    }
}
