//! What another agent's card says of its skills. A2A 1.0 and 0.3 spell these fields alike.

use crate::schema::keywords::list;
use a2a_runtime::contract::FileParameter;
use a2a_runtime::protocol::MEDIA_TYPE_SCHEMAS;
use serde_json::Value;

/// One skill of a card. It has schemas only if the card's extension publishes them.
pub struct CardSkill<'a> {
    pub id: &'a str,
    pub description: &'a str,
    /// The media type of its arguments, and their schema.
    pub input: Option<(&'a str, &'a Value)>,
    pub output: Option<&'a Value>,
    pub errors: Option<&'a Value>,
    pub files: Vec<FileParameter>,
    pub returns_files: bool,
    /// The media types that it takes, apart from that of its arguments.
    pub accepts: Vec<&'a str>,
}

/// The card's skills, or why it is no card.
pub fn skills(card: &Value) -> Result<Vec<CardSkill<'_>>, String> {
    let entries = card["skills"].as_array().ok_or("it has no list of `skills`")?;
    entries.iter().map(|entry| skill(entry, card)).collect()
}

fn skill<'a>(entry: &'a Value, card: &'a Value) -> Result<CardSkill<'a>, String> {
    let id = entry["id"].as_str().ok_or("one of its skills has no `id`")?;
    let params = &find(&card["capabilities"]["extensions"], "uri", MEDIA_TYPE_SCHEMAS)["params"];
    let details = find(&params["skills"], "skillId", id);
    let schema_of = |media_type: &str| find(&params["schemas"], "mediaType", media_type).get("schema");
    let input = details["canonicalInputMode"].as_str().and_then(|mode| Some((mode, schema_of(mode)?)));
    // The extension has no field for errors, so their media type is found by its name.
    let stem = input.and_then(|(mode, _)| mode.strip_suffix(".input+json"));
    let files = list(&details["files"]).iter().cloned().map(serde_json::from_value).collect::<Result<_, _>>();
    let modes = if list(&entry["inputModes"]).is_empty() { &card["defaultInputModes"] } else { &entry["inputModes"] };
    let modes = list(modes).iter().filter_map(Value::as_str);
    Ok(CardSkill {
        id,
        description: entry["description"].as_str().unwrap_or_default(),
        input,
        output: details["canonicalOutputMode"].as_str().and_then(schema_of),
        errors: stem.and_then(|stem| schema_of(&format!("{stem}.error+json"))),
        files: files.map_err(|cause| format!("the `files` of its skill {id:?} cannot be read ({cause})"))?,
        returns_files: details["returnsFiles"] == true,
        accepts: modes.filter(|mode| input.is_none_or(|(own, _)| own != *mode)).collect(),
    })
}

/// The first item whose `key` is `wanted`, or `null`.
fn find<'a>(items: &'a Value, key: &str, wanted: &str) -> &'a Value {
    list(items).iter().find(|item| item[key] == wanted).unwrap_or(&Value::Null)
}
