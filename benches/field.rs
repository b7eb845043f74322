//! What matters on a base station: bytes on a metered link, memory, and the delay to the browser.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use firmware_sim::{INSTRUMENTS, Site, pty::Pty};
use model::time::{self, DAY, SECOND};
use rustls::{ClientConfig, RootCertStore};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{interval, sleep},
};

use crate::{
    link::Link,
    mqtt::{connect, connect_over, packet, text},
    servers::{Connection, Kind, Running, Server, TOKEN, free_port},
};

const STATIONS: usize = 180;
const PERIOD: i64 = 10 * SECOND;

/// The small binary, which `cargo build --release` puts beside the large one.
fn gateway(folder: &Path, uplink: &str, sources: &str) -> Running {
    let file = folder.join("gateway.toml");
    fs::write(&file, format!("spool = 'spool'\n[uplink]\n{uplink}\n{sources}")).unwrap();
    let program = Path::new(env!("CARGO_BIN_EXE_airshed")).with_file_name("airshed-gateway");
    Running::start(Command::new(program).arg("--config").arg(file))
}

fn listener(port: u16) -> String {
    format!("[mqtt]\nlisten = '127.0.0.1:{port}'\nallow_anonymous = true")
}

/// One station's report as a QoS 1 packet.
fn report(site: &Site, station: usize, values: &[f64], time: Option<i64>) -> Vec<u8> {
    let values = INSTRUMENTS
        .iter()
        .zip(values)
        .map(|((quantity, ..), value)| format!(r#""{quantity}":{value}"#));
    let fields =
        Vec::from_iter(time.map(|time| format!(r#""time":{time}"#)).into_iter().chain(values));
    let topic = text(&format!("airshed/{}", site.stations[station].id));
    packet(
        0x32,
        &[
            &topic,
            &(station as u16 + 1).to_be_bytes(),
            format!("{{{}}}", fields.join(",")).as_bytes(),
        ],
    )
}

async fn acknowledged(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    packets: &[u8],
    count: usize,
) {
    stream.write_all(packets).await.unwrap();
    stream.flush().await.unwrap();
    stream.read_exact(&mut vec![0; 4 * count]).await.unwrap();
}

async fn count_stored(server: &Server) -> u64 {
    let counts = Connection::to(server.port)
        .await
        .get("/api/v1/aggregates?quantity=h2s&step=1y&stats=count")
        .await;
    let counts: serde_json::Value = serde_json::from_slice(&counts).unwrap();
    let of_series = |series: &serde_json::Value| {
        series["count"].as_array().unwrap().iter().filter_map(|n| n.as_u64()).sum::<u64>()
    };
    counts["series"].as_array().unwrap().iter().map(of_series).sum()
}

/// Runs in real time, so that heartbeats and handshakes weigh what they do in the field.
async fn wire_bytes(quantities: usize, minutes: usize) {
    let (folder, [https, broker, mqtt]) =
        (tempfile::tempdir().unwrap(), [(); 3].map(|()| free_port()));
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let file = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let (certificate, key) = (
        file("certificate.pem", issued.cert.pem()),
        file("key.pem", issued.signing_key.serialize_pem()),
    );
    let config =
        file("airshed.toml", "[tls]\ncertificate = 'certificate.pem'\nkey = 'key.pem'".into());
    let arguments =
        ["serve", "--http", &format!("127.0.0.1:{https}"), "--config", &config, "--data"];
    let _server = Running::start(
        Command::new(env!("CARGO_BIN_EXE_airshed")).args(arguments).arg(folder.path().join("data")),
    );
    let user = if rustix::process::geteuid().is_root() { "user root\n" } else { "" };
    let settings = format!(
        "{user}listener {broker} 127.0.0.1\nallow_anonymous true\ncertfile {certificate}\nkeyfile {key}\n"
    );
    let _broker = Running::start(
        Command::new("/usr/sbin/mosquitto").args(["-c", &file("mosquitto.conf", settings)]),
    );
    sleep(Duration::from_secs(1)).await;

    let [ours, theirs] = [https, broker].map(|port| Link::to(&format!("127.0.0.1:{port}")));
    let uplink = format!(
        "server = 'https://{}'\nca_file = 'certificate.pem'\nbatch_every = '1m'",
        ours.address
    );
    let _gateway = gateway(folder.path(), &uplink, &listener(mqtt));
    let mut roots = RootCertStore::empty();
    roots.add(issued.cert.der().clone()).unwrap();
    let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
    let tls = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let tls = tokio_rustls::TlsConnector::from(Arc::new(
        tls.with_root_certificates(roots).with_no_client_auth(),
    ));
    let stream = tls.connect(
        "127.0.0.1".try_into().unwrap(),
        TcpStream::connect(&theirs.address).await.unwrap(),
    );
    let (mut bridge, mut local) =
        (connect_over(stream.await.unwrap(), "bridge").await, connect(mqtt, "site").await);

    let (site, reports) = (Site::new(3, STATIONS), minutes * 6 * STATIONS);
    let mut ticks = interval(Duration::from_millis(PERIOD as u64) / STATIONS as u32);
    for station in (0..STATIONS).cycle().take(reports) {
        ticks.tick().await;
        let (now, values) = (time::now(), site.at(time::now()).readings(station));
        acknowledged(&mut local, &report(&site, station, &values[..quantities], None), 1).await;
        acknowledged(&mut bridge, &report(&site, station, &values[..quantities], Some(now)), 1)
            .await;
    }
    sleep(Duration::from_secs(2)).await;
    let bytes = [&ours, &theirs].map(|link| link.bytes() as f64 / (reports * quantities) as f64);
    ours.set_cut(true);
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(reqwest::Certificate::from_der(issued.cert.der()));
    let counts = client
        .build()
        .unwrap()
        .get(format!("https://127.0.0.1:{https}/api/v1/readings?format=csv"));
    let stored =
        counts.bearer_auth(TOKEN).send().await.unwrap().text().await.unwrap().lines().count() - 1;
    let per_stored = bytes[0] * (reports * quantities) as f64 / stored as f64;
    println!(
        "{quantities} quantities: {per_stored:.2} bytes for each of {stored} stored readings, against {:.1} as MQTT JSON: 1 to {:.1}",
        bytes[1],
        bytes[1] / per_stored
    );
}

pub async fn metered_link() {
    gateway::process::choose_tls_provider();
    tokio::join!(wire_bytes(4, 3), wire_bytes(9, 3));
}

pub async fn memory() {
    let (server, folder, port) =
        (Server::start(Kind::Airshed).await, tempfile::tempdir().unwrap(), free_port());
    let link = Link::to(&format!("127.0.0.1:{}", server.port));
    let gateway =
        gateway(folder.path(), &format!("server = 'http://{}'", link.address), &listener(port));
    let (site, mut clients) = (Site::new(3, STATIONS), Vec::new());
    for station in 0..STATIONS {
        clients.push(connect(port, &format!("s{station}")).await);
    }
    let (rounds, start) = (7 * DAY / PERIOD, time::now() - 7 * DAY);
    let mut send = async |rounds: std::ops::Range<i64>| {
        let moments = Vec::from_iter(
            rounds.map(|round| start + round * PERIOD).map(|time| (time, site.at(time))),
        );
        let sent = clients.iter_mut().enumerate().map(async |(station, client)| {
            let packets = moments.iter().map(|(time, moment)| {
                report(&site, station, &moment.readings(station), Some(*time))
            });
            acknowledged(client, &Vec::from_iter(packets).concat(), moments.len()).await;
        });
        futures_util::future::join_all(sent).await;
    };
    send(0..6).await;
    sleep(Duration::from_secs(1)).await;
    println!(
        "{STATIONS} stations connected and live: {:.1} MB at the peak",
        gateway.peak_megabytes()
    );
    link.set_cut(true);
    // One report at a time, as in the field, for the last day; the rest in bursts, to save time.
    for round in (6..rounds - DAY / PERIOD).step_by(6) {
        send(round..round + 6).await;
    }
    let size = || {
        fs::read_dir(folder.path().join("spool"))
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum::<u64>()
    };
    let before = size();
    for round in rounds - DAY / PERIOD..rounds {
        send(round..round + 1).await;
    }
    let each =
        (size() - before) as f64 / (DAY / PERIOD) as f64 / (STATIONS * INSTRUMENTS.len()) as f64;
    println!(
        "a week spooled: {:.1} MB at the peak; {each:.1} bytes of disk a reading",
        gateway.peak_megabytes()
    );
    link.set_cut(false);
    while count_stored(&server).await <= 6 * STATIONS as u64 {
        sleep(Duration::from_millis(100)).await;
    }
    let began = Instant::now();
    while count_stored(&server).await < rounds as u64 * STATIONS as u64 {
        sleep(Duration::from_millis(500)).await;
    }
    let readings = rounds as usize * STATIONS * INSTRUMENTS.len();
    println!(
        "{readings} readings drained in {:.0} s, at {:.2} bytes each: {:.1} MB at the peak",
        began.elapsed().as_secs_f64(),
        link.bytes() as f64 / readings as f64,
        gateway.peak_megabytes()
    );
}

/// The median and the 99th percentile, in ms, with the pause between readings that lets a core idle.
async fn timed(mut step: impl AsyncFnMut(usize)) -> [f64; 2] {
    let mut times = Vec::new();
    for number in 0..500 {
        sleep(Duration::from_millis(20)).await;
        let began = Instant::now();
        step(number).await;
        times.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    [times[250], times[495]]
}

pub async fn sensor_to_browser() {
    let (server, folder, sensor) =
        (Server::start(Kind::Airshed).await, tempfile::tempdir().unwrap(), Pty::open().unwrap());
    let port = format!(
        "[[serial]]\nport = '{}'\ndevice = [{{ station = 'a', profile = 'text' }}]",
        sensor.path.display()
    );
    let _gateway =
        gateway(folder.path(), &format!("server = 'http://127.0.0.1:{}'", server.port), &port);
    let mut browser = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
    let request = format!(
        "GET /api/v1/stream HTTP/1.1\r\nHost: bench\r\nAuthorization: Token {TOKEN}\r\n\r\n"
    );
    browser.write_all(request.as_bytes()).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    let ours = timed(async |number| {
        sensor.send(format!("NH3=0.{number:03}1\n").as_bytes());
        let (mut heard, value) = (Vec::new(), format!("[0.{number:03}1]"));
        while !String::from_utf8_lossy(&heard).contains(&value) {
            browser.read_buf(&mut heard).await.unwrap();
        }
    });
    let ours = ours.await;

    let echo = TcpListener::bind("127.0.0.1:0").await.unwrap().into_std().unwrap();
    let mut peer = TcpStream::connect(echo.local_addr().unwrap()).await.unwrap();
    std::thread::spawn(move || {
        let (stream, _) = echo.accept().unwrap();
        std::io::copy(&mut &stream, &mut &stream)
    });
    let mut files = ["a", "b"].map(|name| File::create(folder.path().join(name)).unwrap());
    let floor = timed(async |_| {
        for file in &mut files {
            file.write_all(&[1; 100]).and_then(|()| file.sync_data()).unwrap();
            acknowledged(&mut peer, &[0; 100], 25).await;
        }
    });
    let floor = floor.await;
    println!(
        "last byte to event: {ours:.2?} ms; two syncs and two round trips: {floor:.2?} ms; {:.2} times",
        ours[0] / floor[0]
    );
}
