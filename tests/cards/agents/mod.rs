//! The agents whose cards the build script turns into modules. The tests use their types as the originals.

#![allow(dead_code, unused_variables)]

macro_rules! types {
    ($($ty:item)*) => {
        $(#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)] $ty)*
    };
}

mod nested_types;
pub mod rich;
pub mod shapes;
pub mod supplier;
