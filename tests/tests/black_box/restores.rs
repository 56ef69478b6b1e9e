//! A store that has been put back in time.

use crate::common::*;
use a2a_runtime::PeerCall;
use a2a_runtime::client::Connection;
use std::collections::HashSet;

struct Job;

#[a2a_agent]
impl Job {
    /// Goes through each way of going on that needs no answer.
    #[skill]
    fn begin(&self) -> Step<String> {
        JobContinuation::woke().after(HOUR)
    }

    #[resume]
    fn woke(&self) -> Step<String> {
        JobContinuation::followed().now()
    }

    #[resume]
    fn followed(&self) -> Step<String> {
        JobContinuation::delegated().delegate(PeerCall::data(json!({"skill": "sleep", "ms": 0})).to("peer"))
    }

    #[resume]
    fn delegated(&self, #[result] _result: Delegated) -> Step<String> {
        JobContinuation::answered().or_after(HOUR, JobContinuation::late()).ask("More?")
    }

    #[resume]
    fn answered(&self, #[answer] text: String) -> String {
        text
    }

    #[resume]
    fn late(&self) -> String {
        "late".into()
    }
}

#[tokio::test]
async fn the_steps_that_a_restored_task_takes_again_have_the_same_effect_ids() {
    let (folder, peer_effects) = (tempfile::tempdir().unwrap(), Effects::default());
    let (peer, _) = serve(Server::new(peer_effects.probe()).authenticator(tokens())).await;
    let deploy = async |file: &str| {
        let peer = Connection::discover_later(&peer.base).unwrap().with_bearer("token-a").unwrap();
        let store = format!("sqlite:{}", folder.path().join(file).display());
        serve_as_set(Server::new(Job).peer("peer", peer).clock(ManualClock::new()).store_url(store)).await
    };
    let (client, handle) = deploy("tasks.db").await;
    let task = waiting(&client, call("begin")).await;
    handle.shut_down().await;
    std::fs::copy(folder.path().join("tasks.db"), folder.path().join("copy.db")).unwrap();

    let mut runs = Vec::new();
    for file in ["tasks.db", "copy.db"] {
        let (client, handle) = deploy(file).await;
        handle.advance(3 * HOUR).await.unwrap();
        let done = client.get(&task).await;
        assert_eq!(done.output(), "late");
        let started = done["metadata"]["evidence"].items().iter().filter(|item| item["outcome"] == "started");
        runs.push(Vec::from_iter(started.map(|item| item["effectId"].string().to_owned())));
    }
    assert_eq!(runs[0], runs[1]);
    assert_eq!((HashSet::<_>::from_iter(&runs[0]).len(), peer_effects.words()), (6, vec!["sleep".into()]));
}
