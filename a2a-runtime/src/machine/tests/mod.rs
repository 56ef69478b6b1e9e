//! Each transition, with no store, no tokio and no clock.

mod answers;
mod clean_ups;
mod delegations;
mod desk;
mod model_loop;
mod routes;
mod starts;
mod steps;
mod waits;
mod wakes;
