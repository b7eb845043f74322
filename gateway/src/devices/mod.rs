//! Instruments on a serial line. Each line has its own task, so a dead one holds up no other.

mod modbus;
mod stream;

use std::{io, sync::Arc, time::Duration};

use model::StationId;
use protocols::{Profile, Protocol};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_serial::{ClearBuffer, Parity, SerialPort, SerialPortBuilderExt, StopBits};

use crate::{backoff::Backoff, intake::Intake, problems::Problems};

#[derive(Debug)]
pub struct Line {
    pub port: String,
    pub baud: u32,
    pub parity: Parity,
    pub stop_bits: StopBits,
    /// How often each device is asked.
    pub poll: Duration,
    /// How long a device may take to answer.
    pub timeout: Duration,
    /// Modbus devices, or a single one of another kind.
    pub devices: Vec<Device>,
}

#[derive(Debug)]
pub struct Device {
    pub station: StationId,
    pub profile: Arc<Profile>,
    pub address: u8,
}

trait Link: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Link for T {}

/// Appends what has come, and fails once the other end has gone.
async fn receive(link: &mut dyn Link, bytes: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = [0; 1024];
    match link.read(&mut buffer).await? {
        0 => Err(io::Error::other("the other end has gone")),
        length => {
            bytes.extend_from_slice(&buffer[..length]);
            Ok(())
        }
    }
}

fn open(line: &Line) -> Result<Box<dyn Link>, String> {
    use tokio_serial::ErrorKind::{Io, NoDevice};
    let settings =
        tokio_serial::new(&line.port, line.baud).parity(line.parity).stop_bits(line.stop_bits);
    let port = settings.open_native_async().map_err(|error| {
        let hint = match error.kind {
            Io(io::ErrorKind::NotFound) => "there is no such port; is the adapter plugged in?",
            Io(io::ErrorKind::PermissionDenied) => "add the gateway's user to the group dialout",
            NoDevice => "the port is in use by another program",
            _ => "is it a serial port?",
        };
        format!("cannot open it ({error}): {hint}")
    })?;
    // What came before now would be stamped with the wrong time.
    port.clear(ClearBuffer::Input).map_err(|error| error.to_string())?;
    Ok(Box::new(port))
}

/// Reads the line for ever, and opens it again whenever it fails.
pub async fn run(line: Line, intake: Intake) {
    let (problems, mut backoff) = (Problems::of(&line.port), Backoff::default());
    loop {
        match open(&line) {
            Ok(mut link) => {
                if backoff.succeeded() {
                    problems.recovered();
                }
                let Err(error) = match line.devices[0].profile.protocol {
                    Protocol::Modbus => modbus::poll(&mut *link, &line, &intake).await,
                    _ => stream::read(&mut *link, &line, &intake, &problems).await,
                };
                problems.report(format_args!("lost the port, and will keep trying: {error}"));
            }
            Err(cause) => problems.report(cause),
        }
        backoff.wait().await;
    }
}
