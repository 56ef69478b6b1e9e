//! Files whose bytes depend on nothing but their value.

use crate::Error;
use serde_json::Value;
use std::path::Path;
use std::{fs, io};

pub fn write(path: &Path, mut json: Value) -> Result<(), Error> {
    // Any dependency may turn on `serde_json/preserve_order`.
    json.sort_all_objects();
    write_text(path, &format!("{json:#}\n"))
}

/// Leaves a file that is up to date untouched, so that nothing which watches it is built again.
pub fn write_text(path: &Path, text: &str) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|known| known == text.as_bytes()) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text)).map_err(cannot("write", path))
}

pub fn cannot(verb: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error(format!("Cannot {verb} {}: {cause}.", path.display()))
}
