//! A small HTTP server on loopback, on which a script plays the model.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use serde_json::Value;

const LONGEST_REQUEST: u64 = 64 << 20;

/// One request with a body in JSON.
pub struct Request {
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

/// The answer to one request.
pub struct Response(TcpStream);

/// Serves the requests for `path` until the process ends, and returns the server's address as a URL.
pub fn serve(
    path: &'static str,
    answer: impl Fn(&Request, Response) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || match read_request(&stream, path)? {
                Some(request) => answer(&request, Response(stream)),
                None => Response(stream).fail(404, &Value::Null),
            });
        }
    });
    Ok(url)
}

/// `None` for a request for anything else, such as the list of models.
fn read_request(stream: &TcpStream, path: &str) -> io::Result<Option<Request>> {
    let mut reader = BufReader::new(stream.take(LONGEST_REQUEST));
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    let mut slots = [httparse::EMPTY_HEADER; 128];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: Vec<_> = parsed
        .headers
        .iter()
        .map(|header| {
            (
                header.name.to_lowercase(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        })
        .collect();
    let length = headers
        .iter()
        .find(|(name, _)| name == "content-length")
        .and_then(|(_, length)| length.parse().ok());
    let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).ok();
    let is_for_the_path = parsed
        .path
        .and_then(|target| target.split('?').next())
        .is_some_and(|own| own.ends_with(path));
    Ok(body
        .filter(|_| is_for_the_path)
        .map(|body| Request { headers, body }))
}

impl Response {
    pub fn fail(mut self, status: u16, body: &Value) -> io::Result<()> {
        write!(
            self.0,
            "HTTP/1.1 {status} Failed\r\nconnection: close\r\ncontent-type: application/json\r\n\r\n{body}"
        )
    }

    /// Begins a stream of events.
    pub fn begin(&mut self) -> io::Result<()> {
        self.0.write_all(
            b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n",
        )
    }

    /// Sends an event, which is named by its `type`.
    pub fn send(&mut self, event: &Value) -> io::Result<()> {
        let name = event["type"].as_str().unwrap_or_default();
        self.0
            .write_all(format!("event: {name}\ndata: {event}\n\n").as_bytes())
    }

    /// Says no more, and leaves the stream open until the client closes it.
    pub fn stall(mut self) -> io::Result<()> {
        io::copy(&mut self.0, &mut io::sink()).map(drop)
    }
}

/// An id that this process has not given out before.
pub fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The items of a value that may be a list.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The text of a value that is a string, or a list of parts with a `text` each.
pub fn text_of(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => items(value)
            .filter_map(|part| part["text"].as_str())
            .collect(),
    }
}
