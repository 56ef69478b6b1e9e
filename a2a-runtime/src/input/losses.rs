//! What parsing JSON loses without a word: the first value of a key that is given twice, and the last digits of a
//! long number.

use std::borrow::Cow;
use std::collections::BTreeSet;

/// A float keeps any decimal number with this many significant digits.
const EXACT_DIGITS: usize = 15;

#[derive(Clone, Debug, Default)]
pub struct Losses {
    /// A key that one object has twice.
    pub repeated_key: Option<String>,
    /// The bits of the float that each long number became, without its sign.
    rounded: BTreeSet<u64>,
}

impl Losses {
    /// `json` must be valid JSON.
    pub fn of(json: &str) -> Self {
        let (mut losses, mut rest) = (Self::default(), json);
        // The keys of all open objects, and where each object's own begin.
        let (mut keys, mut starts) = (Vec::with_capacity(16), Vec::with_capacity(8));
        while let Some(start) = rest.bytes().position(|byte| matches!(byte, b'"' | b'{' | b'}' | b'0'..=b'9')) {
            let (token, after) = rest[start..].split_at(token_length(&rest.as_bytes()[start..]));
            match token.as_bytes()[0] {
                b'"' if after.trim_ascii_start().starts_with(':') => keys.push(unescaped(token)),
                b'"' => {}
                b'{' => starts.push(keys.len()),
                b'}' => {
                    let start = starts.pop().unwrap_or_default();
                    losses.note_keys(&mut keys[start..]);
                    keys.truncate(start);
                }
                _ if token.len() > EXACT_DIGITS && is_long(token) => {
                    losses.rounded.extend(token.parse().map(f64::to_bits))
                }
                _ => {}
            }
            rest = after;
        }
        losses
    }

    /// Whether the sender may have written another number than this one. Its client may have rounded it too.
    pub fn may_have_rounded(&self, float: f64) -> bool {
        is_long(&format!("{float:e}")) || self.rounded.contains(&float.abs().to_bits())
    }

    fn note_keys(&mut self, keys: &mut [Cow<str>]) {
        // Most keys differ in length, which is quicker to compare than their text.
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            self.repeated_key.get_or_insert_with(|| crate::agent::card::shortened(&pair[0], 100));
        }
    }
}

/// The length of the string, brace or number with which `json` begins.
fn token_length(json: &[u8]) -> usize {
    match json[0] {
        b'"' => {
            let mut is_escaped = false;
            let is_closing_quote = |byte: &u8| {
                let closes = *byte == b'"' && !is_escaped;
                is_escaped = *byte == b'\\' && !is_escaped;
                closes
            };
            json[1..].iter().position(is_closing_quote).map_or(json.len(), |inside| inside + 2)
        }
        b'{' | b'}' => 1,
        _ => json.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')).count(),
    }
}

fn unescaped(quoted: &str) -> Cow<'_, str> {
    let plain = quoted.get(1..quoted.len() - 1).filter(|key| key.bytes().all(|byte| byte != b'\\'));
    plain.map_or_else(|| serde_json::from_str(quoted).unwrap_or_default(), Cow::Borrowed)
}

fn is_long(number: &str) -> bool {
    let digits = number.split(['e', 'E']).next().unwrap_or_default().trim_matches(['-', '0', '.']);
    digits.bytes().filter(u8::is_ascii_digit).count() > EXACT_DIGITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_repeated_only_within_one_object() {
        let repeated = |json| Losses::of(json).repeated_key;
        assert_eq!(repeated(r#"{"a": {"a": 1, "b": "a"}, "b": [{"a": "\"a\": }"}, {"a": "\\"}], "é": 1}"#), None);
        assert_eq!(repeated(r#"[{"a": {"b": 1}, "c": 2, "a" : 3}]"#).as_deref(), Some("a"));
        assert_eq!(repeated(r#"{"a": 1, "\u0061": 2}"#).as_deref(), Some("a"));
    }

    #[test]
    fn a_number_is_rounded_if_it_was_long_as_sent_or_is_long_as_read() {
        let losses = Losses::of(r#"[-1.000000000000000001, 12.500000000000000000, "2.000000000000000001"]"#);
        assert!(losses.may_have_rounded(-1.0) && losses.may_have_rounded(1.2345678901234568e16));
        assert!(![12.5, 2.0, 1e22, 0.000123456789012345].into_iter().any(|float| losses.may_have_rounded(float)));
    }
}
