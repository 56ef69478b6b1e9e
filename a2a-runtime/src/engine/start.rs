//! A message that names no task.

use super::change::{Change, agent_message};
use super::commit::Launched;
use super::reading::choice::{Choice, Rules};
use super::record::{Call, Target};
use super::reply::Replied;
use super::send::{Accepted, Incoming};
use super::{Engine, Result, ids, store_failed, store_is_failing};
use crate::agent::caller::Caller;
use crate::agent::contract::OutputKind;
use crate::protocol::{Event, Failure, Message, TaskState};
use crate::store::Receipt;
use std::sync::Arc;

/// Every commit writes these again, so only so many are kept.
const MOST_OUTPUT_MODES: usize = 32;

impl Engine {
    pub(super) async fn start_task(self: &Arc<Self>, caller: Caller, mut incoming: Box<Incoming>) -> Result<Accepted> {
        let named_context = incoming.message.context_id.clone();
        // Anonymous callers copy ids from examples, so only a context that is theirs alone tells them apart.
        let receipt =
            self.may_list(&caller, named_context.as_deref()).then(|| ids::receipt(caller.key(), &incoming.message));
        if let Some(earlier) = self.started_by(receipt).await? {
            return Ok(earlier);
        }
        let rules = Rules {
            catalog: &self.catalog,
            caller: &caller,
            chooser: self.ports.chooser.as_ref(),
            has_model: self.has_model(),
            limits: &self.limits,
        };
        let choice = rules.choose(&incoming.message)?;
        let mut change =
            Change::first(caller.clone(), named_context.unwrap_or_else(|| ids::issue_context(&self.secret)));
        change.receipt = receipt;
        self.take_preferences(&mut change, &mut incoming).await?;
        let mut _admitted = None;
        match choice {
            Choice::Skill { place, run, .. } if self.catalog.skill_at(place).1.output == OutputKind::Reply => {
                match Box::pin(self.reply(&change.record, place, run, &mut incoming)).await? {
                    Replied::With(parts) => {
                        return Ok(Accepted::Whole(
                            Event::Message(agent_message(&change.record.context, parts)).into(),
                        ));
                    }
                    Replied::Failed(state, failure) => {
                        self.refuse(&mut change, Some(place), incoming.message, state, failure)
                    }
                }
            }
            Choice::Skill { place, arguments, run } => {
                let (skill, callable) = self.catalog.skill_at(place);
                if skill.output.may_pause || skill.approval.is_some() || skill.review || callable.method.cost > 0 {
                    _admitted = self.admit_pausing(&caller).await?;
                }
                let (target, message) = (Target::Skill(skill.id.clone()), change.receive(incoming.message));
                let call = Call { metadata: incoming.metadata, ..Call::new(target, arguments, message) };
                self.open(&mut change, place, call, run);
            }
            Choice::Rejected { place, failure } => {
                self.refuse(&mut change, place, incoming.message, TaskState::Rejected, failure)
            }
            Choice::Model => {
                _admitted = self.admit_pausing(&caller).await?;
                change.receive(incoming.message);
                #[cfg(feature = "model")]
                self.start_loop(&mut change, incoming.metadata);
            }
        }
        let watch = self.hub.watch(change.record.id);
        match self.launch_with(change, &watch, incoming.origin.extensions)?.await? {
            Some(Launched { record, run }) => Ok(Accepted::Task { record, watch, run }),
            None => self.started_by(receipt).await?.ok_or_else(store_is_failing),
        }
    }

    /// Notes how the owner wants to hear of the task.
    pub(super) async fn take_preferences(&self, change: &mut Change, incoming: &mut Incoming) -> Result<()> {
        if !incoming.output_modes.is_empty() {
            let modes = incoming.output_modes.iter().filter(|mode| mode.len() <= self.limits.id_bytes);
            change.record.output_modes = modes.take(MOST_OUTPUT_MODES).cloned().collect();
        }
        #[cfg(feature = "push")]
        if let Some(config) = incoming.push.clone() {
            change.hook = Some(Box::pin(self.hook_with_message(&change.record, config, incoming.origin.v0_3)).await?);
        }
        Ok(())
    }

    /// The task that an earlier copy of a message started.
    async fn started_by(&self, receipt: Option<Receipt>) -> Result<Option<Accepted>> {
        let Some(receipt) = receipt else { return Ok(None) };
        let Some(task) = self.store.find(receipt).await.map_err(store_failed)? else { return Ok(None) };
        let watch = self.hub.watch(task);
        Ok(self.load(task).await?.map(|record| Accepted::Task { record, watch, run: None }))
    }

    fn refuse(&self, change: &mut Change, place: Option<usize>, message: Message, state: TaskState, failure: Failure) {
        change.record.skill = place.map(|place| self.catalog.skill_at(place).0.id.clone());
        change.receive(message);
        change.fail(state, failure);
    }
}
