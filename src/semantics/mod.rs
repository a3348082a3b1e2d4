//! The language's states and steps by value, written straight from docs/language.md. Slow, and simple.
//!
//! The step tables say the same thing again, for speed. This copy is the judge: it replays every counterexample, and
//! the tests compare the engines with it. So it must not come to use their code.

mod assumptions;
mod run;
mod start;
mod state;
mod step;
mod stepper;

pub use assumptions::{Assumptions, Breach};
pub use run::Run;
pub use state::{Mail, State};
pub use step::{Label, Loss, StepKind, Stuck, Target, Transition, unhandled};
pub use stepper::Stepper;
