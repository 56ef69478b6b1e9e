//! What the server counts and times, through the `metrics` facade. Every label's value is the agent's or the runtime's own.

use foldhash::fast::FixedState;
use metrics::{Counter, Histogram, Label, counter, gauge, histogram};
use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::time::Duration;

pub struct Metrics {
    agent: Label,
    requests: Timed,
    calls: Timed,
    steps: Timed,
    store: Timed,
}

/// A counter and a histogram with the same labels.
struct Timed {
    counter: &'static str,
    histogram: &'static str,
    /// Asking the recorder each time would allocate all the labels. This hash table only grows, so it needs no lock.
    known: Box<[Chain; 64]>,
}

type Chain = OnceLock<Box<Series>>;

struct Series {
    /// Those of its labels.
    values: Vec<String>,
    counter: Counter,
    histogram: Histogram,
    next: Chain,
}

impl Timed {
    fn new(counter: &'static str, histogram: &'static str, what: &'static str) -> Self {
        metrics::describe_counter!(counter, what);
        metrics::describe_histogram!(histogram, metrics::Unit::Seconds, what);
        Self { counter, histogram, known: Box::new([const { Chain::new() }; _]) }
    }

    fn record(&self, agent: &Label, keys: &[&'static str], values: &[&str], duration: Duration) {
        let mut chain = &self.known[FixedState::default().hash_one(values) as usize % self.known.len()];
        loop {
            let series = chain.get_or_init(|| self.register(agent, keys, values));
            if series.values == values {
                series.counter.increment(1);
                return series.histogram.record(duration);
            }
            chain = &series.next;
        }
    }

    fn register(&self, agent: &Label, keys: &[&'static str], values: &[&str]) -> Box<Series> {
        let values: Vec<_> = values.iter().copied().map(String::from).collect();
        let labels = keys.iter().zip(&values).map(|(key, value)| Label::new(*key, value.clone()));
        let labels: Vec<_> = labels.chain([agent.clone()]).collect();
        let (counter, histogram) = (counter!(self.counter, labels.clone()), histogram!(self.histogram, labels));
        Box::new(Series { values, counter, histogram, next: Chain::new() })
    }
}

impl Metrics {
    pub fn new(agent: &str) -> Self {
        metrics::describe_counter!("a2a_refusals_total", "Requests that were refused.");
        metrics::describe_histogram!(
            "a2a_timer_lateness_seconds",
            metrics::Unit::Seconds,
            "How late timers and deadlines went off."
        );
        metrics::describe_gauge!("a2a_tasks_waiting", "The tasks in the store that are paused or wait.");
        metrics::describe_gauge!(
            "a2a_push_backlog",
            "The push notification configs in the store that have events to deliver."
        );
        metrics::describe_gauge!(
            "a2a_clean_ups_owed",
            "The abandoned calls in the store that have clean-ups still to run."
        );
        Self {
            agent: Label::new("agent", agent.to_owned()),
            requests: Timed::new(
                "a2a_requests_total",
                "a2a_request_duration_seconds",
                "Requests, until their reply or stream began.",
            ),
            calls: Timed::new(
                "a2a_calls_total",
                "a2a_call_duration_seconds",
                "Calls of skills, from their first message to their end.",
            ),
            steps: Timed::new("a2a_steps_total", "a2a_step_duration_seconds", "Runs of methods, and turns of a model."),
            store: Timed::new(
                "a2a_store_operations_total",
                "a2a_store_duration_seconds",
                "Reads and writes of tasks in the store.",
            ),
        }
    }

    pub fn request(&self, operation: &'static str, outcome: &'static str, duration: Duration) {
        self.requests.record(&self.agent, &["operation", "outcome"], &[operation, outcome], duration);
    }

    pub fn refusal(&self, reason: &'static str) {
        counter!("a2a_refusals_total", vec![Label::new("reason", reason), self.agent.clone()]).increment(1);
    }

    pub(super) fn call(&self, skill: Option<&str>, outcome: &'static str, duration: Duration) {
        self.calls.record(&self.agent, &["skill", "outcome"], &[skill.unwrap_or_default(), outcome], duration);
    }

    pub(super) fn step(&self, skill: Option<&str>, method: &str, outcome: &'static str, duration: Duration) {
        let values = [skill.unwrap_or_default(), method, outcome];
        self.steps.record(&self.agent, &["skill", "method", "outcome"], &values, duration);
    }

    pub(super) fn store(&self, operation: &'static str, is_ok: bool, duration: Duration) {
        let outcome = if is_ok { "ok" } else { "error" };
        self.store.record(&self.agent, &["operation", "outcome"], &[operation, outcome], duration);
    }

    pub(super) fn timer(&self, lateness: Duration) {
        histogram!("a2a_timer_lateness_seconds", vec![self.agent.clone()]).record(lateness);
    }

    pub(super) fn set_waiting(&self, kind: String, tasks: usize) {
        gauge!("a2a_tasks_waiting", vec![Label::new("kind", kind), self.agent.clone()]).set(tasks as f64);
    }

    pub(super) fn set_owed(&self, pushes: usize, clean_ups: usize) {
        gauge!("a2a_push_backlog", vec![self.agent.clone()]).set(pushes as f64);
        gauge!("a2a_clean_ups_owed", vec![self.agent.clone()]).set(clean_ups as f64);
    }
}
