use super::Message;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use std::sync::OnceLock;

/// A message of a task's history. Every commit and reply writes it again and few steps read it, so it
/// is encoded once, and decoded only when asked for.
#[derive(Debug)]
pub(crate) struct Said {
    json: Box<RawValue>,
    message: OnceLock<Message>,
}

impl Said {
    pub fn message(&self) -> &Message {
        self.message.get_or_init(|| {
            let mut reader = serde_json::Deserializer::from_str(self.json.get());
            reader.disable_recursion_limit();
            Message::deserialize(&mut reader).expect("it was written from a message")
        })
    }

    pub fn size(&self) -> u64 {
        self.json.get().len() as u64
    }
}

impl From<Message> for Said {
    fn from(message: Message) -> Self {
        let json = serde_json::value::to_raw_value(&message).expect("a message has only string keys");
        Self { json, message: message.into() }
    }
}

impl Default for Said {
    fn default() -> Self {
        Message::default().into()
    }
}

impl Serialize for Said {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(output)
    }
}

impl<'de> Deserialize<'de> for Said {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self { json: Deserialize::deserialize(input)?, message: OnceLock::new() })
    }
}
