//! The keys that the host gives.

use super::cipher::Key;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// At least one. The first is the current one.
#[derive(Clone)]
pub struct SealKeys(pub(super) Vec<Key>);

impl SealKeys {
    /// Reads keys in base64, with commas between them. An error completes a sentence about them, and quotes none.
    pub fn parse(text: &str) -> Result<Self, String> {
        let read = |(text, number): (&str, usize)| {
            let digits = text.trim_end_matches('=');
            let bytes = STANDARD_NO_PAD.decode(digits).or_else(|_| URL_SAFE_NO_PAD.decode(digits));
            let bytes = bytes.map_err(|_| format!("has a key that is not base64 (number {number})"))?;
            Key::try_from(bytes).map_err(|bytes| format!("has a key of {} bytes (number {number})", bytes.len()))
        };
        let texts = text.split(',').map(str::trim).filter(|text| !text.is_empty());
        let keys: Vec<_> = texts.zip(1..).map(read).collect::<Result<_, _>>()?;
        if keys.is_empty() { Err("is set, but holds no key".into()) } else { Ok(Self(keys)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_tools_write_them_and_people_paste_them() {
        let (standard, url_safe) = (STANDARD_NO_PAD.encode([255; 32]), URL_SAFE_NO_PAD.encode([254; 32]));
        let keys = SealKeys::parse(&format!(" {standard}= ,\r\n{url_safe},\n")).unwrap();
        assert_eq!(keys.0, [[255; 32], [254; 32]]);
    }

    #[test]
    fn a_bad_key_is_named_by_its_number() {
        let problem = |text: &str| SealKeys::parse(text).err().unwrap();
        assert_eq!(
            problem(&format!("{},c2hvcnQ=", STANDARD_NO_PAD.encode([1; 32]))),
            "has a key of 5 bytes (number 2)"
        );
        assert_eq!(problem("not a key"), "has a key that is not base64 (number 1)");
        assert_eq!(problem(" , "), "is set, but holds no key");
    }
}
