//! Authenticated encryption under one key.

use aes_gcm_siv::{AeadInOut, Aes256GcmSiv, KeyInit};

/// It is chosen at random. This cipher stays safe even if one is repeated, so no store makes too many writes for a key.
const NONCE: usize = 12;
const TAG: usize = 16;
pub const OVERHEAD: usize = NONCE + TAG;

pub type Key = [u8; 32];

/// Appends a nonce, the pieces of a text in encrypted form, and a tag. They open only with the same `place`.
pub fn seal(key: &Key, place: &[u8], pieces: &[&[u8]], output: &mut Vec<u8>) {
    let nonce: [u8; NONCE] = rand::random();
    output.extend(nonce);
    let start = output.len();
    pieces.iter().for_each(|piece| output.extend_from_slice(piece));
    let tag = Aes256GcmSiv::new(key.into()).encrypt_inout_detached(&nonce.into(), place, (&mut output[start..]).into());
    output.extend(tag.expect("no stored value is near the cipher's limit of 64 GiB"));
}

/// `None` for another key or place, and for bytes that have been changed.
pub fn open(key: &Key, place: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let (nonce, rest) = sealed.split_first_chunk::<NONCE>()?;
    let (encrypted, tag) = rest.split_last_chunk::<TAG>()?;
    let mut text = encrypted.to_vec();
    Aes256GcmSiv::new(key.into())
        .decrypt_inout_detached(nonce.into(), place, (&mut text[..]).into(), tag.into())
        .ok()?;
    Some(text)
}
