//! Serves the agent, with a page to try it on at `/a2a/playground`.
//!
//! `PURCHASING_SUPPLIER_URL` says where the supplier is. Each party has a bearer token: `PURCHASING_CLERK_TOKEN`, and the
//! same with `MANAGER`, `DIRECTOR`, `OPERATOR` and `SUPPLIER`.

use a2a_runtime::BoxError;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let setting = |name: &str| std::env::var(format!("PURCHASING_{}", name.to_uppercase()));
    let supplier_url = setting("supplier_url").map_err(|_| "PURCHASING_SUPPLIER_URL is not set.")?;
    let token = |party: &str| setting(&format!("{party}_token")).unwrap_or_default();
    Ok(purchasing::host::server(&supplier_url, token).await?.serve().await?)
}
