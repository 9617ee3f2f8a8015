//! Text for a terminal. All of it passes through [`inert`], so text from a log stays text.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::contract::Status;
use crate::os::Shell;
use crate::util::inert::inert;
use crate::util::shell;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

const LABEL_WIDTH: usize = 10;

pub fn style_of(status: Status) -> Style {
    match status {
        Status::Completed | Status::Running => GOOD,
        Status::Unfinished | Status::Interrupted => DOUBTFUL,
        Status::Hung | Status::Failed => BAD,
    }
}

/// One inert line of at most `width` columns.
pub fn clip(text: &str, width: usize) -> String {
    let line = inert(&text[..text.floor_char_boundary(width * 8)]);
    if line.width() <= width && text.len() <= width * 8 {
        return line.into_owned();
    }
    let mut used = 1;
    let fits = |character: &char| {
        // An emoji selector widens the character before it.
        used += if *character == '\u{fe0f}' {
            1
        } else {
            character.width().unwrap_or(0)
        };
        used <= width
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// [`clip`], and filled up to exactly `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    let line = clip(text, width);
    let gap = width.saturating_sub(line.width());
    line + &" ".repeat(gap)
}

/// Styled text of a fixed width. Where colour is off, the stream that prints it strips the styles.
pub struct Page {
    text: String,
    pub width: usize,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self {
            text: String::new(),
            width: width.max(40),
        }
    }

    /// Without the last newline.
    pub fn as_str(&self) -> &str {
        self.text.trim_end_matches('\n')
    }

    pub fn append(&mut self, other: &Self) {
        self.text += &other.text;
    }

    /// One line as it is, in styled pieces.
    pub fn line(&mut self, pieces: &[(Style, &str)]) {
        for (index, (style, piece)) in pieces.iter().enumerate() {
            let piece = if index + 1 == pieces.len() {
                piece.trim_end()
            } else {
                piece
            };
            let _ = write!(self.text, "{style}{}{style:#}", inert(piece));
        }
        self.text.push('\n');
    }

    /// Text that is wrapped, with `lead` before its first line and as much space before the others.
    pub fn wrapped(&mut self, lead: (Style, &str), style: Style, text: &str) {
        let indent = " ".repeat(lead.1.width());
        let options = textwrap::Options::new(self.width.saturating_sub(indent.len()).max(20))
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for (index, line) in textwrap::wrap(&inert(text), options).iter().enumerate() {
            self.line(&[
                if index == 0 { lead } else { (PLAIN, &indent) },
                (style, line),
            ]);
        }
    }

    pub fn item(&mut self, text: &str) {
        self.wrapped((PLAIN, "  "), PLAIN, text);
    }

    pub fn field(&mut self, label: &str, text: &str) {
        self.wrapped((BOLD, &fit(label, LABEL_WIDTH)), PLAIN, text);
    }

    /// A blank line, unless there is one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// A heading with its items, unless there are none.
    pub fn section<T: AsRef<str>>(&mut self, heading: &str, items: impl IntoIterator<Item = T>) {
        let items: Vec<_> = items.into_iter().collect();
        if !items.is_empty() {
            self.heading(heading);
        }
        let bullet = if items.len() > 1 { "  - " } else { "  " };
        for item in &items {
            match split_off_command(item.as_ref()) {
                Some((text, command)) => {
                    self.wrapped((DIM, bullet), PLAIN, text);
                    self.command(command);
                }
                None => self.wrapped((DIM, bullet), PLAIN, item.as_ref()),
            }
        }
    }

    /// A command that can be copied. It is broken only between words, and as the user's shell asks.
    fn command(&mut self, command: &str) {
        const INDENT: &str = "    ";
        let mut line = String::new();
        let words: Vec<_> = shell::split_outside_quotes(command).collect();
        let is_a_short_option = |word: &str| word.len() == 2 && word.starts_with('-');
        for option_and_value in words.chunk_by(|word, _| is_a_short_option(word)) {
            let word = &option_and_value.join(" ");
            if !line.is_empty() && INDENT.len() + line.width() + word.width() + 2 > self.width {
                line.push(Shell::of_user().line_continuation());
                self.line(&[(PLAIN, INDENT), (BOLD, &std::mem::take(&mut line))]);
            }
            line.extend([word, " "]);
        }
        self.line(&[(PLAIN, INDENT), (BOLD, &line)]);
    }

    pub fn heading(&mut self, heading: &str) {
        self.gap();
        self.line(&[(BOLD, heading)]);
    }
}

/// The lead-in and the command of a sentence such as "To go on: `make`".
fn split_off_command(sentence: &str) -> Option<(&str, &str)> {
    let start = sentence.find(": `")?;
    Some((
        &sentence[..=start],
        sentence[start + 3..].strip_suffix('`')?,
    ))
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_columns() {
        assert_eq!(fit("日本語のテキスト", 8), "日本語… ");
        assert_eq!(clip("short", 8), "short");
    }
}
