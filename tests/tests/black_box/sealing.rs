//! A sealed store holds nothing readable, and serves as any other does.

use crate::at_rest::{holds, postgres_bytes, sqlite_bytes, vacuum_full};
use crate::common::*;
use a2a_runtime::store::{MemoryStore, SqliteStore, Store, Uuid};
use a2a_runtime::{Allowance, Caller, Push};
use a2a_tests::faulty::FaultyStore;
use a2a_tests::{SEAL_KEYS, postgres};

const OLD_KEY: &str = SEAL_KEYS[0];
const NEW_KEY: &str = SEAL_KEYS[1];
const MARKER: &str = "MARKER";
/// `MARKER` many times, in base64.
const FILE: &str = "TUFSS0VS";

fn server(store: &str) -> Server {
    let tokens = tokens().with("token-owner", Caller::new("owner-MARKER"));
    let server = Server::new(Probe::default()).store_url(store).authenticator(tokens).budget(Allowance::new(5));
    with_signal_route(server.push(Push::to(|_| false)))
}

/// Tasks of every sort, each of which has the marker somewhere.
struct Stock {
    /// With the messages that began them.
    tasks: Vec<(Value, Value)>,
}

impl Stock {
    async fn make(client: &Client) -> Self {
        let (owner, mut tasks) = (client.caller("owner"), Vec::new());
        let file = json!({"raw": FILE.repeat(500), "mediaType": "text/plain", "filename": MARKER});
        let messages = [
            text(MARKER).with("contextId", "context-MARKER"),
            skill("draft", json!({"text": MARKER.repeat(40_000)})),
            message(json!([{"data": {"skill": "upper"}}, file])),
            skill("release", json!({"target": MARKER})),
            skill("reserve", json!({"then": "ask"})),
            skill("order", json!({"cents": 5})),
        ];
        for message in messages {
            tasks.push((owner.send(message.clone()).await, message));
        }
        client.caller("c").answer(&tasks[5].0, "yes").await;
        tasks[5].0 = owner.until(&tasks[5].0, "INPUT_REQUIRED").await;
        let shipment = skill("shipment", json!({"key": "key-MARKER"}));
        tasks.push((waiting(&owner, shipment.clone()).await, shipment));
        let config = json!({"taskId": tasks[0].0["id"], "url": "http://127.0.0.1/MARKER", "token": MARKER});
        owner.result("CreateTaskPushNotificationConfig", config).await;
        assert_eq!(client.post("/signals/early-MARKER", json!(MARKER)).await.status(), 204);
        Self { tasks }
    }

    /// Reads, finds and finishes them.
    async fn use_up(&self, client: &Client) {
        let (owner, task) = (client.caller("owner"), |place: usize| &self.tasks[place].0);
        for (task, _) in &self.tasks {
            assert_eq!(owner.get(task).await, *task);
        }
        assert_eq!(owner.send(self.tasks[0].1.clone()).await, *task(0), "a resend was not known");
        let count =
            async |lister: &str, filter| client.caller(lister).result("ListTasks", filter).await["totalSize"].take();
        assert_eq!(count("owner", json!({})).await, self.tasks.len());
        assert_eq!(count("owner", json!({"contextId": "context-MARKER"})).await, 1);
        assert_eq!([count("a", json!({})).await, count("c", json!({})).await, count("d", json!({})).await], [0, 1, 2]);
        let configs = owner.result("ListTaskPushNotificationConfigs", json!({"taskId": task(0)["id"]})).await;
        assert_eq!(configs["configs"][0]["url"], "http://127.0.0.1/MARKER");

        assert_eq!(owner.answer(task(1), "accept").await.state(), "COMPLETED");
        assert_eq!(owner.answer(task(2), "yes").await.artifact("output")["parts"][0]["raw"], FILE.repeat(500));
        assert_eq!(owner.answer(task(4), "no").await.failure(), "denied");
        assert_eq!(owner.on("CancelTask", task(5)).await["result"].state(), "CANCELED");
        client.post("/signals/key-MARKER", json!("late")).await;
        assert_eq!(owner.until(task(6), "COMPLETED").await.output(), "late");
        assert_eq!(owner.send(skill("shipment", json!({"key": "early-MARKER"}))).await.output(), MARKER);
    }
}

fn is_readable(bytes: &[u8]) -> bool {
    holds(bytes, MARKER) || holds(bytes, &FILE.repeat(2)) || holds(bytes, "scope:approve")
}

fn sqlite() -> (tempfile::TempDir, std::path::PathBuf, String) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tasks.db");
    (folder, path.clone(), format!("sqlite:{}", path.display()))
}

#[tokio::test]
async fn sqlite_holds_nothing_readable() {
    let (_folder, path, url) = sqlite();
    let (client, _) = serve_as_set(server(&url).seal_keys(OLD_KEY)).await;
    Stock::make(&client).await.use_up(&client).await;
    assert!(!is_readable(&sqlite_bytes(&path)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_holds_nothing_readable() {
    let url = postgres::database().await;
    let (client, _) = serve_as_set(server(&url).seal_keys(OLD_KEY)).await;
    Stock::make(&client).await.use_up(&client).await;
    let bytes = postgres_bytes(&url).await;
    assert!(holds(&bytes, "probe") && !is_readable(&bytes));
}

#[tokio::test]
async fn an_existing_store_is_sealed_and_its_key_is_rotated_and_dropped() {
    let (_folder, path, url) = sqlite();
    let (client, handle) = serve_as_set(server(&url)).await;
    let stock = Stock::make(&client).await;
    let other = client.caller("b");
    join_all((0..300).map(|size| other.send(text(&MARKER.repeat(1 + size % 40))))).await;
    handle.shut_down().await;
    assert!(is_readable(&sqlite_bytes(&path)));
    for keys in [OLD_KEY, &format!("{NEW_KEY}, {OLD_KEY}")] {
        let (_, handle) = serve_as_set(server(&url).seal_keys(keys)).await;
        assert!(!is_readable(&sqlite_bytes(&path)));
        handle.shut_down().await;
    }
    assert!(server(&url).seal_keys(OLD_KEY).router().await.is_err());
    stock.use_up(&serve_as_set(server(&url).seal_keys(NEW_KEY)).await.0).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_with_no_keys_stops_once_another_seals_the_store() {
    let url = postgres::database().await;
    let (client, _) = serve_as_set(server(&url)).await;
    let (stock, (mut keyless, _)) = (Stock::make(&client).await, start(probe().env("A2A_STORE", &url)).await);
    let sealing = || serve_as_set(server(&url).seal_keys(OLD_KEY));
    let ((client, _), _) = tokio::join!(sealing(), sealing());
    keyless.exit().await;
    assert!(keyless.log().contains("start it again with A2A_SEAL_KEYS"));
    vacuum_full(&url).await;
    assert!(!is_readable(&postgres_bytes(&url).await));
    stock.use_up(&client).await;
}

/// Starts again and again on a store that is cut off after each commit, until a start has nothing left to write.
async fn start_with_a_cut_at_each_commit(store: &(impl Store + Clone), keys: &str) -> usize {
    for cuts in 0.. {
        let server = server("memory").store(FaultyStore::cut_off_after_one_commit(store.clone())).seal_keys(keys);
        let handle = server.handle();
        if server.router().await.is_ok() {
            handle.shut_down().await;
            return cuts;
        }
    }
    unreachable!()
}

#[tokio::test]
async fn sealing_and_rotating_can_be_cut_off_at_any_commit() {
    let store = MemoryStore::new();
    let (client, handle) = serve_as_set(server("memory").store(store.clone())).await;
    let stock = Stock::make(&client).await;
    handle.shut_down().await;
    assert!(start_with_a_cut_at_each_commit(&store, OLD_KEY).await > 20);
    assert_eq!(start_with_a_cut_at_each_commit(&store, &format!("{NEW_KEY},{OLD_KEY}")).await, 1);
    stock.use_up(&serve_as_set(server("memory").store(store).seal_keys(NEW_KEY)).await.0).await;
}

#[tokio::test]
async fn a_replica_follows_a_rotation_if_it_has_the_new_key_and_harms_nothing_if_not() {
    let (store, clock) = (MemoryStore::new(), ManualClock::new());
    let replica = async |keys: &str| {
        serve_as_set(server("memory").store(store.clone()).clock(clock.clone()).seal_keys(keys)).await.0.caller("a")
    };
    let (behind, prepared) = (replica(OLD_KEY).await, replica(&format!("{OLD_KEY},{NEW_KEY}")).await);
    let rotated = replica(&format!("{NEW_KEY},{OLD_KEY}")).await;
    let (new, old) = (rotated.send(targeting("wipe")).await, behind.send(targeting("wipe")).await);
    assert_eq!((prepared.get(&new).await, rotated.get(&old).await), (new.clone(), old));
    let refusal = behind.on("CancelTask", &new).await;
    assert_eq!((refusal.code(), rotated.get(&new).await), (-32603, new));
}

#[tokio::test]
async fn a_missing_or_wrong_key_stops_the_start_and_changes_nothing() {
    let (mut sealed, client) = start(probe().env("A2A_SEAL_KEYS", OLD_KEY)).await;
    let task = client.send(targeting("wipe")).await;
    sealed.signal("TERM");
    sealed.exit().await;
    let (before, store) =
        (std::fs::read(sealed.database()).unwrap(), format!("sqlite:{}", sealed.database().display()));
    let other = || probe().env("A2A_STORE", &store);
    assert!(other().refusal().await.contains("it is sealed, so set A2A_SEAL_KEYS"));
    assert!(other().env("A2A_SEAL_KEYS", NEW_KEY).refusal().await.contains("a key that A2A_SEAL_KEYS lacks"));
    for bad in [" ", "c2VjcmV0"] {
        let refusal = other().env("A2A_SEAL_KEYS", bad).refusal().await;
        assert!(refusal.contains("openssl rand -base64 32") && !refusal.contains("c2VjcmV0"));
    }
    assert!(std::fs::read(sealed.database()).unwrap() == before);
    assert_eq!(sealed.start().await.get(&task).await, task);
}

#[tokio::test]
async fn a_body_that_is_moved_to_another_task_counts_as_damaged_and_only_its_owner_can_cancel_it() {
    let (_folder, path, _) = sqlite();
    let (client, _) = serve_as_set(server("memory").store(SqliteStore::open(&path).unwrap()).seal_keys(OLD_KEY)).await;
    let (a, b) = (client.caller("a"), client.caller("b"));
    let (own, other) = (a.send(targeting("wipe")).await, b.send(targeting("wipe")).await);
    let id = |task: &Value| Uuid::parse_str(task["id"].string()).unwrap().into_bytes();
    let copy = "UPDATE a2a_task_rows SET body = (SELECT body FROM a2a_task_rows WHERE id = ?) WHERE id = ?";
    rusqlite::Connection::open(&path).unwrap().execute(copy, [id(&other), id(&own)]).unwrap();
    assert!(a.on("GetTask", &own).await["error"]["message"].string().contains("damaged"));
    assert_eq!(b.on("CancelTask", &own).await.code(), -32001);
    assert_eq!(a.on("CancelTask", &own).await["result"].state(), "CANCELED");
    assert_eq!(a.result("ListTasks", json!({})).await["tasks"][0].state(), "CANCELED");
}
