//! Makes a visit: calls the peers of all legs of a delegation that are due, at once.

use super::state::Engine;
use crate::machine::visit::Report;
use crate::protocol::Timestamp;
use crate::task::call::Call;
use crate::task::delegation::Leg;
use futures_util::future::join_all;

/// Each leg that is due, with its place and what came of it.
pub async fn make<'a>(engine: &Engine, call: &'a Call, due: Timestamp) -> Vec<(usize, &'a Leg, Report)> {
    let legs = call.delegation.iter().flat_map(|delegation| &delegation.legs).enumerate();
    let legs: Vec<_> = legs.filter(|(_, leg)| leg.visit_at().is_some_and(|time| time <= due)).collect();
    let mut visits = Vec::new();
    for (place, leg) in legs {
        visits.push(async move {
            let Some(peer) = engine.peers.get(&leg.peer) else { return (place, leg, Report::NoNews) };
            let visit = peer.visit(leg, &call.answer[place]);
            #[cfg(feature = "otel")]
            let visit = tracing::Instrument::instrument(visit, crate::otel::peer_span(&leg.peer));
            (place, leg, visit.await)
        });
    }
    join_all(visits).await
}
