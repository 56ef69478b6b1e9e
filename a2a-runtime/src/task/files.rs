//! The files in a task's stored calls. Each is kept once, in the log, however many calls carry it.
//!
//! A call is stored with the bytes of its files taken out, and gets them back before it is given to the machine.

use super::call::{Call, FilePlace};
use minicbor::{Decode, Encode};
use serde_json::Value;

/// A smaller file stays in its call.
const SMALLEST: usize = 1024;

/// A file that is in the log.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct StoredFile {
    #[cbor(n(0), with = "minicbor::bytes")]
    pub digest: [u8; 32],
    #[n(1)]
    pub position: u64,
    /// The length of its base64.
    #[n(2)]
    pub length: u64,
}

/// The base64 of a value that is the JSON of a `File` with bytes.
fn raw(value: &Value) -> Option<&str> {
    value.get("raw").filter(|_| value["mediaType"].is_string())?.as_str()
}

fn has_large_file(value: &Value) -> bool {
    match value {
        Value::Object(object) => {
            raw(value).is_some_and(|raw| raw.len() >= SMALLEST) || object.values().any(has_large_file)
        }
        Value::Array(items) => items.iter().any(has_large_file),
        _ => false,
    }
}

pub fn are_in(call: &Call) -> bool {
    has_large_file(&call.fields) || has_large_file(&call.answer)
}

/// Takes the large files out of a call. `store` gives the place of each in the log.
pub fn take_out(call: &mut Call, store: &mut impl FnMut(String) -> u64) {
    for (is_in_answer, value) in [(false, &mut call.fields), (true, &mut call.answer)] {
        visit(value, &mut String::new(), &mut |pointer, raw| {
            if raw.len() >= SMALLEST {
                call.files.push(FilePlace {
                    is_in_answer,
                    pointer: format!("{pointer}/raw"),
                    position: store(std::mem::take(raw)),
                });
            }
        });
    }
}

pub fn put_back(call: &mut Call, place: &FilePlace, raw: String) {
    let value = if place.is_in_answer { &mut call.answer } else { &mut call.fields };
    if let Some(slot) = value.pointer_mut(&place.pointer) {
        *slot = raw.into();
    }
}

/// Puts the size of each file in place of its bytes, for people and models to read. Other JSON can look like a file, so
/// use this only where a type says that there are some.
pub fn describe(value: &mut Value) {
    visit(value, &mut String::new(), &mut |_, raw| {
        *raw = format!("<{} bytes>", raw.trim_end_matches('=').len() * 3 / 4)
    });
}

/// Visits the base64 of each file, with the JSON pointer of that file.
fn visit(value: &mut Value, pointer: &mut String, each: &mut impl FnMut(&str, &mut String)) {
    if raw(value).is_some()
        && let Value::String(raw) = &mut value["raw"]
    {
        each(pointer, raw);
    }
    let mut descend = |step: &str, child| {
        let length = pointer.len();
        pointer.extend(["/", &step.replace('~', "~0").replace('/', "~1")]);
        visit(child, pointer, each);
        pointer.truncate(length);
    };
    match value {
        Value::Object(object) => object.iter_mut().for_each(|(name, child)| descend(name, child)),
        Value::Array(items) => {
            items.iter_mut().zip(0..).for_each(|(child, index): (_, usize)| descend(&index.to_string(), child))
        }
        _ => {}
    }
}
