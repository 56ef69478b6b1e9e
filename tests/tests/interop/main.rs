//! The server against the official clients and the specification.
//!
//! The ignored tests need Python, Node or nginx. `.ci/interop` installs those and runs them.

mod card;
mod extended_card;
mod hosting;
mod javascript;
mod mcp;
mod prometheus;
mod properties;
mod proxy;
mod python;
mod python_agents;
mod rest;
mod rust_client;
mod schemas;
mod script;
mod spelling;
mod v0_3;
mod versions;

use a2a_runtime::Server;
use a2a_tests::client::Client;
use a2a_tests::probe::Probe;
use a2a_tests::process::Process;
use serde_json::Value;

fn probe_binary() -> Process {
    Process::new(env!("CARGO_BIN_EXE_probe"))
}

/// The probe in this process, with whatever `set` changes.
async fn probe_with(set: impl FnOnce(Server) -> Server) -> Client {
    a2a_tests::serve(set(Server::new(Probe::default()))).await.0
}

async fn probe() -> Client {
    probe_with(|server| server).await
}

/// An object's keys, sorted.
fn keys(object: &Value) -> Vec<&str> {
    let fields = object.as_object().unwrap_or_else(|| panic!("not an object: {object}"));
    let mut keys: Vec<_> = fields.keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys
}
