//! What a client takes from an agent's card.

use super::interface::{Binding, Interface};
use crate::agent::schema::list;
use crate::protocol::{Message, RESENDS};
use reqwest::Url;
use serde_json::Value;
use std::time::Instant;
use uuid::Uuid;

pub struct Card {
    pub json: Value,
    pub read_at: Instant,
    interfaces: Vec<Interface>,
}

/// Where the card of the agent at this URL may be, the likeliest first. `true` marks the place that all agents of its
/// host share, if the URL names a path there.
pub fn places(url: &Url) -> Vec<(Url, bool)> {
    if url.path().ends_with(".json") {
        return vec![(url.clone(), false)];
    }
    let place = |base: &str, file: &str| {
        let mut place = url.clone();
        place.set_path(&format!("{base}/.well-known/{file}"));
        place
    };
    let base = url.path().trim_end_matches('/');
    let own = ["agent-card.json", "agent.json"].map(|file| (place(base, file), false));
    own.into_iter().chain((!base.is_empty()).then(|| (place("", "agent-card.json"), true))).collect()
}

impl Card {
    pub fn new(json: Value) -> Self {
        Self { interfaces: interfaces(&json), json, read_at: Instant::now() }
    }

    /// The interface to use: one on a trusted origin if there is any, then one of 1.0, then the one that the card prefers.
    pub fn interface(&self, is_trusted: impl Fn(&Url) -> bool) -> Option<&Interface> {
        self.interfaces.iter().min_by_key(|interface| (!is_trusted(&interface.url), interface.binding == Binding::Old))
    }

    /// Whether it takes requests at this URL's path, or under it.
    pub fn serves(&self, url: &Url) -> bool {
        let is_under = |own: &Url| {
            own.path()
                .strip_prefix(url.path().trim_end_matches('/'))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.interfaces.iter().any(|interface| is_under(&interface.url))
    }

    pub fn streams(&self) -> bool {
        self.json["capabilities"]["streaming"] == true
    }

    /// Whether the agent says that it would know this message again.
    pub fn recognizes(&self, message: &Message) -> bool {
        let extensions = list(&self.json["capabilities"]["extensions"]);
        let Some(resends) = extensions.iter().find(|extension| extension["uri"] == RESENDS) else { return false };
        let named = message.metadata.get("skill").and_then(Value::as_str).map(str::trim);
        let is_shown = |id| list(&self.json["skills"]).iter().any(|skill| skill["id"] == id);
        // A message that names no skill in this way could reach any.
        let may_reach = |except: &Value| match (named.filter(|id| is_shown(*id)), except.as_str()) {
            (Some(named), Some(except)) => named == except,
            _ => true,
        };
        message.task_id.is_some()
            || (Uuid::try_parse(&message.message_id).is_ok()
                && !list(&resends["params"]["except"]).iter().any(may_reach))
    }
}

/// Those that this client speaks.
fn interfaces(json: &Value) -> Vec<Interface> {
    let text = |value: &'_ Value| value.as_str().unwrap_or_default().trim().to_ascii_uppercase();
    let interface = |entry: &Value, binding: &Value, version: &str| {
        let binding = match (text(binding).as_str(), version) {
            ("JSONRPC" | "", version) if version.starts_with("0.3") => Binding::Old,
            ("JSONRPC", version) if version.starts_with("1.") => Binding::JsonRpc,
            ("HTTP+JSON", version) if version.starts_with("1.") => Binding::Rest,
            _ => return None,
        };
        let url = Url::parse(entry["url"].as_str()?).ok().filter(is_plain_http)?;
        Some(Interface { url, binding, tenant: entry["tenant"].as_str().filter(|id| !id.is_empty()).map(Into::into) })
    };
    let listed = list(&json["supportedInterfaces"]).iter();
    let listed = listed.map(|entry| interface(entry, &entry["protocolBinding"], &text(&entry["protocolVersion"])));
    let old = list(&json["additionalInterfaces"]).iter().map(|entry| interface(entry, &entry["transport"], "0.3"));
    listed.chain([interface(json, &json["preferredTransport"], "0.3")]).chain(old).flatten().collect()
}

/// An http or https URL with no user in it.
pub fn is_plain_http(url: &Url) -> bool {
    ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none()
}

/// Whether a card at `named` may send requests without credentials to another origin. Only TLS shows that the other is a
/// public service, and not whatever listens at some address of the caller's own network.
pub fn may_lead(named: &Url, to: &Url) -> bool {
    let is_loopback = |url: &Url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
    };
    to.scheme() == "https" || (is_loopback(named) && is_loopback(to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_leads_elsewhere_only_over_tls_or_within_loopback() {
        let leads = |from, to| may_lead(&Url::parse(from).unwrap(), &Url::parse(to).unwrap());
        assert!(
            leads("https://cards.example", "https://agent.example") && leads("http://[::1]:1", "http://localhost:2")
        );
        assert!(!leads("https://cards.example", "http://127.0.0.1") && !leads("http://localhost", "http://192.0.2.1"));
    }
}
