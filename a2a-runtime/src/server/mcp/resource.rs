//! The metadata of RFC 9728, by which a client finds out where to get a token.

use crate::protocol::{ErrorKind, Result};
use crate::server::app::App;
use crate::server::response::json;
use crate::server::rest::plain_error;
use crate::server::settings::MCP_PATH;
use axum::extract::State;
use axum::response::Response;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use http::request::Parts;
use serde_json::{Value, json};
use std::sync::Arc;

pub const PATH: &str = "/.well-known/oauth-protected-resource";

pub async fn handle(State(app): State<Arc<App>>, request: Parts) -> Response {
    metadata(&app, &request).map_or_else(|refusal| plain_error(&refusal), |metadata| json(StatusCode::OK, &metadata))
}

/// It lists no scopes. It is public, and the public card leaves out the skills that need one too.
fn metadata(app: &App, request: &Parts) -> Result<Value> {
    app.guard(request)?;
    let issuer = issuer(app).ok_or_else(|| ErrorKind::MethodNotFound.because("This agent does not use OAuth."))?;
    Ok(json!({
        "resource": app.base_url(request)? + MCP_PATH,
        "resource_name": app.engine.setup.catalog.contract.name,
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
    }))
}

/// Adds the metadata's URL to a refusal's challenge, if it has one.
pub fn point_to_metadata(app: &App, request: &Parts, mut refusal: Response) -> Response {
    if let (Some(challenge), Some(_), Ok(base)) =
        (refusal.headers_mut().get_mut(WWW_AUTHENTICATE), issuer(app), app.base_url(request))
        && let Ok(own) = challenge.to_str()
        && let Ok(longer) = format!("{own}, resource_metadata={:?}", format!("{base}{PATH}{MCP_PATH}")).parse()
    {
        *challenge = longer;
    }
    refusal
}

fn issuer(app: &App) -> Option<&str> {
    app.authenticator.as_ref()?.authorization_server()
}
