//! A serial port or a TCP connection, which carry the same bytes.

use std::{fmt, io, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_serial::{ClearBuffer, Parity, SerialPort, SerialPortBuilderExt, StopBits};

const CONNECT_WITHIN: Duration = Duration::from_secs(10);

pub trait Link: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Link for T {}

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    Serial {
        port: String,
        baud: u32,
        parity: Parity,
        stop_bits: StopBits,
    },
    /// `HOST:PORT`
    Tcp(String),
}

/// Appends what has come, and fails once the other end has gone.
pub async fn receive(link: &mut dyn Link, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = [0; 1024];
    match link.read(&mut buffer).await? {
        0 => Err(io::Error::other("the other end has gone")),
        length => {
            bytes.extend_from_slice(&buffer[..length]);
            Ok(())
        }
    }
}

impl Target {
    /// How long the line takes to carry so many bytes.
    pub fn time_for(&self, bytes: u32) -> Duration {
        match self {
            Target::Serial { baud, .. } => Duration::from_secs(11) * bytes / *baud,
            Target::Tcp(_) => Duration::ZERO,
        }
    }

    pub async fn open(&self) -> Result<Box<dyn Link>, String> {
        match self {
            Target::Serial { port, baud, parity, stop_bits } => {
                let settings = tokio_serial::new(port, *baud).parity(*parity).stop_bits(*stop_bits);
                let port = settings.open_native_async().map_err(explain)?;
                // What came before now would be stamped with the wrong time.
                port.clear(ClearBuffer::Input).map_err(explain)?;
                Ok(Box::new(port))
            }
            Target::Tcp(address) => {
                let connect = async { timeout(CONNECT_WITHIN, TcpStream::connect(address)).await? };
                let stream =
                    connect.await.and_then(|stream| stream.set_nodelay(true).map(|()| stream));
                Ok(Box::new(stream.map_err(|error| format!("cannot connect: {error}"))?))
            }
        }
    }
}

fn explain(error: tokio_serial::Error) -> String {
    use tokio_serial::ErrorKind::{Io, NoDevice};
    let hint = match error.kind {
        Io(io::ErrorKind::NotFound) => "there is no such port; is the adapter plugged in?",
        Io(io::ErrorKind::PermissionDenied) => "add the gateway's user to the group dialout",
        NoDevice => "the port is in use by another program",
        _ => "is it a serial port?",
    };
    format!("cannot open it ({error}): {hint}")
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Target::Serial { port: name, .. } | Target::Tcp(name)) = self;
        f.write_str(name)
    }
}
