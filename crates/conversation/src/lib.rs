//! The input type, its file format and its importers.

mod capture;
mod conversation;
mod dictionary;
mod files;
mod format;
mod import;
mod names;
pub mod protocol;
mod quoting;
mod raw;
mod repeat;
mod replayable;
mod seeds;
mod split;
mod text;
mod variant;

pub use capture::Wire;
pub use conversation::Conversation;
pub use dictionary::{Dictionary, MAX_TOKEN_BYTES, parse_dictionary, read_dictionary};
pub use files::{MAX_FILE_BYTES, MAX_FILES, ReadError};
pub use format::{MAX_STEPS, SECRET_MARK};
pub use import::{
    Found, ImportOptions, Join, RawFiles, Report, Side, import, import_file, seed_files,
};
pub use names::{MAX_NAMES, parse_names, read_names};
pub use protocol::Carrier;
pub use seeds::{Seed, SeedFormat, Seeds, parse_seed, read_conversation, read_seeds};
pub use split::{LengthField, Pieces, Split};
pub use statewalk_model::{
    Connection, Destination, Edit, FIRST_REVERSED, Heard, MAX_MESSAGE_BYTES, MAX_REFERENCE_BYTES,
    Protocol, Reference, ServedFile, Source, Splice, Step,
};
pub use text::{ParseError, decode as decode_text};
