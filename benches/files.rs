//! `airshed import` beside pandas, and CSV export beside VictoriaMetrics's.

use std::{
    fs::File,
    io::{BufWriter, Seek, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use firmware_sim::{INSTRUMENTS, Site};
use model::time::{DAY, rfc3339};

use crate::{
    load::{START, batches, readings_in, send},
    servers::{Kind, Server, TOKEN},
};

/// Its own start and imports do not count.
const PANDAS: &str = "import sys, time, pandas
began = time.perf_counter()
frame = pandas.read_csv(sys.argv[1], parse_dates=['time'])
print(time.perf_counter() - began)
assert frame['time'].dtype.kind == 'M'";

fn write_table(path: &Path, bytes: u64, is_wide: bool) {
    let (site, mut out) = (Site::new(3, 180), BufWriter::new(File::create(path).unwrap()));
    let unit = |quantity: &model::Quantity| quantity.default_unit();
    let names =
        String::from_iter(INSTRUMENTS.iter().map(|own| format!(",{} ({})", own.0, unit(&own.0))));
    writeln!(out, "time,station{}", if is_wide { &names } else { ",parameter,value,unit" })
        .unwrap();
    for time in (START..).step_by(60_000) {
        let (moment, written) =
            (site.at(time), rfc3339(time).to_string().replace('T', " ").replace('Z', ""));
        for (number, station) in site.stations.iter().enumerate() {
            let values = moment.readings(number);
            if is_wide {
                writeln!(
                    out,
                    "{written},{},{}",
                    station.id,
                    values.map(|value| value.to_string()).join(",")
                )
                .unwrap();
            }
            for ((quantity, ..), value) in INSTRUMENTS.iter().zip(values).filter(|_| !is_wide) {
                writeln!(out, "{written},{},{quantity},{value},{}", station.id, unit(quantity))
                    .unwrap();
            }
        }
        if out.stream_position().unwrap() >= bytes {
            return;
        }
    }
}

fn seconds(command: &mut Command) -> (f64, std::process::Output) {
    let (began, done) = (Instant::now(), command.output().unwrap());
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    (began.elapsed().as_secs_f64(), done)
}

pub fn import() {
    for (megabytes, is_wide) in [(5, true), (5, false), (1000, true), (1000, false)] {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("table.csv");
        write_table(&file, megabytes * 1_000_000, is_wide);
        let mut command = Command::new("/usr/bin/time");
        command.args([
            "-f",
            "%M",
            env!("CARGO_BIN_EXE_airshed"),
            "import",
            "--tz",
            "Asia/Shanghai",
            "--data",
        ]);
        let (ours, done) = seconds(command.args([folder.path().join("data"), file.clone()]));
        let peak: f64 =
            String::from_utf8(done.stderr).unwrap().lines().last().unwrap().parse().unwrap();
        let printed =
            seconds(Command::new("target/python/bin/python").args(["-c", PANDAS]).arg(file))
                .1
                .stdout;
        let theirs: f64 = String::from_utf8(printed).unwrap().trim().parse().unwrap();
        let layout = if is_wide { "wide" } else { "long" };
        println!(
            "{megabytes} MB, {layout}: {ours:.3} s in {:.0} MB; pandas {theirs:.3} s; {:.1} times as fast",
            peak / 1000.0,
            theirs / ours
        );
    }
}

pub async fn export() {
    for (stations, days) in [(10, 1), (180, 2)] {
        let lines = batches(
            &Site::new(3, stations),
            (START..START + days * DAY).step_by(if days > 1 { 10_000 } else { 60_000 }),
        );
        for kind in Kind::available() {
            let server = Server::start(kind).await;
            send(server.port, &lines).await;
            let fetch = |route: &str| {
                let mut curl = Command::new("curl");
                curl.args([
                    "-sSfg",
                    "--noproxy",
                    "*",
                    "-o",
                    "/dev/null",
                    "-w",
                    "%{time_total} %{size_download}",
                    "--oauth2-bearer",
                    TOKEN,
                ]);
                let printed = seconds(
                    curl.arg(format!("http://127.0.0.1:{}/{route}", server.port))
                        .stdin(Stdio::null()),
                )
                .1
                .stdout;
                let figures = Vec::from_iter(
                    String::from_utf8(printed)
                        .unwrap()
                        .split(' ')
                        .map(|own| own.parse::<f64>().unwrap()),
                );
                (figures[0], figures[1])
            };
            let route = match kind {
                Kind::Airshed => "api/v1/export?format=csv",
                Kind::VictoriaMetrics => {
                    fetch("internal/force_flush");
                    "api/v1/export/csv?format=station,__name__,__timestamp__:rfc3339,__value__&match[]=%7Bstation!=%22%22%7D&start=0"
                }
            };
            server.disk_bytes().await;
            let mut runs = [(); 5].map(|()| fetch(route));
            runs.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (time, bytes) = runs[2];
            println!(
                "{kind:?}: {:.0} readings, {:.0} MB, in {time:.3} s",
                readings_in(&lines),
                bytes / 1e6
            );
        }
    }
}
