//! `simulate --interactive`.

use super::Exit;
use super::args::{Checking, Input};
use super::output::{Printer, print};
use actproof::{ByHand, Diagnostics, Model};
use itertools::Itertools;

const HELP: &str = "  NUMBER      take that step
  list        the steps that can be taken
  undo        take back the last step
  state       every variable, and the messages in flight
  eval EXPR   the value of an expression
  start [N]   list the initial states, or begin again in one
  trace       the run so far
  quit        end, and write any --trace or --report
";

/// More initial states than this are only counted.
const MAX_LISTED: usize = 30;

pub fn run(input: &Input, checking: &Checking) -> Exit {
    let [path] = &input.files[..] else { return Err("error: --interactive takes one model\n".into()) };
    let mut printer = Printer::new(&input.output, [path.as_path()])?;
    let styled = |errors: Diagnostics| errors.styled();
    let model = Model::load(path, &input.setup.settings(&checking.bounds)).map_err(styled)?;
    printer.protect(model.files())?;
    let mut run = model.by_hand().map_err(styled)?;
    let starts = match run.starts().len() {
        1 => String::new(),
        count => format!("This is the first of {count} initial states; `start` lists them.\n"),
    };
    print(&format!("{HELP}\n{starts}{}{}> ", state(&run), situation(&run).map_err(styled)?), 0);
    for line in std::io::stdin().lines() {
        let line = line.map_err(|error| format!("error: cannot read the input: {error}\n"))?;
        let (command, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        if matches!(command, "quit" | "q" | "exit") {
            break;
        }
        print(&(answer(&mut run, command, rest.trim()).unwrap_or_else(styled) + "> "), 0);
    }
    print("\n", 0);
    printer.add("", run.report().map_err(styled)?);
    Ok(printer.finish())
}

fn answer(run: &mut ByHand, command: &str, rest: &str) -> Result<String, Diagnostics> {
    // People count from 1.
    let index = |text: &str| text.parse::<usize>().map_or(usize::MAX, |number| number.wrapping_sub(1));
    Ok(match command {
        "list" | "l" | "" => situation(run)?,
        "undo" | "u" if run.undo()? => situation(run)?,
        "undo" | "u" => "there is no step to take back\n".into(),
        "state" | "s" => state(run),
        "eval" | "e" => run.evaluate(rest)? + "\n",
        "trace" | "t" => run.report()?.styled(),
        "start" if run.start(index(rest))? => state(run) + &situation(run)?,
        "start" => {
            let starts = run.starts();
            let listed = starts.iter().take(MAX_LISTED).zip(1..).map(|(start, number)| {
                format!("{number:4}  {}\n", start.iter().map(|(name, value)| format!("{name} = {value}")).join(", "))
            });
            format!("{}`start N` takes N from 1 to {}\n", listed.format(""), starts.len())
        }
        _ if run.take(index(command))? => situation(run)?,
        _ if command.parse::<usize>().is_ok() => format!("there is no step {command}\n"),
        _ => HELP.into(),
    })
}

fn state(run: &ByHand) -> String {
    let (variables, mail) = run.now();
    variables
        .iter()
        .map(|(name, value)| format!("  {name} = {value}\n"))
        .chain(mail.iter().map(|envelope| format!("  in flight: {envelope}\n")))
        .join("")
}

/// What is violated, and what can be done.
fn situation(run: &ByHand) -> Result<String, Diagnostics> {
    let violations =
        run.violations()?.into_iter().map(|(name, notes)| format!("{name} is violated\n{}", notes.iter().join("")));
    let steps = run.enabled_readably().iter().zip(1..).map(|(step, number)| step.styled(number)).join("");
    Ok(violations
        .chain([if steps.is_empty() { "no step can be taken\n".into() } else { format!("Next:\n{steps}") }])
        .join(""))
}
