//! What an agent's debug log says of its requests to the model.

/// The requests of one session since some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Requests {
    pub retries: u64,
    /// What the latest one was for.
    pub purpose: Option<Purpose>,
}

/// What a request to the model is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Reply,
    Compaction,
}
