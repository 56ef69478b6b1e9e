use super::Metadata;
use super::spelling::{self, Object};
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use std::borrow::Cow;

/// One turn of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    /// Chosen by the sender.
    #[serde(alias = "message_id", deserialize_with = "spelling::or_default")]
    pub message_id: String,
    /// The conversation that it belongs to.
    #[serde(alias = "context_id", deserialize_with = "spelling::text")]
    pub context_id: Option<String>,
    /// The task that it belongs to.
    #[serde(alias = "task_id", deserialize_with = "spelling::text")]
    pub task_id: Option<String>,
    /// Which side sent it.
    pub role: Role,
    /// Its content.
    #[serde(deserialize_with = "spelling::or_default")]
    pub parts: Vec<Part>,
    /// Whatever else the sender attached.
    #[serde(deserialize_with = "spelling::or_default")]
    pub metadata: Metadata,
    /// The URIs of the extensions that it uses.
    #[serde(deserialize_with = "spelling::or_default")]
    pub extensions: Vec<String>,
    /// Earlier tasks that it refers to.
    #[serde(alias = "reference_task_ids", deserialize_with = "spelling::or_default")]
    pub reference_task_ids: Vec<String>,
}

/// A [`Message`] as it is written.
#[derive(Serialize)]
#[serde(rename = "Message", rename_all = "camelCase")]
struct WrittenMessage<'a, TaskId> {
    message_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    context_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<TaskId>,
    role: Role,
    parts: &'a [Part],
    #[serde(skip_serializing_if = "Metadata::is_empty")]
    metadata: &'a Metadata,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    extensions: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reference_task_ids: &'a [String],
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.with_ids(self.context_id.as_deref(), self.task_id.as_deref()).serialize(output)
    }
}

impl Message {
    /// Writes it with these ids in place of its own. Its parts can be large, and are not copied.
    pub(crate) fn with_ids<'a>(
        &'a self,
        context_id: Option<&'a str>,
        task_id: Option<impl Serialize>,
    ) -> impl Serialize {
        let Self { message_id, role, parts, metadata, extensions, reference_task_ids, context_id: _, task_id: _ } =
            self;
        WrittenMessage { message_id, context_id, task_id, role: *role, parts, metadata, extensions, reference_task_ids }
    }

    /// What the sender wrote: all text parts that are not blank, joined by newlines.
    ///
    /// Google's ADK sends a whole transcript, and marks each part that the user wrote with `is_user_input`. Where
    /// parts are so marked, only their last unbroken run counts.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        let texts = || self.latest_turn().iter().filter_map(Part::as_text);
        let mut written = texts().filter(|text| !is_blank(text));
        let first = written.next().or_else(|| texts().next())?;
        Some(written.fold(Cow::Borrowed(first), |joined, text| joined + "\n" + text))
    }

    /// Whether its [text](Self::text) is more than space.
    pub(crate) fn has_text(&self) -> bool {
        self.latest_turn().iter().filter_map(Part::as_text).any(|text| !is_blank(text))
    }

    /// The last unbroken run of parts that are marked `is_user_input`, or all parts if none is.
    pub(crate) fn latest_turn(&self) -> &[Part] {
        let is_marked = |part: &Part| part.metadata.get("is_user_input") == Some(&Value::Bool(true));
        self.parts.rsplit(|part| !is_marked(part)).find(|run| !run.is_empty()).unwrap_or(&self.parts)
    }

    /// The parts that are files, as bytes or as a URL.
    pub fn files(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.is_file())
    }

    /// Those that an earlier turn of a transcript has not brought.
    pub(crate) fn latest_files(&self) -> impl Iterator<Item = &Part> {
        self.latest_turn().iter().filter(|part| part.is_file())
    }
}

fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || c == '\u{feff}')
}

/// The side that sent a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Not given, which no valid message is.
    #[default]
    Unspecified,
    /// The caller.
    User,
    /// The agent.
    Agent,
}

const ROLE_NAMES: [&str; 3] = ["ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"];

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(ROLE_NAMES[*self as usize])
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok([Self::Unspecified, Self::User, Self::Agent][spelling::enum_index(input, &ROLE_NAMES)?])
    }
}

/// A piece of a message or an artifact.
///
/// ```
/// use a2a_runtime::Part;
///
/// let report = Part::bytes(b"a,b\n".to_vec(), "text/csv").named("report.csv");
/// assert_eq!(report.as_bytes(), Some(&b"a,b\n"[..]));
/// assert_eq!(Part::from("hello").as_text(), Some("hello"));
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Object<SpelledPart>")]
pub struct Part {
    /// The content itself.
    pub content: Content,
    /// Its media type.
    pub media_type: Option<String>,
    /// A name for it as a file. If a caller sent it, it is not safe to use as a path.
    pub filename: Option<String>,
    /// Whatever else the sender attached.
    pub metadata: Metadata,
}

/// What a part holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Text.
    Text(String),
    /// The bytes of a file.
    Raw(Vec<u8>),
    /// Where a file is. The runtime never fetches it.
    Url(String),
    /// Any JSON value.
    Data(Value),
}

impl Part {
    /// A text part.
    pub fn text(text: impl Into<String>) -> Self {
        Content::Text(text.into()).into()
    }

    /// A data part.
    pub fn data(data: Value) -> Self {
        Content::Data(data).into()
    }

    /// A file, as its bytes.
    pub fn bytes(bytes: impl Into<Vec<u8>>, media_type: impl Into<String>) -> Self {
        Self::from(Content::Raw(bytes.into())).typed(media_type)
    }

    /// A file, as its URL.
    pub fn url(url: impl Into<String>, media_type: impl Into<String>) -> Self {
        Self::from(Content::Url(url.into())).typed(media_type)
    }

    /// Sets the file name.
    pub fn named(self, filename: impl Into<String>) -> Self {
        Self { filename: Some(filename.into()), ..self }
    }

    /// Sets the media type.
    pub fn typed(self, media_type: impl Into<String>) -> Self {
        Self { media_type: Some(media_type.into()), ..self }
    }

    /// The text of a text part.
    pub fn as_text(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content { Some(text) } else { None }
    }

    /// About how many bytes it holds.
    pub(crate) fn size(&self) -> u64 {
        let content = match &self.content {
            Content::Text(text) | Content::Url(text) => text.len(),
            Content::Raw(bytes) => bytes.len(),
            Content::Data(data) => super::json::to_text(data).len(),
        };
        (content + if self.metadata.is_empty() { 0 } else { super::json::to_text(&self.metadata).len() }) as u64
    }

    /// The value of a data part.
    pub fn as_data(&self) -> Option<&Value> {
        if let Content::Data(data) = &self.content { Some(data) } else { None }
    }

    pub(crate) fn is_file(&self) -> bool {
        matches!(self.content, Content::Raw(_) | Content::Url(_))
    }

    /// Its media type, or the one that stands for any bytes.
    pub(crate) fn file_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or("application/octet-stream")
    }

    /// The bytes of a file that was sent whole.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Content::Raw(bytes) = &self.content { Some(bytes) } else { None }
    }
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self { content, media_type: None, filename: None, metadata: Metadata::new() }
    }
}

impl From<String> for Part {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let mut map = output.serialize_map(None)?;
        match &self.content {
            Content::Text(text) => map.serialize_entry("text", text)?,
            Content::Raw(bytes) => {
                map.serialize_entry("raw", &format_args!("{}", Base64Display::new(bytes, &STANDARD)))?
            }
            Content::Url(url) => map.serialize_entry("url", url)?,
            Content::Data(data) => map.serialize_entry("data", data)?,
        }
        for (key, value) in [("mediaType", &self.media_type), ("filename", &self.filename)] {
            if let Some(value) = value {
                map.serialize_entry(key, value)?;
            }
        }
        if !self.metadata.is_empty() {
            map.serialize_entry("metadata", &self.metadata)?;
        }
        map.end()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SpelledPart {
    text: Option<String>,
    raw: Option<String>,
    url: Option<String>,
    #[serde(deserialize_with = "spelling::present")]
    data: Option<Value>,
    #[serde(alias = "media_type", deserialize_with = "spelling::text")]
    media_type: Option<String>,
    #[serde(deserialize_with = "spelling::text")]
    filename: Option<String>,
    #[serde(deserialize_with = "spelling::or_default")]
    metadata: Metadata,
}

impl TryFrom<Object<SpelledPart>> for Part {
    type Error = String;

    fn try_from(Object(part): Object<SpelledPart>) -> Result<Self, String> {
        let SpelledPart { text, raw, url, data, media_type, filename, metadata } = part;
        let raw = raw
            .map(|raw| spelling::bytes(&raw))
            .transpose()
            .map_err(|error| format!("`raw` is not base64 ({error})"))?;
        // An empty value is content only when it stands alone; beside another it means unset.
        let is_filled = |content: &Content| match content {
            Content::Text(text) | Content::Url(text) => !text.is_empty(),
            Content::Raw(bytes) => !bytes.is_empty(),
            Content::Data(data) => !data.is_null(),
        };
        let mut chosen = None;
        for content in [text.map(Content::Text), raw.map(Content::Raw), url.map(Content::Url), data.map(Content::Data)]
            .into_iter()
            .flatten()
        {
            match (chosen.as_ref().map(is_filled), is_filled(&content)) {
                (Some(true), true) => return Err("a part holds only one of `text`, `raw`, `url` and `data`".into()),
                (None, _) | (Some(false), true) => chosen = Some(content),
                (Some(_), false) => {}
            }
        }
        let content = chosen.ok_or("a part needs one of `text`, `raw`, `url` and `data`")?;
        Ok(Self { content, media_type, filename, metadata })
    }
}
