//! Runs a skill that answers with a direct message. It has no task, so nothing is stored or streamed.

use crate::agent::definition::Run;
use crate::agent::port::{Facts, lazy};
use crate::engine::body::Body;
use crate::engine::state::Engine;
use crate::machine::Sending;
use crate::machine::step::Ended;
use crate::protocol::{ErrorKind, Result};
use crate::task::record::Record;
use futures_util::FutureExt;
use std::sync::Arc;
use tracing::Instrument;

/// `draft` is the task that a failure would become, and `place` is the skill's in the catalog.
pub async fn run(
    engine: &Arc<Engine>,
    draft: &Record,
    place: usize,
    run: Run,
    sending: &Sending,
    extensions: http::Extensions,
) -> Result<Ended> {
    let (step_place, (skill, callable)) = (engine.steps.admit()?, engine.setup.catalog.skill_at(place));
    let message = Arc::new(sending.message.clone());
    let only = message.clone();
    let facts = Facts {
        context_id: draft.context.clone(),
        effect_id: engine.now().new_id().into(),
        message: lazy(move || Arc::unwrap_or_clone(message)),
        history: lazy(move || vec![Arc::unwrap_or_clone(only)]),
        metadata: sending.metadata.clone(),
        extensions,
        ..Facts::of(draft.owner.clone(), engine.clock.now())
    };
    let span = tracing::info_span!("step", name = skill.id, effect = facts.effect_id);
    let code =
        |context| run(engine.setup.catalog.instance.clone(), context).map(Ended::Method).instrument(span).boxed();
    let mut body = Body::start(engine, Some(facts), callable.method.blocking, code);
    let (limit, watch) =
        (callable.method.timeout.unwrap_or(engine.times.step_timeout), engine.tasks.hub.watch(draft.id));
    let end_or_shutdown = async move {
        let _place = step_place;
        tokio::select! {
            ended = body.run_alone(limit) => Some(ended),
            () = watch.closed() => None,
        }
    };
    let cut_off = || {
        ErrorKind::Interrupted
            .because("The server is shutting down, and cut the skill off. It may have had its effect.")
    };
    engine.work.spawn(end_or_shutdown).await.ok().flatten().ok_or_else(cut_off)
}
