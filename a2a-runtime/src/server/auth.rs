//! Who is calling.

use crate::agent::BoxError;
use crate::agent::caller::Caller;
use crate::agent::card::SecurityScheme;
use http::request::Parts;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Tells from a request who sent it.
///
/// ```
/// use a2a_runtime::contract::SecurityScheme;
/// use a2a_runtime::{AuthError, Authenticator, Caller, async_trait, http};
///
/// /// Takes the caller that a tower layer in front has found.
/// struct FromLayer;
///
/// #[async_trait]
/// impl Authenticator for FromLayer {
///     async fn authenticate(&self, request: &http::request::Parts) -> Result<Caller, AuthError> {
///         request.extensions.get::<Caller>().cloned().ok_or(AuthError::Missing)
///     }
///
///     fn scheme(&self) -> SecurityScheme {
///         SecurityScheme::ApiKey("X-Api-Key".into())
///     }
/// }
/// ```
#[async_trait::async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// The caller, whose id must be from 1 to 1,024 bytes long.
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError>;

    /// What the card declares.
    fn scheme(&self) -> SecurityScheme {
        SecurityScheme::Bearer
    }

    /// The URL of the OAuth server that issues its tokens, if there is one. MCP clients are told to sign in there.
    fn authorization_server(&self) -> Option<&str> {
        None
    }
}

/// Why a request has no caller.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuthError {
    /// It has no credentials. The reply is 401.
    #[error("This agent needs credentials. Its card says which.")]
    Missing,
    /// Its credentials are bad. The reply is 401, with this text.
    #[error("The credentials were not accepted: {0}.")]
    Invalid(String),
    /// They could not be checked. The reply is 503, and only the log has the cause.
    #[error("Credentials cannot be checked at the moment. Try again shortly.")]
    Unavailable(#[source] BoxError),
}

/// A fixed set of bearer tokens.
///
/// ```
/// # use a2a_runtime::{BearerTokens, Caller, Server};
/// # fn with(server: Server, clerk_token: &str, manager_token: &str) -> Server {
/// let tokens = BearerTokens::new()
///     .with(clerk_token, Caller::new("clerk"))
///     .with(manager_token, Caller::new("manager").with_scopes(["refunds:approve"]));
/// server.authenticator(tokens)
/// # }
/// ```
#[derive(Clone, Default)]
pub struct BearerTokens(Vec<([u8; 32], Caller)>);

impl BearerTokens {
    /// A set that takes nobody.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a token. Space around it, as from a file, does not count, and a blank one matches nothing.
    pub fn with(mut self, token: impl AsRef<str>, caller: Caller) -> Self {
        self.0.push((Sha256::digest(token.as_ref().trim()).into(), caller));
        self
    }

    /// The token of a request's `Authorization: Bearer` header, for an authenticator of your own.
    pub fn token_of(request: &Parts) -> Result<&str, AuthError> {
        let header = request.headers.get(http::header::AUTHORIZATION).ok_or(AuthError::Missing)?;
        match header.to_str().ok().and_then(|header| header.trim().split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
            _ => Err(AuthError::Invalid("the header must be `Authorization: Bearer <token>`".into())),
        }
    }
}

#[async_trait::async_trait]
impl Authenticator for BearerTokens {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        // Digests have one length and all are compared, so the time says nothing of any token.
        let digest = Sha256::digest(Self::token_of(request)?);
        let found = self.0.iter().fold(
            None,
            |found, (known, caller)| if known.ct_eq(digest.as_slice()).into() { Some(caller) } else { found },
        );
        found.cloned().ok_or_else(|| AuthError::Invalid("the token is not known".into()))
    }
}
