//! Whatever surrounds it, a name stays out of a command's shape, and a shape is plain text.
#![no_main]

use hangpoint::privacy::{command_shape, whole_command};

const SECRET: &str = "Hunter2Hunter2";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (before, after) = text.split_once('\0').unwrap_or((text, ""));
    if !text.contains("Hunter") {
        let shape = command_shape(&format!("{before}{SECRET} {after}"));
        assert!(!shape.as_str().contains("Hunter"), "{shape}");
    }
    let shape = command_shape(text);
    assert!(
        shape
            .as_str()
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " _-.+=…&|;:/[!".contains(c)),
        "{shape}"
    );
    assert!(!whole_command(text).as_str().contains(char::is_control));
});
