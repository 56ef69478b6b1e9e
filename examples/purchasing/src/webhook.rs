//! The route by which the supplier says that an order has shipped.

use crate::{Shipment, shipped};
use a2a_runtime::protocol::ErrorKind;
use a2a_runtime::{BearerTokens, Handle};
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::post;
use axum::{Json, Router};
use subtle::ConstantTimeEq;

/// `POST /shipments/<order>`, for whoever has this bearer token. A blank one lets nobody in.
pub fn routes(handle: Handle, token: String) -> Router {
    let ship = async move |request: Parts, Path(order): Path<String>, Json(shipment): Json<Shipment>| {
        let is_right = |sent: &str| !sent.is_empty() && bool::from(sent.as_bytes().ct_eq(token.trim().as_bytes()));
        if !BearerTokens::token_of(&request).is_ok_and(is_right) {
            return StatusCode::UNAUTHORIZED;
        }
        // A supplier that sends its webhook twice gets the same answer twice.
        match handle.signal(shipped(&order), shipment).await {
            Ok(_) => StatusCode::NO_CONTENT,
            Err(error) if [ErrorKind::InvalidParams, ErrorKind::TooLarge].contains(&error.kind) => {
                StatusCode::BAD_REQUEST
            }
            Err(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    };
    Router::new().route("/shipments/{order}", post(ship))
}
