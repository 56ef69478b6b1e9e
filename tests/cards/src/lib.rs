//! The generated modules. They are public here so that rustdoc reads their comments, and runs any doctest in them.

macro_rules! modules {
    ($($name:ident),*) => {
        $(
            /// Generated from the card of this name.
            pub mod $name {
                include!(concat!(env!("OUT_DIR"), "/", stringify!($name), ".rs"));
            }
        )*
    };
}

modules!(foreign_0_3, foreign_1_0, hostile, rich, shapes, supplier, unusual);

/// Draws no warning, though nothing uses it.
mod unused {
    include!(concat!(env!("OUT_DIR"), "/supplier.rs"));
}
