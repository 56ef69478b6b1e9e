use super::Metadata;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::de::{Deserializer, StrRead};

/// serde_json takes an object whose first key begins so for one of its own types. Once stored, it would not read back.
pub const RESERVED_KEY: &str = "$serde_json::private::";

/// Refuses a value that holds a [`RESERVED_KEY`].
pub fn check_keys(value: &Value) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter().try_for_each(check_keys),
        Value::Object(object) => check_object(object),
        _ => Ok(()),
    }
}

pub fn check_object(object: &Metadata) -> Result<(), String> {
    object.iter().try_for_each(|(key, value)| {
        if key.starts_with(RESERVED_KEY) {
            Err(format!("keys that begin with `{RESERVED_KEY}` are reserved"))
        } else {
            check_keys(value)
        }
    })
}

/// For JSON whose nesting has been held against the server's own limit, which may be above serde_json's.
pub fn reader(json: &str) -> Deserializer<StrRead<'_>> {
    let mut reader = Deserializer::from_str(json);
    reader.disable_recursion_limit();
    reader
}

/// Reads all of the text with a [`reader`].
pub fn read<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let mut reader = reader(json);
    let value = T::deserialize(&mut reader)?;
    reader.end().map(|()| value)
}

/// JSON that is joined from pieces, so that those which are encoded already are only copied.
#[derive(Default)]
pub struct Pieces(pub Vec<u8>);

impl Pieces {
    pub fn with_room(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    /// Adds what is JSON already. Anything that a caller or a skill wrote goes through [`Self::value`].
    pub fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(json.as_ref());
        self
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("the runtime's types have only string keys");
        self
    }

    #[cfg(feature = "server")]
    pub fn id(&mut self, id: uuid::Uuid) -> &mut Self {
        self.raw("\"").raw(&*id.hyphenated().encode_lower(&mut [0; 36])).raw("\"")
    }

    pub fn list<T>(&mut self, items: &[T], write: impl Fn(&T, &mut Self)) -> &mut Self {
        self.raw("[");
        for (index, item) in items.iter().enumerate() {
            write(item, if index == 0 { self } else { self.raw(",") });
        }
        self.raw("]")
    }
}
