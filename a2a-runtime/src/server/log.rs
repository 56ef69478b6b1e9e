//! The log of [`Server::serve`](crate::Server::serve), for a host that has set up none.

use tracing_subscriber::field::RecordFields;
use tracing_subscriber::filter::{LevelFilter, ParseError, Targets};
use tracing_subscriber::fmt::format::{DefaultFields, FormatFields, Writer};
use tracing_subscriber::prelude::*;

pub fn to_stderr() {
    let asked = std::env::var("RUST_LOG").unwrap_or_default();
    let (filter, problem) =
        filter(&asked).map_or_else(|cause| (default_filter(), Some(cause)), |filter| (filter, None));
    let lines = tracing_subscriber::fmt::layer().fmt_fields(AtOnce).with_writer(std::io::stderr).with_ansi(false);
    // `rmcp` logs several lines for each request and, at the trace level, its arguments.
    let filter = if asked.contains("rmcp") { filter } else { filter.with_target("rmcp", LevelFilter::ERROR) };
    // This fails if the host has set a subscriber, which then stays.
    if let (Ok(()), Some(cause)) = (tracing_subscriber::registry().with(lines).with(filter).try_init(), problem) {
        tracing::warn!("RUST_LOG is ignored, since {asked:?} is not a list such as `warn,shop=debug`: {cause}");
    }
}

fn default_filter() -> Targets {
    Targets::new().with_default(LevelFilter::INFO)
}

fn filter(asked: &str) -> Result<Targets, ParseError> {
    let asked: String = asked.split_whitespace().collect();
    let directives: Vec<_> = asked.split(',').filter(|directive| !directive.is_empty()).collect();
    if directives.is_empty() { Ok(default_filter()) } else { directives.join(",").parse() }
}

/// The usual fields in one write. Each step's span is formatted, and growing its text bit by bit is most of the cost.
struct AtOnce;

impl<'w> FormatFields<'w> for AtOnce {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> std::fmt::Result {
        let mut text = String::with_capacity(160);
        DefaultFields::new().format_fields(Writer::new(&mut text), fields)?;
        writer.write_str(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracing::Level;

    #[test]
    fn rust_log_is_read_as_people_type_it() {
        let shows = |asked, target, level| filter(asked).unwrap().would_enable(target, &level);
        for blank in ["", " ", ",\n"] {
            assert!(shows(blank, "shop", Level::INFO) && !shows(blank, "shop", Level::DEBUG));
        }
        for asked in ["warn,shop=debug", " WARN, shop = Debug,\r\n"] {
            assert!(shows(asked, "shop::orders", Level::DEBUG) && shows(asked, "other", Level::WARN));
            assert!(!shows(asked, "other", Level::INFO));
        }
        assert!(filter("shop=loud").is_err());
    }
}
