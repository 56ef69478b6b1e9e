//! MCP on stdin and stdout, one message to a line, for a client that starts the server itself.

use super::handler::Handler;
use super::sender::{Sender, refusal};
use crate::agent::caller::Caller;
use crate::agent::card::SecurityScheme;
use crate::protocol::{Error, ErrorKind, Result};
use crate::server::app::App;
use crate::server::error::ServeError;
use crate::server::receive::{caller, checked_text, too_large};
use crate::server::request_log::unread;
use futures_util::future::maybe_done;
use futures_util::{Stream, StreamExt};
use http::request::Parts;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde::Serialize;
use std::io::{self, BufRead, Read, Write};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub const TOKEN_VARIABLE: &str = "A2A_MCP_TOKEN";
/// How long the last calls have to cancel their tasks, or to reply.
const TIME_TO_CLOSE: Duration = Duration::from_secs(2);

/// A line, and who waits until it has been written.
type Output = mpsc::Sender<(Vec<u8>, oneshot::Sender<()>)>;

/// Takes stdout for the protocol. Whatever else the process prints goes to stderr from now on.
pub fn take_stdout() -> Result<Box<dyn Write + Send>, ServeError> {
    #[cfg(unix)]
    let taken = (|| {
        let protocol = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?;
        rustix::stdio::dup2_stdout(io::stderr())?;
        io::Result::Ok(std::fs::File::from(protocol))
    })();
    #[cfg(not(unix))]
    let taken = io::Result::Ok(io::stdout());
    Ok(Box::new(taken.map_err(|error| ServeError::new(format!("Cannot take stdout: {error}.")).caused_by(error))?))
}

/// Serves until the client closes stdin or a signal comes, and then shuts down.
pub async fn serve(
    app: Arc<App>,
    token: Option<String>,
    stdout: Box<dyn Write + Send>,
    mut signals: impl Stream<Item = ()> + Unpin,
) -> Result<(), ServeError> {
    let credentials = credentials(&app, token);
    if let Err(error) = caller(&app, &credentials).await {
        app.shut_down().await;
        let problem = error.message.trim_end_matches('.');
        return Err(ServeError::new(format!(
            "On stdio the caller is known by the token in {TOKEN_VARIABLE} ({problem})."
        )));
    }
    let (handler, closed) = (Handler::new(app.engine.clone()), CancellationToken::new());
    let output = write_to(stdout);
    let transport = Lines { input: receive(app.clone(), credentials, output.clone()), output };
    let serving = async {
        // It fails if the client leaves before its first call, which is no fault.
        if let Ok(running) = handler.clone().serve_with_ct(transport, closed.clone()).await {
            _ = running.waiting().await;
        }
    };
    tracing::info!("{} is serving MCP on stdio", app.engine.setup.catalog.contract.name);
    let mut serving = pin!(maybe_done(serving));
    let calls_end = async || {
        handler.calls.close();
        _ = timeout(TIME_TO_CLOSE, handler.calls.wait()).await;
    };
    // Closing a call cancels its task. So those of a client that is still there stay open for the grace period.
    tokio::select! {
        () = &mut serving => {
            closed.cancel();
            calls_end().await;
        }
        _ = signals.next() => {}
        () = app.engine.stopping.cancelled() => {}
    }
    let shut_down = async {
        app.shut_down().await;
        calls_end().await;
        closed.cancel();
        _ = timeout(TIME_TO_CLOSE, serving).await;
    };
    tokio::select! {
        () = shut_down => {}
        _ = signals.next() => {}
    }
    Ok(())
}

/// A request that has the token where the authenticator looks for it.
fn credentials(app: &App, token: Option<String>) -> Parts {
    let (mut request, ()) = http::Request::new(()).into_parts();
    let header = app.authenticator.as_ref().zip(token).map(|(authenticator, token)| match authenticator.scheme() {
        SecurityScheme::ApiKey(name) => (name, token.trim().to_owned()),
        _ => ("authorization".into(), format!("Bearer {}", token.trim())),
    });
    request
        .headers
        .extend(header.and_then(|(name, value)| Some((name.parse::<http::HeaderName>().ok()?, value.parse().ok()?))));
    request
}

struct Lines {
    input: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        async move { write(&output, &message).await }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.input.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn write(output: &Output, message: &(impl Serialize + Sync)) -> io::Result<()> {
    let (mut line, (written, is_written)) = (serde_json::to_vec(message)?, oneshot::channel());
    line.push(b'\n');
    output.send((line, written)).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
    Ok(is_written.await.map_err(|_| io::ErrorKind::BrokenPipe)?)
}

// Both pipes have a thread of their own. A blocked read or write of tokio's would keep the process from ending.

fn write_to(mut stdout: Box<dyn Write + Send>) -> Output {
    let (output, mut lines): (Output, _) = mpsc::channel(1);
    std::thread::spawn(move || {
        while let Some((line, written)) = lines.blocking_recv()
            && stdout.write_all(&line).and_then(|()| stdout.flush()).is_ok()
        {
            _ = written.send(());
        }
    });
    output
}

/// Each line of stdin, or `None` for one that is over the limit.
fn read_lines(limit: usize) -> mpsc::Receiver<Option<Vec<u8>>> {
    let (lines, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut stdin).take(limit as u64 + 1).read_until(b'\n', &mut line) else { break };
            let is_too_long = line.len() > limit && !line.ends_with(b"\n");
            if (is_too_long && stdin.skip_until(b'\n').is_err())
                || lines.blocking_send((!is_too_long).then_some(line)).is_err()
            {
                break;
            }
        }
    });
    receiver
}

/// Passes on the lines that are messages within the limits, and refuses the others.
fn receive(app: Arc<App>, credentials: Parts, output: Output) -> mpsc::Receiver<ClientJsonRpcMessage> {
    let (mut lines, (messages, receiver)) = (read_lines(app.engine.setup.limits.body_bytes), mpsc::channel(1));
    tokio::spawn(async move {
        while let Some(line) = lines.recv().await {
            let text = line.ok_or_else(|| too_large(&app)).and_then(|line| checked_text(&app, line));
            let message = match &text {
                Ok(text) if text.trim().is_empty() => continue,
                // Each time, since a token can expire.
                Ok(text) => caller(&app, &credentials).await.and_then(|caller| message(&app, text, caller)),
                Err(error) => Err(error.clone()),
            };
            match message {
                Ok(message) => _ = messages.send(message).await,
                Err(error) => _ = write(&output, &refusal(text.as_deref().ok(), &unread(&app.engine, error))).await,
            }
        }
    });
    receiver
}

fn message(app: &App, text: &str, caller: Caller) -> Result<ClientJsonRpcMessage> {
    let unreadable = |error: serde_json::Error| -> Error {
        let kind = if error.is_data() { ErrorKind::InvalidRequest } else { ErrorKind::Parse };
        kind.because("The line is not one JSON-RPC message of MCP.")
    };
    let mut message: ClientJsonRpcMessage = serde_json::from_str(text).map_err(unreadable)?;
    let memory = app.engine.memory.reservation(&caller);
    message.insert_extension(Sender::of(text, caller, http::Extensions::new(), memory)?);
    Ok(message)
}
