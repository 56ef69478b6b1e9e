//! The playground: its routes and headers, and the page itself in Chromium.

mod browser;
mod shapes;

use a2a_runtime::prelude::*;
use a2a_runtime::store::MemoryStore;
use a2a_tests::probe::{Probe, tokens};
use a2a_tests::{serve, serve_router};
use reqwest::{StatusCode, Url};
use serde_json::Value;
use std::collections::BTreeMap;

fn probe() -> Server {
    Server::new(Probe::default()).playground()
}

async fn page_of(server: Server, path: &str) -> String {
    format!("{}{path}/playground", serve(server).await.0.base)
}

async fn nested_page_of(server: Server, path: &str) -> String {
    let router = server.store(MemoryStore::new()).router().await.unwrap();
    format!("{}/agents/one{path}/playground", serve_router(axum::Router::new().nest("/agents/one", router)).await)
}

/// Behind a proxy that takes a prefix off, of which the server is told nothing.
async fn proxied_page_of(server: Server, path: &str) -> String {
    let upstream = serve(server).await.0.base;
    let forward = async move |request: axum::extract::Request| {
        let (head, body) = request.into_parts();
        let url = format!("{upstream}{}", head.uri.path().strip_prefix("/edge").unwrap());
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let reply = reqwest::Client::new().request(head.method, url).headers(head.headers).body(body).send().await;
        axum::http::Response::from(reply.unwrap()).map(axum::body::Body::new)
    };
    let proxy = axum::Router::new().route("/edge/", axum::routing::any(forward.clone()));
    let proxy = proxy.route("/edge/{*rest}", axum::routing::any(forward));
    format!("{}/edge{path}/playground", serve_router(proxy).await)
}

async fn mounted_pages() -> Vec<String> {
    vec![
        page_of(probe(), "/a2a").await,
        page_of(probe().path("/"), "").await,
        page_of(probe().path("/v1/rpc").card_path("/meta/card.json"), "/v1/rpc").await,
        nested_page_of(probe(), "/a2a").await,
        nested_page_of(probe().path("/"), "").await,
        proxied_page_of(probe(), "/a2a").await,
        proxied_page_of(probe().path("/"), "").await,
    ]
}

/// What stands between each `opening` and the next double quote.
fn quoted_after<'a>(text: &'a str, opening: &str) -> Vec<&'a str> {
    text.split(opening).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

/// The page and all that it loads, found by following its links and imports.
async fn files_of(page: &str) -> BTreeMap<Url, reqwest::header::HeaderMap> {
    let (mut found, mut due) = (BTreeMap::new(), vec![Url::parse(page).unwrap()]);
    while let Some(url) = due.pop() {
        if found.contains_key(&url) {
            continue;
        }
        let response = reqwest::get(url.clone()).await.unwrap();
        assert_eq!(response.status(), StatusCode::OK, "{url}");
        found.insert(url.clone(), response.headers().clone());
        let text = response.text().await.unwrap();
        let openings: &[&str] = if url.as_str() == page { &["src=\"", "href=\""] } else { &["} from \""] };
        due.extend(openings.iter().flat_map(|opening| quoted_after(&text, opening)).map(|to| url.join(to).unwrap()));
    }
    found
}

#[tokio::test]
async fn it_is_off_unless_asked_for() {
    let page = page_of(Server::new(Probe::default()), "/a2a").await;
    assert_eq!(reqwest::get(page).await.unwrap().status(), StatusCode::NOT_FOUND);
}

#[tokio::test]
async fn every_file_is_locked_down_and_needs_no_token() {
    let files = files_of(&page_of(probe().authenticator(tokens()), "/a2a").await).await;
    assert!(files.keys().any(|url| url.path().ends_with("/fields.js")), "the imports were not followed");
    for (url, headers) in files {
        let policy = headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none';") && policy.contains("frame-ancestors 'none'"), "{policy}");
        assert!(!policy.contains("unsafe") && !policy.contains('*'), "{policy}");
        assert_eq!(headers["x-frame-options"], "DENY");
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert_eq!(headers["referrer-policy"], "no-referrer");
        let expected = match url.path().rsplit('.').next().unwrap() {
            "js" => "text/javascript",
            "css" => "text/css",
            "svg" => "image/svg+xml",
            _ => "text/html",
        };
        assert!(headers["content-type"].to_str().unwrap().starts_with(expected), "{url}");
    }
}

#[tokio::test]
async fn every_route_refuses_a_foreign_host() {
    let page = page_of(probe(), "/a2a").await;
    for url in files_of(&page).await.into_keys().map(String::from).chain([format!("{page}/")]) {
        let response = reqwest::Client::new().get(&url).header("host", "rebound.example").send().await.unwrap();
        assert_eq!(response.status(), StatusCode::FORBIDDEN, "{url}");
    }
}

#[tokio::test]
async fn the_page_finds_its_files_and_card_wherever_it_is_mounted() {
    for page in mounted_pages().await {
        assert!(files_of(&page).await.keys().all(|url| url.as_str().starts_with(&page)), "{page}");
        let html = reqwest::get(&page).await.unwrap().text().await.unwrap();
        let card = Url::parse(&page).unwrap().join(quoted_after(&html, "data-card=\"")[0]).unwrap();
        let card: Value = serde_json::from_str(&reqwest::get(card).await.unwrap().text().await.unwrap()).unwrap();
        assert_eq!(card["name"], "probe", "{page}");
    }
}

#[tokio::test]
async fn a_trailing_slash_leads_to_the_page() {
    let page = nested_page_of(probe(), "/a2a").await;
    let response = reqwest::get(format!("{page}/")).await.unwrap();
    assert_eq!((response.status(), response.url().as_str()), (StatusCode::OK, page.as_str()));
}
