//! Sends each config its task's events, in order and at least once.

use super::address::{Allowed, Refused, Resolver, check_literal};
use super::{Subscription, encode};
use crate::agent::{BoxError, causes};
use crate::engine::entry::{Entry, OpenLog};
use crate::engine::log::View;
use crate::engine::record::Record;
use crate::engine::{Engine, Result, store_failed};
use crate::protocol::{Event, StatusUpdate, Task, Timestamp, v0_3};
use crate::store::{Due, Hook};
use backon::{BackoffBuilder, ExponentialBuilder};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;

const AT_ONCE: usize = 256;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a hook that was taken is left alone. Each delivered event renews it.
const LEASE: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(500);
/// Keeps a busy server from looking for due hooks after every commit.
const SHORTEST_POLL: Duration = Duration::from_millis(10);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
struct Courier {
    client: reqwest::Client,
    allowed: Allowed,
}

impl Engine {
    pub(in crate::engine) fn wake_delivery(&self) {
        self.ports.push.iter().for_each(|push| push.wake.notify_one());
    }

    pub(in crate::engine) fn start_delivering(self: &Arc<Self>) -> std::result::Result<(), BoxError> {
        let Some(push) = &self.ports.push else { return Ok(()) };
        // A proxy or a redirect would take the request past the check of its address.
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let client = builder
            .dns_resolver(Resolver(push.allowed.clone()))
            .timeout(REQUEST_TIMEOUT)
            .pool_max_idle_per_host(4)
            .build()?;
        let (courier, wake) = (Courier { client, allowed: push.allowed.clone() }, push.wake.clone());
        self.in_background(|engine| async move {
            let mut deliveries = JoinSet::new();
            while let Some(engine) = engine.upgrade() {
                while deliveries.try_join_next().is_some() {}
                let now = Timestamp::now();
                for hook in engine
                    .store
                    .take_hooks(now, now + LEASE, AT_ONCE - deliveries.len())
                    .await
                    .map_err(store_failed)
                    .unwrap_or_default()
                {
                    let (engine, courier) = (engine.clone(), courier.clone());
                    deliveries.spawn(async move {
                        engine.deliver_some(&courier, hook).await.map(|()| engine.wake_delivery())
                    });
                }
                drop(engine);
                tokio::time::sleep(SHORTEST_POLL).await;
                _ = tokio::time::timeout(POLL, wake.notified()).await;
            }
        });
        Ok(())
    }

    /// Delivers one read of the log, so that a long task does not keep others waiting.
    async fn deliver_some(&self, courier: &Courier, hook: Hook) -> Result<()> {
        let mut done = Subscription::of(&hook)?;
        let Some(record) = self.load(hook.task).await? else { return Ok(()) };
        let save = async |subscription: &Subscription, due| {
            self.store.update_hook(Hook { body: encode(subscription), ..hook.clone() }, due).await.map_err(store_failed)
        };
        let mut log = OpenLog::default();
        self.read_on(&record, &mut done.position.clone(), true, |entry| log.push(&entry)).await?;
        let entries: Vec<_> = log.iter().collect();
        for run in entries.chunk_by(continues) {
            let mut next = Subscription { position: done.position + run.len() as u64, failing: None, ..done.clone() };
            if let Some(body) = self.notification(&record, &mut next, run).await? {
                if let Err(error) = courier.post(&next, body).await {
                    if let Some(delay) = retry_delay(&mut done, &error) {
                        return save(&done, Due::At(Timestamp::now() + delay)).await.map(drop);
                    }
                    // The rest gets one try each, until one arrives.
                    next.failing = done.failing;
                }
                if !save(&next, Due::At(Timestamp::now() + LEASE)).await? {
                    return Ok(());
                }
            }
            done = next;
        }
        let due = if done.position < record.log_length() {
            Due::At(Timestamp::now())
        } else {
            Due::AfterVersion(record.version)
        };
        save(&done, due).await.map(drop)
    }

    /// What to send for a run of entries. In 0.3 that is the task, with each status that it has had.
    async fn notification(
        &self,
        record: &Arc<Record>,
        subscription: &mut Subscription,
        run: &[Entry<'_>],
    ) -> Result<Option<Vec<u8>>> {
        let event = run.iter().filter_map(|entry| subscription.replay.event(record, entry)).reduce(merge);
        Ok(match (&run[0], event, subscription.v0_3) {
            (Entry::Status { .. }, Some(Event::StatusUpdate(StatusUpdate { status, metadata, .. })), true) => {
                Some(encode(&v0_3::task(&Task { status, metadata, ..self.task(record, View::WHOLE).await? })))
            }
            (Entry::Evidence(_), ..) | (.., true) => None,
            (_, event, false) => event.as_ref().map(encode),
        })
    }
}

/// Chunks that have piled up go as one update.
fn continues(entry: &Entry, next: &Entry) -> bool {
    matches!((entry, next), (Entry::Chunk { name, last: false, .. }, Entry::Chunk { name: same, append: true, .. }) if name == same)
}

fn merge(mut first: Event, next: Event) -> Event {
    if let (Event::ArtifactUpdate(first), Event::ArtifactUpdate(next)) = (&mut first, next) {
        first.artifact.parts.extend(next.artifact.parts);
        first.last_chunk = next.last_chunk;
    }
    first
}

/// Notes a failure, and says when to try again, unless the notification is to be dropped.
fn retry_delay(subscription: &mut Subscription, error: &BoxError) -> Option<Duration> {
    let (since, failures) = subscription.failing.get_or_insert((Timestamp::now(), 0));
    let is_refused = std::iter::successors(Some(&**error as &dyn std::error::Error), |error| error.source())
        .any(|error| error.is::<Refused>());
    let backoff = ExponentialBuilder::new().with_min_delay(POLL).with_max_delay(LONGEST_DELAY).without_max_times();
    let delay =
        backoff.build().nth(*failures as usize).filter(|_| !is_refused && Timestamp::now() < *since + GIVE_UP_AFTER);
    *failures += 1;
    let fate = if delay.is_some() { "will be tried again" } else { "is dropped" };
    tracing::warn!(task = subscription.config.task_id, "a push notification failed and {fate}: {}", causes(&**error));
    delay
}

impl Courier {
    async fn post(&self, subscription: &Subscription, body: Vec<u8>) -> std::result::Result<(), BoxError> {
        let (config, media_type) =
            (&subscription.config, if subscription.v0_3 { "application/json" } else { "application/a2a+json" });
        let url = config.url.parse()?;
        check_literal(&url, &self.allowed)?;
        let mut request = self.client.post(url).header(CONTENT_TYPE, media_type).body(body);
        if let Some(token) = &config.token {
            request = request.header("X-A2A-Notification-Token", token);
        }
        if let Some(authentication) = &config.authentication
            && let Some(credentials) = &authentication.credentials
        {
            request = request.header(AUTHORIZATION, format!("{} {credentials}", authentication.scheme));
        }
        // A URL can hold a secret too.
        match request.send().await.map_err(reqwest::Error::without_url)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the receiver answered {status}").into()),
        }
    }
}
