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

#[test]
#[ignore = "needs Chromium on PATH"]
fn a_report_can_be_stepped_through_and_keeps_text_as_text() {
    let folder = common::Folder::with(MODEL);
    assert_eq!(folder.run("check model.act --keep-going --report page.html").0, 1);
    folder.write("page.html", folder.read("page.html") + READER);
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
        .args(["--window-size=1400,900", "--virtual-time-budget=2000", "--dump-dom"])
        .arg(folder.path("page.html"))
        .output()
        .unwrap();
    let page = String::from_utf8(page.stdout).unwrap();
    let seen = page.split("SEEN\n").nth(1).unwrap();
    assert!(
        seen.contains("images 0\nmodel.act: actproof") && seen.matches("&lt;/script&gt;&lt;img").count() >= 2,
        "{seen}"
    );
    insta::assert_snapshot!(seen.split("\nSEEN").next().unwrap());
}
