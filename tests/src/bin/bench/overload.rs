//! The server's peak memory while one caller asks too much of it, and whether another is still served.

use crate::report::Sample;
use crate::{SQLITE, probe};
use a2a_tests::client::{Client, Json, skill, text};
use futures_util::future::join_all;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The calls of one load, which are all made at once.
struct Load {
    method: &'static str,
    params: Value,
    calls: usize,
    /// Whether the replies are read. If not, their connections stay open to the end.
    reads: bool,
}

async fn bulk(client: &Client, mebibytes: u32) -> Value {
    let message = skill("bulk", json!({"mebibytes": mebibytes}));
    let task = client.start(message).await;
    let is_working = async || client.result("ListTasks", json!({"pageSize": 1})).await["tasks"][0].state() == "WORKING";
    a2a_tests::eventually("the task to end", async || (!is_working().await).then_some(())).await;
    task["id"].clone()
}

async fn reading(client: &Client, mebibytes: u32, calls: usize, reads: bool) -> Load {
    Load { method: "GetTask", params: json!({"id": bulk(client, mebibytes).await}), calls, reads }
}

fn sending(message: Value, calls: usize) -> Load {
    Load { method: "SendMessage", params: json!({"message": message.with("messageId", "@id")}), calls, reads: true }
}

pub async fn peaks() {
    println!(
        "| One caller's load | Peak, MiB | Its calls by status | Another caller's slowest echo, ms |\n|---|--:|---|--:|"
    );
    measure("100 reads of a 10 MiB task, with the replies left unread", async |a| reading(a, 10, 100, false).await)
        .await;
    measure("50 reads of a 120 MiB task", async |a| reading(a, 120, 50, true).await).await;
    measure("10 reads of a task with the largest artifact, 256 MiB", async |a| reading(a, 256, 10, true).await).await;
    measure("200 echoes of 15 MiB", async |_| sending(text(&"x".repeat(15 << 20)), 200)).await;
    let objects = || json!({"objects": vec![json!({"a": 1}); 240_000]});
    measure("50 echoes with 240,000 objects in their metadata", async |_| {
        sending(text("x").with("metadata", objects()), 50)
    })
    .await;
    measure("20 steps that ask for 100 referenced tasks of 10 MiB", async |a| {
        let mut ids = Vec::new();
        for _ in 0..100 {
            ids.push(bulk(a, 10).await);
        }
        sending(skill("recall", json!({})).with("referenceTaskIds", ids), 20)
    })
    .await;
    waiting_calls().await;
    println!();
}

async fn measure(name: &str, prepare: impl AsyncFnOnce(&Client) -> Load) {
    let mut server = probe(SQLITE).env("PROBE_AUTH", 1);
    let Load { method, params, calls, reads } = prepare(&server.start().await.caller("a")).await;
    let client = server.restart().await;
    let (a, b) = (client.caller("a"), client.caller("b"));
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let requests: Vec<_> = (0..calls).map(|index| request.replacen("@id", &index.to_string(), 1)).collect();
    let call = async |request: String| {
        let post = a.request(reqwest::Method::POST, "/a2a").header("content-type", "application/json");
        // A refusal can close the connection before all of the body is sent.
        let mut response = post.body(request).send().await.ok()?;
        while reads && response.chunk().await.unwrap().is_some() {}
        Some(response)
    };
    let (words, mut latencies) = ("x".repeat(1 << 20), Sample::default());
    let keep_calling = async {
        loop {
            let start = Instant::now();
            assert!(b.send(text(&words)).await.output() == words);
            latencies.0.push(start.elapsed().as_secs_f64() * 1000.0);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let responses = tokio::select! {
        responses = join_all(requests.into_iter().map(call)) => responses,
        never = keep_calling => never,
    };
    let mut statuses = BTreeMap::<_, usize>::new();
    for response in &responses {
        *statuses
            .entry(response.as_ref().map_or("closed".into(), |response| response.status().as_u16().to_string()))
            .or_default() += 1;
    }
    let statuses: Vec<_> = statuses.iter().map(|(status, count)| format!("{status}: {count}")).collect();
    println!(
        "| {name} | {} | {} | {:.0} |",
        server.memory("VmHWM") >> 20,
        statuses.join(", "),
        latencies.quantile(1.0)
    );
}

/// These come one after another, so that none is refused, and all stay open.
async fn waiting_calls() {
    const CALLS: usize = 100;
    let mut server = probe(SQLITE).env("PROBE_AUTH", 1);
    let (client, metadata) = (server.start().await.caller("a"), json!({"file": "x".repeat(15 << 20)}));
    let mut open = tokio::task::JoinSet::new();
    for made in 1..=CALLS {
        let params = json!({"message": skill("later", json!({"ms": 3_600_000})), "metadata": metadata});
        let caller = client.clone();
        open.spawn(async move { caller.call("SendMessage", params).await });
        let waits = async || {
            let page = client.result("ListTasks", json!({"pageSize": 1, "historyLength": 0})).await;
            (page["totalSize"] == made && page["tasks"][0].wait().is_object()).then_some(())
        };
        a2a_tests::eventually("the wait", waits).await;
    }
    assert!(open.try_join_next().is_none());
    let peak = server.memory("VmHWM") >> 20;
    println!("| {CALLS} calls with 15 MiB of metadata, which stay open through a wait | {peak} | open: {CALLS} | |");
}
