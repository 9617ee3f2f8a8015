//! Verdicts as text, tables, JSON and Markdown. It never judges.

pub mod check;
pub mod json;
pub mod markdown;
pub mod page;
pub mod report;
pub mod scan;
pub mod status_line;
pub mod text;
pub mod timeline;
pub mod trace;
pub mod words;
