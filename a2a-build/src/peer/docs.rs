//! A card's descriptions as doc comments.

use proc_macro2::TokenStream;
use quote::quote;
use serde_json::Value;

/// The text as one line that Markdown shows as it is, so that it holds no doctest, link or HTML.
pub fn line(text: &str) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        line.push(' ');
        for c in word.chars() {
            match c {
                ',' | '.' | '\'' | '"' | ';' | '?' => line.push(c),
                _ if c.is_ascii_punctuation() => line.extend(['\\', c]),
                _ if c.is_control() || turns_text(c) => line.extend(c.escape_unicode()),
                _ => line.push(c),
            }
        }
    }
    line
}

/// The schema's description as a doc comment, if it has one.
pub fn of(schema: &Value) -> TokenStream {
    let line = line(schema["description"].as_str().unwrap_or_default());
    if line.is_empty() { quote!() } else { quote!(#[doc = #line]) }
}

/// Whether it changes the direction of text, which rustc refuses in a comment.
fn turns_text(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
