//! Keeping text from a log from acting on a terminal.

use std::borrow::Cow;

/// Whether a terminal would obey this character, or reorder the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with each control character spelled out.
pub fn inert(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let mut line = String::new();
    for character in text.chars() {
        match character {
            '\n' | '\r' | '\t' => line.push(' '),
            _ if is_control(character) => line.extend(character.escape_unicode()),
            _ => line.push(character),
        }
    }
    line.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            inert("a\x1b[2J\u{9b}\u{202e}\nb"),
            r"a\u{1b}[2J\u{9b}\u{202e} b"
        );
    }
}
