//! The command line.

use actproof::{Control, Drawing, LogOrder, Options, Recording, Reduce, Settings, duration};
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;
use std::time::Duration;

const AFTER_HELP: &str = "Examples:
  actproof new two_phase
  actproof check two_phase.act -p N=5
  actproof prove two_phase.act --for-all N

Exit codes:
  0  everything holds, or is proved or bounded, or is for another command to judge
  1  something is violated or not-inductive
  2  the input or the call is wrong
  3  nothing is violated, but something is unknown";

/// A verifier for actor systems.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Say on standard error what the search or the prover is doing, and why
    #[arg(long, global = true, help_heading = "Output")]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Explore every interleaving, and decide the properties
    #[command(after_help = "Examples:
  actproof check models/two_phase.act -p N=5
  actproof check model.act --network \"unordered lossy\" --property agreement --keep-going
  actproof check model.act --hosts hosts.txt --process 0")]
    Check {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        checking: Checking,
        /// Spare no effort to find the shortest traces
        #[arg(long)]
        shortest: bool,
        /// The seed of the random runs that go with a long search [default: 0]
        #[arg(long)]
        seed: Option<u64>,
        #[command(flatten)]
        spreading: Spreading,
    },
    /// Prove by induction that the invariants hold, with no bounds
    #[command(after_help = "Examples:
  actproof prove models/two_phase.act --for-all N
  actproof prove model.act --for-all N --infer
  actproof prove model.act --depth 10")]
    Prove {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        proving: Proving,
    },
    /// Test the properties on random runs, or step through a run by hand
    #[command(after_help = "Examples:
  actproof simulate model.act -p N=7 --max-time 1m --seed 2
  actproof simulate model.act --interactive")]
    Simulate {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        checking: Checking,
        #[command(flatten)]
        simulating: Simulating,
    },
    /// Run saved traces, or an implementation's log, against the model as it now is
    #[command(after_help = "Examples:
  actproof check model.act --trace bug.json
  actproof replay model.act bug.json
  actproof replay model.act service.jsonl --max-gap 3
  actproof replay model.act node0.jsonl node1.jsonl --order per-actor")]
    Replay(Replaying),
    /// Draw a model as DOT, for Graphviz
    #[command(after_help = "Examples:
  actproof graph models/counter.act | dot -Tsvg > states.svg
  actproof graph models/two_phase.act --kind messages")]
    Graph(Graphing),
    /// Find a few runs that cover every reachable handler and branch
    #[command(after_help = "Examples:
  actproof tests model.act --trace tests.json")]
    Tests {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        checking: Checking,
    },
    /// Write a model to start from
    #[command(after_help = "Examples:
  actproof new                  writes model.act
  actproof new lock.yaml
  actproof new raft             writes raft.act, from the protocol library
  actproof new paxos mine.act")]
    New {
        /// A protocol from the library [default: a small example]
        #[arg(value_name = "PROTOCOL")]
        protocol: Option<String>,
        /// The file to write, which must not exist
        file: Option<PathBuf>,
    },
    /// Lay models out in the one style
    #[command(after_help = "Examples:
  actproof fmt models/
  actproof fmt --check model.act
  actproof fmt - < model.act")]
    Fmt {
        /// Models (.act), folders of them, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Change nothing; list the files that would change, and exit with 1 if there are any
        #[arg(long)]
        check: bool,
    },
    /// Serve an editor, over standard input and output
    Lsp {
        /// Some editors pass this
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print completions for a shell
    #[command(after_help = "Examples:
  actproof completions bash > ~/.local/share/bash-completion/completions/actproof
  actproof completions fish > ~/.config/fish/completions/actproof.fish")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One object for each file, on one line
    Json,
    /// JUnit XML, with a suite for each run and a case for each property
    Junit,
}

/// What every command on models takes.
#[derive(Args)]
pub struct Input {
    /// Models (.act), specs (.yaml, .yml), or folders of them
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub setup: Setup,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Setup {
    /// Give a param another value or, as in N=2..=5, each in a range
    #[arg(short, long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    params: Vec<(String, String)>,
    /// Judge only this declared property; the built-in checks always run
    #[arg(long = "property", value_name = "NAME")]
    pub properties: Vec<String>,
    /// Replace or add a line of the network, as in "unordered lossy" or "fifo to Client"
    #[arg(long, value_name = "LINE")]
    network: Vec<String>,
    /// Stop after this long, as in 90s or 10m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub max_time: Option<Duration>,
    /// [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Args, Default)]
pub struct Output {
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Print one line for each run, and a report only if it is not ok
    #[arg(long, short)]
    pub quiet: bool,
    /// Save the traces: for `replay` as OUT.json, as Mermaid in OUT.mmd, or as ITF in OUT.itf.json
    #[arg(long = "trace", value_name = "OUT")]
    pub traces: Vec<PathBuf>,
    /// Write a page with the verdicts, a diagram of each trace, and coverage
    #[arg(long, value_name = "OUT.html")]
    pub report: Option<PathBuf>,
}

#[derive(Args)]
pub struct Simulating {
    /// The same seed gives the same runs [default: 0]
    #[arg(long)]
    pub seed: Option<u64>,
    /// How many runs to make, each of up to --max-depth steps [default: 20000 of up to 500, or as many as fit in --max-time]
    #[arg(long, value_name = "N")]
    pub runs: Option<u64>,
    /// Pick each step yourself
    #[arg(long, short, conflicts_with_all = ["runs", "seed", "from"])]
    pub interactive: bool,
}

#[derive(Args)]
pub struct Replaying {
    /// A model or a spec
    pub model: PathBuf,
    /// A file from --trace, or logs with one JSON object on each line
    #[arg(required = true, value_name = "TRACE")]
    pub recordings: Vec<PathBuf>,
    /// A log leaves out at most this many steps in a row, or `any` number, besides those that no node can log
    #[arg(long, value_name = "K", value_parser = gap, default_value = "0")]
    pub max_gap: u32,
    /// Which of the logs' lines are in order
    #[arg(long, value_enum, default_value_t = LogOrder::PerFile)]
    pub order: LogOrder,
    /// Give up after this many states [default: 5000000; for a log, 1000000 and 5 for each line]
    #[arg(long, value_name = "N")]
    pub max_states: Option<u64>,
    #[command(flatten)]
    pub setup: Setup,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct Graphing {
    /// A model or a spec
    pub model: PathBuf,
    #[arg(long, value_enum, default_value_t = Drawing::States)]
    pub kind: Drawing,
    /// Add a bound
    #[arg(long = "bound", value_name = "EXPR", allow_hyphen_values = true)]
    pub bounds: Vec<String>,
    /// Refuse a state graph larger than this [default: 500]
    #[arg(long, value_name = "N")]
    pub max_states: Option<u64>,
    #[command(flatten)]
    pub setup: Setup,
}

#[derive(Args, Default)]
pub struct Checking {
    /// Add a bound
    #[arg(long = "bound", value_name = "EXPR", allow_hyphen_values = true)]
    pub bounds: Vec<String>,
    /// Start where the first trace in this file ends
    #[arg(long, value_name = "TRACE")]
    pub from: Option<PathBuf>,
    /// Which reductions to use
    #[arg(long, value_enum, default_value_t = Reduce::Auto)]
    pub reduce: Reduce,
    /// Decide everything, and do not stop at the first violation
    #[arg(long)]
    pub keep_going: bool,
    /// Exit with 3 if something is only bounded, or a declared property is skipped
    #[arg(long)]
    pub strict: bool,
    /// Stop on meeting more states than this
    #[arg(long, value_name = "N")]
    pub max_states: Option<u64>,
    /// Stop once the states this many steps from the start have been tested
    #[arg(long, value_name = "K")]
    pub max_depth: Option<u32>,
    /// Stop before using this much memory, as in 500M or 8G [default: what is free]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "On a cluster (safety only, and with no partial-order reduction)")]
#[command(group(clap::ArgGroup::new("cluster").args(["hosts", "processes"])))]
pub struct Spreading {
    /// Share the search among the processes at these addresses, one host:port on each line
    #[arg(long, value_name = "FILE", requires = "process")]
    pub hosts: Option<PathBuf>,
    /// Which of them this is, from 0. Process 0 prints the report
    #[arg(long, value_name = "I", requires = "cluster")]
    pub process: Option<usize>,
    /// A file with the secret that they all share [default: the variable ACTPROOF_SECRET]
    #[arg(long, value_name = "FILE", requires = "hosts")]
    pub secret_file: Option<PathBuf>,
    /// Share the search among this many new processes on this machine
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(1..=64))]
    pub processes: Option<u16>,
    /// How long to wait for the others to arrive
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s", requires = "cluster")]
    pub wait: Duration,
}

#[derive(Args, Default)]
pub struct Proving {
    /// Prove it for every value of this param that its `where` allows
    #[arg(long, value_name = "PARAM")]
    pub for_all: Vec<String>,
    /// Find the helper invariants that the proof needs, and print them
    #[arg(long)]
    pub infer: bool,
    /// Search for a real trace of up to K steps to whatever is not proved
    #[arg(long, value_name = "K")]
    pub depth: Option<u32>,
    /// Z3 or cvc5 [default: our own copy of Z3, else `z3` on PATH, else a new copy from pip]
    #[arg(long, value_name = "PATH")]
    pub solver: Option<PathBuf>,
    /// Exit with 3 if a declared property is skipped
    #[arg(long)]
    pub strict: bool,
    /// Never install a solver
    #[arg(long)]
    pub offline: bool,
    /// Write each query to a file in this folder
    #[arg(long, value_name = "DIR")]
    pub emit_smt: Option<PathBuf>,
}

impl Setup {
    pub fn options(&self, control: &Control) -> Options {
        let properties = self.properties.clone();
        let threads = self.threads.map(usize::from);
        Options { properties, threads, max_time: self.max_time, control: control.clone(), ..Options::default() }
    }

    pub fn settings(&self, bounds: &[String]) -> Settings {
        let network = (!self.network.is_empty()).then(|| self.network.join("; "));
        Settings { params: self.params.clone(), network, bounds: bounds.into() }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write NAME=VALUE, as in N=5")
}

fn gap(text: &str) -> Result<u32, &'static str> {
    if text == "any" { Ok(Recording::ANY_GAP) } else { text.parse().map_err(|_| "write a number of steps, or `any`") }
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size::Config::new().with_binary().parse_size(text).map_err(|_| "write a size such as 500M or 8G")
}
