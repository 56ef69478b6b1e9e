//! nginx in front of the probe, configured as `docs/deployment.md` shows.

use crate::probe_binary;
use crate::script::in_repository;
use a2a_tests::client::{Client, Events, Json, body, skill, text};
use a2a_tests::eventually;
use a2a_tests::process::Process;
use serde_json::json;
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::{Child, Command};

struct Proxied {
    /// Its base is the public URL.
    client: Client,
    _nginx: Child,
    _probe: Process,
}

fn documented_location(upstream: &str) -> String {
    let page = std::fs::read_to_string(in_repository("docs/deployment.md")).unwrap();
    let block = page.split_once("```nginx\n").unwrap().1.split_once("```").unwrap().0;
    assert!(block.contains("http://127.0.0.1:8080") && !block.contains("proxy_buffering"), "{block}");
    block.replace("http://127.0.0.1:8080", upstream)
}

async fn proxied() -> Proxied {
    proxied_with(|location| location).await
}

async fn proxied_with(change: impl FnOnce(String) -> String) -> Proxied {
    // Bound but not listening, it keeps the port from other tests until nginx has it.
    let reservation = TcpSocket::new_v4().unwrap();
    reservation.set_reuseaddr(true).unwrap();
    reservation.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = reservation.local_addr().unwrap();

    let public_url = format!("http://{address}/shop");
    let mut probe = probe_binary().env("A2A_PUBLIC_URL", &public_url);
    let location = change(documented_location(&probe.start().await.base));
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path {name};"));
    // One process, so that killing it leaves no worker behind.
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {} server {{ listen {address}; {location} }} }}",
        folders.concat()
    );
    std::fs::write(probe.folder.path().join("nginx.conf"), config).unwrap();
    let mut command = Command::new("nginx");
    command.arg("-p").arg(probe.folder.path()).args(["-c", "nginx.conf", "-e", "stderr"]).kill_on_drop(true);
    let mut nginx = command.spawn().expect("nginx is missing; run .ci/interop");
    eventually("nginx to listen", async || {
        assert_eq!(nginx.try_wait().unwrap(), None, "nginx stopped");
        TcpStream::connect(address).await.ok()
    })
    .await;
    Proxied { client: Client::new(public_url), _nginx: nginx, _probe: probe }
}

async fn assert_events_pass(client: &Client) {
    let sleep = || skill("sleep", json!({"ms": 3_600_000}));
    let over_rest = Events::of(client.post("/a2a/rest/message:stream", json!({"message": sleep()})).await);
    for mut events in [client.stream(sleep()).await, over_rest] {
        let task = events.next().await.unwrap()["task"].take();
        assert_eq!(client.get(&task).await.state(), "WORKING");
        while events.frame().await.unwrap() != ": keep-alive" {}
        client.on("CancelTask", &task).await;
        assert_eq!(events.rest().await.last().unwrap()["statusUpdate"].state(), "CANCELED");
    }
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn events_pass_the_proxy_while_the_task_still_works() {
    assert_events_pass(&proxied().await.client).await;
}

/// Here only `X-Accel-Buffering` keeps nginx from waiting for a full buffer.
#[tokio::test]
#[ignore = "needs nginx"]
async fn events_pass_a_proxy_that_speaks_http_1_0() {
    let proxied = proxied_with(|location| location.replace("proxy_http_version 1.1", "proxy_http_version 1.0")).await;
    assert_events_pass(&proxied.client).await;
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn the_urls_of_a_proxied_card_work_with_no_redirect() {
    let proxied = proxied().await;
    let card = proxied.client.card().await;
    let urls: Vec<_> = card["supportedInterfaces"].items().iter().map(|interface| interface["url"].string()).collect();
    let endpoint = format!("{}/a2a", proxied.client.base);
    assert_eq!(urls, [&endpoint, &format!("{endpoint}/rest"), &endpoint]);
    assert_eq!(card["url"], endpoint);

    // The client follows no redirect.
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": text("one")}});
    assert_eq!(body(Client::new(urls[0].into()).post("", call).await).await["result"]["task"].output(), "one");
    let reply = Client::new(urls[1].into()).post("/message:send", json!({"message": text("two")})).await;
    assert_eq!(body(reply).await["task"].output(), "two");
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_body_over_the_default_limit_of_nginx_passes() {
    let proxied = proxied().await;
    let long = "x".repeat(2 << 20);
    assert!(proxied.client.send(text(&long)).await.output() == long);
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn a_foreign_host_is_refused_through_the_proxy() {
    let proxied = proxied().await;
    assert_eq!(proxied.client.header("host", "other.test").fetch("/ping").await.status(), 403);
}
