#![allow(dead_code, unused_imports, reason = "each test file uses its own part")]

mod folder;
pub mod generator;

pub use folder::Folder;
