//! JSON and words in text, as people and models type them.

use crate::engine::limits::Limits;
use crate::protocol::json::{RESERVED_KEY, read};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// The text without surrounding space or a Markdown fence.
pub fn unfenced(text: &str) -> &str {
    let text = trimmed(text);
    let Some(inner) = text.strip_prefix("```") else { return text };
    let inner = trimmed(inner.trim_matches('`'));
    // What stands between the fence and a bracket or a line end is the name of a language.
    let after_language = inner.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    let has_language = after_language.trim_start_matches(' ').starts_with(['\r', '\n', '{', '[']);
    if has_language { trimmed(after_language) } else { inner }
}

/// Parses JSON that is within the limits.
pub fn parse<T: DeserializeOwned>(json: &str, limits: &Limits) -> Result<T, String> {
    if let Some(excess) = Excess::of(json.as_bytes(), limits) {
        return Err(excess.to_string());
    }
    read(json).map_err(|error| error.to_string())
}

/// What JSON is refused for, found before it is parsed.
#[derive(Debug, thiserror::Error)]
pub enum Excess {
    #[error("it nests deeper than {0} levels")]
    Nesting(usize),
    #[error("it has more than {0} objects")]
    Objects(usize),
    #[error("it has more than {0} values")]
    Values(usize),
    #[error("keys that begin with `{RESERVED_KEY}` are reserved")]
    ReservedKey,
}

impl Excess {
    pub fn of(json: &[u8], limits: &Limits) -> Option<Self> {
        // Counting brackets is much quicker than following strings, and clears nearly every request.
        let brackets = json.iter().filter(|byte| matches!(byte, b'[' | b'{')).count();
        let may_spell_reserved = json.contains(&b'$') || json.contains(&b'\\');
        if brackets <= limits.nesting.min(limits.json_objects) && json.len() < limits.json_values && !may_spell_reserved
        {
            return None;
        }
        let (mut depth, mut objects, mut values, mut in_string, mut escaped) = (0_usize, 0, 1, false, false);
        let mut last_string = 0;
        for (place, byte) in json.iter().enumerate() {
            match (in_string, byte) {
                (true, _) if escaped => escaped = false,
                (true, b'\\') => escaped = true,
                (true, b'"') => in_string = false,
                (false, b'"') => (in_string, last_string) = (true, place),
                (false, b':') if is_reserved(&json[std::mem::replace(&mut last_string, place)..place]) => {
                    return Some(Self::ReservedKey);
                }
                (false, b'[' | b'{') if depth == limits.nesting => return Some(Self::Nesting(depth)),
                (false, b'{') if objects == limits.json_objects => return Some(Self::Objects(objects)),
                (false, b'[' | b'{' | b',') if values >= limits.json_values => {
                    return Some(Self::Values(limits.json_values));
                }
                (false, b'[' | b'{') => {
                    (depth, objects, values) = (depth + 1, objects + usize::from(*byte == b'{'), values + 1)
                }
                (false, b',') => values += 1,
                (false, b']' | b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        None
    }
}

/// `key` is in quotes, and may have escapes.
fn is_reserved(key: &[u8]) -> bool {
    matches!(key, [b'"', b'$' | b'\\', ..])
        && serde_json::from_slice::<String>(key).is_ok_and(|key| key.starts_with(RESERVED_KEY))
}

/// The JSON object that the text is, if it is one.
pub fn object(text: &str, limits: &Limits) -> Option<Value> {
    Some(unfenced(text)).filter(|json| json.starts_with('{')).and_then(|json| parse(json, limits).ok())
}

/// Whether the text opens as an object whose first key is one of `keys`, however it is quoted.
pub fn opens_with_key(text: &str, keys: &[&str]) -> bool {
    let Some(rest) = unfenced(text).strip_prefix('{') else { return false };
    let is_padding = |c: char| c.is_whitespace() || "\"'“”‘’".contains(c);
    let rest = rest.trim_start_matches(is_padding);
    let (first, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
    let ends_as_key = after.is_empty()
        || after.starts_with(|c: char| c == ':' || (is_padding(c) && c != ' '))
        || after.trim_start().starts_with(':');
    ends_as_key && keys.iter().any(|key| key.eq_ignore_ascii_case(first))
}

/// Whether the text is one of `words`, in any case, with an optional final full stop.
pub fn is_word(text: &str, words: &[&str]) -> bool {
    let text = trimmed(text);
    let word = text.strip_suffix('.').unwrap_or(text);
    words.iter().any(|known| known.eq_ignore_ascii_case(word))
}

pub fn yes_or_no(text: &str) -> Option<bool> {
    if is_word(text, &["yes", "y", "true", "approve"]) {
        Some(true)
    } else {
        is_word(text, &["no", "n", "false", "deny"]).then_some(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(object) => 1 + object.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }

    fn json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![any::<i64>().prop_map(Value::from), r#"[\[\]{}"\\`a ]{0,6}"#.prop_map(Value::from)];
        leaf.prop_recursive(6, 24, 3, |inner| {
            let object = prop::collection::btree_map(r#"[{"\\a]{0,3}"#, inner.clone(), 0..3).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), object]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_nesting_limit_is_exact(value in json(), limit in 0_usize..8) {
            prop_assert_eq!(parse::<Value>(&value.to_string(), &Limits { nesting: limit, ..Limits::default() }).ok(), (depth(&value) <= limit).then_some(value));
        }

        #[test]
        fn a_fence_changes_nothing(value in json(), language in "(json|JSON|)", line_end in "(\n|\r\n)", space in "[ \t\n\u{feff}]{0,2}") {
            let fenced = format!("{space}```{language}{line_end}{value}{line_end}```{space}");
            prop_assert_eq!(parse::<Value>(unfenced(&fenced), &Limits::default()).ok(), Some(value));
        }

        #[test]
        fn only_the_listed_words_are_a_yes(text in "[ yYeEsS.!o]{0,6}") {
            let expected = ["y", "y.", "yes", "yes."].contains(&text.trim().to_lowercase().as_str());
            prop_assert_eq!(yes_or_no(&text) == Some(true), expected);
        }

        #[test]
        fn text_that_opens_with_a_key_has_a_brace(text in "[`{\"' :éskill]{0,12}") {
            let has_both = text.contains('{') && text.contains("skill");
            prop_assert!(has_both || !opens_with_key(&text, &["skill"]));
        }
    }
}
