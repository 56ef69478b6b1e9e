//! Sends a [`PeerCall`] directly.

use super::call::ReplyHandler;
use super::message::request;
use super::turn::Reader;
use super::{Call, Connection, Turn};
use crate::agent::peer_call::PeerCall;
use crate::agent::peer_result::{Received, read_failure};
use serde::de::DeserializeOwned;

impl Connection {
    /// Calls the agent. The peer that the call names does not count here.
    ///
    /// ```no_run
    /// # use a2a_runtime::client::{Connection, Turn};
    /// # use a2a_runtime::{BoxError, PeerCall};
    /// # async fn ask() -> Result<(), BoxError> {
    /// let agent = Connection::discover("https://travel.example.com").await?;
    /// let mut turn = agent.call(PeerCall::text("Book me a flight.")).await?;
    /// if let Turn::Paused(paused) = turn {
    ///     turn = paused.answer("To Oslo.").await?;
    /// }
    /// println!("{}", turn.done()?.text());
    /// # Ok(())
    /// # }
    /// ```
    pub fn call<T: Received + 'static, E: DeserializeOwned + 'static>(
        &self,
        call: PeerCall<T, E>,
    ) -> Call<Turn<T, E>, E> {
        let reader = Reader { output: T::from_output, error: read_failure };
        let conclude = Box::new(move |connection, reply, first| reader.turn(connection, reply, first));
        // Only the card of an agent that was discovered says whether the skill gives a direct reply.
        let handler = ReplyHandler {
            connection: self.clone(),
            conclude,
            is_reply: !self.rpc.is_discovered,
            past: None,
            first_message: None,
        };
        let unwritable = |cause| format!("The arguments cannot be written as JSON: {cause}.");
        Call { request: call.untyped.message.map(request).map_err(unwritable), handler }
    }
}
