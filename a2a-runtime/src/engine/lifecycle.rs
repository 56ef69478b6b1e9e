//! Starting and stopping an engine.

use super::happening::Happening;
use super::memory::Memory;
use super::metrics::Metrics;
use super::quota::Quotas;
use super::repository::Repository;
use super::state::{Engine, Options, Times};
use super::steps::Steps;
use super::{retention, sweep};
use crate::agent::BoxError;
use crate::input::catalog::Catalog;
use crate::machine::Setup;
use crate::seal::{self, Ring, SealKeys, SealedStore};
use crate::store::{Identity, Store};
use crate::upgrade;
use std::sync::Arc;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Claims, upgrades and seals the store, settles what a crash left behind, and starts the background work.
pub async fn start(
    catalog: Catalog,
    store: Box<dyn Store>,
    mut options: Options,
    times: Times,
    happenings: broadcast::Sender<Happening>,
) -> Result<Arc<Engine>, BoxError> {
    let (secret, ring) = match open(&*store, &catalog.contract.name, options.seal_keys.as_ref()).await {
        Ok(opened) => opened,
        Err(error) => {
            store.close().await;
            return Err(error);
        }
    };
    let is_sealed = ring.is_some();
    let store = match options.seal_keys.take().zip(ring) {
        Some((keys, ring)) => Box::new(SealedStore::new(store, keys, ring)),
        None => store,
    };
    #[cfg(feature = "model")]
    let model = options
        .model
        .as_ref()
        .map(|model| crate::machine::ModelTerms { max_turns: model.max_turns, turn_cost: model.turn_cost });
    #[cfg(not(feature = "model"))]
    let model = None;
    #[cfg(feature = "push")]
    let pushes = options.push.is_some();
    #[cfg(not(feature = "push"))]
    let pushes = false;
    let Options { limits, clock, is_public, operators, chooser, budget, peers, .. } = options;
    let metrics = Metrics::new(&catalog.contract.name);
    let engine = Arc::new(Engine {
        steps: Steps::new(limits.running_steps),
        memory: Memory::new(&limits),
        setup: Setup {
            catalog,
            limits,
            pause_ttl: times.pause_ttl,
            has_budget: budget.is_some(),
            model,
            chooser,
            peers: peers.keys().cloned().collect(),
            secret,
            is_public,
            operators,
        },
        tasks: Repository::new(store, metrics, happenings, pushes),
        quotas: Quotas::default(),
        histories: Default::default(),
        stranded: Default::default(),
        owed_in_hand: Default::default(),
        last_readiness: None.into(),
        // The last run may have been killed between a purge and its scrub.
        owes_scrub: true.into(),
        work: TaskTracker::new(),
        stopping: CancellationToken::new(),
        #[cfg(feature = "model")]
        model: options.model,
        is_sealed,
        times,
        clock,
        budget,
        peers,
    });
    sweep::start(&engine).await?;
    retention::start(&engine);
    #[cfg(feature = "push")]
    if let Some(push) = &options.push {
        super::delivery::start(&engine, push)?;
    }
    Ok(engine)
}

/// Returns the store's secret, and its keys if it is sealed.
async fn open(store: &dyn Store, name: &str, keys: Option<&SealKeys>) -> Result<([u8; 32], Option<Ring>), BoxError> {
    let candidate = Identity { agent: name.into(), secret: rand::random() };
    let Identity { agent, secret } = store.claim(candidate.clone()).await?;
    if agent != name {
        let remedy = format!(
            "set A2A_STORE to a store of its own or, if it was renamed, write `#[a2a_agent(name = {agent:?})]`"
        );
        return Err(format!("it belongs to the agent `{agent}`, so {remedy}").into());
    }
    upgrade::to_current_format(store, &secret).await?;
    let is_new = secret == candidate.secret;
    let ring = seal::prepare(store, keys, is_new).await?;
    let (age, sealed) = (if is_new { "a new" } else { "the" }, if ring.is_some() { " sealed" } else { "" });
    tracing::info!("{agent} keeps its tasks in {age}{sealed} store at {}", store.location());
    Ok((secret, ring))
}

/// Takes no more work, lets steps finish for the grace period, then stops the rest and ends all streams.
pub async fn shut_down(engine: &Engine) {
    engine.work.close();
    engine.stopping.cancel();
    if tokio::time::timeout(engine.times.shutdown_grace, engine.work.wait()).await.is_err() {
        tracing::warn!("stopping {} steps that did not finish in time", engine.steps.running());
    }
    engine.tasks.hub.close();
    engine.work.wait().await;
}
