//! Any text is read as a cell within bounded time, stack and memory.
#![no_main]

use hangpoint::agents::codex::Codex;
use hangpoint::jsonl::{Reader, read_stream};
use hangpoint::model::Body;

libfuzzer_sys::fuzz_target!(|source: &str| {
    let line = serde_json::json!({"type": "custom_tool_call", "name": "exec", "call_id": "a", "input": source});
    let mut cells = 0;
    read_stream(
        line.to_string().as_bytes(),
        &mut Reader::new(&Codex, 0),
        &mut |record| {
            let Body::Call(call) = record.body else {
                return;
            };
            assert!(source.starts_with(&call.cell.as_ref().unwrap().source));
            assert!(call.invocations.len() <= 256);
            cells += 1;
        },
    )
    .unwrap();
    assert_eq!(cells, 1);
});
