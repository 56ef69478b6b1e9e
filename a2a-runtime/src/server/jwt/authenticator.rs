//! Checks a token, and gives its caller.

use super::claims::{JwtClaims, Purpose};
use super::keys::{Key, KeySet};
use crate::agent::caller::Caller;
use crate::agent::card::SecurityScheme;
use crate::server::ServeError;
use crate::server::auth::{AuthError, Authenticator, BearerTokens};
use http::request::Parts;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{DecodingKey, TokenData, Validation};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

const SHORTEST_SECRET: usize = 32;

type MapClaims = Box<dyn Fn(&JwtClaims) -> Option<Caller> + Send + Sync>;

/// Authenticates by JWT. The caller's id is `sub`, and its scopes are `scope` and, for calls alone, `scp`, unless
/// [`Self::map_claims`] says otherwise.
///
/// The signature, issuer, audience, expiry and `nbf` are checked, with a minute's leeway for clocks.
/// The key decides which algorithms are taken, never the token. An ID token is refused.
///
/// ```
/// # use a2a_runtime::{Jwt, ServeError, Server};
/// # fn with(server: Server) -> Result<Server, ServeError> {
/// let jwt = Jwt::with_jwks("https://id.example.com/jwks.json", "https://id.example.com", "shop")?;
/// Ok(server.authenticator(jwt))
/// # }
/// ```
pub struct Jwt {
    issuer: String,
    audience: String,
    /// The claim that holds the audience, if that is not `aud`.
    audience_claim: Option<String>,
    accepts_unmarked_tokens: bool,
    map_claims: MapClaims,
    keys: Keys,
    refresh_at_most_every: Duration,
}

enum Keys {
    Fixed(Arc<Key>),
    Fetched(Arc<KeySet>),
}

impl Jwt {
    /// Checks signatures against the keys at a JWKS URL, which must be `https` or loopback.
    pub fn with_jwks(url: &str, issuer: &str, audience: &str) -> Result<Self, ServeError> {
        Ok(Self::new(Keys::Fetched(Arc::new(KeySet::at(url)?)), issuer, audience))
    }

    /// Checks signatures against one RSA, elliptic-curve or Ed25519 public key in PEM.
    pub fn with_public_key(pem: &str, issuer: &str, audience: &str) -> Result<Self, ServeError> {
        let readers = [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
        let key = readers.iter().find_map(|read| read(pem.as_bytes()).ok());
        Ok(Self::fixed(
            key.ok_or_else(|| ServeError::new("The JWT key is not a public key in PEM.".into()))?,
            issuer,
            audience,
        ))
    }

    /// Checks HMAC signatures against a secret of at least 32 bytes.
    pub fn with_secret(secret: impl AsRef<[u8]>, issuer: &str, audience: &str) -> Result<Self, ServeError> {
        let key = Some(secret.as_ref())
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .and_then(|secret| DecodingKey::from_secret(secret).ok());
        Ok(Self::fixed(
            key.ok_or_else(|| ServeError::new(format!("The JWT secret must have at least {SHORTEST_SECRET} bytes.")))?,
            issuer,
            audience,
        ))
    }

    /// Makes the caller from the claims of an access token that has passed every check. `None` refuses the token.
    ///
    /// ```
    /// # use a2a_runtime::{Caller, Jwt};
    /// # fn with(jwt: Jwt) -> Jwt {
    /// jwt.map_claims(|claims| Some(Caller::new(claims.subject()).with_scopes(claims.list(&["roles"]))))
    /// # }
    /// ```
    pub fn map_claims(self, map: impl Fn(&JwtClaims) -> Option<Caller> + Send + Sync + 'static) -> Self {
        Self { map_claims: Box::new(map), ..self }
    }

    /// Looks for the audience in this claim, for a provider whose access tokens have no `aud`. A token that does
    /// have an `aud` must name the audience there too.
    pub fn audience_claim(self, name: &str) -> Self {
        Self { audience_claim: Some(name.into()), ..self }
    }

    /// Accepts tokens in which nothing tells an access token from an ID token. That is safe only if the issuer gives
    /// out no ID tokens for this audience. A token that is marked as an ID token is still refused.
    pub fn accept_unmarked_tokens(self) -> Self {
        Self { accepts_unmarked_tokens: true, ..self }
    }

    /// The shortest time between two fetches of the JWKS, whatever tokens come. Ten seconds by default.
    pub fn refresh_at_most_every(self, interval: Duration) -> Self {
        Self { refresh_at_most_every: interval, ..self }
    }

    fn fixed(key: DecodingKey, issuer: &str, audience: &str) -> Self {
        Self::new(
            Keys::Fixed(Arc::new(Key { id: None, algorithms: key.family().algorithms().into(), key })),
            issuer,
            audience,
        )
    }

    fn new(keys: Keys, issuer: &str, audience: &str) -> Self {
        Self {
            issuer: issuer.trim().into(),
            audience: audience.trim().into(),
            audience_claim: None,
            accepts_unmarked_tokens: false,
            map_claims: Box::new(|claims| Some(claims.default_caller())),
            keys,
            refresh_at_most_every: Duration::from_secs(10),
        }
    }

    /// Checks the signature and the registered claims.
    fn verify(&self, token: &str, key: &Key) -> Result<TokenData<Value>, AuthError> {
        let mut validation =
            Validation { algorithms: key.algorithms.clone(), validate_nbf: true, ..Validation::default() };
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(match self.audience_claim {
            Some(_) => &["exp", "iss", "sub"],
            None => &["exp", "iss", "aud", "sub"],
        });
        jsonwebtoken::decode(token, &key.key, &validation).map_err(|error| refusal(error.kind()))
    }

    fn caller(&self, token: TokenData<Value>) -> Result<Caller, AuthError> {
        let invalid = |reason: &str| AuthError::Invalid(reason.into());
        let claims = JwtClaims::new(token.claims).ok_or_else(|| invalid("the token has no `sub`"))?;
        match claims.purpose(token.header.typ.as_deref()) {
            Purpose::Identity => return Err(invalid("the token is an ID token, so send the access token instead")),
            Purpose::Unmarked if !self.accepts_unmarked_tokens => {
                return Err(invalid("the token could be an ID token, so send one with a `scope` or the type `at+jwt`"));
            }
            Purpose::Access | Purpose::Unmarked => {}
        }
        if self.audience_claim.as_deref().is_some_and(|name| !claims.holds(name, &self.audience)) {
            return Err(refusal(&ErrorKind::InvalidAudience));
        }
        let caller = (self.map_claims)(&claims).filter(|caller| !caller.key().is_empty());
        caller.ok_or_else(|| invalid("the token's claims name no caller of this agent"))
    }
}

fn refusal(kind: &ErrorKind) -> AuthError {
    AuthError::Invalid(match kind {
        ErrorKind::ExpiredSignature => "the token has expired".into(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".into(),
        ErrorKind::InvalidIssuer => "the token is from another issuer".into(),
        ErrorKind::InvalidAudience => "the token is for another audience".into(),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no `{claim}`"),
        _ => "the token is not a JWT with a subject and a valid signature".into(),
    })
}

#[async_trait::async_trait]
impl Authenticator for Jwt {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        let token = BearerTokens::token_of(request)?;
        let set = match &self.keys {
            Keys::Fixed(key) => return self.caller(self.verify(token, key)?),
            Keys::Fetched(set) => set,
        };
        let header = jsonwebtoken::decode_header(token).map_err(|error| refusal(error.kind()))?;
        let keys = set.keys(header.kid.as_deref(), self.refresh_at_most_every).await?;
        let results = keys.iter().map(|key| self.verify(token, key));
        let verified = results.reduce(Result::or);
        self.caller(verified.unwrap_or_else(|| Err(AuthError::Invalid("the token's key is not known".into())))?)
    }

    fn scheme(&self) -> SecurityScheme {
        SecurityScheme::Jwt
    }

    fn authorization_server(&self) -> Option<&str> {
        Some(&*self.issuer).filter(|issuer| issuer.starts_with("https://") || issuer.starts_with("http://"))
    }
}
