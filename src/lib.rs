//! A verifier for actor systems: it explores every interleaving of a model, and judges its properties.
//!
//! ```
//! use actproof::{Model, Options, Settings, Verdict};
//!
//! let text = "var n: int = 0
//!             action up when n < 3 { n += 1 }
//!             invariant small: n < 3";
//! let model = Model::parse("counter.act", text, &Settings::default())?;
//! let report = model.check(&Options::default())?;
//!
//! let small = report.property("small").unwrap();
//! assert_eq!(small.verdict, Verdict::Violated);
//! assert_eq!(small.trace.as_ref().unwrap().steps.len(), 3);
//! # Ok::<(), actproof::Diagnostics>(())
//! ```

#![warn(missing_docs)]

mod eval;
mod explore;
mod limits;
mod load;
mod lsp;
mod model;
mod observe;
mod prove;
mod reduce;
mod report;
mod runs;
mod smt;
mod source;
mod spec;
mod syntax;
mod system;
mod temporal;
mod transport;
mod typecheck;
mod verify;
mod yaml;

pub use limits::{Control, Progress};
pub use load::{Diagnostics, Model, Settings, format, format_file};
pub use lsp::language_server;
pub use prove::ProveOptions;
pub use report::{Drawing, html};
pub use runs::{ByHand, Recording};
pub use source::Location;
pub use spec::{Command, Run, is_model, models_in};
pub use verify::{
    Audit, Cluster, Envelope, HardQuery, Note, Options, Proof, PropertyReport, Reduce, ReductionOff, Report, Sample,
    Simulation, Statistics, Step, Trace, Verdict, Warning,
};
pub use yaml::is_yaml;
