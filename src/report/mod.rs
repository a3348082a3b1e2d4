//! Reports as text.

mod text;
