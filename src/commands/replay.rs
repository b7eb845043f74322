use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use files::{Contents, Options, Purpose};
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
    Reading,
    time::rfc3339,
    uplink::{Outcome, Receipt},
};
use protocols::Sample;

use super::{
    import::{readable, summary},
    sim::MqttTarget,
};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  airshed replay year.csv --station powai --column 'NH3 (µg/m³)=nh3_ugm3' \\\n      --tz Asia/Kolkata --speed max"
)]
pub struct Arguments {
    /// A table of readings, as `airshed import` reads it
    file: PathBuf,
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
    #[command(flatten)]
    options: Options,
}

/// All at once, since they are played in the order of time.
fn read(file: &Path, options: &Options) -> Result<Vec<Reading>> {
    let file = readable(file)?;
    let Contents::Readings(reader) = Contents::of((*file).as_ref(), options, Purpose::Replay)?
    else {
        bail!("it is a table of stations; load it with `airshed import`")
    };
    let mut readings = Vec::new();
    let report = reader.read(|batch, _| {
        readings.extend(batch.entries.iter().map(|entry| batch.reading(entry, "")));
        anyhow::Ok(())
    })?;
    eprint!("{}", summary::of_file(&report));
    Ok(readings)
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
    let file = &arguments.file;
    let readings = read(file, &arguments.options).with_context(|| file.display().to_string())?;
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
