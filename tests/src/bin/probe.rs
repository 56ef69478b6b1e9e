//! Serves the probe. It reads `PROBE_EFFECTS`, `PROBE_GATE`, `PROBE_AUTH=1`, `PROBE_PUSH=1`, `PROBE_NO_METRICS=1`,
//! `PROBE_PEER` and `PROBE_PEER_TOKEN`. With the argument `--stdio` it serves MCP there, and does not listen.

use a2a_runtime::client::Connection;
use a2a_runtime::{Push, ServeError, Server};
use a2a_tests::probe::{OPERATE, PEER, Probe, tokens, with_erase_route, with_signal_route};
use metrics_exporter_prometheus::PrometheusBuilder;
use std::time::Duration;

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    let is_on = |name| std::env::var(name).is_ok_and(|value| value == "1");
    let path = |name| std::env::var_os(name).map(Into::into);
    let mut server = Server::new(Probe { effects: path("PROBE_EFFECTS"), gate: path("PROBE_GATE") });
    if is_on("PROBE_AUTH") {
        server = server.authenticator(tokens()).operators(OPERATE);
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
    if std::env::args().any(|argument| argument == "--stdio") {
        return server.serve_stdio().await;
    }
    if !is_on("PROBE_NO_METRICS") {
        server = server.routes(metrics_route());
    }
    with_signal_route(with_erase_route(server)).mcp().serve().await
}

fn metrics_route() -> axum::Router {
    let builder = PrometheusBuilder::new().set_buckets(&[0.001, 0.01, 0.1, 1.0, 10.0]).expect("there are buckets");
    let metrics = builder.install_recorder().expect("no other recorder is installed");
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            upkeep.run_upkeep();
        }
    });
    axum::Router::new().route("/metrics", axum::routing::get(async move || metrics.render()))
}
