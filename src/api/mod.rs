//! The library's entry points. All the work is done by functions below.

mod model;
mod spec;
mod typed;

pub use model::Model;
pub use spec::{Command, Run, is_model, is_spec, models_in};
pub use typed::{Change, Event, Instance, Message, Value};
