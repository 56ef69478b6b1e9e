//! The host's own routes, beside the agent's.

use crate::common::*;
use crate::signals::post_signal;
use a2a_runtime::Limits;
use axum::Router;
use axum::routing::{get, post};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[tokio::test]
async fn they_need_no_token_and_are_under_the_servers_limits_and_guard() {
    let limits = Limits { body_bytes: 100, request_stall: Duration::from_millis(200), ..Limits::default() };
    let (_, client, handle) = with_handle(|server| server.authenticator(tokens()).limits(limits)).await;
    post_signal(&client, "k", "fits").await;
    assert_eq!(client.post("/signals/k", json!("x".repeat(100))).await.status(), 413);
    assert_eq!(client.header("origin", "https://elsewhere.example").post("/signals/k", json!("")).await.status(), 403);
    assert_eq!(client.fetch("/elsewhere").await.status(), 404);

    let address = handle.address().await.unwrap();
    let (mut stalled, mut reply) = (tokio::net::TcpStream::connect(address).await.unwrap(), String::new());
    let head = format!("POST /signals/k HTTP/1.1\r\nHost: {address}\r\nContent-Length: 9\r\n\r\n");
    stalled.write_all(head.as_bytes()).await.unwrap();
    stalled.read_to_string(&mut reply).await.unwrap();
    assert!(reply.starts_with("HTTP/1.1 400"), "{reply}");
}

#[tokio::test]
async fn a_shutdown_lets_their_requests_finish() {
    let (entered, mut has_entered) = tokio::sync::mpsc::unbounded_channel();
    let slow = async move || {
        entered.send(()).unwrap();
        tokio::time::sleep(Duration::from_millis(200)).await;
        "finished"
    };
    let (client, handle) = serve(Server::new(Probe::default()).routes(Router::new().route("/slow", get(slow)))).await;
    let shut_down = async {
        has_entered.recv().await;
        handle.shut_down().await;
    };
    let (reply, ()) = tokio::join!(client.fetch("/slow"), shut_down);
    assert_eq!(reply.text().await.unwrap(), "finished");
}

#[tokio::test]
async fn a_route_that_clashes_stops_the_start_with_its_path() {
    let server =
        Server::new(Probe::default()).store_url("memory").routes(Router::new().route("/a2a", post(async || ())));
    let error = server.router().await.unwrap_err().to_string();
    assert!(error.contains("Server::routes") && error.contains("/a2a"), "{error}");
}
