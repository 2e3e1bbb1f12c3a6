//! Other people's text as HTML that only shows it: diffs, Markdown and what commands print.
//!
//! Nothing that comes out can run, fetch or link to anything, and a character that would hide or
//! reorder text is spelled out. Colours are classes, whose meaning is the page's to give. This crate
//! knows nothing of tasks, git or HTTP.
//!
//! This crate is internal to Reveille. It is not offered as a library, and any release may change it.

mod code;
mod markdown;
pub mod patch;
mod terminal;
mod times;

pub use code::code;
pub use markdown::markdown;
pub use terminal::terminal;
pub use times::{time, with_times};
