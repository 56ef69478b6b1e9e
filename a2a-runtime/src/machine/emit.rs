//! A running step emits something.

use super::clean_up::register;
use super::output::count_artifact_bytes;
use super::{Setup, Transition};
use crate::agent::port::Emission;
use crate::protocol::json::{self, check_keys, check_object};
use crate::protocol::{Failure, Part};
use crate::task::call::Call;
use crate::task::entry::{Entry, Json};
use crate::task::spans::OUTPUT;

/// Adds what the step of this call has emitted. If that cannot be kept, it fails the task and returns `false`.
#[must_use]
pub fn emitted(setup: &Setup, next: &mut Transition, call: &Call, emissions: Vec<Emission>) -> bool {
    let added = emissions.into_iter().try_for_each(|emission| add(setup, next, call, emission));
    added.map_err(|failure| next.change.fail_step(failure)).is_ok()
}

fn add(setup: &Setup, next: &mut Transition, running: &Call, emission: Emission) -> Result<(), Failure> {
    let size = emission.size();
    let (name, part, append, last) = match emission {
        Emission::CleanUp { call, repeats } => return register(setup, next, running, (call, repeats)),
        Emission::DropCleanUps => {
            next.change.drop_clean_ups();
            return Ok(());
        }
        Emission::Progress(text) => {
            let counted = next.change.record.counts.artifact_bytes;
            count_artifact_bytes(setup, &mut next.change, size)?;
            // In a long row of steps it only takes the place of the last one.
            if next.change.is_in_long_row() {
                next.change.record.counts.artifact_bytes = counted;
            }
            next.change.report_progress(&next.change.message(vec![Part::text(text)]));
            return Ok(());
        }
        Emission::Preview { text, append } => (OUTPUT.into(), Part::text(text), append, false),
        Emission::Chunk { name, part, append, last } => (name, part, append, last),
    };
    count_artifact_bytes(setup, &mut next.change, size)?;
    part.as_data()
        .map_or(Ok(()), check_keys)
        .and(check_object(&part.metadata))
        .map_err(|cause| next.internal(cause))?;
    next.change.push(Entry::Chunk { name: &name, part: Json(&json::to_text(&part)), append, last });
    Ok(())
}
