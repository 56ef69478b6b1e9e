//! A file as a value of its own type.

use super::{Content, Part};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use std::fmt;
use std::sync::Arc;

/// The key in a file part's metadata that names the parameter which the file is for.
pub const FILE_PARAMETER: &str = "parameter";

/// A file that a method takes, keeps or returns: its bytes or its URL, with a media type and perhaps a name.
///
/// Callers send and get it as a file part. Clones share the bytes.
///
/// ```
/// # use a2a_runtime::prelude::*;
/// # struct Counter;
/// #[a2a_agent]
/// impl Counter {
///     /// Reports the size of an image.
///     #[skill(accepts = ["image/*"])]
///     fn measure(&self, image: File) -> File {
///         let size = image.bytes().map_or("unknown".into(), |bytes| bytes.len().to_string());
///         File::new(size, "text/plain").named("size.txt")
///     }
/// }
///
/// assert_eq!(Counter.measure(File::new([0; 3], "image/png")).bytes(), Some(&b"3"[..]));
/// ```
#[derive(Clone, PartialEq)]
pub struct File(Arc<Part>);

impl File {
    /// A file with these bytes.
    pub fn new(bytes: impl Into<Vec<u8>>, media_type: impl Into<String>) -> Self {
        Self(Part::bytes(bytes, media_type).into())
    }

    /// A file that is somewhere else. The runtime never fetches it.
    pub fn at_url(url: impl Into<String>, media_type: impl Into<String>) -> Self {
        Self(Part::url(url, media_type).into())
    }

    /// Sets its name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self(Part::from(self).named(name).into())
    }

    /// The file that a part holds, unless that is text or data. The part's metadata is left behind.
    pub fn of(part: &Part) -> Option<Self> {
        let content = part.is_file().then(|| part.content.clone())?;
        let (media_type, filename) = (Some(part.file_type().into()), part.filename.clone());
        Some(Self(Part { media_type, filename, ..content.into() }.into()))
    }

    /// Its bytes, unless it was given by URL.
    pub fn bytes(&self) -> Option<&[u8]> {
        self.0.as_bytes()
    }

    /// Its URL, if it was given by one. A caller chose it, so check it before you fetch it.
    pub fn url(&self) -> Option<&str> {
        if let Content::Url(url) = &self.0.content { Some(url) } else { None }
    }

    /// Its media type, as its sender stated it. The bytes are not checked against that.
    pub fn media_type(&self) -> &str {
        self.0.file_type()
    }

    /// Its name. If a caller sent it, it is any text at all, and not safe to use as a path.
    pub fn name(&self) -> Option<&str> {
        self.0.filename.as_deref()
    }

    /// The file parts for the JSON of a `File`, an `Option<File>` or a `Vec<File>`.
    pub(crate) fn parts_of(files: &Value) -> serde_json::Result<Vec<Part>> {
        let each = files.as_array().map_or(std::slice::from_ref(files), Vec::as_slice);
        each.iter().filter(|file| !file.is_null()).map(|file| Self::deserialize(file).map(Part::from)).collect()
    }
}

impl From<File> for Part {
    fn from(file: File) -> Self {
        Arc::unwrap_or_clone(file.0)
    }
}

/// Its JSON is that of its part.
impl Serialize for File {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(output)
    }
}

impl<'de> Deserialize<'de> for File {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let part = Some(Part::deserialize(input)?).filter(Part::is_file);
        let part = part.ok_or_else(|| serde::de::Error::custom("a file has `raw` or `url`"))?;
        Ok(Self(Part { media_type: Some(part.file_type().into()), ..part }.into()))
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut file = f.debug_struct("File");
        file.field("name", &self.name()).field("media_type", &self.media_type());
        file.field("url", &self.url()).field("length", &self.bytes().map(<[u8]>::len)).finish()
    }
}
