//! JSON in text, as people and models type it.

use super::Losses;
use crate::limits::Limits;
use crate::protocol::json::{RESERVED_KEY, read};
use serde_json::Value;

pub const QUOTES: [char; 10] = ['"', '\'', '`', '“', '”', '„', '‘', '’', '«', '»'];
/// How clients such as LiteLLM and Mastra begin each turn of a conversation that they send as one text.
const ROLES: [&str; 6] = ["user", "assistant", "system", "developer", "tool", "function"];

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

pub struct Parsed {
    pub value: Value,
    pub losses: Losses,
}

/// Parses JSON that is within the limits, and has each key once.
pub fn parse(json: &str, limits: &Limits) -> Result<Parsed, String> {
    if let Some(excess) = Excess::of(json.as_bytes(), limits) {
        return Err(excess.to_string());
    }
    let value = read(json).map_err(|error| error.to_string())?;
    match Losses::of(json) {
        Losses { repeated_key: Some(key), .. } => Err(format!("the key {key:?} is given twice")),
        losses => Ok(Parsed { value, losses }),
    }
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
        let brackets = bytecount::count(json, b'[') + bytecount::count(json, b'{');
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

/// The text's JSON, if it opens with this bracket. A key that is given twice does not keep it from being JSON.
fn json_opening_with(bracket: char, text: &str, limits: &Limits) -> Option<Value> {
    let json = unfenced(text);
    (json.starts_with(bracket) && Excess::of(json.as_bytes(), limits).is_none()).then(|| read(json).ok())?
}

/// The first key of what opens as an object, however it is quoted and whatever follows.
fn first_key(text: &str) -> Option<&str> {
    let rest = unfenced(text).strip_prefix('{')?.trim_start();
    if let Some(quoted) = rest.strip_prefix(QUOTES) {
        return quoted.split(QUOTES).next();
    }
    let (key, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
    (after.is_empty() || after.trim_start().starts_with([':', '='])).then_some(key)
}

/// Whether the text is an object with this key, or an attempt at one that begins with it.
pub fn holds_key(text: &str, key: &str, limits: &Limits) -> bool {
    first_key(text).is_some_and(|first| first.eq_ignore_ascii_case(key))
        || json_opening_with('{', text, limits).is_some_and(|object| object.get(key).is_some())
}

/// Whether the text is an object, an attempt at one, or an array.
pub fn looks_like_json(text: &str, limits: &Limits) -> bool {
    first_key(text).is_some()
        || ['{', '['].into_iter().any(|bracket| json_opening_with(bracket, text, limits).is_some())
}

/// The earlier turns of a text that begins with a role label, and the words of its last turn, if that is the user's.
pub fn split_transcript(text: &str) -> Option<(&str, &str)> {
    fn labeled(turn: &str) -> Option<(&str, &str)> {
        let role =
            ROLES.iter().find(|role| turn.get(..role.len()).is_some_and(|start| start.eq_ignore_ascii_case(role)))?;
        Some((role, turn[role.len()..].strip_prefix(':')?))
    }
    let text = trimmed(text);
    let first = ("", labeled(text)?);
    let last = text.rmatch_indices('\n').find_map(|(end, _)| Some((&text[..end], labeled(&text[end + 1..])?)));
    let (earlier, (role, words)) = last.unwrap_or(first);
    (role == "user").then_some((earlier, words))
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
            prop_assert_eq!(parse(&value.to_string(), &Limits { nesting: limit, ..Limits::default() }).ok().map(|parsed| parsed.value), (depth(&value) <= limit).then_some(value));
        }

        #[test]
        fn a_fence_changes_nothing(value in json(), language in "(json|JSON|)", line_end in "(\n|\r\n)", space in "[ \t\n\u{feff}]{0,2}") {
            let fenced = format!("{space}```{language}{line_end}{value}{line_end}```{space}");
            prop_assert_eq!(parse(unfenced(&fenced), &Limits::default()).ok().map(|parsed| parsed.value), Some(value));
        }

        #[test]
        fn text_that_opens_with_a_key_has_a_brace(text in "[`{\"' :éskill]{0,12}") {
            let has_both = text.contains('{') && text.contains("skill");
            prop_assert!(has_both || !holds_key(&text, "skill", &Limits::default()));
        }
    }
}
