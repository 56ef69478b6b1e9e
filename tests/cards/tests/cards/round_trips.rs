//! What an agent's own types write, the generated ones read and write again.

use crate::agents::rich::{Everything, everything};
use crate::agents::shapes::*;
use crate::{arguments, returned};
use a2a_card_tests::{rich, shapes};
use a2a_runtime::PeerCall;
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Passes a value of the agent's type `T` through the generated argument and the generated result.
fn round_trip<T, A, O>(function: fn(A) -> PeerCall<Vec<O>>, value: &Value)
where
    T: Serialize + DeserializeOwned,
    A: DeserializeOwned,
    O: Serialize + DeserializeOwned,
{
    let written = json!(T::deserialize(value).unwrap());
    let call = function(A::deserialize(&written).unwrap());
    let sent = arguments(shapes::CARD, &call)["value"].take();
    assert_eq!(sent, written);
    assert_eq!(returned(&call, &json!([written])), json!([written]));
}

macro_rules! round_trips {
    ($($name:ident: $ty:ty, $values:tt;)*) => {$(
        #[test]
        fn $name() {
            json!($values).as_array().unwrap().iter().for_each(|value| round_trip::<$ty, _, _>(shapes::$name, value));
        }
    )*};
}

round_trips! {
    text: String, ["", "null\n", "{\"second\": 1}"];
    small_integers: i8, [-128, 127];
    large_integers: u64, [0, u64::MAX];
    floats: f64, [0.1, 3];
    characters: char, ["é"];
    options: Option<String>, [null, "null\n", "a"];
    optional_structs: Option<Page>, [null, {"size": 1}];
    tuples: (u8, bool), [[1, true]];
    maps: BTreeMap<u8, bool>, [{}, {"1": true}];
    any_json: Value, [null, "a", {}, {"a": [1]}];
    renames: Renamed, [{"firstName": "A"}, {"firstName": "A", "n": 3}];
    closed_structs_of_one_field: Single, [{"note": "a"}];
    flatten: Flattened, [{"id": 1, "kind": "Line", "length": 2}];
    externally_tagged_enums: External, ["Unit", {"Text": "a"}, {"Pair": {"a": 1}}];
    internally_tagged_enums: Internal, [{"kind": "Dot"}, {"kind": "Line", "length": 1}];
    adjacently_tagged_enums: Adjacent, [{"t": "None"}, {"t": "Some", "c": 1}];
    untagged_enums: Untagged, [true, [false]];
    recursive_structs: Tree, [{"children": [{"children": [{"children": []}]}]}];
    recursive_enums: Sum, ["One", {"Add": ["One", {"Add": ["One", "One"]}]}];
    decimals: Decimal, ["1.10"];
    wide_integers: i128, [i64::MIN, u64::MAX];
    lists: Vec<Option<Page>>, [[], [null, {"size": 1}]];
    optional_enums: Option<Internal>, [null, {"kind": "Dot"}];
}

#[test]
fn every_kind_of_type_inside_one_another() {
    let mut with_option = everything();
    with_option["t"] = "Empty".into();
    for value in [everything(), with_option] {
        let original = Everything::deserialize(value).unwrap();
        let written = json!(original);
        let call = rich::nested(Deserialize::deserialize(&written).unwrap());
        assert_eq!(Everything::deserialize(&arguments(rich::CARD, &call)["value"]).unwrap(), original);
        assert_eq!(returned(&call, &written), written);
    }
}

#[test]
fn flattened_parameters_are_one_argument() {
    let tree = rich::FlatInputTree { children: None };
    let call = rich::flat(rich::FlatInput { tree, type_: rich::FlatInputType::Circle { radius: 1.5 } });
    assert_eq!(arguments(rich::CARD, &call), json!({"tree": {}, "type": "Circle", "radius": 1.5}));
    let result = json!([{"children": [{"children": []}]}, {"type": "Point"}]);
    assert_eq!(returned(&call, &result), result);
}

#[test]
fn common_shapes_have_types_of_their_own() {
    use shapes::*;
    let _ = tuples((1u8, true));
    let _ = maps(BTreeMap::from([("1".to_owned(), true)]));
    let _ = renames(RenamesValue { first_name: "A".into(), n: Some(3u8) });
    let _ = flatten(FlattenValue { id: 1, kind: FlattenValueKind::Line { length: 2 } });
    let _ = externally_tagged_enums(ExternallyTaggedEnumsValue::Pair { a: 1 });
    let _ = adjacently_tagged_enums(AdjacentlyTaggedEnumsValue::Some { c: 1 });
    let _ = untagged_enums(UntaggedEnumsValue::Array(vec![true]));
    let _ = optional_enums(Some(OptionalEnumsValue::Dot));
    let _ = recursive_structs(RecursiveStructsValue { children: vec![RecursiveStructsValue { children: vec![] }] });
}
