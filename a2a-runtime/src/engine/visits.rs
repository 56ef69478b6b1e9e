//! Makes a visit: calls the peers of all legs of a delegation that are due, at once.

use super::memory::Reservation;
use super::state::Engine;
use crate::machine::visit::{Report, TOO_LARGE_TOGETHER};
use crate::protocol::{Event, Timestamp};
use crate::task::call::Call;
use crate::task::delegation::Leg;
use crate::task::footprint;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

/// Each leg that is due, with its place and what came of it. Also says whether `memory` has grown to hold the replies.
pub async fn make<'a>(
    engine: &Engine,
    call: &'a Call,
    due: Timestamp,
    memory: &mut Reservation,
) -> (Vec<(usize, &'a Leg, Report)>, bool) {
    let mut visits = FuturesUnordered::new();
    for (place, leg) in call.delegation.iter().flat_map(|delegation| &delegation.legs).enumerate() {
        if leg.visit_at().is_some_and(|time| time <= due) {
            visits.push(async move { (place, leg, visit(engine, leg, &call.answer[place]).await) });
        }
    }
    let (mut visited, mut kept, mut has_room, for_call) = (Vec::new(), 0, true, memory.bytes());
    while let Some((place, leg, mut report)) = visits.next().await {
        let bytes = keep_what_is_needed(&mut report);
        let is_past_limit = bytes > 0 && kept > engine.setup.limits.history_bytes;
        let is_reserved =
            bytes == 0 || (!is_past_limit && memory.try_grow(for_call + footprint::of_call(kept + bytes)).is_ok());
        if !is_reserved && !leg.has_message() {
            // A later poll fetches it again.
            report = Report::NoNews;
        } else if is_past_limit {
            report = Report::Unreadable(TOO_LARGE_TOGETHER.into());
        } else {
            // The reply to a message may be the only copy of its result, so it is kept even with no room.
            (kept, has_room) = (kept + bytes, has_room && is_reserved);
        }
        visited.push((place, leg, report));
    }
    visited.sort_by_key(|(place, ..)| *place);
    (visited, has_room)
}

async fn visit(engine: &Engine, leg: &Leg, slot: &serde_json::Value) -> Report {
    let Some(peer) = engine.peers.get(&leg.peer) else { return Report::NoNews };
    let visit = peer.visit(leg, slot);
    #[cfg(feature = "otel")]
    let visit = tracing::Instrument::instrument(visit, crate::otel::peer_span(&leg.peer));
    visit.await
}

/// Drops what a task that is still at work has made so far. Returns about how many bytes are left.
fn keep_what_is_needed(report: &mut Report) -> u64 {
    let Report::Reply { reply, .. } = report else { return 0 };
    match &mut **reply {
        Event::Task(task) if !task.status.state.is_terminal() && !task.status.state.is_paused() => {
            (task.artifacts, task.history, task.status.message, task.metadata) = Default::default();
            0
        }
        Event::Task(task) => {
            let messages = task.history.iter().chain(&task.status.message).flat_map(|message| &message.parts);
            messages.chain(task.artifacts.iter().flat_map(|artifact| &artifact.parts)).map(|part| part.size()).sum()
        }
        Event::Message(message) => message.parts.iter().map(|part| part.size()).sum(),
        _ => 0,
    }
}
