//! For a technician at a port: its raw bytes beside what they mean. It only ever reads.

use std::{io, sync::Arc, time::Duration};

use protocols::{
    Decoded, Profile, Protocol, Sample,
    modbus::{Framing, MAX_COUNT, NumberType, Request, Table, WordOrder},
    stream::{self, dgs},
    xbee,
};
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, sleep, timeout_at},
};
use tokio_serial::{Parity, StopBits};

use crate::{
    config::{TomlFile, parity_of},
    devices::{
        bus::{Bus, Exchange},
        link::{Link, Target, receive},
        stream::Decoder,
    },
};

const EVERY: Duration = Duration::from_secs(1);
const MAX_SHOWN: usize = 1024;

/// Takes each line of the output.
type Say<'a> = &'a (dyn Fn(String) + Sync);

#[derive(clap::Parser)]
#[command(name = "probe", after_help = "With no --profile, --register or --scan, it only listens.")]
pub struct Probe {
    /// A serial port, or tcp://HOST:PORT
    port: String,
    /// Decode with this built-in profile or .toml file
    #[arg(long, group = "mode")]
    profile: Option<String>,
    /// Show Modbus registers from this one on, as every kind of number in all four word orders
    #[arg(long, value_name = "ADDRESS", group = "mode")]
    register: Option<u16>,
    /// Find the Modbus addresses that answer
    #[arg(long, group = "mode")]
    scan: bool,
    /// How many registers
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_COUNT)))]
    count: u16,
    /// Read input registers (function 04) in place of holding registers
    #[arg(long)]
    input: bool,
    /// The Modbus device's address
    #[arg(long, default_value_t = 1)]
    address: u8,
    /// The profile's by default, or else 9600
    #[arg(long)]
    baud: Option<std::num::NonZeroU32>,
    /// none, even or odd
    #[arg(long, default_value = "none", value_parser = parity_of)]
    parity: Parity,
    /// Over TCP, send RTU frames, as many serial servers need
    #[arg(long)]
    rtu: bool,
    /// The port leads to an XBee base station in mode api1 or api2
    #[arg(long, value_name = "MODE", requires = "profile")]
    radio: Option<xbee::Mode>,
    /// How long a Modbus device may take to answer
    #[arg(long, value_name = "MS", default_value_t = 250)]
    timeout: u32,
    /// How long to go on
    #[arg(long, default_value_t = 5)]
    seconds: u32,
}

fn show_bytes(say: Say, arrow: &str, bytes: &[u8]) {
    for row in bytes.chunks(16) {
        let hex: String = row.iter().map(|byte| format!("{byte:02X} ")).collect();
        let text: String = row
            .iter()
            .map(|&byte| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '.' })
            .collect();
        say(format!("{arrow} {hex:48} {text}"));
    }
}

fn show_decoded(say: Say, decoded: Decoded) {
    for Sample { station, quantity, value, unit, flag, .. } in decoded.samples {
        let station = station.map(|station| format!("{station} ")).unwrap_or_default();
        say(format!(
            "    {station}{quantity} = {} {unit} ({})",
            value.map_or("none".into(), |value| value.to_string()),
            flag.name()
        ));
    }
    decoded.problems.iter().for_each(|problem| say(format!("    ! {problem}")));
}

/// The wrong word order often looks like clean air, so all four are shown.
fn show_registers(say: Say, start: u16, registers: &[u16]) {
    let orders = [WordOrder::Abcd, WordOrder::Cdab, WordOrder::Badc, WordOrder::Dcba];
    say(format!(
        "    register   hex    u16     i16        {:>14}{:>14}{:>14}{:>14}",
        "ABCD", "CDAB", "BADC", "DCBA"
    ));
    for (at, word) in registers.iter().enumerate() {
        let mut left =
            format!("    {:>8}  {word:04X} {word:>6} {:>7}", usize::from(start) + at, *word as i16);
        let Some(pair) = registers.get(at..at + 2) else { return say(left) };
        for (name, kind) in
            [("f32", NumberType::F32), ("u32", NumberType::U32), ("i32", NumberType::I32)]
        {
            let cell = |order| match kind.decode(pair, order) {
                number if number.to_string().len() > 12 => format!("{number:>14.4e}"),
                number => format!("{number:>14}"),
            };
            say(format!(
                "{:33}     {name}{}",
                std::mem::take(&mut left),
                orders.map(cell).concat()
            ));
        }
    }
}

impl Probe {
    /// `options` are as on the command line.
    pub fn parse(port: &str, options: &str) -> Result<Self, String> {
        let words = ["probe"].into_iter().chain(options.split_whitespace()).chain(["--", port]);
        clap::Parser::try_parse_from(words).map_err(|error| {
            let text = error.to_string();
            text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").into()
        })
    }

    pub async fn run(&self) -> Result<(), String> {
        // A reader that has seen enough, such as `head`, is no cause to panic.
        let say =
            |line: String| _ = io::Write::write_all(&mut io::stdout(), (line + "\n").as_bytes());
        self.run_with(&TomlFile::in_working_folder(), &say).await
    }

    pub(crate) async fn run_with(&self, files: &TomlFile, say: Say<'_>) -> Result<(), String> {
        let profile = self.profile.as_ref().map(|name| files.profile(name)).transpose()?;
        if profile.as_ref().is_some_and(|profile| profile.protocol.is_message()) {
            return Err("that profile is for MQTT; try it with `airshed decode`".into());
        }
        let serial = |baud, parity| Target::Serial {
            port: self.port.clone(),
            baud,
            parity,
            stop_bits: StopBits::One,
        };
        let baud = self
            .baud
            .map(u32::from)
            .or(profile.as_ref().map(|profile| profile.baud))
            .unwrap_or(9600);
        let (target, framing) = match self.port.strip_prefix("tcp://") {
            Some(address) => {
                (Target::Tcp(address.into()), if self.rtu { Framing::Rtu } else { Framing::Tcp })
            }
            None => (serial(baud, self.parity), Framing::Rtu),
        };
        let is_modbus = self.scan
            || self.register.is_some()
            || profile.as_ref().is_some_and(|p| p.protocol == Protocol::Modbus);
        let (timeout, named) = (Duration::from_millis(self.timeout.into()), |cause: String| {
            format!("{target}: {cause}")
        });

        // At another speed a DGS cannot be recognised, and might still mishear a command.
        let as_dgs = serial(dgs::BAUD, Parity::None);
        if is_modbus && matches!(target, Target::Serial { .. }) && target != as_dgs {
            let mut link = as_dgs.open().await.map_err(named)?;
            Bus::new(&mut *link, &as_dgs, framing, timeout)
                .rule_out_dgs()
                .await
                .map_err(|error| named(error.to_string()))?;
        }
        let mut link = target.open().await.map_err(named)?;
        let outcome = match (is_modbus, self.scan) {
            (false, _) => self.listen(say, &mut *link, profile.map(Arc::new)).await,
            (true, true) => self.scan(say, Bus::new(&mut *link, &target, framing, timeout)).await,
            (true, false) => {
                self.poll(say, Bus::new(&mut *link, &target, framing, timeout), profile).await
            }
        };
        outcome.map_err(|error| named(error.to_string()))
    }

    fn end(&self) -> Instant {
        Instant::now() + Duration::from_secs(self.seconds.into())
    }

    fn request(&self, address: u8, count: u16) -> Request {
        let table = if self.input { Table::Input } else { Table::Holding };
        Request { address, table, start: self.register.unwrap_or(0), count }
    }

    async fn listen(
        &self,
        say: Say<'_>,
        link: &mut dyn Link,
        profile: Option<Arc<Profile>>,
    ) -> io::Result<()> {
        let request = profile
            .as_ref()
            .and_then(|profile| stream::request(profile.protocol))
            .filter(|_| self.radio.is_none());
        let (mut decoder, end, mut total) =
            (profile.map(|profile| Decoder::new(profile, self.radio)), self.end(), 0);
        while Instant::now() < end {
            // Gathers a burst, so that a frame is shown in one piece.
            let (mut heard, mut deadline) = (Vec::new(), Instant::now() + EVERY);
            while heard.len() < MAX_SHOWN
                && let Ok(received) = timeout_at(deadline.min(end), receive(link, &mut heard)).await
            {
                received?;
                deadline = Instant::now() + Duration::from_millis(30);
            }
            if let Some(request) = request.filter(|_| heard.is_empty() && Instant::now() < end) {
                timeout_at(end + EVERY, link.write_all(request)).await??;
                show_bytes(say, ">", request);
            }
            show_bytes(say, "<", &heard);
            total += heard.len();
            decoder.iter_mut().for_each(|decoder| show_decoded(say, decoder.push(Some(&heard))));
        }
        if total == 0 {
            Err(io::Error::other("nothing came; check the power, the wiring and --baud"))
        } else {
            Ok(())
        }
    }

    async fn poll(
        &self,
        say: Say<'_>,
        mut bus: Bus<'_>,
        profile: Option<Profile>,
    ) -> io::Result<()> {
        let requests = profile.as_ref().map_or_else(
            || vec![self.request(self.address, self.count)],
            |p| Request::all_for(p, self.address),
        );
        let (end, mut answered) = (self.end(), false);
        loop {
            for request in &requests {
                let Exchange { sent, heard, reply, problem } = bus.exchange(request).await?;
                show_bytes(say, ">", &sent);
                show_bytes(say, "<", &heard);
                let mut decoded =
                    Decoded { samples: Vec::new(), problems: Vec::from_iter(problem) };
                answered |= matches!(reply, Some(Ok(_)));
                match (reply, &profile) {
                    (Some(Ok(registers)), Some(profile)) => {
                        decoded.samples = request.samples(profile, &registers)
                    }
                    (Some(Ok(registers)), None) => show_registers(say, request.start, &registers),
                    (Some(Err(exception)), _) => decoded.problems.push(exception.to_string()),
                    (None, _) => bus.wait_for_quiet(bus.timeout).await?,
                }
                show_decoded(say, decoded);
            }
            if Instant::now() + EVERY >= end {
                return if answered {
                    Ok(())
                } else {
                    Err(io::Error::other("no register could be read"))
                };
            }
            sleep(EVERY).await;
        }
    }

    async fn scan(&self, say: Say<'_>, mut bus: Bus<'_>) -> io::Result<()> {
        let mut found = 0;
        for address in 1..=247 {
            let Exchange { heard, reply, .. } = bus.exchange(&self.request(address, 1)).await?;
            found += usize::from(reply.is_some());
            match reply {
                Some(Ok(registers)) => {
                    say(format!("address {address} answers: register 0 is {}", registers[0]))
                }
                Some(Err(exception)) => say(format!("address {address} answers: {exception}")),
                None => show_bytes(say, &format!("address {address} <"), &heard),
            }
            if address % 50 == 0 {
                say(format!("Tried {address} of 247 addresses."));
            }
        }
        say(format!("{found} of 247 addresses answer."));
        if found == 0 {
            Err(io::Error::other("try another --baud or --parity, or swap A and B"))
        } else {
            Ok(())
        }
    }
}
