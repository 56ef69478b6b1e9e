//! JWTs, against a key set on loopback.

use crate::common::*;
use a2a_runtime::Jwt;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use std::sync::{Arc, Mutex};

const ISSUER: &str = "https://id.example.com";
const SECRET: &[u8] = b"a secret of thirty-two bytes, or more";

/// A P-256 key pair.
struct Signer(rcgen::KeyPair, &'static str);

impl Signer {
    fn new(id: &'static str) -> Self {
        Self(rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(), id)
    }

    fn key(&self) -> EncodingKey {
        EncodingKey::from_ec_pem(self.0.serialize_pem().as_bytes()).unwrap()
    }

    fn jwk(&self) -> Value {
        json!(Jwk::from_encoding_key(&self.key(), Algorithm::ES256).unwrap()).with("kid", self.1)
    }

    fn sign(&self, claims: &Value) -> String {
        sign(Algorithm::ES256, self.1, &self.key(), claims)
    }
}

fn sign(algorithm: Algorithm, id: &str, key: &EncodingKey, claims: &Value) -> String {
    jsonwebtoken::encode(&Header { kid: Some(id.into()), ..Header::new(algorithm) }, claims, key).unwrap()
}

fn sign_with_secret(secret: &[u8], id: &str) -> String {
    sign(Algorithm::HS256, id, &EncodingKey::from_secret(secret).unwrap(), &claims())
}

fn claims() -> Value {
    json!({"iss": ISSUER, "aud": "probe", "sub": "a", "exp": jsonwebtoken::get_current_timestamp() + 600})
}

/// What the provider publishes, and how often it was asked.
type Published = Arc<Mutex<(Value, u32)>>;

async fn provider(keys: Value) -> (Jwt, Published) {
    let published = Arc::new(Mutex::new((keys, 0)));
    let shared = published.clone();
    let publish = async move || {
        let (keys, fetches) = &mut *shared.lock().unwrap();
        *fetches += 1;
        json!({"keys": keys}).to_string()
    };
    let url = a2a_tests::serve_router(axum::Router::new().fallback(publish)).await;
    (Jwt::with_jwks(&url, ISSUER, "probe").unwrap(), published)
}

async fn protected_by(jwt: Jwt) -> Client {
    serve(Server::new(Probe::default()).authenticator(jwt)).await.0
}

fn bearing(client: &Client, token: &str) -> Client {
    client.header("authorization", &format!("Bearer {token}"))
}

async fn status(client: &Client, token: &str) -> u16 {
    bearing(client, token).call("ListTasks", json!({})).await.status().as_u16()
}

#[tokio::test]
async fn issuer_audience_time_signature_and_algorithm_are_all_checked() {
    let signer = Signer::new("one");
    let shared_secret =
        json!(Jwk::from_encoding_key(&EncodingKey::from_secret(SECRET).unwrap(), Algorithm::HS256).unwrap())
            .with("kid", "shared");
    let (jwt, published) = provider(json!([{"kty": "unknown"}, shared_secret, signer.jwk()])).await;
    let client = protected_by(jwt.refresh_at_most_every(Duration::from_secs(3600))).await;
    assert_eq!(status(&client, &signer.sign(&claims())).await, 200);
    let far_off = jsonwebtoken::get_current_timestamp() + 500;
    let wrong = [
        ("iss", json!("other")),
        ("aud", json!("other")),
        ("exp", json!(1000)),
        ("nbf", json!(far_off)),
        ("sub", json!("")),
    ];
    let missing = ["iss", "aud", "exp", "sub"].map(|claim| (claim, Value::Null));
    let mut refused: Vec<_> =
        wrong.into_iter().chain(missing).map(|(claim, value)| signer.sign(&claims().with(claim, value))).collect();
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", signer.sign(&claims()).split('.').nth(1).unwrap());
    refused.extend([
        Signer::new("one").sign(&claims()),
        Signer::new("two").sign(&claims()),
        unsigned,
        "nonsense".into(),
    ]);
    refused.extend([sign_with_secret(signer.0.public_key_pem().as_bytes(), "one"), sign_with_secret(SECRET, "shared")]);
    for token in refused {
        assert_eq!(status(&client, &token).await, 401, "{token}");
    }
    assert_eq!(published.lock().unwrap().1, 1, "unknown keys must not drive fetches");
    assert_eq!(client.card().await["securitySchemes"]["bearer"]["httpAuthSecurityScheme"]["bearerFormat"], "JWT");
}

#[tokio::test]
async fn a_new_key_is_fetched_and_known_keys_outlast_a_broken_provider() {
    let (old, new) = (Signer::new("old"), Signer::new("new"));
    let (jwt, published) = provider(Value::Null).await;
    let client = protected_by(jwt.refresh_at_most_every(Duration::ZERO)).await;
    assert_eq!(status(&client, &old.sign(&claims())).await, 503);
    for (keys, signer, expected) in [
        (json!([old.jwk()]), &old, 200),
        (json!([new.jwk()]), &new, 200),
        (Value::Null, &old, 401),
        (Value::Null, &new, 200),
    ] {
        published.lock().unwrap().0 = keys;
        assert_eq!(status(&client, &signer.sign(&claims())).await, expected);
    }
}

#[tokio::test]
async fn the_subject_owns_tasks_and_scopes_come_from_either_claim() {
    let signer = Signer::new("one");
    let client = protected_by(Jwt::with_public_key(&signer.0.public_key_pem(), ISSUER, "probe").unwrap()).await;
    let owner = bearing(&client, &signer.sign(&claims()));
    for (claim, scopes) in [("scope", json!("read approve")), ("scp", json!(["approve"]))] {
        let gate = owner.send(targeting("release")).await;
        bearing(&client, &signer.sign(&claims().with("sub", "boss").with(claim, scopes))).answer(&gate, "yes").await;
        assert_eq!(owner.until(&gate, "COMPLETED").await.evidence()[1], "approval ok by boss");
    }
}

#[tokio::test]
async fn a_secret_must_be_long_and_a_key_set_must_come_over_tls() {
    let client = protected_by(Jwt::with_secret(SECRET, ISSUER, "probe").unwrap()).await;
    assert_eq!(status(&client, &sign_with_secret(SECRET, "any")).await, 200);
    assert!(Jwt::with_secret("short", ISSUER, "probe").is_err());
    assert!(Jwt::with_jwks("http://id.example.com/keys", ISSUER, "probe").is_err());
}
