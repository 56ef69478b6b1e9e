//! The envelope of all stored bytes: the number of the format, a checksum of the rest, and the rest.

use crate::store::Bytes;
use minicbor::{Decode, Encode};

pub const FORMAT: u8 = 2;
/// It stands in place of the format in bytes that are sealed. What they open to has an envelope of its own.
const SEALED: u8 = b'S';
const HEADER: usize = 5;

/// Stored bytes that are damaged, or that a newer build wrote.
#[derive(Debug, thiserror::Error)]
#[error("stored bytes cannot be read: {0}")]
pub struct Unreadable(pub String);

impl From<minicbor::decode::Error> for Unreadable {
    fn from(error: minicbor::decode::Error) -> Self {
        Self(error.to_string())
    }
}

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        // Its own text could quote what a caller sent.
        Self(format!("their JSON is not as expected at column {}", error.column()))
    }
}

/// `write` appends the content, of about `room` bytes.
pub fn wrap(room: usize, write: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    wrap_as(FORMAT, room, write)
}

pub fn wrap_sealed(room: usize, write: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    wrap_as(SEALED, room, write)
}

/// `None` if the bytes are not sealed, or are damaged.
pub fn sealed_content(bytes: &[u8]) -> Option<&[u8]> {
    (bytes.first() == Some(&SEALED) && is_intact(bytes)).then(|| &bytes[HEADER..])
}

fn wrap_as(format: u8, room: usize, write: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut bytes = Vec::with_capacity(HEADER + room);
    bytes.extend([format, 0, 0, 0, 0]);
    write(&mut bytes);
    let checksum = crc32fast::hash(&bytes[HEADER..]);
    bytes[1..HEADER].copy_from_slice(&checksum.to_le_bytes());
    bytes.into()
}

/// The content of an envelope.
pub fn open(bytes: &Bytes) -> Result<Bytes, Unreadable> {
    match (is_intact(bytes), bytes.first()) {
        (true, Some(&FORMAT)) => Ok(bytes.slice(HEADER..)),
        (true, _) => {
            Err(Unreadable(format!("they are not in format {FORMAT}, so a newer build may have written them")))
        }
        (false, _) => Err(Unreadable("their checksum is wrong, so they are damaged".into())),
    }
}

/// Whether the checksum is right. Later formats keep this envelope.
pub fn is_intact(bytes: &[u8]) -> bool {
    let is_right =
        |([_, checksum @ ..], content): (&[u8; HEADER], _)| *checksum == crc32fast::hash(content).to_le_bytes();
    bytes.split_first_chunk().is_some_and(is_right)
}

pub fn append(bytes: &mut Vec<u8>, value: &impl Encode<()>) {
    /// Nearly every write is one byte. Unlike the library's own writer for a `Vec`, this one is inlined.
    struct Output<'a>(&'a mut Vec<u8>);

    impl minicbor::encode::Write for Output<'_> {
        type Error = std::convert::Infallible;

        #[inline]
        fn write_all(&mut self, bytes: &[u8]) -> Result<(), Self::Error> {
            self.0.extend_from_slice(bytes);
            Ok(())
        }
    }

    minicbor::encode(value, Output(bytes)).expect("stored types can always be written to memory");
}

pub fn encode(value: &impl Encode<()>) -> Bytes {
    wrap(64, |bytes| append(bytes, value))
}

pub fn decode<T: for<'a> Decode<'a, ()>>(bytes: &Bytes) -> Result<T, Unreadable> {
    Ok(minicbor::decode(&open(bytes)?)?)
}
