//! Simulated HJ 212 stations. Each sends a record again until it is acknowledged.

use std::{io, net::SocketAddr, ops::Range, sync::Arc, time::Duration};

use protocols::{Decoded, Profile, hj212};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{MissedTickBehavior, interval, sleep, timeout},
};

use crate::{INSTRUMENTS, Site};

/// The standard's own example.
const PASSWORD: &str = "123456";
const REPLY_WITHIN: Duration = Duration::from_secs(5);

fn device(station: usize) -> String {
    format!("{:024X}", station + 1)
}

/// The part of a gateway's file that takes these stations in.
pub fn gateway_config(site: &Site, stations: Range<usize>, address: SocketAddr) -> String {
    let entry = |station| {
        let (id, name) = (device(station), &site.stations[station].id);
        format!(
            "\n[[hj212.device]]\nid = \"{id}\"\npassword = \"{PASSWORD}\"\nstation = \"{name}\"\n"
        )
    };
    format!("\n[hj212]\nlisten = \"{address}\"\n{}", stations.map(entry).collect::<String>())
}

async fn send(
    connection: &mut Option<TcpStream>,
    address: SocketAddr,
    record: &[u8],
) -> io::Result<()> {
    let mut stream = match connection.take() {
        Some(stream) => stream,
        None => TcpStream::connect(address).await?,
    };
    stream.write_all(record).await?;
    let (mut packets, mut buffer) = (hj212::Packets::default(), [0; 256]);
    loop {
        let length = stream.read(&mut buffer).await?;
        if length == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if !packets.push(&buffer[..length], &mut Decoded::default()).is_empty() {
            *connection = Some(stream);
            return Ok(());
        }
    }
}

/// Never returns: a station has no fault to tell of, since it tries for ever.
pub async fn run_station(
    site: Arc<Site>,
    station: usize,
    address: SocketAddr,
    every: Duration,
) -> String {
    let profile = Profile::built_in("hj212").expect("the profile is built in");
    // Its times have whole seconds, so two reports must never share one.
    let (mut reports, mut connection) = (interval(every.max(Duration::from_millis(1100))), None);
    reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        reports.tick().await;
        let record =
            hj212::encode(&profile, &device(station), PASSWORD, model::time::now(), |channel| {
                INSTRUMENTS
                    .iter()
                    .any(|own| own.0 == channel.quantity)
                    .then(|| site.shown_on(station, channel))
            });
        while !matches!(
            timeout(REPLY_WITHIN, send(&mut connection, address, &record)).await,
            Ok(Ok(()))
        ) {
            sleep(Duration::from_millis(500)).await;
        }
    }
}
