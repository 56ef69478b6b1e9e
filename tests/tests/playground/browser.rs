//! Serves the agents that the scripts in `tests/playground` drive.

use crate::shapes::{Shapes, UnsteadyModel};
use crate::{mounted_pages, page_of, probe};
use a2a_runtime::client::Connection;
use a2a_runtime::model::ModelLoop;
use a2a_runtime::{Allowance, BearerTokens, Caller, Server};
use a2a_tests::probe::{OPERATE, PEER, tokens};
use a2a_tests::{serve, serve_as_set, serve_router};
use axum::routing::post;
use serde_json::{Value, json};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

fn shapes() -> Server {
    Server::new(Shapes).playground()
}

/// The page of a probe on SQLite, and a URL under which `POST /stop` and `POST /start` control that probe.
async fn restartable(folder: &Path) -> Value {
    let store = format!("sqlite:{}", folder.join("tasks.db").display());
    let (client, handle) = serve_as_set(probe().store_url(&store)).await;
    let (address, running) = (handle.address().await.unwrap(), Arc::new(Mutex::new(handle)));
    let to_stop = running.clone();
    let stop = async move || {
        let handle = to_stop.lock().unwrap().clone();
        handle.shut_down().await;
    };
    let start = async move || {
        let server = probe().store_url(store).listen(address);
        let handle = server.handle();
        tokio::spawn(server.serve());
        assert_eq!(handle.address().await, Some(address));
        *running.lock().unwrap() = handle;
    };
    let control = serve_router(axum::Router::new().route("/stop", post(stop)).route("/start", post(start))).await;
    json!({"page": format!("{}/a2a/playground", client.base), "control": control})
}

async fn purchasing() -> String {
    let supplier = serve(Server::new(supplier::Supplier)).await.0;
    let server = purchasing::host::server(&supplier.base, str::to_owned).await.unwrap();
    tokio::spawn(purchasing::warehouse::ship_orders(server.handle()));
    page_of(server, "/a2a").await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and the Node packages in tests/playground; .ci/playground installs them"]
async fn the_page_works_in_chromium() {
    let admin = BearerTokens::new().with("token-admin", Caller::new("admin").with_scopes(["admin"]));
    let (folder, guarded) = (tempfile::tempdir().unwrap(), || probe().authenticator(tokens()).operators(OPERATE));
    let peer = Connection::discover_later(&serve(probe()).await.0.base).unwrap();
    let daily = Allowance::new(0).per(Duration::from_secs(24 * 60 * 60));
    let pages = json!({
        "probe": page_of(probe().peer(PEER, peer), "/a2a").await,
        "guarded": page_of(guarded(), "/a2a").await,
        "listed": page_of(guarded(), "/a2a").await,
        "shapes": page_of(shapes(), "/a2a").await,
        "extended": page_of(shapes().authenticator(admin), "/a2a").await,
        "metered": page_of(shapes().budget(daily), "/a2a").await,
        "modelled": page_of(shapes().model(ModelLoop::new(UnsteadyModel::default()).retries(0)), "/a2a").await,
        "mounted": mounted_pages().await,
        "restartable": restartable(folder.path()).await,
        "purchasing": purchasing().await,
    });
    let status = tokio::process::Command::new("node")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/playground/all.js"))
        .env("PLAYGROUND_PAGES", pages.to_string())
        .kill_on_drop(true)
        .status()
        .await
        .expect("node is on PATH");
    assert!(status.success(), "the browser tests failed; their report is above");
}
