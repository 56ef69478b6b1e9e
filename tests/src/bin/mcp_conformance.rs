//! The agent for the official conformance suite of MCP, which calls tools by fixed names.
//!
//! It has those that a skill can express. Tools that need sampling, roots, logging or several questions at once are
//! left out.

use a2a_runtime::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// One red pixel.
const PNG: &[u8] = b"\x89PNG\x0d\x0a\x1a\x0a\0\0\0\x0dIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90\x77S\xde\
    \0\0\0\x0cIDAT\x78\x9c\x63\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\0\0\0\0IEND\xaeB\x60\x82";
/// Two samples of silence.
const WAV: &[u8] = b"RIFF\x26\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0\
    data\x02\0\0\0\x80\x80";
const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error, SkillError)]
enum Failure {
    #[error("This tool always fails.")]
    Intended,
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Color {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct Consent {
    #[serde(alias = "confirm")]
    ok: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Account {
    username: String,
    email: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Active,
    Inactive,
    Pending,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Profile {
    name: String,
    age: u8,
    score: f64,
    status: Status,
    verified: bool,
}

impl Default for Profile {
    fn default() -> Self {
        Self { name: "John Doe".into(), age: 30, score: 95.5, status: Status::Active, verified: true }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Untitled {
    Option1,
    Option2,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Titled {
    #[schemars(title = "First")]
    Value1,
    #[schemars(title = "Second")]
    Value2,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Choices {
    untitled_single: Untitled,
    titled_single: Titled,
    #[schemars(extend("enum" = ["opt1", "opt2"], "enumNames" = ["One", "Two"]))]
    legacy_enum: String,
    untitled_multi: Vec<Untitled>,
    titled_multi: Vec<Titled>,
}

// Only a type that holds itself is put in `$defs`.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "address", extend("$anchor" = "addressDef"))]
struct Address {
    street: String,
    care_of: Option<Box<Address>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend(
    "allOf" = [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if" = {"required": ["address"]},
    "then" = {"required": ["phone"]},
    "else" = {"required": ["email"]},
))]
struct Contact {
    address: Option<Address>,
    phone: Option<String>,
    email: Option<String>,
}

struct Fixtures;

/// Behaves as the conformance suite of MCP expects.
#[a2a_agent(name = "mcp-conformance")]
impl Fixtures {
    /// Returns text.
    #[skill]
    fn test_simple_text(&self) -> String {
        "Some text.".into()
    }

    /// Returns an image.
    #[skill]
    fn test_image_content(&self) -> File {
        File::new(PNG, "image/png")
    }

    /// Returns a sound.
    #[skill]
    fn test_audio_content(&self) -> File {
        File::new(WAV, "audio/wav")
    }

    /// Returns a file of text.
    #[skill]
    fn test_embedded_resource(&self) -> File {
        File::new("Some text.", "text/plain").named("note.txt")
    }

    /// Returns text, an image and a file.
    #[skill]
    async fn test_multiple_content_types(&self, cx: &Context) -> String {
        cx.artifact("image").finish(Part::bytes(PNG, "image/png")).await;
        cx.artifact("file").finish(Part::bytes("{}", "application/json").named("empty.json")).await;
        "An image and a file.".into()
    }

    /// Fails.
    #[skill]
    fn test_error_handling(&self) -> Result<(), Failure> {
        Err(Failure::Intended)
    }

    /// Reports its progress three times.
    #[skill]
    async fn test_tool_with_progress(&self, cx: &Context) {
        for percent in [0, 50, 100] {
            cx.progress(format!("{percent}%")).await;
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Returns a contact, whose schema has definitions, branches and conditions.
    #[skill]
    fn json_schema_2020_12_tool(&self, #[serde(flatten)] contact: Contact) -> Contact {
        contact
    }

    /// Returns a region, which a client must also send as a header.
    #[skill]
    fn test_custom_header(&self, #[schemars(extend("x-mcp-header" = "Region"))] region: String) -> String {
        region
    }

    /// Asks for an account.
    #[skill]
    fn test_elicitation(&self, message: String) -> Step<String> {
        FixturesContinuation::account().ask(message)
    }

    /// Asks with a form whose fields have defaults.
    #[skill]
    fn test_elicitation_sep1034_defaults(&self) -> Step<Profile> {
        FixturesContinuation::profile().ask("Who are you?")
    }

    /// Asks with a form that has each kind of choice.
    #[skill]
    fn test_elicitation_sep1330_enums(&self) -> Step<Choices> {
        FixturesContinuation::choices().ask("Which ones?")
    }

    /// Asks for a name.
    #[skill]
    fn test_input_required_result_elicitation(&self) -> Step<String> {
        FixturesContinuation::hello().ask("What is your name?")
    }

    /// Asks for a name after it has reported progress.
    #[skill]
    async fn test_streaming_elicitation(&self, cx: &Context) -> Step<String> {
        cx.progress("About to ask.").await;
        self.test_input_required_result_elicitation()
    }

    /// Asks for a name, and then for a color.
    #[skill]
    fn test_input_required_result_multi_round(&self) -> Step<String> {
        FixturesContinuation::ask_color().ask("What is your name?")
    }

    /// Asks for consent, and keeps some state meanwhile.
    #[skill]
    fn test_input_required_result_request_state(&self) -> Step<String> {
        FixturesContinuation::confirmed("state-ok".into()).ask("Go on?")
    }

    /// Asks for consent, so that there is a state to alter.
    #[skill]
    fn test_input_required_result_tampered_state(&self) -> Step<String> {
        self.test_input_required_result_request_state()
    }

    /// Greets at once.
    #[skill]
    fn greet(&self, name: String) -> String {
        format!("Hello, {name}!")
    }

    /// Returns its label after a wait.
    #[skill]
    fn slow_compute(&self, seconds: u32, label: String) -> Step<String> {
        FixturesContinuation::say(label).after(seconds * SECOND)
    }

    /// Fails with a public error after a wait.
    #[skill]
    fn failing_job(&self) -> Step<()> {
        FixturesContinuation::fail().after(SECOND)
    }

    /// Panics after a wait.
    #[skill]
    fn protocol_error_job(&self) -> Step<()> {
        FixturesContinuation::crash().after(SECOND)
    }

    /// Waits, and then asks whether to delete a file. It deletes nothing.
    #[skill]
    fn confirm_delete(&self, filename: String) -> Step<String> {
        FixturesContinuation::ask_to_delete(filename).after(SECOND)
    }

    /// Asks for a name, and greets after a wait.
    #[skill]
    fn test_tool_with_task(&self) -> Step<String> {
        FixturesContinuation::hello_later().ask("What is your name?")
    }

    #[resume]
    fn account(&self, #[answer] account: Account) -> String {
        format!("{} <{}>", account.username, account.email)
    }

    #[resume]
    fn profile(&self, #[answer] profile: Profile) -> Profile {
        profile
    }

    #[resume]
    fn choices(&self, #[answer] choices: Choices) -> Choices {
        choices
    }

    #[resume]
    fn hello(&self, #[answer] who: Name) -> String {
        self.greet(who.name)
    }

    #[resume]
    fn hello_later(&self, #[answer] who: Name) -> Step<String> {
        FixturesContinuation::say(self.greet(who.name)).after(SECOND)
    }

    #[resume]
    fn ask_color(&self, #[answer] who: Name) -> Step<String> {
        FixturesContinuation::likes(who.name).ask("Which color do you like?")
    }

    #[resume]
    fn likes(&self, name: String, #[answer] liked: Color) -> String {
        format!("{name} likes {}.", liked.color)
    }

    #[resume]
    fn ask_to_delete(&self, filename: String) -> Step<String> {
        FixturesContinuation::confirmed(format!("Deleted {filename}.")).ask(format!("Delete {filename}?"))
    }

    #[resume]
    fn confirmed(&self, outcome: String, #[answer] consent: Consent) -> String {
        if consent.ok { outcome } else { "Nothing was done.".into() }
    }

    #[resume]
    fn say(&self, text: String) -> String {
        text
    }

    #[resume]
    fn fail(&self) -> Result<(), Failure> {
        self.test_error_handling()
    }

    #[resume]
    fn crash(&self) {
        panic!("this job always crashes");
    }
}

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    Server::new(Fixtures).mcp().serve().await
}
