//! Every Rust block of the manual, as a doctest.

macro_rules! pages {
    ($($page:ident)*) => {
        $(#[cfg(doctest)]
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        struct $page;)*

        /// The pages whose blocks are compiled.
        pub const PAGES: &[&str] = &[$(stringify!($page)),*];
    };
}

pages!(attributes benchmark callers conformance contract delegation deployment development files guarantees guide identity long_jobs mcp model operating pauses playground postgres privacy server testing);
