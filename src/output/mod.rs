//! Verdicts as text, tables, JSON and Markdown. It never judges.

pub mod check;
pub mod explanation;
pub mod json;
pub mod markdown;
pub mod page;
pub mod ps;
pub mod scan;
pub mod stats;
pub mod status_line;
pub mod table;
pub mod text;
pub mod timeline;
pub mod trace;
pub mod words;
