//! Uses the generated modules as an author does.

#[path = "../../agents/mod.rs"]
mod agents;
mod calls;
mod live_cards;
mod round_trips;
mod strange_cards;

use a2a_runtime::PeerCall;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The call's arguments, which must fit the schema that the card has for their media type.
fn arguments<T, E>(card: &str, call: &PeerCall<T, E>) -> Value {
    let (card, part) = (serde_json::from_str::<Value>(card).unwrap(), &call.message().unwrap().parts[0]);
    let schemas = card["capabilities"]["extensions"][0]["params"]["schemas"].as_array().unwrap();
    let entry = schemas.iter().find(|entry| entry["mediaType"].as_str() == part.media_type.as_deref()).unwrap();
    let data = part.as_data().unwrap();
    jsonschema::validate(&entry["schema"], data).unwrap();
    data.clone()
}

/// The JSON, read as the call's result and written again.
fn returned<T: Serialize + DeserializeOwned, E>(_: &PeerCall<T, E>, json: &Value) -> Value {
    json!(T::deserialize(json).unwrap())
}

/// The JSON, read as the call's error.
fn failed<T, E: DeserializeOwned>(_: &PeerCall<T, E>, json: &Value) -> E {
    E::deserialize(json).unwrap()
}
