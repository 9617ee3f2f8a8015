//! Verdicts as text, tables, JSON and Markdown. It never judges.

pub mod json;
pub mod page;
pub mod scan;
pub mod text;
