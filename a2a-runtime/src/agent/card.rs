//! The agent card: a contract, with the facts of one deployment laid over it.

use super::caller::Caller;
use super::contract::{Contract, OutputKind, Skill};
use crate::protocol::{MEDIA_TYPE_SCHEMAS, RESENDS, STRUCTURED_INPUT};
use serde_json::{Value, json};

/// Some frameworks cut a tool's description here, and show their model nothing else.
const DESCRIPTION_LIMIT: usize = 1024;
const PLAIN_MODES: [&str; 2] = ["text/plain", "application/json"];

/// The facts of a card that the agent's code does not decide.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Deployment {
    /// The URL of the JSON-RPC endpoint.
    pub endpoint: String,
    /// Whether the card is also for clients of A2A 0.3.
    pub v0_3: bool,
    /// Whether push notifications are on.
    pub push: bool,
    /// How callers authenticate.
    pub security: Option<SecurityScheme>,
    /// Whether a message that is sent again is known. A public server with no authenticator cannot tell whose it
    /// is, and one with a memory store forgets it.
    pub recognizes_resends: bool,
}

impl Default for Deployment {
    fn default() -> Self {
        Self {
            endpoint: "http://127.0.0.1:8080/a2a".into(),
            v0_3: true,
            push: false,
            security: None,
            recognizes_resends: true,
        }
    }
}

/// How callers authenticate, as the card tells them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecurityScheme {
    /// `Authorization: Bearer …` with an opaque token.
    Bearer,
    /// `Authorization: Bearer …` with a JWT.
    Jwt,
    /// A key in the header of this name.
    ApiKey(String),
    /// A bearer token from the OpenID Connect provider with this discovery URL.
    OpenIdConnect(String),
}

impl SecurityScheme {
    /// The scheme's name, its 1.0 shape and its 0.3 shape.
    fn shapes(&self) -> (&'static str, Value, Value) {
        match self {
            Self::Bearer => (
                "bearer",
                json!({"httpAuthSecurityScheme": {"scheme": "Bearer"}}),
                json!({"type": "http", "scheme": "bearer"}),
            ),
            Self::Jwt => (
                "bearer",
                json!({"httpAuthSecurityScheme": {"scheme": "Bearer", "bearerFormat": "JWT"}}),
                json!({"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}),
            ),
            Self::ApiKey(header) => (
                "apiKey",
                json!({"apiKeySecurityScheme": {"location": "header", "name": header}}),
                json!({"type": "apiKey", "in": "header", "name": header}),
            ),
            Self::OpenIdConnect(url) => (
                "openIdConnect",
                json!({"openIdConnectSecurityScheme": {"openIdConnectUrl": url}}),
                json!({"type": "openIdConnect", "openIdConnectUrl": url}),
            ),
        }
    }
}

impl Contract {
    /// The public card, with its keys sorted. Skills that need a scope are left off it.
    pub fn card(&self, deployment: &Deployment) -> Value {
        self.card_for(&Caller::anonymous(), deployment)
    }

    pub(crate) fn card_for(&self, caller: &Caller, deployment: &Deployment) -> Value {
        let skills: Vec<&Skill> = self.skills_for(caller).collect();
        let mut card = json!({
            "name": self.name,
            "description": self.description_with_help(&skills),
            "version": self.version,
            "capabilities": {"streaming": true, "extensions": self.extensions(&skills)},
            "defaultInputModes": PLAIN_MODES,
            "defaultOutputModes": PLAIN_MODES,
            "skills": skills.iter().map(|skill| self.skill_entry(skill)).collect::<Value>(),
        });
        let optional =
            json!({"provider": self.provider, "documentationUrl": self.documentation_url, "iconUrl": self.icon_url});
        extend(&mut card, optional);
        if let Value::Array(extensions) = &mut card["capabilities"]["extensions"] {
            extensions.extend(deployment.recognizes_resends.then(|| resends_extension(&skills, self)));
        }
        deployment.lay_over(&mut card, self.has_extended_card(deployment));
        card.sort_all_objects();
        card
    }

    pub(crate) fn skills_for(&self, caller: &Caller) -> impl Iterator<Item = &Skill> {
        self.skills.iter().filter(|skill| skill.scope.as_ref().is_none_or(|scope| caller.has_scope(scope)))
    }

    /// The skills that a model may call for this caller. It has no files to give, a direct message is no result that it
    /// could be given, and its turns are stored with their arguments.
    pub(crate) fn tools_for(&self, caller: &Caller) -> impl Iterator<Item = &Skill> {
        let needs_no_file = |skill: &&Skill| skill.files.iter().all(|file| file.least == 0);
        let can_be_a_tool = |skill: &&Skill| skill.output.kind != OutputKind::Reply && !skill.transient;
        self.skills_for(caller).filter(can_be_a_tool).filter(needs_no_file)
    }

    pub(crate) fn has_extended_card(&self, deployment: &Deployment) -> bool {
        deployment.security.is_some() && self.skills.iter().any(|skill| skill.scope.is_some())
    }

    fn output_mode(&self, skill: &Skill) -> Option<String> {
        (skill.output.kind == OutputKind::Json).then(|| self.media_type(&skill.id, "output"))
    }

    fn skill_entry(&self, skill: &Skill) -> Value {
        let plain = || PLAIN_MODES.map(String::from);
        let files = skill.accepts.iter().filter(|accepted| !PLAIN_MODES.contains(&accepted.as_str())).cloned();
        let any_file = (skill.output.kind == OutputKind::Files).then(|| "*/*".into());
        let mut entry = json!({
            "id": skill.id,
            "name": skill.name,
            "description": skill.description,
            "tags": skill.tags,
            "inputModes": std::iter::once(self.media_type(&skill.id, "input")).chain(plain()).chain(files).collect::<Value>(),
            "outputModes": self.output_mode(skill).or(any_file).into_iter().chain(plain()).collect::<Value>(),
        });
        if !skill.examples.is_empty() {
            entry["examples"] = json!(skill.examples);
        }
        entry
    }

    fn extensions(&self, skills: &[&Skill]) -> Value {
        let (mut schemas, mut modes) = (Vec::new(), Vec::new());
        for skill in skills {
            let output = skill.output.schema.as_ref().filter(|_| skill.output.kind == OutputKind::Json);
            for (role, schema) in [("input", Some(&skill.input)), ("output", output), ("error", skill.errors.as_ref())]
            {
                schemas.extend(
                    schema.map(|schema| json!({"mediaType": self.media_type(&skill.id, role), "schema": schema})),
                );
            }
            let mut mode = json!({"skillId": skill.id, "canonicalInputMode": self.media_type(&skill.id, "input")});
            extend(&mut mode, json!({"canonicalOutputMode": self.output_mode(skill)}));
            let files = Some(&skill.files).filter(|files| !files.is_empty());
            let returns_files = (skill.output.kind == OutputKind::Files).then_some(true);
            extend(
                &mut mode,
                json!({"files": files, "returnsFiles": returns_files, "transient": skill.transient.then_some(true)}),
            );
            modes.push(mode);
        }
        json!([
            {
                "uri": MEDIA_TYPE_SCHEMAS,
                "description": "The JSON Schema of each skill's arguments, result and errors.",
                "required": false,
                "params": {"schemas": schemas, "skills": modes},
            },
            {
                "uri": STRUCTURED_INPUT,
                "description": "A paused task publishes the JSON Schema of its answer.",
                "required": false,
                "params": {"jsonschema_draft": "2020-12"},
            },
        ])
    }

    fn description_with_help(&self, skills: &[&Skill]) -> String {
        let own = match (self.description.as_str(), skills) {
            ("", [only]) => &only.description,
            ("", _) => &self.name,
            (description, _) => description,
        };
        let mut help = String::new();
        if skills.iter().any(|skill| skill.review) {
            help += "\n\nA draft waits for your review: answer \"accept\", or say what to change.";
        }
        if !self.takes_plain_text() && !skills.is_empty() {
            let room = DESCRIPTION_LIMIT - own.chars().count().min(DESCRIPTION_LIMIT / 2) - help.len() - 2;
            help = format!("{help}\n\n{}", calling_help(skills, room));
        }
        if help.is_empty() { own.into() } else { shortened(own, DESCRIPTION_LIMIT - help.chars().count()) + &help }
    }
}

/// A skill that gives a direct reply stores nothing by which to know its message again. One that the card does not show
/// goes unnamed.
fn resends_extension(shown: &[&Skill], contract: &Contract) -> Value {
    let replies = contract.skills.iter().filter(|skill| skill.output.kind == OutputKind::Reply);
    let except: Vec<_> = replies.map(|skill| if shown.contains(&skill) { &*skill.id } else { "*" }).collect();
    json!({
        "uri": RESENDS,
        "description": "A message that is sent again under the same UUID gives the first one's task, and runs nothing twice.",
        "required": false,
        "params": {"except": except},
    })
}

/// How to call these skills in text, in at most `room` characters.
pub(crate) fn calling_help(skills: &[&Skill], room: usize) -> String {
    const MORE: &str = " and more in the card's skills.";
    let mut help =
        r#"To call a skill, send the JSON {"skill": "<id>", "<argument>": <value>, …} as text. Skills:"#.to_owned();
    for (index, skill) in skills.iter().enumerate() {
        let is_last = index + 1 == skills.len();
        let entry = format!(" {}{}", skill.signature(), if is_last { "." } else { "," });
        if help.chars().count() + entry.chars().count() + if is_last { 0 } else { MORE.len() } > room {
            return help + MORE;
        }
        help += &entry;
    }
    help
}

/// At most `limit` characters of `text`, marked if cut.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    match text.chars().nth(limit) {
        None => text.into(),
        Some(_) => text.chars().take(limit - 1).chain(['…']).collect(),
    }
}

impl Deployment {
    fn lay_over(&self, card: &mut Value, extended: bool) {
        let interface =
            |url: &str, binding, version| json!({"url": url, "protocolBinding": binding, "protocolVersion": version});
        let rest = format!("{}/rest", self.endpoint.trim_end_matches('/'));
        let mut interfaces = vec![interface(&self.endpoint, "JSONRPC", "1.0"), interface(&rest, "HTTP+JSON", "1.0")];
        extend(&mut card["capabilities"], json!({"pushNotifications": self.push, "extendedAgentCard": extended}));
        if self.v0_3 {
            interfaces.push(interface(&self.endpoint, "JSONRPC", "0.3"));
            extend(card, json!({"url": self.endpoint, "protocolVersion": "0.3.0", "preferredTransport": "JSONRPC"}));
            extend(card, json!({"supportsAuthenticatedExtendedCard": extended.then_some(true)}));
        }
        card["supportedInterfaces"] = interfaces.into();
        if let Some((name, mut scheme, old_shape)) = self.security.as_ref().map(SecurityScheme::shapes) {
            if self.v0_3 {
                extend(&mut scheme, old_shape);
                card["security"] = json!([{name: []}]);
            }
            extend(
                card,
                json!({"securitySchemes": {name: scheme}, "securityRequirements": [{"schemes": {name: {"list": []}}}]}),
            );
        }
    }
}

/// Adds the fields that are not `null`.
fn extend(object: &mut Value, fields: Value) {
    if let (Value::Object(object), Value::Object(fields)) = (object, fields) {
        object.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
    }
}
