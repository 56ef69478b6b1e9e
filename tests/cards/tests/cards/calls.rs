//! The functions, results and errors of ordinary cards.

use crate::{arguments, failed, returned};
use a2a_card_tests::supplier::{self, OrderError, OrderErrorOutOfStock, OrderLinesItem, OrderOutput, OrderOutputState};
use a2a_card_tests::{foreign_0_3, foreign_1_0};
use a2a_runtime::protocol::Failure;
use a2a_runtime::{File, PeerCall, PeerError, PeerErrorKind};
use serde_json::json;

fn order(note: Option<String>) -> PeerCall<OrderOutput, OrderError> {
    supplier::order("Ada".into(), vec![OrderLinesItem { sku: "TEA".into(), quantity: 2u32 }], note)
}

fn pdf() -> File {
    File::new("%PDF", "application/pdf")
}

#[test]
fn a_call_names_its_skill_and_its_peer() {
    assert_eq!(supplier::PEER, "supplier");
    assert_eq!(order(None).message().unwrap().metadata["skill"], "order");
    assert!(format!("{:?}", order(None)).contains(r#"peer: "supplier""#));
}

#[test]
fn an_optional_argument_is_left_out_when_it_is_none() {
    let mut expected = json!({"to": "Ada", "lines": [{"sku": "TEA", "quantity": 2}]});
    assert_eq!(arguments(supplier::CARD, &order(None)), expected);
    expected["note"] = "Soon.".into();
    assert_eq!(arguments(supplier::CARD, &order(Some("Soon.".into()))), expected);
}

#[test]
fn a_skill_with_no_output_schema_gives_a_peer_output() {
    let call: PeerCall = supplier::hours();
    assert_eq!(arguments(supplier::CARD, &call), json!({}));
}

#[test]
fn each_file_names_its_parameter() {
    let call: PeerCall<Vec<File>> = supplier::stamp("Paid".into(), pdf(), None, vec![pdf(), pdf()]);
    assert_eq!(arguments(supplier::CARD, &call), json!({"text": "Paid"}));
    let names: Vec<_> = call.message().unwrap().parts[1..].iter().map(|part| &part.metadata["parameter"]).collect();
    assert_eq!(names, ["contract", "extras", "extras"]);
}

#[test]
fn a_result_tolerates_new_fields_and_can_be_kept_as_state() {
    let kept = OrderOutput { id: 7, state: OrderOutputState::BackOrdered, note: None, invoice: Some(pdf()) };
    let mut newer = json!(kept);
    assert!(jsonschema::is_valid(schemars::schema_for!(OrderOutput).as_value(), &newer));
    newer["eta"] = "Monday".into();
    assert_eq!(returned(&order(None), &newer), json!(kept));
}

#[test]
fn an_error_is_read_from_a_failure() {
    let message = || "No.".to_owned();
    for (code, data, expected) in [
        (
            "out_of_stock",
            json!({"left": 1, "new": 2}),
            OrderError::OutOfStock { message: message(), data: OrderErrorOutOfStock { left: 1 } },
        ),
        ("outside", json!([0.5, 1.5]), OrderError::Outside { message: message(), data: (0.5, 1.5) }),
        ("busy", json!(null), OrderError::Busy { message: message(), data: None }),
        ("closed", json!({"new": 2}), OrderError::Closed { message: message() }),
    ] {
        let mut error = PeerError::new(PeerErrorKind::Failed, "");
        error.failure = serde_json::from_value(json!({"code": code, "message": "No.", "data": data})).unwrap();
        assert_eq!(error.read_as(), Some(expected));
    }
    let closed: &dyn std::error::Error = &failed(&order(None), &json!(Failure::new("closed", "No.")));
    assert_eq!(closed.to_string(), "No.");
    assert_eq!(PeerError::new(PeerErrorKind::Failed, "Oops.").read_as::<OrderError>(), None);
}

#[test]
fn a_foreign_skill_takes_text_and_files() {
    let calls: [PeerCall; 2] =
        [foreign_0_3::convert_currency("5 EUR", vec![pdf()]), foreign_1_0::convert_currency("5 EUR", vec![pdf()])];
    for call in calls {
        let message = call.message().unwrap();
        assert_eq!(message.metadata["skill"], "convert-currency");
        assert_eq!(message.parts, [a2a_runtime::Part::text("5 EUR"), pdf().into()]);
    }
}
