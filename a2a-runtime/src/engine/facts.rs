//! What a step is told of its task.

use super::fault::Fault;
use super::reader::Reader;
use super::state::Engine;
use crate::agent::port::{Facts, lazy};
use crate::protocol::{Message, Metadata};
use crate::store::Uuid;
use crate::task::call::Call;
use crate::task::entry::{Entry, Lane};
use crate::task::log::Log;
use std::sync::Arc;

/// The history is read as bytes, and decoded only if the step asks for it. The facts are boxed, since they are large and
/// pass through several futures.
pub async fn of_step(
    engine: &Engine,
    reader: Reader<'_>,
    call: &Call,
    effect: Uuid,
    extensions: &http::Extensions,
) -> Result<Box<Facts>, Fault> {
    let (record, place) = (reader.record, call.message as usize);
    let log = Arc::new(engine.histories.read(reader).await?);
    let whole_log = log.clone();
    let is_models_call = record.model.is_some() && place == 0;
    Ok(Box::new(Facts {
        task_id: record.id.into(),
        context_id: record.context.clone(),
        effect_id: effect.into(),
        message: lazy(move || history(&log).nth(place).map(read).unwrap_or_default()),
        history: lazy(move || history(&whole_log).map(read).collect()),
        metadata: if is_models_call { metadata_of_loop(reader).await? } else { call.metadata.clone() },
        answered_by: record.answered_by.clone(),
        round: record.counts.drafts + 1,
        previous_draft: if record.counts.drafts > 0 { reader.last_output().await? } else { None },
        extensions: extensions.clone(),
        ..Facts::of(record.owner.clone(), engine.clock.now())
    }))
}

fn history(log: &[Log]) -> impl Iterator<Item = Entry<'_>> {
    log.iter().flat_map(Log::entries).flatten().filter(|entry| entry.history().is_some())
}

/// The log's checksums were right, so this reads what was written.
fn read(entry: Entry) -> Message {
    entry.history().and_then(|message| message.read().ok()).unwrap_or_default()
}

async fn metadata_of_loop(reader: Reader<'_>) -> Result<Metadata, Fault> {
    let mut found = Metadata::new();
    let find = |_, entry: Entry| {
        if let Entry::RequestMetadata(metadata) = entry {
            found = metadata.read()?;
        }
        Ok(())
    };
    reader.scan(Lane::Calls, 0, find).await?;
    Ok(found)
}
