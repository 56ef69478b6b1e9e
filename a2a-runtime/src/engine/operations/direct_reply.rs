//! Runs a skill that answers with a direct message. It has no task, so nothing is stored or streamed.

use crate::agent::definition::Run;
use crate::agent::port::{Facts, lazy};
use crate::agent::step::Ending;
use crate::engine::body::Body;
use crate::engine::state::Engine;
use crate::engine::step_span;
use crate::machine::Sending;
use crate::machine::step::Ended;
use crate::protocol::{ErrorKind, Result, Stage};
use crate::task::record::Record;
use futures_util::FutureExt;
use std::sync::Arc;
use std::time::Instant;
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
    let (step_place, (skill, callable)) = (engine.steps.admit(&draft.owner)?, engine.setup.catalog.skill_at(place));
    let message = Arc::new(sending.message.clone());
    let (only, effect, began) = (message.clone(), engine.now().new_id(), Instant::now());
    let facts = Facts {
        context_id: draft.context.clone(),
        effect_id: effect.into(),
        message: lazy(move || Arc::unwrap_or_clone(message)),
        history: lazy(move || vec![Arc::unwrap_or_clone(only)]),
        metadata: sending.metadata.clone(),
        extensions,
        ..Facts::of(draft.owner.clone(), engine.clock.now())
    };
    let span = step_span::new(engine, draft, &skill.id, Stage::Run, effect);
    let code = |context| {
        run(engine.setup.catalog.instance.clone(), context).map(Ended::Method).instrument(span.clone()).boxed()
    };
    let mut body = Body::start(engine, Some(facts.into()), callable.method.blocking, code);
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
    let ended = engine.work.spawn(end_or_shutdown).await.ok().flatten();
    step_span::end(engine, &span, (Some(&skill.id), &skill.id), step_span::outcome(ended.as_ref()), began);
    // A call that fails becomes a task, and is counted with that.
    if let Some(Ended::Method(Ending::Reply(_))) = ended {
        engine.metrics().call(Some(&skill.id), "completed", began.elapsed());
    }
    ended.ok_or_else(cut_off)
}
