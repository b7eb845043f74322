//! Takes HJ 212 stations' connections. A packet is acknowledged only once it is in the spool.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use model::{StationId, quoted};
use protocols::{
    Decoded, Profile,
    hj212::{Packet, Packets, Record},
};
use sha2::{Digest, Sha256};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{Instant, timeout, timeout_at},
};

use crate::{
    accept,
    intake::{Intake, Taken},
    problems::Problems,
};

/// A station that sends only hourly records may say nothing for an hour after it connects.
const FIRST_PACKET_WITHIN: Duration = Duration::from_secs(2 * 3600);
const NEXT_PACKET_WITHIN: Duration = Duration::from_secs(26 * 3600);
const SEND_WITHIN: Duration = Duration::from_secs(30);

pub struct Listener {
    pub address: SocketAddr,
    /// By MN.
    pub devices: HashMap<String, Device>,
}

pub struct Device {
    pub station: StationId,
    pub password: String,
    pub record: Record,
    pub profile: Profile,
}

struct Shared {
    devices: HashMap<String, Device>,
    intake: Intake,
    problems: Problems,
}

impl Listener {
    pub async fn serve(self, socket: TcpListener, intake: Intake, problems: Problems) {
        let shared = Arc::new(Shared { devices: self.devices, intake, problems });
        accept::serve(socket, &shared.problems, |stream| session(stream, shared.clone())).await;
    }
}

async fn session(mut stream: TcpStream, shared: Arc<Shared>) -> Result<(), String> {
    let (mut packets, mut buffer) = (Packets::default(), vec![0; 4096]);
    let (mut deadline, mut has_chosen_kind) = (Instant::now() + FIRST_PACKET_WITHIN, false);
    loop {
        let read =
            timeout_at(deadline, stream.read(&mut buffer)).await.map_err(|_| "it fell silent")?;
        let length = read.map_err(|error| error.to_string())?;
        if length == 0 {
            return Ok(());
        }
        let (mut decoded, mut readings, mut replies) =
            (Decoded::default(), Taken::default(), Vec::new());
        for packet in packets.push(&buffer[..length], &mut decoded) {
            match shared.take(&packet, &mut has_chosen_kind, &mut readings) {
                Ok(()) => {
                    replies.extend(packet.reply().unwrap_or_default());
                    deadline = Instant::now() + NEXT_PACKET_WITHIN;
                }
                Err(cause) => decoded
                    .problems
                    .push(format!("did not acknowledge {}: {cause}", quoted(packet.device()))),
            }
        }
        shared.problems.report_all(decoded.problems);
        shared.intake.keep(readings).await;
        let sent = timeout(SEND_WITHIN, stream.write_all(&replies))
            .await
            .map_err(|_| "it does not read its replies")?;
        sent.map_err(|error| error.to_string())?;
    }
}

impl Shared {
    fn take(
        &self,
        packet: &Packet,
        has_chosen_kind: &mut bool,
        readings: &mut Taken,
    ) -> Result<(), &'static str> {
        let device = self.devices.get(packet.device()).ok_or("no [[hj212.device]] has this id")?;
        if Sha256::digest(packet.password()) != Sha256::digest(&device.password) {
            return Err("its password is wrong");
        }
        let Some(record) = packet.record() else { return Ok(()) };
        if record != device.record {
            // They repeat the chosen ones. A device that sends nothing else must keep its data.
            return has_chosen_kind
                .then_some(())
                .ok_or("its kind of record is not the one that is stored; check `record`");
        }
        *has_chosen_kind = true;
        let mut decoded = Decoded::default();
        let is_readable = packet.decode(&device.profile, &mut decoded);
        self.problems.report_all(decoded.problems);
        decoded.samples.iter_mut().for_each(|sample| sample.station = Some(device.station.clone()));
        self.intake.take(decoded.samples, &format!("hj212 {}", packet.device()), readings);
        if is_readable { Ok(()) } else { Err("its record cannot be read") }
    }
}
