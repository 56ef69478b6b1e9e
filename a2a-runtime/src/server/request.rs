//! What a request's headers say, in either binding: its version, its extensions and its media type.

use crate::protocol::{Error, ErrorKind, MEDIA_TYPE_SCHEMAS, STRUCTURED_INPUT, media_type_matches};
use axum::response::Response;
use http::header::{CONTENT_TYPE, HeaderName};
use http::request::Parts;

pub const JSON: &str = "application/json";
pub const A2A_JSON: &str = "application/a2a+json";
static VERSION_HEADER: HeaderName = HeaderName::from_static("a2a-version");
/// 0.3 has the second name.
pub const EXTENSION_HEADERS: [&str; 2] = ["a2a-extensions", "x-a2a-extensions"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    V1,
    V0_3,
}

pub fn unsupported_version(serves_v0_3: bool) -> Error {
    ErrorKind::VersionNotSupported
        .because(format!("This endpoint serves only A2A 1.0{}.", if serves_v0_3 { " and 0.3" } else { "" }))
}

/// The version in the header or the query, without its patch number.
pub fn stated_version(request: &Parts, serves_v0_3: bool) -> Result<Option<Version>, Error> {
    let in_header = request.headers.get(&VERSION_HEADER).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let in_query = || {
        form_urlencoded::parse(request.uri.query()?.as_bytes())
            .find(|(key, _)| key.eq_ignore_ascii_case("a2a-version"))
            .map(|(_, value)| value)
    };
    let stated = in_header.filter(|value| !value.trim().is_empty()).or_else(in_query).unwrap_or_default();
    let mut numbers = stated.trim().splitn(3, '.');
    match (numbers.next(), numbers.next(), numbers.next().is_none_or(|patch| patch.parse::<u32>().is_ok())) {
        (Some(""), None, _) => Ok(None),
        (Some("1"), Some("0"), true) => Ok(Some(Version::V1)),
        (Some("0"), Some("3"), true) if serves_v0_3 => Ok(Some(Version::V0_3)),
        _ => Err(unsupported_version(serves_v0_3)),
    }
}

/// The extensions that a request activates and the server has, by the header that named them.
#[derive(Default)]
pub struct Activated(Vec<(&'static str, &'static str)>);

impl Activated {
    pub fn by(request: &Parts) -> Self {
        let mut activated = Vec::new();
        // A request has few headers, and looking one up by its text costs more than passing them all.
        for header in request
            .headers
            .keys()
            .filter_map(|name| EXTENSION_HEADERS.into_iter().find(|known| *known == name.as_str()))
        {
            let named = || {
                request
                    .headers
                    .get_all(header)
                    .iter()
                    .filter_map(|value| value.to_str().ok())
                    .flat_map(|list| list.split(','))
            };
            activated.extend(
                [MEDIA_TYPE_SCHEMAS, STRUCTURED_INPUT]
                    .into_iter()
                    .filter(|uri| named().any(|name| name.trim() == *uri))
                    .map(|uri| (header, uri)),
            );
        }
        Self(activated)
    }

    pub fn has_structured_input(&self) -> bool {
        self.0.iter().any(|(_, uri)| *uri == STRUCTURED_INPUT)
    }

    pub fn echo(&self, mut response: Response) -> Response {
        for same_header in self.0.chunk_by(|a, b| a.0 == b.0) {
            if let Ok(uris) = same_header.iter().map(|(_, uri)| *uri).collect::<Vec<_>>().join(",").parse() {
                response.headers_mut().insert(same_header[0].0, uris);
            }
        }
        response
    }
}

pub fn has_content_type(request: &Parts, media_type: &str) -> bool {
    request
        .headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .is_some_and(|value| value == media_type || media_type_matches(media_type, value))
}
