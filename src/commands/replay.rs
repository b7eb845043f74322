use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use files::{
    DateOrder,
    recording::{Column, Layout},
};
use firmware_sim::{
    mqtt::Endpoint,
    replay::{Speed, play},
};
use gateway::{
    Gateway,
    mqtt::{Grant, Listener, default_feeds},
    uplink::{HttpUplink, Uplink},
};
use model::{
    Reading, StationId, Zone,
    time::rfc3339,
    uplink::{Outcome, Receipt},
};
use protocols::Sample;

use super::sim::MqttTarget;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  airshed replay year.csv --station powai --column 'NH3 (µg/m³)=nh3_ugm3' \\\n      --tz Asia/Kolkata --speed max"
)]
pub struct Arguments {
    /// A table with a row for each time
    file: PathBuf,
    /// A column and what it holds, such as 'H2S (ppb)=h2s_ppb'. May repeat
    #[arg(long = "column", value_name = "NAME=QUANTITY", required = true)]
    columns: Vec<Column>,
    /// The station that the readings belong to
    #[arg(long, value_name = "ID", required_unless_present = "station_column")]
    station: Option<StationId>,
    /// The column that names each row's station
    #[arg(long, value_name = "NAME", conflicts_with = "station")]
    station_column: Option<String>,
    /// The column of times, if not the first such. Repeat it for a date and a time that stand apart
    #[arg(long = "time-column", value_name = "NAME")]
    time_columns: Vec<String>,
    /// The zone of times that state none: a name such as Asia/Kolkata, or an offset
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    tz: Option<Zone>,
    /// dmy or mdy, where dates such as 01/02/2024 leave it open
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// A cell that means no value, such as -999. May repeat
    #[arg(long, value_name = "MARKER", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// How many times faster than it was recorded, or max
    #[arg(long, value_name = "N", default_value = "max")]
    speed: Speed,
    /// Shift the times to the present, in place of the file's own
    #[arg(long)]
    now: bool,
    /// Send through a gateway of its own to this server, with AIRSHED_TOKEN
    #[arg(
        long,
        value_name = "URL",
        default_value = "http://127.0.0.1:8080",
        conflicts_with = "mqtt"
    )]
    server: String,
    /// PEM certificates to trust for the server, in place of the system's
    #[arg(long, value_name = "FILE", conflicts_with = "mqtt")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    mqtt: MqttTarget,
    /// Print the readings, and send nothing
    #[arg(long)]
    dry_run: bool,
}

/// Passes batches on, and remembers the first refusal so that the command can fail with it.
struct Watched(HttpUplink, Arc<std::sync::OnceLock<String>>);

impl Uplink for Watched {
    async fn send(&self, readings: &[Reading]) -> Result<Receipt, String> {
        let receipt = self.0.send(readings).await?;
        let refused = receipt.exceptions.iter().find(|station| station.outcome == Outcome::Refused);
        refused.map(|station| self.1.set(station.message.clone()));
        Ok(receipt)
    }
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        file,
        columns,
        time_columns,
        station,
        station_column,
        tz,
        date_order,
        missing,
        ..
    } = arguments;
    let layout =
        Layout { columns, time_columns, station, station_column, zone: tz, date_order, missing };
    let bytes = std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let readings = layout.read(&bytes).with_context(|| file.display().to_string())?;
    let times = || readings.iter().map(|reading| reading.time);
    let Some((first, last)) = times().min().zip(times().max()) else {
        bail!("{} has no values in those columns", file.display())
    };
    let summary = format!(
        "{} readings, recorded from {} to {}",
        readings.len(),
        rfc3339(first),
        rfc3339(last)
    );
    let samples: Vec<Sample> = readings.into_iter().map(Sample::from).collect();
    if arguments.dry_run {
        eprintln!("Read {summary}.");
        return super::print_samples(&samples, true);
    }

    let (speed, now) = (arguments.speed, arguments.now);
    if let Some(endpoint) = arguments.mqtt.endpoint()? {
        play(samples, speed, now, &endpoint).await.map_err(|cause| anyhow!(cause))?;
        println!("Published {summary}.");
        return Ok(());
    }
    let token = std::env::var("AIRSHED_TOKEN")
        .ok()
        .context("set AIRSHED_TOKEN to a gateway's or an administrator's token")?;
    let authority =
        arguments.ca_file.map(std::fs::read).transpose().context("cannot read --ca-file")?;
    let uplink = HttpUplink::server_address(&arguments.server)
        .and_then(|server| {
            HttpUplink::new(vec![server], &token, authority.as_deref(), model::time::now)
        })
        .map_err(|cause| anyhow!(cause))?;
    // A wrong address or token should fail now, where a gateway would keep trying.
    uplink.send(&[]).await.map_err(|cause| anyhow!(cause))?;

    let (spool, refusal, password) = (tempfile::tempdir()?, Arc::default(), token.clone());
    let mut gateway = Gateway::embedded(spool.path(), Watched(uplink, Arc::clone(&refusal)))?;
    let access = Box::new(move |_: &str, given: &[u8]| {
        (given == token.as_bytes()).then(|| Grant::for_all("replay"))
    });
    let listener = Listener {
        address: ([127, 0, 0, 1], 0).into(),
        tls: None,
        access,
        feeds: default_feeds(),
        max_packet_bytes: model::limits::LINE_BYTES,
    };
    let address = gateway.listen_for_mqtt(listener)?;
    let endpoint = Endpoint {
        host: address.ip().to_string(),
        port: address.port(),
        user: "replay".into(),
        password,
    };
    play(samples, speed, now, &endpoint).await.map_err(|cause| anyhow!(cause))?;
    gateway.drained().await;
    ensure!(
        refusal.get().is_none(),
        "the server refused some readings, and lists them under Refusals: {}",
        refusal.get().map_or("", String::as_str)
    );
    println!("Stored {summary}.");
    Ok(())
}
