//! Joins the runtime's spans to OpenTelemetry traces, through the host's `tracing-opentelemetry` layer.
//!
//! A task keeps the context of the request that began it, and all of its steps belong to that trace. Names and attributes
//! follow OpenTelemetry's conventions for agents. No attribute holds a message or a context's id.

use http::HeaderMap;
use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TraceContextExt};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use std::collections::HashMap;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADERS: [&str; 2] = ["traceparent", "tracestate"];
/// W3C Trace Context asks for at least this much to be passed on. Each commit writes it again, so more is dropped.
const LONGEST_STATE: usize = 512;

/// A `traceparent` and a `tracestate`.
pub type TraceHeaders = (String, String);

/// The context of the current span, if that is part of a trace.
pub fn current() -> Option<TraceHeaders> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut headers);
    let [parent, state] = HEADERS.map(|name| headers.remove(name));
    Some((parent?, state.filter(|state| state.len() <= LONGEST_STATE).unwrap_or_default()))
}

fn context_of(values: [Option<&str>; 2]) -> Option<Context> {
    let headers = HEADERS.into_iter().zip(values).filter_map(|(name, value)| Some((name.into(), value?.into())));
    let context = TraceContextPropagator::new()
        .extract_with_context(&Context::new(), &headers.collect::<HashMap<String, String>>());
    Some(context).filter(|context| context.span().span_context().is_valid())
}

/// Sets the parent of a span that has not been entered. That fails only if the host has no layer, or filters the span out.
fn set_parent(span: &Span, parent: Context) {
    _ = span.set_parent(parent);
}

fn name(span: &Span, operation: &'static str, target: &str) {
    span.set_attribute("gen_ai.operation.name", operation);
    span.context().span().update_name(format!("{operation} {target}"));
}

/// The span of a request that sends a message.
pub fn request_span(headers: &HeaderMap, agent: &str) -> Span {
    let span = tracing::info_span!("request", otel.kind = "server");
    if let Some(parent) = context_of(HEADERS.map(|name| headers.get(name)?.to_str().ok())) {
        set_parent(&span, parent);
    }
    span.set_attribute("gen_ai.agent.name", agent.to_owned());
    name(&span, "invoke_agent", agent);
    span
}

/// Puts a step in its task's trace. If it runs for a later request, such as an answer, it gets a link to that.
pub fn join_trace(span: &Span, trace: Option<&TraceHeaders>) {
    if let Some(parent) = trace.and_then(|(parent, state)| context_of([Some(parent), Some(state)])) {
        let request = Span::current().context().span().span_context().clone();
        if request.is_valid() && request.span_id() != parent.span().span_context().span_id() {
            span.add_link(request);
        }
        set_parent(span, parent);
    }
}

/// For the step of an author's method. The runtime's own steps, such as a charge, keep their plain name.
pub fn describe_method(span: &Span, agent: &str, method: &str, effect: &str) {
    span.set_attribute("gen_ai.agent.name", agent.to_owned());
    span.set_attribute("gen_ai.tool.name", method.to_owned());
    span.set_attribute("gen_ai.tool.call.id", effect.to_owned());
    name(span, "execute_tool", method);
}

/// The span of one exchange with a peer.
pub fn peer_span(peer: &str) -> Span {
    let span = tracing::info_span!("peer", otel.kind = "client");
    span.set_attribute("gen_ai.agent.name", peer.to_owned());
    name(&span, "invoke_agent", peer);
    span
}

pub fn note_error(span: &Span, kind: &'static str) {
    span.set_attribute("error.type", kind);
    span.set_status(Status::error(kind));
}

/// Adds the current trace to a request's headers, unless those name a trace already.
#[cfg(feature = "client")]
pub fn passed_on(mut headers: HeaderMap) -> HeaderMap {
    if let Some((parent, state)) = current().filter(|_| !headers.contains_key(HEADERS[0])) {
        let given = HEADERS.into_iter().zip([parent, state]).filter(|(_, value)| !value.is_empty());
        headers.extend(
            given.filter_map(|(name, value)| Some((http::HeaderName::from_static(name), value.try_into().ok()?))),
        );
    }
    headers
}
