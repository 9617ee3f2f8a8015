//! A line that may never be wanted. Of a long session only the last are written, and rebuilding a
//! record costs ten times as much as reading it.

use super::Skeleton;
use crate::rollout::envelope::Envelope;
use crate::rollout::json::Json;
use crate::rollout::{Body, Form, Mark, Record, decode};

/// A longer record is rebuilt at once, so that drafts take little memory.
const LONGEST: usize = 2 << 10;

#[derive(Debug)]
pub struct Draft(State);

#[derive(Debug)]
enum State {
    Rebuilt(String),
    /// Still with its content. `source` is the record's type and then its payload.
    Copied {
        mark: Mark,
        form: Form,
        source: Box<[u8]>,
        type_length: usize,
    },
}

impl Skeleton {
    pub fn draft(&mut self, record: &Record<'_>) -> Draft {
        let (kind, payload) = (record.source.0, record.source.1.onward());
        Draft(match kind.len() + payload.len() {
            ..=LONGEST => {
                let source = [kind, payload].concat().into();
                State::Copied {
                    mark: record.mark,
                    form: record.form,
                    source,
                    type_length: kind.len(),
                }
            }
            _ => State::Rebuilt(self.line(record)),
        })
    }

    pub fn finish(&mut self, draft: Draft) -> String {
        match draft.0 {
            State::Rebuilt(line) => line,
            State::Copied {
                mark,
                form,
                source,
                type_length,
            } => {
                let (kind, payload) = (&source[..type_length], Json::new(&source[type_length..]));
                let body = decode::body(&Envelope {
                    at: mark.at,
                    form,
                    kind,
                    payload,
                })
                .unwrap_or(Body::Other);
                self.line(&Record {
                    mark,
                    form,
                    body,
                    source: (kind, payload),
                })
            }
        }
    }
}
