//! The ids of threads and turns.

pub fn is_uuid(text: &str) -> bool {
    let fits = |(index, byte): (usize, u8)| {
        if matches!(index, 8 | 13 | 18 | 23) {
            byte == b'-'
        } else {
            byte.is_ascii_hexdigit()
        }
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}

/// When a thread or a turn was made, in Unix milliseconds. Only version 7 UUIDs tell.
pub fn time_in_id(id: &str) -> Option<u64> {
    let part = |digits| u64::from_str_radix(digits, 16).ok();
    let id = Some(id).filter(|id| is_uuid(id) && id.as_bytes()[14] == b'7')?;
    Some(part(&id[..8])? << 16 | part(&id[9..13])?)
}
