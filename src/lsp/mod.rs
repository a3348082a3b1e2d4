//! The language server: `index` knows one file's names, `workspace` answers across files, and `server` speaks the protocol.

mod completion;
mod index;
mod lines;
mod server;
mod session;
mod workspace;

pub use session::language_server;
