//! Serves the probe. It reads `PROBE_EFFECTS`, `PROBE_GATE`, `PROBE_AUTH=1` and `PROBE_PUSH=1`.

use a2a_runtime::{Push, ServeError, Server};
use a2a_tests::probe::{Probe, tokens, with_signal_route};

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
    with_signal_route(server).serve().await
}
