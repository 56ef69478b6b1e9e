//! The test agents, and a harness that calls them over a socket.

pub mod client;
pub mod faulty;
pub mod ledger;
#[allow(non_camel_case_types)]
pub mod manual;
pub mod mcp;
pub mod postgres;
pub mod probe;
pub mod process;
pub mod relay;

use a2a_runtime::store::MemoryStore;
use a2a_runtime::{Handle, Server};
use client::Client;
use std::time::Duration;

/// Far longer than anything takes, so that it only ends a test that would hang.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Two keys for `A2A_SEAL_KEYS`.
pub const SEAL_KEYS: [&str; 2] =
    ["AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE=", "AgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgI="];

/// Serves on a free port in this process, with a memory store.
pub async fn serve(server: Server) -> (Client, Handle) {
    serve_as_set(server.store(MemoryStore::new())).await
}

/// Serves on a free port in this process, with the store that the server has been given.
pub async fn serve_as_set(server: Server) -> (Client, Handle) {
    let handle = server.handle();
    let serving = tokio::spawn(server.listen("127.0.0.1:0").serve());
    match handle.address().await {
        Some(address) => (Client::new(format!("http://{address}")), handle),
        None => panic!("the server did not start: {:?}", serving.await),
    }
}

/// Serves any router on a free port, and returns its URL.
pub async fn serve_router(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

/// Polls for what has no event to wait on.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check().await {
            return found;
        }
        assert!(tokio::time::Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
