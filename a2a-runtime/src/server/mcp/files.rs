//! Files in both directions. MCP has no type for a file that goes to a tool, so one is an object among the arguments.

use crate::agent::contract::FileParameter;
use crate::protocol::{Content, Error, FILE_PARAMETER, Part, Result, spelling};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::model::{ContentBlock, JsonObject, Resource, ResourceContents};
use serde::Deserialize;
use serde_json::{Value, json};

const ESCAPED_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a file object")]
struct SentFile {
    text: Option<String>,
    raw: Option<String>,
    url: Option<String>,
    media_type: String,
    filename: Option<String>,
}

/// `accepts` has the media types that the files may have.
pub fn schema(parameter: &FileParameter, accepts: &[String]) -> Value {
    let field = |description: &str| json!({"type": "string", "description": description});
    let file = json!({
        "type": "object",
        "description": "A file. Give exactly one of `text`, `raw` and `url`.",
        "properties": {
            "text": field("Its content, if that is text."),
            "raw": field("Its bytes, in base64."),
            "url": field("Where it is. The server does not fetch it."),
            "mediaType": field(&format!("Its media type, which must match {}.", accepts.join(" or "))),
            "filename": field("Its name."),
        },
        "required": ["mediaType"],
        "additionalProperties": false,
    });
    let mut schema = match parameter.is_list {
        true => json!({"type": "array", "items": file, "minItems": parameter.least}),
        false => file,
    };
    if let Some(most) = parameter.most.filter(|_| parameter.is_list) {
        schema["maxItems"] = most.into();
    }
    if !parameter.description.is_empty() {
        let own = schema["description"].as_str().unwrap_or_default();
        schema["description"] = format!("{} {own}", parameter.description).trim().into();
    }
    schema
}

/// Takes the files out of an object. Each becomes a part that names its parameter.
pub fn take(object: &mut JsonObject, parameters: &[FileParameter]) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for FileParameter { name, .. } in parameters {
        let files = match object.remove(name) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(files)) => files,
            Some(file) => vec![file],
        };
        for file in files {
            let mut part = part(file).map_err(|problem| Error::invalid(name, problem))?;
            part.metadata.insert(FILE_PARAMETER.into(), name.as_str().into());
            parts.push(part);
        }
    }
    Ok(parts)
}

fn part(file: Value) -> Result<Part, String> {
    if !file.is_object() {
        return Err("must be an object with `mediaType`, and one of `text`, `raw` and `url`".into());
    }
    let SentFile { text, raw, url, media_type, filename } =
        serde_json::from_value(file).map_err(|error| crate::agent::card::shortened(&error.to_string(), 200))?;
    let content = match (text, raw, url) {
        (Some(text), None, None) => Content::Raw(text.into()),
        (None, Some(raw), None) => {
            Content::Raw(spelling::bytes(&raw).map_err(|error| format!("`raw` is not base64 ({error})"))?)
        }
        (None, None, Some(url)) => Content::Url(url),
        _ => return Err("must have exactly one of `text`, `raw` and `url`".into()),
    };
    Ok(Part { filename, ..Part::from(content).typed(media_type) })
}

/// A part as a client shows it. A file of text is sent as text, which a model can read.
pub fn block(part: Part) -> ContentBlock {
    let media_type = part.file_type().to_owned();
    let is = |kind: &str| media_type.to_ascii_lowercase().starts_with(kind);
    let name = part.filename.unwrap_or_else(|| "file".into());
    let uri = || format!("attachment:///{}", utf8_percent_encode(&name, ESCAPED_IN_A_NAME));
    match part.content {
        Content::Text(text) => ContentBlock::text(text),
        Content::Data(data) => ContentBlock::text(data.to_string()),
        Content::Url(url) => ContentBlock::resource_link(Resource::new(url, name).with_mime_type(media_type)),
        Content::Raw(bytes) if is("image/") => ContentBlock::image(BASE64_STANDARD.encode(bytes), media_type),
        Content::Raw(bytes) if is("audio/") => ContentBlock::audio(BASE64_STANDARD.encode(bytes), media_type),
        Content::Raw(bytes) => {
            let contents = match str::from_utf8(&bytes) {
                Ok(text) if is("text/") => ResourceContents::text(text, uri()),
                _ => ResourceContents::blob(BASE64_STANDARD.encode(&bytes), uri()),
            };
            ContentBlock::resource(contents.with_mime_type(media_type))
        }
    }
}
