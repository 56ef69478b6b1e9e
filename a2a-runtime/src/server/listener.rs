//! The socket and the signals of [`Server::serve`](crate::Server::serve).

use super::ServeError;
use super::app::App;
use super::head_timer::HeadTimer;
use super::routes;
use axum::response::Response;
use futures_util::{Stream, StreamExt, stream};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::io::InspectReader;

pub async fn bind(
    addresses: &[SocketAddr],
    check: impl Fn(SocketAddr) -> Result<(), ServeError>,
) -> Result<TcpListener, ServeError> {
    addresses.iter().copied().try_for_each(check)?;
    TcpListener::bind(addresses).await.map_err(|error| {
        let address = addresses.first().map(ToString::to_string).unwrap_or_default();
        let cause =
            if error.kind() == std::io::ErrorKind::AddrInUse { "the port is in use".into() } else { error.to_string() };
        ServeError::new(format!("Cannot listen on {address}: {cause}, so set A2A_LISTEN to another address."))
            .caused_by(error)
    })
}

/// An item for each Ctrl-C or `SIGTERM`.
pub fn stop_signals() -> Result<impl Stream<Item = ()> + Unpin + Send, ServeError> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt()), signal(SignalKind::terminate())]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];
    let each =
        signals.into_iter().map(|signal| signal.map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx))));
    let each: Vec<_> = each
        .collect::<Result<_, _>>()
        .map_err(|error| ServeError::new(format!("Cannot watch for signals: {error}.")).caused_by(error))?;
    Ok(each
        .into_iter()
        .map(StreamExt::boxed)
        .reduce(|all, one| stream::select(all, one).boxed())
        .unwrap_or_else(|| stream::pending().boxed()))
}

pub async fn serve(
    listener: TcpListener,
    app: Arc<App>,
    host_routes: axum::Router,
    mut signals: impl Stream<Item = ()> + Unpin,
) {
    let (service, name) = (routes::service(app.clone(), host_routes), &app.engine.setup.catalog.contract.name);
    if let Some(address) = app.address {
        tracing::info!(
            "{name} is listening on http://{address}{}, with its card at http://{address}{}",
            app.settings.path,
            app.settings.card_path
        );
        if app.settings.mcp {
            tracing::info!("MCP clients connect to http://{address}{}", super::settings::MCP_PATH);
        }
        #[cfg(feature = "playground")]
        if app.settings.playground {
            tracing::info!("try it at http://{address}{}{}", app.settings.path, super::playground::PATH);
        }
    }
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => drop(app.connections.spawn(serve_connection(socket, service.clone(), app.clone()))),
                Err(error) => {
                    // Out of descriptors, most likely. Some will be closed soon.
                    tracing::error!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
            _ = signals.next() => break,
            () = app.engine.stopping.cancelled() => break,
        }
    }
    drop(listener);
    tracing::info!(
        "{name} is shutting down with {} steps running; a second signal stops it at once",
        app.engine.steps.running()
    );
    tokio::select! {
        () = app.shut_down() => {}
        _ = signals.next() => {}
    }
}

async fn serve_connection<S>(socket: TcpStream, service: S, app: Arc<App>)
where
    S: tower::Service<http::Request<Incoming>, Response = Response, Error = Infallible> + Clone,
{
    // Without it, each small write of a stream waits 40 ms for an acknowledgement.
    _ = socket.set_nodelay(true);
    let limits = &app.engine.setup.limits;
    let (timer, mut http) = (HeadTimer::new(limits.request_stall), http1::Builder::new());
    http.timer(timer.clone()).header_read_timeout(limits.idle_connection);
    let mut socket = TimeoutWriter::new(InspectReader::new(socket, move |_: &[u8]| timer.note_read()));
    socket.set_timeout(Some(limits.reader_stall));
    let mut connection = pin!(http.serve_connection(TokioIo::new(Box::pin(socket)), TowerToHyperService::new(service)));
    // A token of its own, so that polling it takes no lock that all connections share.
    if app.engine.stopping.child_token().run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::error::Error;
    use std::io;

    #[tokio::test]
    async fn a_port_in_use_gives_the_sockets_error_as_the_source() {
        let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let error = bind(&[taken.local_addr().unwrap()], |_| Ok(())).await.unwrap_err();
        assert_eq!(error.source().unwrap().downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::AddrInUse);
        assert_eq!(format!("{error:?}"), error.to_string());
    }
}
