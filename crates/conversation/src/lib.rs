//! The input type, its file format and its importers.

mod capture;
mod dictionary;
mod edit;
mod files;
mod format;
mod import;
mod names;
mod protocol;
mod quoting;
mod raw;
mod reference;
mod replayable;
mod seeds;
mod split;
mod step;
mod text;

pub use capture::Wire;
pub use dictionary::{MAX_TOKEN_BYTES, parse_dictionary, read_dictionary};
pub use edit::{Edit, Splice};
pub use files::{MAX_FILE_BYTES, MAX_FILES, ReadError};
pub use format::{MAX_MESSAGE_BYTES, MAX_STEPS, SECRET_MARK};
pub use import::{
    Found, ImportOptions, Join, RawFiles, Report, Side, import, import_file, seed_files,
};
pub use names::{MAX_NAMES, parse_names, read_names};
pub use protocol::{Carrier, Protocol, UnknownProtocol};
pub use quoting::escape;
pub use reference::{Heard, MAX_REFERENCE_BYTES, Reference};
pub use seeds::{Seed, SeedFormat, Seeds, parse_seed, read_conversation, read_seeds};
pub use split::{LengthField, Pieces, Split};
pub use step::{Connection, Conversation, FIRST_REVERSED, Step};
pub use text::{ParseError, decode as decode_text};
