//! The files that a build script writes.

use crate::{Error, SecurityScheme, files};
use a2a_runtime::Agent;
use a2a_runtime::contract::{Contract, Deployment, Takes};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const SCHEMA_SUFFIXES: [&str; 4] = [".input.json", ".output.json", ".error.json", ".answer.json"];

/// Writes `agent-card.json`, `contract.json` and a `schemas` folder to `OUT_DIR`. See [`Builder`] for choices.
///
/// The agent is compiled into the build script, so Cargo runs the script again after each edit to it.
pub fn generate<A: Agent>() -> Result<(), Error> {
    Builder::new().generate::<A>()
}

/// Chooses where the files go, and what the card says of its deployment.
///
/// ```no_run
/// use a2a_build::{Builder, SecurityScheme};
///
/// # fn write<Shop: a2a_runtime::Agent>() -> Result<(), a2a_build::Error> {
/// Builder::new()
///     .out_dir("generated")
///     .public_url("https://shop.example.com")
///     .security(SecurityScheme::Jwt)
///     .generate::<Shop>()
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "nothing is written until `generate` is called"]
pub struct Builder {
    out_dir: Option<PathBuf>,
    public_url: Option<String>,
    path: Option<String>,
    deployment: Deployment,
}

impl Builder {
    /// The choices of [`generate`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes to this folder in place of `OUT_DIR`. In a build script, a relative one starts at the package's root.
    pub fn out_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.out_dir = Some(folder.into());
        self
    }

    /// The base of the card's URLs, as in `A2A_PUBLIC_URL`. `http://127.0.0.1:8080` by default.
    pub fn public_url(mut self, url: impl Into<String>) -> Self {
        self.public_url = Some(url.into());
        self
    }

    /// The JSON-RPC endpoint under that URL, as in `A2A_PATH`. `/a2a` by default.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// How callers authenticate.
    pub fn security(mut self, scheme: SecurityScheme) -> Self {
        self.deployment.security = Some(scheme);
        self
    }

    /// Whether the server sends push notifications. It is off by default.
    pub fn push(mut self, sends: bool) -> Self {
        self.deployment.push = sends;
        self
    }

    /// Whether the card is also for clients of A2A 0.3. It is on by default.
    pub fn v0_3(mut self, serves: bool) -> Self {
        self.deployment.v0_3 = serves;
        self
    }

    /// Writes the files, and removes the schemas of methods that are gone.
    pub fn generate<A: Agent>(mut self) -> Result<(), Error> {
        self.deployment.endpoint = self.endpoint()?;
        self.deployment.recognizes_resends = self.deployment.security.is_some() || self.public_url.is_none();
        let folder = self.out_dir.or_else(|| std::env::var_os("OUT_DIR").map(PathBuf::from)).ok_or_else(|| {
            Error("OUT_DIR is not set: call this from build.rs, or choose a folder with `Builder::out_dir`.".into())
        })?;
        let contract = A::contract();
        write_schemas(&folder.join("schemas"), &schemas(&contract)?)?;
        files::write(&folder.join("agent-card.json"), contract.card(&self.deployment))?;
        files::write(&folder.join("contract.json"), json!(contract))
    }

    fn endpoint(&self) -> Result<String, Error> {
        let base = self.public_url.as_deref().unwrap_or("http://127.0.0.1:8080").trim();
        let rest = base.strip_prefix("https://").or_else(|| base.strip_prefix("http://")).unwrap_or_default();
        let host = rest.split('/').next().unwrap_or_default();
        if host.is_empty() || host.contains('@') || rest.contains(['?', '#', ' ']) {
            return Err(Error(format!(
                "The public URL is {base:?}, but must be an http or https URL with no user and no query."
            )));
        }
        let path = self.path.as_deref().unwrap_or("a2a").trim().trim_matches('/');
        Ok(format!("{}/{path}", base.trim_end_matches('/')))
    }
}

/// Each schema by the name of its file.
fn schemas(contract: &Contract) -> Result<BTreeMap<String, &Value>, Error> {
    let [input, output, error, answer] = SCHEMA_SUFFIXES;
    let of_skills = contract.skills.iter().flat_map(|skill| {
        [(input, Some(&skill.input)), (output, skill.output.schema.as_ref()), (error, skill.errors.as_ref())]
            .into_iter()
            .filter_map(|(suffix, schema)| Some((&skill.id, suffix, schema?)))
    });
    let answered = contract.resume_points.iter().filter(|point| point.takes == Takes::Answer);
    let of_answers = answered.map(|point| (&point.name, answer, &point.answer));
    let mut schemas = BTreeMap::new();
    for (method, suffix, schema) in of_skills.chain(of_answers) {
        if schemas.insert(format!("{method}{suffix}"), schema).is_some() {
            return Err(Error(format!("Two methods of the agent `{}` are both called `{method}`.", contract.name)));
        }
    }
    Ok(schemas)
}

fn write_schemas(folder: &Path, schemas: &BTreeMap<String, &Value>) -> Result<(), Error> {
    fs::create_dir_all(folder).map_err(files::cannot("write", folder))?;
    for entry in fs::read_dir(folder).map_err(files::cannot("read", folder))? {
        let name = entry.map_err(files::cannot("read", folder))?.file_name().to_string_lossy().into_owned();
        if SCHEMA_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) && !schemas.contains_key(&name) {
            let stale = folder.join(name);
            fs::remove_file(&stale).map_err(files::cannot("remove", &stale))?;
        }
    }
    schemas.iter().try_for_each(|(name, schema)| files::write(&folder.join(name), (*schema).clone()))
}
