//! Ingest into `cluster local`, beside `COPY` of the same readings into an indexed table with a row
//! for each, on the same two replicated shards.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use firmware_sim::{INSTRUMENTS, Site};
use model::time::{DAY, rfc3339};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    load::{START, Timings, batches, readings_in, send},
    servers::{Connection, LocalCluster},
};

const ROWS_A_COMMIT: usize = 45_000;
/// On each shard, so that there are four in all, as Airshed has.
const SESSIONS: usize = 2;

struct Primary {
    address: String,
    password: String,
}

impl Primary {
    fn psql(&self, script: &[u8]) -> String {
        let mut psql = Command::new("psql");
        psql.args([
            "-XAtq",
            "-v",
            "ON_ERROR_STOP=1",
            &format!("postgres://airshed@{}/airshed", self.address),
        ]);
        let mut psql = psql
            .env("PGPASSWORD", &self.password)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        psql.stdin.take().unwrap().write_all(script).unwrap();
        let output = psql.wait_with_output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap()
    }

    /// With indexes and dead rows.
    fn bytes_in(&self, schema: &str) -> f64 {
        let size = format!(
            "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = '{schema}'::regnamespace"
        );
        self.psql(size.as_bytes()).trim().parse().unwrap()
    }
}

async fn primaries(port: u16, data: &Path) -> Vec<Primary> {
    let status: Value =
        serde_json::from_slice(&Connection::to(port).await.get("/api/v1/cluster").await).unwrap();
    let kept: toml::Table = fs::read_to_string(data.join("local.toml")).unwrap().parse().unwrap();
    let members = status["shards"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|shard| shard["members"].as_array().unwrap());
    let primary = |member: &Value| Primary {
        address: member["address"].as_str().unwrap().into(),
        password: kept["airshed_password"].as_str().unwrap().into(),
    };
    members.filter(|member| member["state"] == "primary").map(primary).collect()
}

/// One session's share of the stations. Names are small numbers, which favours the table.
fn copy_script(site: &Site, session: usize, sessions: usize) -> Vec<u8> {
    let (mut script, mut rows) = (Vec::new(), 0);
    for time in (START..START + DAY).step_by(10_000) {
        let (moment, time) = (site.at(time), rfc3339(time).to_string());
        for station in (session..site.stations.len()).step_by(sessions) {
            if rows % ROWS_A_COMMIT == 0 {
                writeln!(
                    script,
                    "{}COPY readings FROM STDIN;",
                    if rows > 0 { "\\.\n" } else { "" }
                )
                .unwrap();
            }
            for (quantity, value) in moment.readings(station).iter().enumerate() {
                writeln!(script, "{station}\t{quantity}\t{time}\t{value}").unwrap();
            }
            rows += INSTRUMENTS.len();
        }
    }
    [script, b"\\.\n".into()].concat()
}

pub async fn beside_copy() {
    let (cluster, site) = (LocalCluster::start().await, Site::new(5, 180));
    let (folder, port) = (&cluster.folder, cluster.port);
    let lines = batches(&site, (START..START + DAY).step_by(10_000));
    let (primaries, readings) = (primaries(port, folder.path()).await, readings_in(&lines));
    let size =
        |schema| primaries.iter().map(|primary| primary.bytes_in(schema)).sum::<f64>() / readings;

    let ours = send(port, &lines).await;
    let at_once = size("airshed_shard");
    sleep(Duration::from_secs(25)).await;
    let our_size = size("airshed_shard");
    println!(
        "Airshed: {ours:.2} M readings a second; {at_once:.2} bytes each at once, and {our_size:.2} 25 s later"
    );
    let mut connection = Connection::to(port).await;
    for query in [
        "latest",
        "readings?station=s001&quantity=h2s",
        "aggregates?quantity=h2s&step=1h",
        "readings?quantity=h2s",
    ] {
        let mut timings = Timings::default();
        for _ in 0..20 {
            timings.time(connection.get(&format!("/api/v1/{query}"))).await;
        }
        println!("{query}: {timings}");
    }
    let mut timings = Timings::default();
    for second in 0..500 {
        timings
            .time(connection.write(
                format!("air,station=s001 h2s=1 {}", START + DAY + 1000 * second).as_bytes(),
            ))
            .await;
    }
    println!("one reading: {timings}");

    let table = "CREATE TABLE readings (station smallint, quantity smallint, time timestamptz, value float8, PRIMARY KEY (station, quantity, time))";
    primaries.iter().for_each(|primary| _ = primary.psql(table.as_bytes()));
    let sessions = SESSIONS * primaries.len();
    let scripts =
        Vec::from_iter((0..sessions).map(|session| copy_script(&site, session, sessions)));
    let began = Instant::now();
    std::thread::scope(|scope| {
        for (script, primary) in scripts.iter().zip(primaries.iter().cycle()) {
            scope.spawn(|| primary.psql(script));
        }
    });
    let (theirs, their_size) = (readings / began.elapsed().as_secs_f64() / 1e6, size("public"));
    println!("COPY: {theirs:.2} M readings a second; {their_size:.1} bytes each");
    println!(
        "{:.1} times the rate, in 1/{:.0} of the disk at once and 1/{:.0} later",
        ours / theirs,
        their_size / at_once,
        their_size / our_size
    );
}
