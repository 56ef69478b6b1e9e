//! The route by which the supplier says that an order has shipped.

use crate::fulfilment::{Shipment, shipped};
use a2a_runtime::protocol::ErrorKind;
use a2a_runtime::{BearerTokens, Handle};
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::post;
use axum::{Json, Router};
use subtle::ConstantTimeEq;

/// `POST /shipments/<order>`, for whoever has this bearer token. A blank one lets nobody in.
pub fn routes(handle: Handle, token: String) -> Router {
    let ship = async move |Path(order): Path<String>, Json(shipment): Json<Shipment>| {
        // A supplier that sends its webhook twice gets the same answer twice.
        match handle.signal(shipped(&order), shipment).await {
            Ok(_) => StatusCode::NO_CONTENT,
            Err(error) if [ErrorKind::InvalidParams, ErrorKind::TooLarge].contains(&error.kind) => {
                StatusCode::BAD_REQUEST
            }
            Err(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    };
    // As a layer, so that no stranger's body is read.
    Router::new().route("/shipments/{order}", post(ship)).route_layer(from_fn_with_state(token, check_sender))
}

async fn check_sender(State(token): State<String>, request: Request, next: Next) -> Result<Response, StatusCode> {
    let (request, body) = request.into_parts();
    let is_right = |sent: &str| !sent.is_empty() && bool::from(sent.as_bytes().ct_eq(token.trim().as_bytes()));
    if !BearerTokens::token_of(&request).is_ok_and(is_right) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    Ok(next.run(Request::from_parts(request, body)).await)
}
