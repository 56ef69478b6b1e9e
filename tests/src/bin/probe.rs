//! Serves the probe. It reads `PROBE_EFFECTS`, `PROBE_GATE`, `PROBE_AUTH=1`, `PROBE_PUSH=1`, `PROBE_PEER` and
//! `PROBE_PEER_TOKEN`.

use a2a_runtime::client::Connection;
use a2a_runtime::{Push, ServeError, Server};
use a2a_tests::probe::{PEER, Probe, tokens, with_signal_route};

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    let is_on = |name| std::env::var(name).is_ok_and(|value| value == "1");
    let path = |name| std::env::var_os(name).map(Into::into);
    let mut server = Server::new(Probe { effects: path("PROBE_EFFECTS"), gate: path("PROBE_GATE") });
    if is_on("PROBE_AUTH") {
        server = server.authenticator(tokens());
    }
    if is_on("PROBE_PUSH") {
        server = server.push(Push::to(|address| address.is_loopback()));
    }
    if let Ok(url) = std::env::var("PROBE_PEER") {
        let mut peer = Connection::discover_later(&url).expect("PROBE_PEER is a URL");
        if let Ok(token) = std::env::var("PROBE_PEER_TOKEN") {
            peer = peer.with_bearer(&token).expect("PROBE_PEER_TOKEN fits in a header");
        }
        server = server.peer(PEER, peer);
    }
    with_signal_route(server).serve().await
}
