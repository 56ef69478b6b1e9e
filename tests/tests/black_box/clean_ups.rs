//! What runs when a skill's call ends with no result.

use crate::common::*;
use crate::crashes::effects_reach;
use a2a_runtime::Happening;
use a2a_runtime::store::{Edit, ItemKind, MemoryStore};
use a2a_tests::faulty::{Fault, FaultyStore};
use std::sync::{Arc, Mutex};
use tokio::sync::Semaphore;

pub fn reserve(then: &str) -> Value {
    skill("reserve", json!({"then": then}))
}

#[derive(Clone)]
struct Hotel {
    /// What has happened, and under which effect id.
    diary: Arc<Mutex<Vec<(String, String)>>>,
    /// The step of `stubborn` ends, and the clean-up of room 0 works, only while this is closed.
    gate: Arc<Semaphore>,
}

#[derive(Debug, thiserror::Error, SkillError)]
enum Trouble {
    #[error("There is no such room.")]
    NoRoom,
    #[error("The desk is down.")]
    #[skill_error(internal)]
    Down,
}

#[a2a_agent]
impl Hotel {
    /// Holds rooms, and asks whether to keep them.
    #[skill]
    async fn hold(&self, cx: &Context, rooms: Vec<u8>) -> Result<Step<()>, BoxError> {
        for room in rooms {
            cx.on_abandon(HotelContinuation::release(room)).await?;
        }
        Ok(HotelContinuation::confirmed().ask("Book them?"))
    }

    #[resume]
    async fn confirmed(&self, cx: &Context, #[answer] _granted: Approval) -> Result<Step<()>, BoxError> {
        cx.drop_clean_ups().await?;
        Ok(HotelContinuation::paid().ask("Pay now?"))
    }

    #[resume]
    fn paid(&self, #[answer] _granted: Approval) {}

    /// Holds its thread whether or not it is told to stop.
    #[skill]
    fn stubborn(&self, cx: &Context) -> Result<(), BoxError> {
        let runtime = tokio::runtime::Handle::current();
        let register = || {
            std::thread::scope(|scope| {
                scope.spawn(|| runtime.block_on(cx.on_abandon(HotelContinuation::release(1))).is_ok()).join().unwrap()
            })
        };
        self.note(cx, format!("registered {}", register()));
        while !self.gate.is_closed() {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.note(cx, format!("registered {}", register()));
        Ok(())
    }

    /// Reaches its time limit, and fails when it is tried again.
    #[skill(idempotent, retry_for = "1s", timeout = "300ms")]
    async fn slow(&self, cx: &Context) -> Result<(), BoxError> {
        cx.on_abandon(HotelContinuation::release(1)).await?;
        std::future::pending().await
    }

    /// Has no task.
    #[skill]
    async fn chat(&self, cx: &Context) -> Reply {
        Reply::new(cx.on_abandon(HotelContinuation::release(1)).await.unwrap_err().message)
    }

    #[resume]
    async fn release(&self, cx: &Context, room: u8) -> Result<(), Trouble> {
        let abandoned = cx.abandoned().unwrap();
        self.note(cx, format!("release {room} {:?}", abandoned.why));
        self.diary.lock().unwrap().last_mut().unwrap().1 += &format!(" for {}", abandoned.effect_id);
        match room {
            0 if !self.gate.is_closed() => Err(Trouble::Down),
            13 => Err(Trouble::NoRoom),
            _ => Ok(()),
        }
    }

    fn note(&self, cx: &Context, what: String) {
        self.diary.lock().unwrap().push((what, cx.effect_id().into()));
    }

    fn notes(&self) -> Vec<String> {
        self.diary.lock().unwrap().iter().map(|(what, _)| what.clone()).collect()
    }
}

async fn hotel(set_up: impl FnOnce(Server) -> Server) -> (Hotel, Client, Handle) {
    let hotel = Hotel { diary: Arc::default(), gate: Arc::new(Semaphore::new(0)) };
    let (client, handle) = serve(set_up(Server::new(hotel.clone()).clock(ManualClock::new()).pause_ttl(HOUR))).await;
    (hotel, client, handle)
}

fn hold(rooms: &[u8]) -> Value {
    skill("hold", json!({"rooms": rooms}))
}

#[tokio::test]
async fn they_run_last_first_each_under_its_own_effect_id_and_leave_the_task_as_it_ended() {
    let (hotel, client, handle) = hotel(|server| server).await;
    let task = client.send(hold(&[1, 2, 2])).await;
    let denied = client.answer(&task, "no").await;
    handle.idle().await.unwrap();
    assert_eq!(hotel.notes(), ["release 2 Denied", "release 2 Denied", "release 1 Denied"]);
    let ids: std::collections::BTreeSet<_> = hotel.diary.lock().unwrap().iter().map(|(_, ids)| ids.clone()).collect();
    let step = task["metadata"]["evidence"][0]["effectId"].string();
    assert!(ids.len() == 3 && ids.iter().all(|ids| ids.ends_with(step) && !ids.starts_with(step)), "{ids:?}");
    assert_eq!(client.get(&task).await, denied);
}

#[tokio::test]
async fn they_run_after_a_cancel_an_expiry_and_a_timeout_but_not_once_dropped() {
    let (hotel, client, handle) = hotel(|server| server).await;
    client.on("CancelTask", &client.send(hold(&[1])).await).await;
    handle.idle().await.unwrap();
    client.send(hold(&[2])).await;
    client.answer(&client.send(hold(&[3])).await, "yes").await;
    client.start(call("slow")).await;
    handle.advance(HOUR).await.unwrap();
    assert_eq!(hotel.notes(), ["release 1 Canceled", "release 1 TimedOut", "release 2 Expired"]);
}

#[tokio::test]
async fn the_probes_clean_up_runs_after_a_failure_and_not_after_a_result() {
    let (effects, client, handle) = with_handle(|server| server).await;
    assert_eq!(client.answer(&client.send(reserve("ask")).await, "yes").await.output(), "kept");
    assert_eq!(client.send(reserve("fail")).await.failure(), "refused");
    handle.idle().await.unwrap();
    assert_eq!(effects.words(), ["reserve", "reserve", "undo"]);
}

#[tokio::test]
async fn they_start_only_once_the_step_has_stopped_which_does_not_delay_the_cancel() {
    let clock = ManualClock::new();
    let (hotel, client, handle) = hotel(|server| server.clock(clock.clone())).await;
    let task = client.start(call("stubborn")).await;
    eventually("the step", async || hotel.notes().pop()).await;
    assert_eq!(client.on("CancelTask", &task).await["result"].state(), "CANCELED");
    // The same pass would start both, so this one shows that the other has been passed over.
    client.answer(&client.send(hold(&[2])).await, "no").await;
    clock.advance(HOUR);
    eventually("the other clean-up", async || hotel.notes().get(1).cloned()).await;
    hotel.gate.close();
    handle.idle().await.unwrap();
    assert_eq!(hotel.notes(), ["registered true", "release 2 Denied", "registered false", "release 1 Canceled"]);
}

#[tokio::test]
async fn one_that_fails_is_tried_again_and_keeps_its_task_from_being_purged() {
    let (hotel, client, handle) = hotel(|server| server.retention(SECOND)).await;
    let (task, other) = (client.answer(&client.send(hold(&[1, 0])).await, "no").await, client.send(hold(&[])).await);
    client.on("CancelTask", &other).await;
    handle.advance(3 * SECOND).await.unwrap();
    let is_purged = async |task| (client.on("GetTask", task).await.get("error")).map(drop);
    eventually("the purge of the other", async || is_purged(&other).await).await;
    assert_eq!((hotel.notes(), client.get(&task).await), (vec!["release 0 Denied".into(); 3], task.clone()));
    hotel.gate.close();
    handle.advance(4 * SECOND).await.unwrap();
    assert_eq!(hotel.notes()[3..], ["release 0 Denied", "release 1 Denied"]);
    eventually("its purge", async || is_purged(&task).await).await;
}

#[tokio::test]
async fn one_that_gives_up_is_told_to_the_host_and_the_rest_still_run() {
    let (hotel, client, handle) = hotel(|server| server).await;
    let mut follower = handle.follow();
    let task = client.answer(&client.send(hold(&[1, 0, 13])).await, "no").await;
    handle.advance(24 * HOUR).await.unwrap();
    let mut notes = hotel.notes();
    assert_eq!(notes.iter().filter(|note| note.contains("13")).count(), 1);
    notes.dedup();
    assert_eq!(notes, ["release 13 Denied", "release 0 Denied", "release 1 Denied"]);
    handle.shut_down().await;
    let mut given_up = Vec::new();
    while let Some(happening) = follower.next().await {
        if let Happening::CleanUpGivenUp { task_id, method, .. } = happening {
            given_up.push((task_id, method.unwrap()));
        }
    }
    assert_eq!(given_up, vec![(task["id"].string().into(), "release".into()); 2]);
}

#[tokio::test]
async fn a_skill_with_no_task_is_told_that_it_can_have_none() {
    let (_, client, _) = hotel(|server| server).await;
    assert!(client.try_send(call("chat")).await.to_string().contains("Only a step of a task has clean-ups"));
}

#[tokio::test]
async fn a_step_that_a_kill_cuts_off_is_cleaned_up_after() {
    let (mut process, client) = started().await;
    let task = client.start(reserve("sleep")).await;
    effects_reach(&process, 1).await;
    assert_eq!(process.restart().await.get(&task).await.failure(), "interrupted");
    effects_reach(&process, 2).await;
    assert_eq!(process.effect_words(), ["reserve", "undo"]);
}

#[tokio::test]
async fn a_shutdown_keeps_the_store_until_a_step_with_clean_ups_has_stopped() {
    let (hotel, client, handle) = hotel(|server| server.shutdown_grace(Duration::ZERO)).await;
    let mut events = client.stream(call("stubborn")).await;
    eventually("the step", async || hotel.notes().pop()).await;
    let end_step_once_it_is_cut_off = async {
        events.rest().await;
        hotel.gate.close();
    };
    let shut_down = async {
        handle.shut_down().await;
        hotel.notes()
    };
    assert_eq!(tokio::join!(shut_down, end_step_once_it_is_cut_off).0, ["registered true", "registered false"]);
}

#[tokio::test]
async fn each_runs_once_though_the_store_reports_every_other_commit_of_their_list_as_failed() {
    let (store, mut fails) = (FaultyStore::for_many_servers(MemoryStore::new()), false);
    let is_of_list = |edit: &Edit| matches!(edit, Edit::Replace(item, _) | Edit::Delete(item) if item.kind == ItemKind::OWED_CLEAN_UPS);
    store.decide(move |write| {
        fails = !fails && write.head.version == 0 && write.edits.iter().any(is_of_list);
        if fails { Fault::Unacknowledged } else { Fault::None }
    });
    let hotel = Hotel { diary: Arc::default(), gate: Arc::new(Semaphore::new(0)) };
    let (client, handle) = serve_as_set(Server::new(hotel.clone()).clock(ManualClock::new()).store(store)).await;
    client.answer(&client.send(hold(&[1, 2])).await, "no").await;
    handle.idle().await.unwrap();
    assert_eq!(hotel.notes(), ["release 2 Denied", "release 1 Denied"]);
}
