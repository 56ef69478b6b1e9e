//! The extensions of A2A that the server has.

/// The URI of the extension by which the card publishes schemas.
pub const MEDIA_TYPE_SCHEMAS: &str = "https://a2a-protocol.org/extensions/media-type-schemas/v1";

/// The URI of the extension by which a pause publishes its answer's schema.
pub const STRUCTURED_INPUT: &str = "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1";

/// The URI of the extension by which a card says that a message which is sent again runs nothing twice.
///
/// That holds for a message with a UUID as its id. The skills under `except` in its parameters are left out.
pub const RESENDS: &str = "urn:a2a-runtime:extension:resends:v1";
