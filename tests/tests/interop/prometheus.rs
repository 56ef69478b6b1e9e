//! A real Prometheus scrapes the example `purchasing`.

use a2a_runtime::Server;
use a2a_tests::client::{Client, Json, body, message};
use a2a_tests::{eventually, serve};
use serde_json::json;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn prometheus_scrapes_purchasing() {
    let (supplier, _) = serve(Server::new(supplier::Supplier)).await;
    let (client, _) =
        serve(purchasing::host::server(&supplier.base, |party| format!("token-{party}")).await.unwrap()).await;
    let request = json!({"data": {"skill": "purchase", "request": {"item": "A desk", "cents": 5}}});
    let purchase = || message(json!([request, {"raw": "JVBERg==", "mediaType": "application/pdf"}]));
    let clerk = client.caller("clerk");
    let (_waiting, denied) = (clerk.send(purchase()).await, clerk.send(purchase()).await);
    client.caller("manager").answer(&denied, "no").await;

    let folder = tempfile::tempdir().unwrap();
    let target = client.base.trim_start_matches("http://");
    let job = json!({"job_name": "purchasing", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]});
    std::fs::write(folder.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let mut command = Command::new("prometheus");
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]);
    command.current_dir(&folder).stderr(Stdio::piped()).kill_on_drop(true);
    let mut process = command.spawn().expect("Prometheus is missing; run .ci/interop");
    let mut log = BufReader::new(process.stderr.take().unwrap()).lines();
    let prometheus = loop {
        let line = log.next_line().await.unwrap().expect("Prometheus stopped");
        if let Some((_, address)) =
            line.split_once("msg=\"Listening on\"").and_then(|(_, rest)| rest.split_once("address="))
        {
            break Client::new(format!("http://{}", address.trim()));
        }
    };
    for query in [
        "a2a_tasks_waiting{agent='Purchasing',kind='approval'}",
        "a2a_calls_total{skill='purchase',outcome='rejected'}",
        "a2a_step_duration_seconds_count{method='release',outcome='ok'}",
    ] {
        eventually(query, async || {
            let response = Some(prometheus.fetch(&format!("/api/v1/query?query={query}")).await)
                .filter(|it| it.status() == 200)?;
            (body(response).await["data"]["result"].items().first()?["value"][1] == "1").then_some(())
        })
        .await;
    }
}
