//! Pins the stored format. Each line of `golden.txt` is a name and the bytes that some build has stored for that value,
//! so a line is never changed. A new field or variant adds a line.

use super::approvers::{PastAnswer, ShutOut};
use super::call::{Call, FilePlace, Retries, Target};
use super::clean_up::{CleanUp, Owed};
use super::delegation::{Delegation, Leg, LegState, PeerCancel};
use super::entry::{Entry, EvidenceEntry, Json, OutputParts};
use super::field::Field;
use super::files::StoredFile;
use super::format;
use super::ids::{arguments_digest, clean_up_id, following_id, leg_id, message_digest, receipt_key};
use super::log::{Log, OpenLog, paginate};
use super::phase::{Paused, Phase, Running, Trigger, Waiting};
use super::record::{Counts, Positions, Record};
use super::signal::SetSignal;
use super::snapshot::{Snapshot, View};
use super::spans::Span;
use super::subscription::Subscription;
use super::transcript::{LoopState, ModelCall, ModelTurn};
use crate::agent::abandoned::Why;
use crate::agent::caller::{Answerer, Caller, Who};
use crate::agent::contract::Takes;
use crate::protocol::{Message, Outcome, Part, PauseKind, PushConfig, Stage, TaskState, Timestamp, json::write_reply};
use crate::store::{Bytes, Row};
use minicbor::{Decode, Encode};
use proptest::prelude::*;
use serde_json::json;
use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;
use uuid::Uuid;

const ID: Uuid = Uuid::from_u128(0x0102_0304_0506_0708_090a_0b0c_0d0e_0f10);

#[track_caller]
fn assert_pinned(name: &str, bytes: &[u8]) {
    let line = format!("{name} {}", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    assert!(include_str!("golden.txt").lines().any(|pinned| pinned == line), "this is not pinned:\n{line}");
}

#[track_caller]
fn pin<T: Encode<()> + for<'a> Decode<'a, ()> + PartialEq>(name: &str, value: T) {
    let bytes = minicbor::to_vec(&value).unwrap();
    assert_pinned(name, &bytes);
    assert!(minicbor::decode::<T>(&bytes).unwrap() == value, "{name} reads back as another value");
}

#[track_caller]
fn pin_fields<T: Field + Debug + PartialEq>(kind: &str, values: impl IntoIterator<Item = T>) {
    for value in values {
        let mut output = minicbor::Encoder::new(Vec::new());
        value.write(&mut output).unwrap();
        assert_pinned(&format!("{kind}::{value:?}"), output.writer());
        assert_eq!(T::read(&mut minicbor::Decoder::new(output.writer())).unwrap(), value);
    }
}

fn time() -> Timestamp {
    Timestamp::from_micros(1_700_000_000_000_001)
}

fn call() -> Call {
    Call {
        answer: json!({"ok": true}),
        metadata: [("k".into(), json!(1))].into_iter().collect(),
        revises: true,
        unsettled_charge: Some(ID),
        own_effect: Some(Uuid::max()),
        takes: Takes::Signal,
        files: vec![FilePlace { is_in_answer: true, pointer: "/f/raw".into(), position: 4 }],
        who: Some(Who::id("m")),
        except: vec!["x".into()],
        retries: Some(Retries { failures: 2, until: time() }),
        arguments_digest: Some([9; 32]),
        delegation: Some(Box::new(Delegation {
            legs: vec![leg()],
            relay: Some(Who::Caller),
            expires: time(),
            status: "s".into(),
        })),
        ..Call::new(Target::Resume("pay".into()), json!({"cents": 5}), 3)
    }
}

fn leg() -> Leg {
    Leg {
        peer: "p".into(),
        id: ID,
        state: LegState::Asking,
        task: Some(("t".into(), "c".into())),
        may_repeat: true,
        since: time(),
        next_visit: time(),
        answered: Some("m".into()),
        remark: None,
    }
}

fn model_call() -> ModelCall {
    ModelCall { id: "c1".into(), skill: "add".into(), arguments: json!({"a": 1}) }
}

fn entries() -> Vec<(&'static str, Entry<'static>)> {
    let (message, part) = (Json(r#"{"messageId":"m"}"#), Json(r#"{"text":"t"}"#));
    let output = |parts| Entry::Output { value: Json("7"), parts };
    let status = |message, failure| Entry::Status { state: TaskState::Failed, at: time(), message, failure };
    let evidence = EvidenceEntry {
        seq: 2,
        step: "pay",
        stage: Stage::Approval,
        outcome: Outcome::Denied,
        effect: ID,
        by: Some("b"),
        peer: Some("p"),
        peer_task: Some("t"),
        canceled: None,
    };
    let canceled = EvidenceEntry { canceled: Some(true), ..evidence };
    let turn = ModelTurn { text: "t".into(), calls: vec![model_call()], provider_state: json!(["s"]) };
    vec![
        ("Message", Entry::Message(message)),
        ("Evidence of a cancel", Entry::Evidence(canceled)),
        ("Status", status(Some(message), Some(Json(r#"{"code":"c","message":"m"}"#)))),
        ("Status(bare)", status(None, None)),
        ("Progress", Entry::Progress { at: time(), message }),
        ("Chunk", Entry::Chunk { name: "log", part, append: true, last: false }),
        ("Output(None)", output(OutputParts::None)),
        ("Output(Text)", output(OutputParts::Text)),
        ("Output(JsonText)", output(OutputParts::JsonText)),
        ("Output(Data)", output(OutputParts::Data("a/b"))),
        ("Output(Both)", output(OutputParts::Both("a/b"))),
        ("Output(Files)", output(OutputParts::Files)),
        ("File", Entry::File("AAAA")),
        ("FailureArtifact", Entry::FailureArtifact("no")),
        ("Evidence", Entry::Evidence(evidence)),
        ("Call", Entry::Call(Box::new(Cow::Owned(call())))),
        ("RequestMetadata", Entry::RequestMetadata(Json("{}"))),
        ("Turn", Entry::Turn(Cow::Owned(turn))),
        ("ToolResult", Entry::ToolResult("3")),
    ]
}

fn log() -> OpenLog {
    let mut log = OpenLog::default();
    entries().iter().zip(0..).for_each(|((_, entry), position)| _ = log.push(position, entry));
    log
}

fn record() -> Record {
    Record {
        skill: Some("pay".into()),
        state: TaskState::Completed,
        updated: time(),
        counts: Counts {
            messages: 1,
            evidence: 2,
            drafts: 3,
            scoped_pauses: 4,
            has_output: true,
            has_other_artifacts: false,
            artifact_bytes: 5,
            history_bytes: 6,
            shown_artifact_bytes: 7,
            largest_entry: 8,
            steps_in_a_row: 9,
            evidence_left_out: 10,
            has_missed_deadline: true,
            depth: 2,
            attached_bytes: 11,
        },
        positions: Positions {
            end: 9,
            last_status: 1,
            artifacts_from: 2,
            lane_ends: vec![3, 4],
            last_output: Some(5),
            artifact_spans: None,
        },
        output_modes: vec!["text/plain".into()],
        last_grant: Some(time()),
        progress: Some("{}".into()),
        model: Some(Arc::new(LoopState { turns_left: 7, waiting: [model_call()].into(), draft: Some(json!("d")) })),
        clean_ups: vec![ID, Uuid::max()],
        answered_by: Some(Answerer::Caller(Caller::new("b"))),
        past_answers: vec![PastAnswer {
            by: "b".into(),
            effect: ID,
            at: time(),
            granted: Some(true),
            state: TaskState::Working,
        }],
        files: vec![StoredFile { digest: [7; 32], position: 4, length: 9 }],
        write_id: Some(7),
        trace: Some(("p".into(), "s".into())),
        version: 8,
        ..Record::new(ID, Caller::new("a").with_scopes(["s", "t"]), "context".into())
    }
}

#[test]
fn every_entry_has_its_bytes() {
    for (name, entry) in entries() {
        let mut log = OpenLog::default();
        log.push(258, &entry);
        assert_pinned(&format!("Entry::{name}"), log.bytes());
        assert_eq!(log.entries().map(Result::unwrap).collect::<Vec<_>>(), [entry]);
    }
    let last_kind = log().frames().map(|frame| frame.kind().unwrap()).max();
    assert_eq!(last_kind, Some(Entry::LAST_KIND));
}

#[test]
fn every_variant_of_a_field_has_its_bytes() {
    use {Outcome::*, PauseKind::*};
    pin_fields("TaskState", TaskState::ALL.into_iter().chain([TaskState::Unspecified]));
    pin_fields("PauseKind", [Input, Approval, Review, Auth, Budget, Model]);
    pin_fields("Stage", [Stage::Model, Stage::Approval, Stage::Budget, Stage::Run, Stage::Delegate, Stage::Cancel]);
    pin_fields("Outcome", [Started, Ok, Paused, Denied, Failed]);
    pin_fields("Who", [Who::Caller, Who::Person, Who::scope("s"), Who::id("i")]);
    pin_fields("Answerer", [Answerer::Host]);
    pin_fields("Takes", [Takes::Answer, Takes::Signal, Takes::Nothing, Takes::PeerResult, Takes::PeerResults]);
    pin_fields("Why", [Why::Denied, Why::Canceled, Why::Expired, Why::Failed, Why::TimedOut, Why::Interrupted]);
    pin("Target::Skill", Target::Skill("s".into()));
    pin("Target::Resume", Target::Resume("r".into()));
    pin("Target::Model", Target::Model);
    for state in [LegState::Unsent, LegState::InDoubt, LegState::Working, LegState::Asking, LegState::Ended] {
        pin(&format!("LegState::{state:?}"), state);
    }
}

#[test]
fn every_phase_has_its_bytes() {
    let running = Running {
        step: "pay".into(),
        stage: Stage::Run,
        effect: ID,
        runs: 2,
        is_repeatable: true,
        call: Some(call().into()),
        on_expiry: Some(call().into()),
    };
    let (kind, who) = (PauseKind::Review, Who::Person);
    let paused =
        Paused { kind, effect: ID, expires: time(), who, call: call(), must_be_named: true, on_expiry: Some(call()) };
    pin("Phase::Ended", Phase::Ended);
    pin("Phase::Running", Phase::Running(running));
    pin("Phase::Paused", Phase::Paused(paused.into()));
    let signal = Trigger::Signal { key: "k".into(), unchecked_since: Some(time()) };
    for (name, trigger) in [("Time", Trigger::Time(time())), ("Signal", signal)] {
        let waiting = Waiting { call: call(), trigger, expires: time(), on_expiry: Some(call()) };
        pin(&format!("Phase::Waiting({name})"), Phase::Waiting(waiting.into()));
    }
}

#[test]
fn what_was_pinned_before_a_field_was_added_can_still_be_read() {
    for (name, hex) in include_str!("golden.txt").lines().filter_map(|line| line.rsplit_once(' ')) {
        let bytes = (0..hex.len()).step_by(2).map(|place| u8::from_str_radix(&hex[place..place + 2], 16).unwrap());
        let bytes: Bytes = bytes.collect();
        let is_read = match name.split([':', '(']).next().unwrap() {
            "Record" => Record::decode(&Row { version: 1, body: bytes }).is_ok(),
            "Entry" => Log::read(bytes).unwrap().entries().all(|entry| entry.is_ok()),
            "Phase" => minicbor::decode::<Phase>(&bytes).is_ok(),
            _ => continue,
        };
        assert!(is_read, "{name} {hex}");
    }
}

#[test]
fn rows_pages_and_items_have_their_bytes() {
    let mut tail = OpenLog::default();
    tail.push(8, &Entry::ToolResult("3"));
    for (name, mut record) in [("Record", record()), ("Record(new)", Record::new(ID, Caller::anonymous(), "c".into()))]
    {
        let row = Row { body: record.encode_with(&tail), version: record.version };
        assert_pinned(name, &row.body);
        assert_eq!(format!("{:?}", Record::decode(&row).unwrap()), format!("{record:?}"));
    }
    assert_pinned("Page", &paginate(tail.frames())[0].body);
    let config = PushConfig { id: "i".into(), url: "u".into(), token: Some("t".into()), ..PushConfig::default() };
    let subscription = Subscription {
        scheme: Some("s".into()),
        credentials: Some("c".into()),
        failures: 2,
        failing_since: Some(time()),
        ..Subscription::new(config, "a", true, 9)
    };
    pin("Subscription", subscription);
    let shut_out = ShutOut { waits_for: b"w".into(), context: "c".into(), since: time() };
    assert_pinned("ShutOut(key)", &shut_out.item("b", ID, ID).key);
    pin("ShutOut", shut_out);
    pin("SetSignal", SetSignal { value: json!("v"), at: time(), has_woken_all: true });
    pin("CleanUp", CleanUp { call: call(), step: ID, place: 2 });
    let (left, retries) = (vec![ID], call().retries);
    pin("Owed", Owed { left, why: Why::Expired, since: time(), waits_for_step: true, retries, unfinished_runs: 1 });
    assert_pinned("clean_up_id", clean_up_id(ID, "undo", &json!({"b": 1, "a": 2}), 1).as_bytes());
    pin("PeerCancel", PeerCancel { peer: "p".into(), context: ID, task: Some("t".into()), since: time() });
    pin("Leg(remark)", Leg { remark: Some("r".into()), ..leg() });
    assert_pinned("PeerCancel(key)", &leg().cancel_item(ID, time()).unwrap().key);
    assert_pinned("receipt_key", &receipt_key(&[1; 32], b"digest"));
    assert_pinned("arguments_digest", &arguments_digest(&[1; 32], ID, &json!({"b": 1, "a": 2})));
    pin("Call(planned_effect)", Call { planned_effect: Some(ID), ..Call::new(Target::Model, json!({}), 0) });
    let artifact_spans = Some(vec![Span { first: 1, ..Span::new(Some("a"), 2, 3, 4) }]);
    pin("Positions(artifact_spans)", Positions { artifact_spans, ..Positions::default() });
    assert_pinned("following_id", following_id(&[1; 32], ID, "pay").as_bytes());
    assert_pinned("leg_id", leg_id(ID, 1).as_bytes());
    let parts = vec![Part::text("t"), Part::data(json!({"b": [1, "x"], "a": null})).typed("a/b")];
    assert_pinned(
        "digest",
        &message_digest("a", &Message { message_id: "m".into(), parts, ..Message::default() }, &[]),
    );
}

#[test]
fn a_field_can_be_added_without_a_new_format() {
    #[derive(Debug, PartialEq, Encode, Decode)]
    struct Later {
        #[n(0)]
        id: String,
        #[n(1)]
        skill: String,
        #[cbor(n(2), with = "super::field")]
        arguments: serde_json::Value,
        #[cbor(n(3), with = "super::field")]
        added: Option<Timestamp>,
    }
    let later: Later = format::decode(&format::encode(&model_call())).unwrap();
    assert_eq!(later.added, None);
    let written_later = format::encode(&Later { added: Some(time()), ..later });
    assert_eq!(format::decode::<ModelCall>(&written_later).unwrap(), model_call());
}

#[test]
fn an_entry_of_a_newer_build_is_passed_over() {
    let mut bytes = vec![2, 0, 0x44, 0x82, 23, 0x61, b'x'];
    bytes.extend(log().bytes());
    let log = Log::read(bytes.into()).unwrap();
    assert_eq!(log.entries().map(Result::unwrap).count(), entries().len());
}

#[test]
fn any_changed_or_missing_byte_is_noticed() {
    let body = record().encode_with(&log());
    let decode = |body: Bytes| Record::decode(&Row { version: 1, body });
    for place in 0..body.len() {
        let mut changed = body.to_vec();
        changed[place] ^= 1;
        assert!(decode(changed.into()).is_err() && decode(body.slice(..place)).is_err(), "byte {place}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn bytes_with_a_right_checksum_are_read_or_refused_without_a_panic(changes: [(prop::sample::Index, u8); 3]) {
        let mut content = format::open(&record().encode_with(&log())).unwrap().to_vec();
        changes.iter().for_each(|(place, byte)| *place.get_mut(&mut content) = *byte);
        let body = format::wrap(0, |body| body.extend(&content));
        if let Ok(record) = Record::decode(&Row { version: 1, body }) {
            let mut snapshot = Snapshot::of(&record);
            for (entry, position) in record.tail.entries().flatten().zip(0..) {
                _ = snapshot.add(&record, View::WHOLE, position, &entry);
            }
            prop_assert_eq!(&write_reply(&snapshot)[..6], br#"{"id":"#);
            _ = snapshot.into_task();
        }
    }
}
