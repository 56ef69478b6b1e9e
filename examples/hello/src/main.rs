use a2a_runtime::prelude::*;

struct Hello;

#[a2a_agent]
impl Hello {
    /// Greets someone by name.
    #[skill]
    async fn greet(&self, name: String) -> String {
        format!("Hello, {name}!")
    }
}

#[tokio::main]
async fn main() -> Result<(), ServeError> {
    Server::new(Hello).serve().await
}
