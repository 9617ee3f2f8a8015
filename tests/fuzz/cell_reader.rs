//! Any text is read as a cell within bounded time, stack and memory.
#![no_main]

use hangpoint::rollout::{Body, stream};

libfuzzer_sys::fuzz_target!(|source: &str| {
    let line = serde_json::json!({"type": "custom_tool_call", "name": "exec", "call_id": "a", "input": source});
    let mut cells = 0;
    stream(line.to_string().as_bytes(), &mut |record| {
        let Body::Call(call) = record.body else {
            return;
        };
        assert_eq!(call.input(), source);
        assert!(call.plan().invocations.len() <= 256);
        cells += 1;
    })
    .unwrap();
    assert_eq!(cells, 1);
});
