mod studies;

use std::{
    net::SocketAddr,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use app::{App, Caller, Role, Settings, StationDetails};
use axum::Extension;
use firmware_sim::{INSTRUMENTS, Site, mqtt::Endpoint, payload::Payload, ports::Wiring};
use gateway::{
    Gateway,
    config::{Config, TomlFile},
};
use model::{
    Batch, Entry, Flag, Millis, Point, Quantity, SourceId,
    time::{self, DAY, HOUR, MINUTE},
};
use serde_json::json;

use super::sim::Stations;
use crate::{
    http::Listener,
    server::{DEFAULT_HTTP, Server},
};

const SEED: u64 = 7;
const FAULTY_SHARE: f64 = 0.06;
const HISTORY: Millis = 14 * DAY;
const EVERY: Duration = Duration::from_secs(10);
const MQTT_STATIONS: Range<usize> = 0..166;
const MODBUS_STATIONS: Range<usize> = 166..178;
/// These measure only the four gases.
const WINSEN_STATIONS: Range<usize> = 178..180;
/// Its position among the instruments.
const BATTERY: usize = 8;
const FLAT_VOLTS: f64 = 11.2;
const GATEWAY: &str = "demo gateway";
/// Marks a data folder as the demo's, so that simulated readings never land among real ones.
const MARKER: &str = "demo";

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the pages and the API listen
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_HTTP)]
    http: SocketAddr,
    /// Keep the data here. Without it, the data goes when the demo stops
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let stop = gateway::process::stop_signal();
    let scratch = tempfile::Builder::new().prefix("airshed-demo-").tempdir()?;
    let data = arguments.data.unwrap_or_else(|| scratch.path().into());
    ensure!(
        data.join(MARKER).exists() || !data.join("catalog.db").exists(),
        "{} holds a real site's data; give the demo a folder of its own",
        data.display()
    );
    let listener = Listener::bind(arguments.http, None).await?;
    let mut settings = Settings::default();
    settings.site.name = "Airshed demo".into();
    let mut uplink = listener.address;
    if uplink.ip().is_unspecified() {
        uplink.set_ip([127, 0, 0, 1].into());
    }
    let server =
        Server::start(&data, settings, listener, |router| router.layer(Extension(web::DemoLink)))
            .await?;
    let (app, url) = (server.app.clone(), server.url.clone());

    let work = async {
        std::fs::write(data.join(MARKER), "")?;
        let (site, admin) = (
            Arc::new(Site::new(SEED, WINSEN_STATIONS.end).with_faults(FAULTY_SHARE)),
            Caller::internal("demo", Role::Administrator),
        );
        place_stations(&app, &admin, &site).await?;
        if app.devices(&admin)?.is_empty() {
            equip(&app, &admin, &site).await?;
        }
        write_history(&app, &admin, &site).await?;
        if app.schedules(&admin)?.is_empty() {
            let first = model::Zone::utc().local(time::now() - 2 * DAY).date();
            let schedule = json!({"report": {"kind": "daily", "date": first, "groups": ["fence"]}});
            app.save_schedule(&admin, "The fence, daily", serde_json::from_value(schedule)?)
                .await?;
        }
        studies::enter(&app, &admin, &site).await?;
        let (mut gateway, mut stations) = go_live(&app, &admin, site, &data, uplink).await?;
        app.begin_serving();
        let session = app.start_session("demo", Role::Administrator).await?;
        println!(
            "\nThe demo is ready. Sign in at\n\n    {url}/sign-in?code={session}\n\nCtrl-C stops it."
        );
        tokio::select! {
            error = gateway.failure() => Err(error.into()),
            error = stations.failure() => Err(error),
        }
    };
    server.run(stop, work).await
}

async fn place_stations(app: &App, admin: &Caller, site: &Site) -> Result<()> {
    for station in site.stations.iter().filter(|station| app.station(admin, &station.id).is_err()) {
        let (name, (latitude, longitude)) = (Some(station.name.clone()), station.position());
        let groups = station.name.split(' ').take(1).map(str::to_lowercase).collect();
        let details = StationDetails {
            name,
            groups,
            height: Some(2.0),
            latitude: Some(latitude),
            longitude: Some(longitude),
            ..Default::default()
        };
        app.save_station(admin, station.id.clone(), details).await?;
    }
    Ok(())
}

/// Devices, a limit and a rule, such as a real site would have entered.
async fn equip(app: &App, admin: &Caller, site: &Site) -> Result<()> {
    let install = |(number, station): (usize, &firmware_sim::Station)| {
        let from = time::now() - HISTORY - (10 + number as Millis * 37 % 160) * DAY;
        json!({"device": format!("AS-{}", 4001 + number), "station": station.id, "from": from})
    };
    let installs: Vec<_> =
        serde_json::from_value(site.stations.iter().enumerate().map(install).collect())?;
    for app::NewInstall { device, .. } in &installs {
        let details = serde_json::from_value(json!({"profile": "airshed-station"}))?;
        app.save_device(admin, device, details).await?;
    }
    app.install(admin, &installs).await?;
    let limit = json!({"name": "H₂S permit", "quantity": "h2s", "value": 0.06, "unit": "mg/m3",
        "period": "1h", "source": "An example for the demo"});
    app.save_limit(admin, "permit", serde_json::from_value(limit)?).await?;
    let rule = json!({"name": "H₂S at the fence", "kind": "threshold", "groups": ["fence"], "quantity": "h2s",
        "above": 0.2, "unit": "ppm", "deadband": 0.1, "on_delay": "2m", "off_delay": "10m"});
    Ok(app.save_rule(admin, "fence", serde_json::from_value(rule)?).await.map(drop)?)
}

/// Fills the time since the newest reading, or two weeks, with a reading a minute.
async fn write_history(app: &App, admin: &Caller, site: &Arc<Site>) -> Result<()> {
    let (latest, _) = app.latest(admin, app.select_all(), query::Page::ALL, Vec::new()).await?;
    let newest = latest.iter().map(|(_, points): &(_, Vec<Point>)| points[0].time).max();
    let mut start =
        newest.unwrap_or(0).max(time::now() - HISTORY - MINUTE) / MINUTE * MINUTE + MINUTE;
    tracing::info!("simulating {} stations since {}", site.stations.len(), time::rfc3339(start));
    let write = |period: Range<Millis>| {
        let site = site.clone();
        app.write_batch(admin, move |source| history(&site, period, source))
    };
    while start < time::now() {
        let [middle, end] = [1, 2].map(|hours| (start + hours * HOUR).min(time::now()));
        tokio::try_join!(write(start..middle), write(start + HOUR..end))?;
        start += 2 * HOUR;
    }
    Ok(())
}

/// Now and then a battery runs flat before dawn.
fn is_down(station: usize, time: Millis) -> bool {
    (station + (time / DAY) as usize * 7).is_multiple_of(23)
        && (2 * HOUR..7 * HOUR).contains(&(time % DAY))
        && time < time::now() - DAY
}

fn history(site: &Site, period: Range<Millis>, source: SourceId) -> Batch {
    let mut batch = Batch::default();
    let quantities = INSTRUMENTS
        .map(|(quantity, ..)| (batch.quantity_number(&quantity), quantity.default_unit()));
    for time in period.step_by(MINUTE as usize) {
        let moment = site.at(time);
        for (number, simulated) in
            site.stations.iter().enumerate().filter(|(number, _)| !is_down(*number, time))
        {
            let station = batch.station_number(simulated.id.as_str()).expect("the id is valid");
            let measured = if WINSEN_STATIONS.contains(&number) {
                Quantity::GASES.len()
            } else {
                quantities.len()
            };
            let mut values = moment.readings(number);
            if is_down(number, time + HOUR) {
                values[BATTERY] = FLAT_VOLTS;
            }
            let values = quantities.into_iter().zip(values).take(measured);
            batch.entries.extend(values.map(|((quantity, unit), value)| Entry {
                station,
                quantity,
                line: 0,
                point: Point { time, value, source, unit, flag: Flag::Ok },
            }));
        }
    }
    batch
}

/// Starts a gateway from a file such as a technician would write, and the stations that it reads.
async fn go_live(
    app: &App,
    admin: &Caller,
    site: Arc<Site>,
    data: &Path,
    server: SocketAddr,
) -> Result<(Gateway, Stations)> {
    if app.tokens(admin)?.iter().any(|token| token.name == GATEWAY) {
        app.revoke_token(admin, GATEWAY).await?;
    }
    let token = app.create_token(admin, GATEWAY, Role::Gateway, Default::default()).await?;
    let mut stations = Stations::new(site, EVERY);
    let serial = stations.speak_on(Wiring::Modbus, MODBUS_STATIONS).await?
        + &stations.speak_on(Wiring::Winsen, WINSEN_STATIONS).await?;
    let text = format!(
        "spool = 'demo-spool'
         uplink = {{ server = 'http://{server}', token = '{token}' }}
         mqtt = {{ listen = '127.0.0.1:0', user = [{{ name = 'station', password = '{token}' }}] }}
         {serial}"
    );
    let (gateway, mqtt) =
        Gateway::start(Config::from_toml(TomlFile::new(&data.join("gateway.toml"), text))?).await?;
    let port = mqtt.context("the gateway has no MQTT listener")?.port();
    stations.publish_to(
        &Endpoint { host: "127.0.0.1".into(), port, user: "station".into(), password: token },
        Payload::Json,
        MQTT_STATIONS,
    );
    Ok((gateway, stations))
}
