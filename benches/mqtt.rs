//! QoS 1 messages a second into the gateway's listener, with a server behind it, beside Mosquitto
//! relaying the same messages to one subscriber without syncing.

use std::{
    fs,
    process::Command,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::sleep,
};

use crate::{
    load::START,
    servers::{Connection, Kind, Running, Server, free_port},
};

const MESSAGES: usize = 400_000;

pub fn packet(kind: u8, parts: &[&[u8]]) -> Vec<u8> {
    let (body, mut packet) = (parts.concat(), vec![kind]);
    match body.len() {
        length @ ..128 => packet.push(length as u8),
        length => packet.extend([length as u8 | 0x80, (length >> 7) as u8]),
    }
    [packet, body].concat()
}

pub fn text(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

pub async fn connect(port: u16, id: &str) -> TcpStream {
    let stream = loop {
        match TcpStream::connect(("127.0.0.1", port)).await {
            Ok(stream) => break stream,
            Err(_) => sleep(Duration::from_millis(10)).await,
        }
    };
    stream.set_nodelay(true).unwrap();
    connect_over(stream, id).await
}

pub async fn connect_over<S: AsyncRead + AsyncWrite + Unpin>(mut stream: S, id: &str) -> S {
    stream.write_all(&packet(0x10, &[&text("MQTT"), &[4, 2, 0, 200], &text(id)])).await.unwrap();
    assert_eq!(stream.read_u32().await.unwrap(), 0x2002_0000);
    stream
}

/// Keeps `window` messages in flight until `count` are acknowledged.
async fn publish(mut stream: TcpStream, station: usize, count: usize, window: usize) -> TcpStream {
    let (topic, mut sent, mut heard_bytes, mut buffer) =
        (text(&format!("airshed/s{station}")), 0, 0, [0; 256]);
    while heard_bytes / 4 < count {
        let until = count.min(heard_bytes / 4 + window);
        let message = |n: usize| {
            let (time, noise) = (START + n as i64 * 10_000, n % 97);
            let payload = format!(
                r#"{{"time":{time},"voc":0.1{noise},"nh3":0.{noise},"h2s":0.00{},"lel":0}}"#,
                n % 9
            );
            packet(0x32, &[&topic, &(n as u16 + 1).to_be_bytes(), payload.as_bytes()])
        };
        stream.write_all(&Vec::from_iter((sent..until).map(message)).concat()).await.unwrap();
        sent = until;
        heard_bytes +=
            Some(stream.read(&mut buffer).await.unwrap()).filter(|&length| length > 0).unwrap();
    }
    stream
}

/// Returns the messages a second until all are acknowledged, and when it began.
async fn publish_all(port: u16, clients: usize, window: usize) -> (f64, Instant) {
    let mut streams = Vec::new();
    for station in 0..clients {
        streams.push(connect(port, &format!("s{station}")).await);
    }
    let began = Instant::now();
    let publisher =
        |(station, stream)| tokio::spawn(publish(stream, station, MESSAGES / clients, window));
    let done = join_all(streams.into_iter().enumerate().map(publisher)).await;
    assert!(done.iter().all(Result::is_ok));
    (rate(clients, began), began)
}

fn rate(clients: usize, began: Instant) -> f64 {
    (MESSAGES / clients * clients) as f64 / began.elapsed().as_secs_f64()
}

/// The rates until all are acknowledged, and until all are on the server.
async fn airshed(clients: usize, window: usize) -> (f64, f64) {
    let (server, folder, port) =
        (Server::start(Kind::Airshed).await, tempfile::tempdir().unwrap(), free_port());
    let (file, uplink) = (
        folder.path().join("gateway.toml"),
        format!("server = 'http://127.0.0.1:{}'", server.port),
    );
    fs::write(&file, format!("spool = 'spool'\n[uplink]\n{uplink}\n[mqtt]\nlisten = '127.0.0.1:{port}'\nallow_anonymous = true")).unwrap();
    let _gateway = Running::start(
        Command::new(env!("CARGO_BIN_EXE_airshed")).args(["gateway", "--config"]).arg(file),
    );
    let (acknowledged, began) = publish_all(port, clients, window).await;
    let mut connection = Connection::to(server.port).await;
    loop {
        let counts = connection.get("/api/v1/aggregates?quantity=h2s&step=1y&stats=count").await;
        let counts: Value = serde_json::from_slice(&counts).unwrap();
        let stored: u64 = counts["series"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|series| series["count"][0].as_u64())
            .sum();
        if stored as usize == MESSAGES / clients * clients {
            return (acknowledged, rate(clients, began));
        }
        sleep(Duration::from_millis(100)).await;
    }
}

/// The rates until all are acknowledged, and until the subscriber has all.
async fn mosquitto(clients: usize, window: usize) -> (f64, f64) {
    let (file, port) = (tempfile::NamedTempFile::new().unwrap(), free_port());
    let settings = "allow_anonymous true\nmax_queued_messages 0\nmax_inflight_messages 1000\nset_tcp_nodelay true";
    fs::write(&file, format!("listener {port} 127.0.0.1\n{settings}\n")).unwrap();
    let _broker = Running::start(Command::new("/usr/sbin/mosquitto").arg("-c").arg(file.path()));
    let mut subscriber = BufReader::with_capacity(1 << 16, connect(port, "subscriber").await);
    subscriber.write_all(&packet(0x82, &[&[0, 1], &text("airshed/#"), &[1]])).await.unwrap();
    subscriber.read_exact(&mut [0; 5]).await.unwrap();
    let receive = tokio::spawn(async move {
        let (mut body, mut acknowledgements) = ([0; 128], Vec::new());
        for _ in 0..MESSAGES / clients * clients {
            let length = usize::from(subscriber.read_u16().await.unwrap() as u8);
            subscriber.read_exact(&mut body[..length]).await.unwrap();
            acknowledgements.extend(packet(0x40, &[&body[2 + usize::from(body[1])..][..2]]));
            if subscriber.buffer().is_empty() {
                subscriber.write_all(&std::mem::take(&mut acknowledgements)).await.unwrap();
            }
        }
    });
    let (acknowledged, began) = publish_all(port, clients, window).await;
    receive.await.unwrap();
    (acknowledged, rate(clients, began))
}

pub async fn durable_messages() {
    gateway::process::allow_many_files();
    for (clients, window) in [(180, 1), (180, 16), (5000, 1), (5000, 16)] {
        let (ours, theirs) = (airshed(clients, window).await, mosquitto(clients, window).await);
        println!(
            "{clients} clients, {window} in flight: Airshed acknowledges {:.0} a second and stores {:.0}; \
             Mosquitto acknowledges {:.0} and relays {:.0}",
            ours.0, ours.1, theirs.0, theirs.1
        );
    }
}
