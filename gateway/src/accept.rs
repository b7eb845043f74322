//! Listening ports. Each connection has its own task, so a slow client holds up no other.

use std::{net::SocketAddr, time::Duration};

use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
};

use crate::{Error, problems::Problems};

const MAX_CONNECTIONS: usize = 20_000;

/// Binds a port with room for a whole site to reconnect at once.
pub fn listen(what: &'static str, address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_nodelay(true)?;
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        let listener = socket.listen(4096)?;
        let bound = listener.local_addr()?;
        Ok((listener, bound))
    };
    bind().map_err(|cause| Error::Listen { what, address, cause })
}

/// Runs `session` for each connection, for ever. A session's error says why it was closed.
pub(crate) async fn serve<S>(
    socket: TcpListener,
    problems: &Problems,
    session: impl Fn(TcpStream) -> S,
) where
    S: Future<Output = Result<(), String>> + Send + 'static,
{
    let mut sessions = JoinSet::new();
    loop {
        tokio::select! {
            Some(ended) = sessions.join_next() => {
                if let Ok((peer, Err(cause))) = ended {
                    problems.report(format_args!("closed the connection of {peer}: {cause}"));
                }
            }
            accepted = socket.accept() => match accepted {
                Ok(_) if sessions.len() >= MAX_CONNECTIONS => {
                    problems.report(format_args!("turned a client away: {MAX_CONNECTIONS} are connected"));
                }
                Ok((stream, peer)) => {
                    let session = session(stream);
                    sessions.spawn(async move { (peer.ip(), session.await) });
                }
                Err(error) => {
                    problems.report(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}
