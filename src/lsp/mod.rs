//! The language server: `index` knows one file's names, `workspace` answers across files, and `server` speaks the protocol.

mod completion;
mod index;
mod server;
mod workspace;

pub use server::language_server;
