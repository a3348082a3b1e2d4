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

mod api;
#[cfg(feature = "cluster")]
mod cluster;
mod describe;
mod engine;
mod eval;
mod explore;
mod goals;
mod limits;
mod load;
#[cfg(feature = "lsp")]
mod lsp;
mod model;
mod observe;
mod outcome;
mod prove;
mod reduce;
mod replay;
mod report;
mod runs;
mod semantics;
mod smt;
mod source;
mod syntax;
mod system;
mod temporal;
mod typecheck;
mod verify;
mod yaml;

pub use api::{Change, Command, Event, Instance, Message, Model, Run, Value, is_model, is_spec, models_in};
#[cfg(feature = "cluster")]
pub use cluster::{Cluster, Secret};
pub use engine::{Options, Reduce, Simulation};
pub use limits::{Control, Progress};
pub use load::{Diagnostics, Settings, format, format_file};
#[cfg(feature = "lsp")]
pub use lsp::language_server;
pub use outcome::{
    Audit, Envelope, HardQuery, LostSend, Note, Proof, PropertyReport, ReductionOff, Report, Sample, Statistics, Step,
    Trace, Verdict, Warning,
};
pub use prove::ProveOptions;
pub use report::{Drawing, html, junit};
pub use runs::{ByHand, LogOrder, Recording};
pub use semantics::{Loss, StepKind};
pub use source::{Location, printable};
pub use syntax::ast::PropertyKind;
pub use yaml::{duration, is_yaml};
