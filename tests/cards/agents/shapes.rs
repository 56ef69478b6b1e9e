//! An agent that takes and returns each shape of type.

use a2a_runtime::prelude::*;
use rust_decimal::Decimal;
use serde_json::Value;
use std::collections::BTreeMap;

types! {
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    pub struct Renamed {
        first_name: String,
        #[serde(rename = "n", default, skip_serializing_if = "Option::is_none")]
        age: Option<u8>,
    }
    pub struct Flattened { id: u8, #[serde(flatten)] rest: Internal }
    pub enum External { Unit, Text(String), Pair { a: u8 } }
    #[serde(tag = "kind")]
    pub enum Internal { Dot, Line { length: u8 } }
    #[serde(tag = "t", content = "c")]
    pub enum Adjacent { None, Some(u8) }
    #[serde(untagged)]
    pub enum Untagged { Flag(bool), List(Vec<bool>) }
    pub struct Tree { children: Vec<Tree> }
    pub enum Sum { One, Add(Box<Sum>, Box<Sum>) }
    #[serde(deny_unknown_fields)]
    pub struct Single { note: String }
    pub struct Page { size: u8 }
}

macro_rules! echoes {
    ($($name:ident: $ty:ty,)*) => {
        pub struct Shapes;

        #[a2a_agent]
        impl Shapes {
            $(
                /// Returns its argument. In a list, even a string is JSON.
                #[skill]
                fn $name(&self, value: $ty) -> Vec<$ty> {
                    vec![value]
                }
            )*
        }
    };
}

echoes! {
    text: String,
    small_integers: i8,
    large_integers: u64,
    floats: f64,
    characters: char,
    options: Option<String>,
    optional_structs: Option<Page>,
    tuples: (u8, bool),
    maps: BTreeMap<u8, bool>,
    any_json: Value,
    renames: Renamed,
    closed_structs_of_one_field: Single,
    flatten: Flattened,
    externally_tagged_enums: External,
    internally_tagged_enums: Internal,
    adjacently_tagged_enums: Adjacent,
    untagged_enums: Untagged,
    recursive_structs: Tree,
    recursive_enums: Sum,
    decimals: Decimal,
    wide_integers: i128,
    lists: Vec<Option<Page>>,
    optional_enums: Option<Internal>,
}
