//! Files of JSON Lines: mapping them, cutting them into lines, and getting past damage.
//!
//! What a line means is for an agent's [`Decoder`] to say.

mod decoder;
mod file;
mod line;
mod names;
mod reader;
mod refusal;
mod unpack;

pub use decoder::{Decoded, Decoder, Format, LogName, Sink};
pub use file::{LogFile, read_stream};
pub use names::{is_compressed, stem};
pub use reader::{Damage, Reader};
pub use refusal::{Mangled, NotALog};
pub use unpack::unpacked;
