//! `SendMessage` and `SendStreamingMessage`.

use super::accept::{Accepted, Intake, Origin, Sent};
use super::checks::{check_message, check_tenant, push_is_off};
use super::events::{Events, Purpose};
use super::task::show;
use crate::engine::fault::Fault;
use crate::engine::memory::Reservation;
use crate::engine::state::Engine;
use crate::machine::access::Actor;
use crate::machine::receipt::Receipt;
use crate::machine::{Sending, transient};
use crate::protocol::{Error, PushConfig, Result, SendRequest, TaskState};
use crate::task::footprint;
use crate::task::snapshot::View;
use std::sync::Arc;

pub fn send<'a>(
    engine: &'a Arc<Engine>,
    origin: Origin,
    memory: &'a mut Reservation,
    request: SendRequest,
) -> impl Future<Output = Result<Sent>> {
    // Checked and boxed at once, so that the future does not hold the request twice.
    let intake = intake(engine, origin, request);
    async move {
        let mut intake = intake?;
        let (mut record, watch) = match intake.accept(memory).await? {
            Accepted::Answered(sent) => return Ok(sent),
            Accepted::Task { record, watch, .. } => (record.for_followers(), watch),
        };
        let (id, view, waits) = (record.id, intake.view, intake.waits);
        // A wait can last for weeks, and the host may have other pauses to answer.
        let returns_at_a_wait = matches!(intake.actor, Actor::Host) || intake.follower.is_some();
        drop(intake);
        while waits && (record.running().is_some() || (record.state == TaskState::Working && !returns_at_a_wait)) {
            // Waking the task takes memory from the same share.
            memory.shrink(0);
            record = watch.after(record.version).await.map_err(|fault| fault.interrupting(id))?;
        }
        memory.grow_patiently(footprint::of_snapshot(&record, view)).await.map_err(|fault| fault.interrupting(id))?;
        let task = show(engine, &record, view).await.map_err(|fault| fault.interrupting(id))?;
        Ok(Sent::Task { task: task.into() })
    }
}

pub async fn send_streaming(
    engine: &Arc<Engine>,
    origin: Origin,
    memory: &mut Reservation,
    request: SendRequest,
) -> Result<Events> {
    let mut intake = intake(engine, origin, request)?;
    let hold = engine.quotas.admit_stream(&intake.actor, &engine.setup.limits)?;
    intake.waits = false;
    match intake.accept(memory).await? {
        Accepted::Answered(sent) => Ok(Events::only(sent.into_event()?, std::mem::take(memory))),
        Accepted::Task { record, watch, began_step } => {
            let (id, purpose, memory) = (record.id, Purpose::Send { began_step }, std::mem::take(memory));
            let events = Events::open(engine, record, watch, purpose, intake.view, hold, memory).await;
            events.map_err(|fault| fault.interrupting(id))
        }
    }
}

fn intake(engine: &Arc<Engine>, origin: Origin, request: SendRequest) -> Result<Box<Intake<'_>>> {
    let SendRequest { tenant, message, configuration, metadata } = request;
    let Origin { actor, extensions, structured_input, losses, v0_3, follower, shows_evidence } = origin;
    let view = View::with_history("configuration.historyLength", configuration.history_length)?;
    check_tenant(tenant.as_ref())?;
    let mut message = message.ok_or_else(|| Error::invalid("message", "is required"))?;
    check_message(&engine.setup.limits, &message)?;
    transient::hide_earlier_calls(&engine.setup, &mut message);
    let push = configuration.task_push_notification_config.filter(|config| *config != PushConfig::default());
    if push.is_some() && !engine.pushes() {
        return Err(push_is_off());
    }
    if engine.work.is_closed() {
        return Err(Fault::ShuttingDown.into());
    }
    Ok(Box::new(Intake {
        receipt: Receipt::of(&engine.setup, &actor, &message),
        sending: Sending {
            message,
            metadata,
            output_modes: configuration.accepted_output_modes,
            structured_input,
            losses,
        },
        push: push.map(|config| (config, v0_3)),
        waits: !configuration.return_immediately,
        first_met: None,
        follower,
        engine,
        actor,
        extensions,
        view: View { evidence: shows_evidence, ..view },
    }))
}
