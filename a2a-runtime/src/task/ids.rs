//! Ids and digests.

use crate::protocol::{Content, Message, Metadata, Timestamp};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};
use uuid::Uuid;

/// The time of a change and a source of new ids. The engine supplies both, so that a test can fix them.
#[derive(Clone, Copy)]
pub struct Now {
    pub time: Timestamp,
    pub id_at: fn(Timestamp) -> Uuid,
}

impl Now {
    pub fn new_id(self) -> Uuid {
        (self.id_at)(self.time)
    }
}

/// An id whose last 20 bits are a keyed digest of the rest, so that the server knows it again without
/// having stored it. Without the secret those bits are as hard to guess as the others.
pub fn issue_context(now: Now, secret: &[u8; 32]) -> String {
    signed(now.new_id(), secret).into()
}

pub fn was_issued(context: &str, secret: &[u8; 32]) -> bool {
    Uuid::try_parse(context).is_ok_and(|id| signed(id, secret).to_string() == context)
}

fn signed(id: Uuid, secret: &[u8; 32]) -> Uuid {
    const SIGNATURE: u128 = (1 << 20) - 1;
    let open = id.as_u128() & !SIGNATURE;
    let digest = Sha256::new().chain_update(secret).chain_update(open.to_be_bytes()).finalize();
    Uuid::from_u128(open | (u128::from(u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])) & SIGNATURE))
}

/// The same for a message and its resend, however each was spelled. Stored receipts rest on it, so it never changes.
pub fn message_digest(sender: &str, message: &Message, references: &[String]) -> [u8; 32] {
    let mut hash = Canonical(Sha256::new());
    for id in [Some(sender), Some(&message.message_id), message.task_id.as_deref(), message.context_id.as_deref()] {
        hash.bytes(b'i', id.unwrap_or_default());
    }
    for part in &message.parts {
        match &part.content {
            Content::Text(text) => hash.bytes(b't', text),
            Content::Raw(bytes) => hash.bytes(b'r', bytes),
            Content::Url(url) => hash.bytes(b'u', url),
            Content::Data(data) => hash.value(data),
        }
        for label in [&part.media_type, &part.filename] {
            hash.bytes(b'l', label.as_deref().unwrap_or_default());
        }
        hash.object(&part.metadata);
    }
    hash.object(&message.metadata);
    references.iter().for_each(|id| hash.bytes(b'f', id));
    hash.0.finalize().into()
}

/// The length of a receipt's key.
pub const RECEIPT_BYTES: usize = 20;

/// The key of the receipt for a [`message_digest`], or for the start of one. Without the secret, nobody can test a guess
/// at the message against it.
pub fn receipt_key(secret: &[u8; 32], digest: &[u8]) -> Vec<u8> {
    keyed(secret, digest)[..RECEIPT_BYTES].into()
}

/// What a task keeps of the arguments of a `transient` skill.
pub fn arguments_digest(secret: &[u8; 32], task: Uuid, arguments: &Value) -> [u8; 32] {
    let mut hash = Canonical(Sha256::new());
    hash.bytes(b'a', task);
    hash.value(arguments);
    keyed(secret, &hash.0.finalize())
}

fn keyed(secret: &[u8; 32], bytes: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(secret).expect("HMAC takes a key of any length");
    mac.chain_update(bytes).finalize().into_bytes().into()
}

/// A clean-up's effect id. A step that runs again arrives at the same one, and so does not register it twice.
pub fn clean_up_id(step: Uuid, method: &str, state: &Value, repeats: usize) -> Uuid {
    let mut hash = Canonical(Sha256::new());
    hash.bytes(b'i', step);
    hash.bytes(b'm', method);
    hash.value(state);
    hash.header(b'#', repeats);
    hash.into_uuid()
}

/// The id under which a step's call of a peer is sent.
pub fn leg_id(step: Uuid, place: usize) -> Uuid {
    let mut hash = Canonical(Sha256::new());
    hash.bytes(b'd', step);
    hash.header(b'#', place);
    hash.into_uuid()
}

/// The effect id of a method that follows a step with no answer. Without the secret, it cannot be told from the step's.
pub fn following_id(secret: &[u8; 32], step: Uuid, method: &str) -> Uuid {
    let mut hash = Canonical(Sha256::new());
    hash.bytes(b's', secret);
    hash.bytes(b'n', step);
    hash.bytes(b'm', method);
    hash.into_uuid()
}

/// Each piece has a tag and a length, so that no two inputs run together alike.
struct Canonical(Sha256);

impl Canonical {
    fn into_uuid(self) -> Uuid {
        let digest = self.0.finalize();
        uuid::Builder::from_custom_bytes(std::array::from_fn(|place| digest[place])).into_uuid()
    }

    fn header(&mut self, tag: u8, length: usize) {
        self.0.update([tag]);
        self.0.update((length as u64).to_be_bytes());
    }

    fn bytes(&mut self, tag: u8, bytes: impl AsRef<[u8]>) {
        self.header(tag, bytes.as_ref().len());
        self.0.update(bytes);
    }

    fn object(&mut self, object: &Metadata) {
        let mut entries: Vec<_> = object.iter().collect();
        entries.sort_unstable_by_key(|(key, _)| *key);
        self.header(b'{', entries.len());
        for (key, value) in entries {
            self.bytes(b'k', key);
            self.value(value);
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Object(object) => self.object(object),
            Value::Array(items) => {
                self.header(b'[', items.len());
                items.iter().for_each(|item| self.value(item));
            }
            Value::String(text) => self.bytes(b's', text),
            scalar => self.bytes(b'v', scalar.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_methods_that_could_follow_a_step_have_different_effect_ids() {
        let [charge, refund] = ["charge", "refund"].map(|method| following_id(&[1; 32], Uuid::max(), method));
        assert_ne!(charge, refund);
    }

    #[test]
    fn a_context_is_known_only_to_the_store_that_issued_it() {
        let (id, ours, theirs) = (Uuid::from_u128(0x0190_0000_0000_7abc_8def_0123_4567_89ab), [1; 32], [2; 32]);
        let issued = signed(id, &ours).to_string();
        assert!(was_issued(&issued, &ours));
        assert!(!was_issued(&issued, &theirs));
        assert!(!was_issued(&id.to_string(), &ours));
        assert!(!was_issued("my-context", &ours));
    }
}
