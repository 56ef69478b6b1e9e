use a2a_runtime::prelude::*;

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    Server::new(supplier::Supplier).serve().await
}
