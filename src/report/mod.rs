//! Reports, traces and models for people and for other tools: as text, HTML, Mermaid, ITF and DOT.

mod diagram;
mod dot;
mod html;
mod itf;
mod junit;
mod mermaid;
mod text;

pub use dot::{Drawing, graph};
pub use html::html;
pub use junit::junit;
