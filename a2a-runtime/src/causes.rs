//! Errors as the log shows them.

/// An error and its causes on one line, for the log.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .reduce(|line, cause| format!("{}: {cause}", line.trim_end_matches('.')))
        .unwrap_or_default()
}
