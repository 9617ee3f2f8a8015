//! Seeded property tests that hold the lazy view of JSON against serde_json.

use hangpoint::util::json::{Json, unescape};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use crate::generate::seeded;

/// Some of these begin or end with another. None needs an escape, as the view leaves those in keys.
const KEYS: [&str; 6] = ["type", "types", "id", "call_id", "", "{a}:[b],"];

/// Text that looks like structure, in runs that cross the 64-byte blocks of the searches.
fn texts() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "a",
        " ",
        "\\",
        "\"",
        "\\\"",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "/",
        "\n",
        "\r",
        "\t",
        "\u{8}",
        "\u{c}",
        "\0",
        "\\u00e9",
        "é",
        "读",
        "😀",
        "\"type\":",
    ];
    let run = (
        select(PIECES),
        prop_oneof![4 => 1..4_usize, 1 => 1..90_usize],
    );
    vec(run, 0..6).prop_map(|runs| {
        let repeated = runs.iter().map(|(piece, times)| piece.repeat(*times));
        repeated.collect()
    })
}

fn values() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        1 => Just(Value::Null),
        1 => any::<bool>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<u64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        5 => texts().prop_map(Value::from),
    ];
    scalar.prop_recursive(6, 48, 6, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..6).prop_map(Value::from),
            vec((select(&KEYS[..]), inner), 0..6).prop_map(Value::from_iter),
        ]
    })
}

/// A value as Codex writes it, spread over lines, with spaces everywhere, and in pure ASCII.
fn spellings(value: &Value) -> [String; 4] {
    let compact = value.to_string();
    let ascii = compact.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() && byte != b'/' => char::from(byte).to_string(),
        Ok(b'/') => r"\/".to_owned(),
        _ => format!("\\u{unit:04X}"),
    });
    let ascii = ascii.collect();
    [compact, format!("{value:#}"), spaced(value), ascii]
}

fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(spaced).collect();
            format!(" [ {} ] ", items.join(","))
        }
        Value::Object(members) => {
            let member = |(key, value)| format!(" \"{key}\" :{}", spaced(value));
            let members: Vec<_> = members.iter().map(member).collect();
            format!(" {{ {} }} ", members.join(","))
        }
        scalar => format!("\t{scalar} "),
    }
}

fn assert_agrees(view: Json<'_>, value: &Value) {
    // serde_json may read a float as its neighbour, so both sides go through it.
    let reread = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    assert_eq!(reread(view.raw()), reread(value.to_string().as_bytes()));
    assert_eq!(view.is_null(), value.is_null());
    assert_eq!(view.is_object(), value.is_object());
    assert_eq!(view.is_string(), value.is_string());
    assert_eq!(view.is_true(), *value == Value::Bool(true));
    assert_eq!(view.number(), value.as_u64());
    assert_eq!(view.number(), value.as_i64());
    assert_eq!(view.number(), value.as_f64());
    assert_eq!(view.text().as_deref(), value.as_str());
    assert_eq!(view.head(usize::MAX).as_deref(), value.as_str());
    assert_eq!(view.has_text(), value.as_str() > Some(""));

    let items = value.as_array().cloned().unwrap_or_default();
    assert_eq!(view.items().count(), items.len());
    for (view, item) in view.items().zip(&items) {
        assert_agrees(view, item);
    }

    let members = value.as_object().cloned().unwrap_or_default();
    assert_eq!(view.members().count(), members.len());
    for ((name, view), (key, member)) in view.members().zip(&members) {
        assert_eq!(name, key.as_bytes());
        assert_agrees(view, member);
    }
    for (key, picked) in KEYS.into_iter().zip(view.pick(KEYS)) {
        let listed = view.members().find(|(name, _)| *name == key.as_bytes());
        let expected = listed.unwrap_or_default().1.onward();
        assert_eq!(picked.onward(), expected);
        assert_eq!(view.get(key).onward(), expected);
        assert_eq!(view.has(key), members.contains_key(key));
    }
}

/// Asks for all that there is to ask.
fn explore(view: Json<'_>) {
    assert!(view.onward().starts_with(view.raw()));
    let _ = (view.text(), view.head(7), view.number::<f64>());
    let _ = (view.get("type"), view.pick(KEYS), view.has("id"));
    for inner in view.items().chain(view.members().map(|(_, value)| value)) {
        explore(inner);
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn every_spelling_reads_as_serde_json_reads_it(value in values(), following in texts()) {
        for spelling in spellings(&value) {
            assert_agrees(Json::new(spelling.as_bytes()), &value);
            // A view reaches to the end of its line, and what stands there must not matter.
            assert_agrees(Json::new(format!("{spelling},{following}").as_bytes()), &value);
        }
    }

    #[test]
    fn the_head_of_a_string_is_its_start(text in texts(), limit in 0..200_usize) {
        for spelling in spellings(&text.as_str().into()) {
            let head = Json::new(spelling.as_bytes()).head(limit).unwrap();
            let same = head.chars().zip(text.chars()).take_while(|(ours, own)| ours == own);
            // The cut may fall within an escape: at worst half a pair, and `uDE0` of the other.
            prop_assert!(head.chars().count() - same.count() <= 5, "{head:?}");
            prop_assert!(spelling.len() > limit || head == text);
        }
    }

    #[test]
    fn damage_causes_no_panic(value in values(), cut: Index, place: Index, byte: u8) {
        for spelling in spellings(&value) {
            let mut bytes = spelling.into_bytes();
            let (start, end) = bytes.split_at(cut.index(bytes.len()));
            for part in [start, end] {
                explore(Json::new(part));
                unescape(part);
            }
            *place.get_mut(&mut bytes) = byte;
            explore(Json::new(&bytes));
        }
    }
}
