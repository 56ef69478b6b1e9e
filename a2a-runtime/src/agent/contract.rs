//! What an agent promises: its skills with their schemas, and the points at which a pause goes on.
//!
//! Authors commit this as a file, and a newer toolkit must find an unchanged agent equal to it. So a
//! new field has `#[serde(default)]`, and keeps that default unless the author asks for something else.

use super::caller::Who;
use super::{closing, schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An agent's whole contract, from [`Agent::contract`](crate::Agent::contract).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Contract {
    /// The agent's name. A store belongs to it.
    pub name: String,
    /// The author's description.
    pub description: String,
    /// The agent's own version.
    pub version: String,
    /// Who runs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Provider>,
    /// Where its documentation is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documentation_url: Option<String>,
    /// Where its icon is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icon_url: Option<String>,
    /// Its skills, in the author's order.
    pub skills: Vec<Skill>,
    /// Its resume methods, in the author's order.
    pub resume_points: Vec<ResumePoint>,
}

/// Who runs an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provider {
    /// Its name.
    pub organization: String,
    /// Its site.
    pub url: String,
}

/// One `#[skill]` method.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skill {
    /// What callers choose it by.
    pub id: String,
    /// Its name for people.
    pub name: String,
    /// Its doc comment.
    pub description: String,
    /// Its keywords.
    pub tags: Vec<String>,
    /// Sample requests.
    pub examples: Vec<String>,
    /// Whether it takes messages that name no skill.
    pub default: bool,
    /// The media types of the files that it takes.
    pub accepts: Vec<String>,
    /// Its parameters that are files. They are not in `input`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileParameter>,
    /// Whether the caller ends its tasks.
    pub review: bool,
    /// Whether it has `retry_for`, so that its arguments are stored between tries.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retried: bool,
    /// Whether its arguments are never stored, so that the answer to its approval must bring them again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub transient: bool,
    /// Who must approve before it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Who>,
    /// The scope that its caller must hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The schema of its arguments.
    pub input: Value,
    /// What it ends in.
    pub output: Output,
    /// The schema of its public errors, and of those of the resume methods that it can reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<Value>,
}

/// One `#[resume]` method.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResumePoint {
    /// What stored pauses, waits and clean-ups know it by.
    pub name: String,
    /// What it takes beside its state.
    #[serde(default, skip_serializing_if = "Takes::is_answer")]
    pub takes: Takes,
    /// Who may answer.
    pub answered_by: Who,
    /// The schema of the state that it loads.
    pub state: Value,
    /// The schema of the state that a pause stores for it.
    pub stored_state: Value,
    /// The schema of its answer, as a pause publishes it. A signal's value is the property `signal` of an object.
    pub answer: Value,
    /// Its answer, if that is made of files. `answer` is then an empty object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileParameter>,
    /// The media types of the files that may come with its answer. With none, those of the task's skill count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepts: Vec<String>,
    /// What it ends in.
    pub output: Output,
}

/// A parameter that is a `File`, an `Option<File>` or a `Vec<File>`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileParameter {
    /// Its name in JSON.
    pub name: String,
    /// Its doc comment.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Whether it is a list.
    pub is_list: bool,
    /// The fewest files that it takes.
    pub least: u64,
    /// The most, if there is a limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub most: Option<u64>,
}

/// What a resume method takes beside its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Takes {
    /// A caller's answer.
    #[default]
    Answer,
    /// The value of a signal.
    Signal,
    /// Nothing, so it goes on at a time or a deadline, or is a clean-up.
    Nothing,
    /// The result of a delegation.
    PeerResult,
    /// The results of several.
    PeerResults,
}

impl Takes {
    fn is_answer(&self) -> bool {
        *self == Self::Answer
    }
}

/// What a method ends in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Output {
    /// How it is delivered.
    pub kind: OutputKind,
    /// Its schema, unless it is nothing or a direct message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// Whether the method returns a `Step`.
    pub may_pause: bool,
}

/// How a result is delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OutputKind {
    /// No artifact.
    Nothing,
    /// One text part.
    Text,
    /// A text part with the JSON, and a data part.
    Json,
    /// A file part for each file.
    Files,
    /// A direct message.
    Reply,
}

impl Contract {
    /// The name as it stands in media types and file names.
    pub(crate) fn slug(&self) -> String {
        slug(&self.name)
    }

    /// The media type of a skill's `input`, `output` or `error`.
    pub fn media_type(&self, skill_id: &str, role: &str) -> String {
        format!("application/vnd.{}.{}.{role}+json", self.slug(), slug(skill_id))
    }

    /// The same contract with unknown names refused at every depth of its arguments and answers.
    /// `a2a-build` uses it to tell an older toolkit's open types from a change to the agent.
    #[doc(hidden)]
    pub fn closed(mut self) -> Self {
        let inputs = self.skills.iter_mut().map(|skill| &mut skill.input);
        let answered = self.resume_points.iter_mut().filter(|point| point.takes.is_answer());
        for schema in inputs.chain(answered.map(|point| &mut point.answer)) {
            *schema = closing::closed(schema.take());
        }
        self
    }

    /// Whether the agent is one skill taking one string, to which all text goes as it is.
    pub fn takes_plain_text(&self) -> bool {
        let input = schema::only(self.skills.iter()).map(|skill| &skill.input);
        input.is_some_and(|input| {
            schema::required(input).count() == 1
                && schema::only(schema::properties(input)).is_some_and(|(_, only)| schema::is_always(only, "string"))
        })
    }
}

impl Skill {
    /// The id and the argument names, the required ones first: `quote(sku, quantity, coupon?)`.
    pub(crate) fn signature(&self) -> String {
        let required: Vec<&str> = schema::required(&self.input).collect();
        let optional = schema::properties(&self.input).filter(|(name, _)| !required.contains(name));
        let names: Vec<String> =
            required.iter().map(ToString::to_string).chain(optional.map(|(name, _)| format!("{name}?"))).collect();
        let files: Vec<_> =
            self.files.iter().map(|file| format!("{}{}", file.name, if file.least == 0 { "?" } else { "" })).collect();
        let files = if files.is_empty() { String::new() } else { format!(" with file parts ({})", files.join(", ")) };
        format!("{}({}){files}", self.id, names.join(", "))
    }
}

fn slug(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c.to_ascii_lowercase() } else { '-' }).collect()
}
