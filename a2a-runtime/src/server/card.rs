//! Serving the card, and checking it against a built one.

use super::app::App;
use super::request::{Version, stated_version};
use super::{ServeError, rest};
use crate::agent::card::Deployment;
use crate::agent::contract::Contract;
use crate::protocol::RESENDS;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, VARY};
use http::request::Parts;
use serde_json::Value;
use std::sync::Arc;

/// What [`Deployment`] decides, and so may differ from the built card.
const DEPLOYMENT_FIELDS: [&str; 10] = [
    "/capabilities/extendedAgentCard",
    "/capabilities/pushNotifications",
    "/preferredTransport",
    "/protocolVersion",
    "/security",
    "/securityRequirements",
    "/securitySchemes",
    "/supportedInterfaces",
    "/supportsAuthenticatedExtendedCard",
    "/url",
];

pub async fn handle(State(app): State<Arc<App>>, request: Parts) -> Response {
    let is_pure = stated_version(&request, true).is_ok_and(|version| version == Some(Version::V1));
    let card = match app.guard(&request).and_then(|()| app.deployment(&request, !is_pure)) {
        Ok(deployment) => app.cards.get(&app.engine.setup.catalog.contract, deployment),
        Err(error) => return rest::plain_error(&error),
    };
    let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok());
    let is_cached = match header(IF_NONE_MATCH) {
        Some(tags) => tags.split(',').any(|tag| ["*", &card.etag].contains(&tag.trim().trim_start_matches("W/"))),
        None => header(IF_MODIFIED_SINCE) == Some(&app.cards.modified),
    };
    let caching = [
        (ETAG, card.etag.as_str()),
        (LAST_MODIFIED, &app.cards.modified),
        (CACHE_CONTROL, "max-age=300"),
        (VARY, "A2A-Version"),
    ];
    if is_cached {
        (StatusCode::NOT_MODIFIED, caching).into_response()
    } else {
        (caching, [(CONTENT_TYPE, "application/json")], card.body.clone()).into_response()
    }
}

pub fn check(built: &str, contract: &Contract) -> Result<(), ServeError> {
    let built: Value = serde_json::from_str(built)
        .map_err(|error| ServeError::new(format!("The built card is not JSON: {error}.")).caused_by(error))?;
    let mut extensions = built["capabilities"]["extensions"].as_array().into_iter().flatten();
    let deployment = Deployment {
        recognizes_resends: extensions.any(|extension| extension["uri"] == RESENDS),
        ..Deployment::default()
    };
    match first_difference(&built, &contract.card(&deployment), "") {
        Some(path) => Err(ServeError::new(format!(
            "The built card differs from the agent's own at `{path}`, so build it again from this agent."
        ))),
        None => Ok(()),
    }
}

fn first_difference(built: &Value, own: &Value, path: &str) -> Option<String> {
    match (built, own) {
        _ if built == own || DEPLOYMENT_FIELDS.contains(&path) => None,
        (Value::Object(a), Value::Object(b)) => {
            a.keys().chain(b.keys()).find_map(|key| first_difference(&built[key], &own[key], &format!("{path}/{key}")))
        }
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len()))
            .find_map(|index| first_difference(&built[index], &own[index], &format!("{path}/{index}"))),
        _ => Some(path.into()),
    }
}
