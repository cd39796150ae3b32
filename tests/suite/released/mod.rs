//! What programs written against a release rely on. Lines may be added here, never changed.

mod command_line;
mod rust_api;
