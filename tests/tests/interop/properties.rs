//! Any value of a protocol type is read back as it was written, and the same in any other spelling.

use a2a_runtime::protocol::*;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::fmt::Debug;

fn word() -> impl Strategy<Value = String> {
    vec(any::<char>(), 1..5).prop_map(String::from_iter)
}

fn value() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<u64>().prop_map(Value::from),
        word().prop_map(Value::from),
        (word(), any::<i64>()).prop_map(|(key, number)| json!({key: [number, null, ""], "task_id": false})),
    ]
}

fn metadata() -> impl Strategy<Value = Metadata> {
    vec((word(), value()), 0..2).prop_map(Metadata::from_iter)
}

fn part() -> impl Strategy<Value = Part> {
    let content = prop_oneof![
        option::of(word()).prop_map(|text| Content::Text(text.unwrap_or_default())),
        vec(any::<u8>(), 0..20).prop_map(Content::Raw),
        word().prop_map(Content::Url),
        option::of(value()).prop_map(|data| Content::Data(data.unwrap_or_default())),
    ];
    (content, option::of(word()), option::of(word()), metadata())
        .prop_map(|(content, media_type, filename, metadata)| Part { content, media_type, filename, metadata })
}

prop_compose! {
    fn message()(
        message_id in word(), context_id in option::of(word()), task_id in option::of(word()),
        role in prop::sample::select(&[Role::User, Role::Agent][..]), parts in vec(part(), 0..3),
        metadata in metadata(), extensions in vec(word(), 0..2), reference_task_ids in vec(word(), 0..2),
    ) -> Message {
        Message { message_id, context_id, task_id, role, parts, metadata, extensions, reference_task_ids }
    }
}

prop_compose! {
    fn status()(
        state in 0..TaskState::ALL.len(), message in option::of(message()), millis in option::of(0..1_i64 << 43),
    ) -> TaskStatus {
        let timestamp = millis.map(|millis| Timestamp::from_micros(millis * 1000));
        TaskStatus { state: TaskState::ALL[state], message, timestamp }
    }
}

fn artifact() -> impl Strategy<Value = Artifact> {
    (word(), option::of(word()), vec(part(), 1..3)).prop_map(|(artifact_id, name, parts)| Artifact {
        artifact_id,
        name: name.unwrap_or_default(),
        parts,
    })
}

prop_compose! {
    fn task()(
        id in word(), context_id in word(), status in status(), artifacts in vec(artifact(), 0..2),
        history in vec(message(), 0..2), metadata in metadata(),
    ) -> Task {
        Task { id, context_id, status, artifacts, history, metadata }
    }
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        task().prop_map(Event::Task).boxed(),
        message().prop_map(Event::Message).boxed(),
        (word(), word(), status(), metadata())
            .prop_map(|(task_id, context_id, status, metadata)| {
                Event::StatusUpdate(StatusUpdate { task_id, context_id, status, metadata })
            })
            .boxed(),
        (word(), word(), artifact(), any::<[bool; 2]>())
            .prop_map(|(task_id, context_id, artifact, [append, last_chunk])| {
                Event::ArtifactUpdate(ArtifactUpdate { task_id, context_id, artifact, append, last_chunk })
            })
            .boxed(),
    ]
}

prop_compose! {
    fn page()(tasks in vec(task().boxed(), 0..2), token in option::of(word()), size in 0..100_u32) -> TaskPage {
        TaskPage { tasks, next_page_token: token.unwrap_or_default(), page_size: size, total_size: size * 2 }
    }
}

prop_compose! {
    fn push_config()(
        id in word(), task_id in word(), url in word(), token in option::of(word()),
        authentication in option::of((word(), option::of(word()))),
    ) -> PushConfig {
        let authentication = authentication.map(|(scheme, credentials)| PushAuthentication { scheme, credentials });
        PushConfig { tenant: None, id, task_id, url, token, authentication }
    }
}

prop_compose! {
    fn send_request()(
        message in message(), metadata in metadata(), accepted_output_modes in vec(word(), 0..2),
        task_push_notification_config in option::of(push_config()), history_length in option::of(any::<i32>()),
        return_immediately in any::<bool>(),
    ) -> SendRequest {
        let configuration =
            Configuration { accepted_output_modes, task_push_notification_config, history_length, return_immediately };
        SendRequest { tenant: None, message: Some(message), configuration, metadata }
    }
}

/// The fields that are left out when unset. On an object that has no such field, each is an unknown one.
const OPTIONAL: [&str; 18] = [
    "acceptedOutputModes",
    "artifacts",
    "authentication",
    "contextId",
    "credentials",
    "extensions",
    "filename",
    "history",
    "historyLength",
    "mediaType",
    "message",
    "metadata",
    "raw",
    "referenceTaskIds",
    "task",
    "taskId",
    "timestamp",
    "token",
];

/// The same value in a ProtoJSON spelling that `dice` picks.
fn respelled(key: &str, value: &Value, dice: &mut fastrand::Rng) -> Value {
    match value {
        _ if key == "data" || key == "metadata" => value.clone(),
        Value::Array(items) if !items.is_empty() => items.iter().map(|item| respelled("", item, dice)).collect(),
        Value::Object(fields) => {
            let unset = OPTIONAL.into_iter().filter(|key| !fields.contains_key(*key)).map(|key| (key, &Value::Null));
            let unset: Vec<_> = unset.filter(|_| dice.bool()).collect();
            let all = fields.iter().map(|(key, value)| (key.as_str(), value)).chain(unset);
            let spell =
                |(key, value)| (if dice.bool() { snake_case(key) } else { key.into() }, respelled(key, value, dice));
            all.map(spell).chain([("future".into(), json!({"a": 1}))]).collect()
        }
        _ if dice.bool() => value.clone(),
        Value::String(raw) if key == "raw" => raw.replace('+', "-").replace('/', "_").trim_end_matches('=').into(),
        Value::String(role) if key == "role" => json!(if role == "ROLE_USER" { 1 } else { 2 }),
        Value::String(name) if key == "state" => json!(TaskState::ALL.iter().position(|state| state.as_str() == name)),
        Value::String(time) if key == "timestamp" => time.replace('Z', "000000+00:00").into(),
        Value::Number(number) if dice.bool() => number.to_string().into(),
        Value::Number(number) => json!(number.as_f64()),
        Value::String(text) if text.is_empty() && key != "text" => Value::Null,
        Value::Array(_) | Value::Bool(false) => Value::Null,
        _ => value.clone(),
    }
}

fn snake_case(key: &str) -> String {
    key.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect()
}

fn assert_reads_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T, seed: u64) {
    let plain = json!(value);
    for spelled in [respelled("", &plain, &mut fastrand::Rng::with_seed(seed)), plain] {
        assert_eq!(&serde_json::from_str::<T>(&spelled.to_string()).unwrap(), value, "from {spelled}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_request_reads_back_in_any_spelling(request in send_request(), seed in any::<u64>()) {
        assert_reads_back(&request, seed);
    }

    #[test]
    fn an_event_reads_back_in_any_spelling(event in event(), seed in any::<u64>()) {
        assert_reads_back(&event, seed);
    }

    #[test]
    fn a_page_reads_back_in_any_spelling(page in page(), seed in any::<u64>()) {
        assert_reads_back(&page, seed);
    }
}
