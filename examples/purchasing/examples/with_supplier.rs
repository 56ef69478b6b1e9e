//! Serves `purchasing` and `supplier` together, to try them: `cargo run -p purchasing --example with_supplier`.

use a2a_runtime::prelude::*;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let supplier = Server::new(supplier::Supplier).listen("127.0.0.1:0");
    let handle = supplier.handle();
    let supplying = tokio::spawn(supplier.serve());
    if let Some(address) = handle.address().await {
        eprintln!("Each party's bearer token is its name: clerk, manager, director, operator or supplier.");
        let server = purchasing::host::server(&format!("http://{address}"), str::to_owned).await?;
        tokio::spawn(purchasing::warehouse::ship_orders(server.handle()));
        server.serve().await?;
    }
    Ok(supplying.await??)
}
