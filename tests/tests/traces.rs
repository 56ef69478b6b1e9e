//! What a host's own subscriber gets: OpenTelemetry spans, and log lines as JSON. A process has only one subscriber.

use a2a_runtime::client::Connection;
use a2a_runtime::store::MemoryStore;
use a2a_runtime::{ManualClock, Server};
use a2a_tests::client::*;
use a2a_tests::probe::{PEER, Probe};
use a2a_tests::{eventually, serve, serve_as_set};
use opentelemetry::trace::{SpanKind, Status, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use serde_json::{Value, json};
use std::sync::LazyLock;
use std::time::Duration;
use tempfile::NamedTempFile;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

static HOST: LazyLock<(InMemorySpanExporter, NamedTempFile)> = LazyLock::new(|| {
    let (exporter, log) = (InMemorySpanExporter::default(), NamedTempFile::new().unwrap());
    let tracer = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build().tracer("test");
    let json = tracing_subscriber::fmt::layer().json().with_writer(std::sync::Mutex::new(log.reopen().unwrap()));
    tracing_subscriber::registry()
        .with(tracing_opentelemetry::layer().with_tracer(tracer))
        .with(json)
        .with(LevelFilter::INFO)
        .init();
    (exporter, log)
});

const CALLERS_SPAN: &str = "00f067aa0ba902b7";

/// A client whose requests belong to the trace with this number.
fn in_trace(client: &Client, number: u8) -> Client {
    client.header("traceparent", &format!("00-{number:032x}-{CALLERS_SPAN}-01"))
}

/// The spans of a trace that have ended.
fn spans_of(number: u8) -> Vec<SpanData> {
    let is_in_trace = |span: &SpanData| span.span_context.trace_id() == u128::from(number).into();
    HOST.0.get_finished_spans().unwrap().into_iter().filter(is_in_trace).collect()
}

async fn span(trace: u8, name: &str) -> SpanData {
    eventually(name, async || spans_of(trace).into_iter().find(|span| span.name == name)).await
}

fn attribute(span: &SpanData, key: &str) -> String {
    span.attributes.iter().find(|attribute| attribute.key.as_str() == key).unwrap().value.to_string()
}

#[tokio::test]
async fn one_trace_spans_a_delegation() {
    LazyLock::force(&HOST);
    let peer = Connection::discover_later(&serve(Server::new(Probe::default())).await.0.base).unwrap();
    let (client, _) = serve(Server::new(Probe::default()).peer(PEER, peer)).await;
    in_trace(&client, 1).send(relay(json!({"skill": "add", "a": 1, "b": 2}))).await;
    span(1, "execute_tool relayed").await;
    let mut chain = vec![span(1, "execute_tool add").await];
    while let last = chain[chain.len() - 1].parent_span_id
        && last.to_string() != CALLERS_SPAN
    {
        chain.push(
            eventually("a parent", async || spans_of(1).into_iter().find(|span| span.span_context.span_id() == last))
                .await,
        );
    }
    let described: Vec<_> = chain.iter().map(|span| (&*span.name, span.span_kind.clone())).collect();
    assert_eq!(
        described,
        [
            ("execute_tool add", SpanKind::Internal),
            ("invoke_agent probe", SpanKind::Server),
            ("invoke_agent peer", SpanKind::Client),
            ("step", SpanKind::Internal),
            ("invoke_agent probe", SpanKind::Server),
        ]
    );
}

#[tokio::test]
async fn later_steps_are_in_the_tasks_trace_after_a_restart_and_link_to_their_own_requests() {
    LazyLock::force(&HOST);
    let (store, clock) = (MemoryStore::new(), ManualClock::new());
    let start = || serve_as_set(Server::new(Probe::default()).store(store.clone()).clock(clock.clone()));
    let (client, handle) = start().await;
    let gate = in_trace(&client, 2).send(skill("wipe", json!({"target": "x"}))).await;
    in_trace(&client, 3).start(skill("later", json!({"ms": 1000}))).await;
    let reserved = in_trace(&client, 4).send(skill("reserve", json!({"then": "ask"}))).await;
    handle.shut_down().await;

    let (client, handle) = start().await;
    in_trace(&client, 5).answer(&gate, "yes").await;
    client.answer(&reserved, "no").await;
    handle.advance(Duration::from_secs(1)).await.unwrap();
    for (trace, name) in [(2, "execute_tool wipe"), (3, "execute_tool later_woke"), (4, "execute_tool reserve_undo")] {
        assert_eq!(
            span(trace, name).await.parent_span_id,
            span(trace, "invoke_agent probe").await.span_context.span_id()
        );
    }
    let (wipe, answer) = (span(2, "execute_tool wipe").await, span(5, "invoke_agent probe").await);
    assert_eq!(
        wipe.links.iter().map(|link| link.span_context.span_id()).collect::<Vec<_>>(),
        [answer.span_context.span_id()]
    );
    assert_eq!(attribute(&wipe, "gen_ai.tool.call.id"), gate.continuation()["effectId"].string());
}

#[tokio::test]
async fn a_step_that_fails_says_so_in_its_span_and_its_log_line_keeps_the_spans_name_apart_from_the_method() {
    LazyLock::force(&HOST);
    let (client, _) = serve(Server::new(Probe::default())).await;
    let task = in_trace(&client, 6).send(skill("fail", json!({"how": "internal"}))).await;
    let failed = span(6, "execute_tool fail").await;
    assert_eq!(
        (attribute(&failed, "error.type"), matches!(failed.status, Status::Error { .. })),
        ("error".into(), true)
    );
    let log = std::fs::read_to_string(HOST.1.path()).unwrap();
    let mut lines =
        log.lines().filter(|line| line.contains(task["id"].string())).map(|line| line.parse::<Value>().unwrap());
    let in_span = lines.next().unwrap()["span"].take();
    assert_eq!([&in_span["name"], &in_span["method"], &in_span["task"]], [&json!("step"), &json!("fail"), &task["id"]]);
    let fields = lines.next().unwrap()["fields"].take();
    assert_eq!(
        [&fields["message"], &fields["code"], &fields["effect"]],
        [&json!("the task failed"), &json!("internal"), &in_span["effect"]]
    );
}

#[tokio::test]
async fn a_traceparent_that_is_not_one_is_ignored() {
    LazyLock::force(&HOST);
    let (client, _) = serve(Server::new(Probe::default())).await;
    assert_eq!(client.header("traceparent", "00-nonsense").send(text("hi")).await.output(), "hi");
}
