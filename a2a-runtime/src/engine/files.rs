//! Gives a task's stored calls their files back.

use super::fault::Fault;
use super::reader::Reader;
use super::state::Engine;
use crate::task::files;
use crate::task::record::Record;
use std::sync::Arc;

/// The caller has reserved the memory for them. If one is damaged, the record comes back as it is: its calls cannot run
/// then, but the task can still be denied or canceled, and expires.
pub async fn with_files(engine: &Engine, record: Arc<Record>) -> Result<Arc<Record>, Fault> {
    if record.phase.calls().all(|call| call.files.is_empty()) {
        return Ok(record);
    }
    let (reader, mut whole) = (Reader { store: &*engine.tasks.store, record: &record }, Record::clone(&record));
    for call in whole.phase.calls_mut() {
        for place in std::mem::take(&mut call.files) {
            match reader.file(place.position).await {
                Err(Fault::Damaged(_)) => return Ok(record),
                raw => files::put_back(call, &place, raw?),
            }
        }
    }
    Ok(whole.into())
}
