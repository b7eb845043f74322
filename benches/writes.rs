use std::time::{Duration, Instant};

use firmware_sim::Site;
use futures_util::future::join_all;
use model::time::{self, DAY, HOUR, SECOND};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use crate::{
    load::{START, Timings, batches, send},
    servers::{Connection, Kind, Server},
};

/// Connections that each send one reading, and wait for its acknowledgement before the next.
pub async fn single_readings() {
    const FOR: Duration = Duration::from_secs(8);
    gateway::process::allow_many_files();
    for (connections, kind) in
        [1, 1000].into_iter().flat_map(|n| Kind::available().into_iter().map(move |kind| (n, kind)))
    {
        let server = Server::start(kind).await;
        let mut open = Vec::new();
        for _ in 0..connections {
            open.push(Connection::to(server.port).await);
        }
        let began = Instant::now();
        let sender = |(station, mut connection): (usize, Connection)| {
            tokio::spawn(async move {
                let mut timings = Timings::default();
                for n in (0..).take_while(|_| began.elapsed() < FOR) {
                    let line =
                        format!("air,station=s{station} h2s=0.00{} {}", n % 10, START + n * SECOND);
                    timings.time(connection.write(line.as_bytes())).await;
                }
                timings.0
            })
        };
        let all = join_all(open.into_iter().enumerate().map(sender)).await;
        let timings = Timings(all.into_iter().flat_map(Result::unwrap).collect());
        println!(
            "{kind:?}, {connections} at once: {:.0} a second, {timings}",
            timings.0.len() as f64 / FOR.as_secs_f64()
        );
    }
}

/// Sends the batches while a live sender reports ten times a second.
async fn under_live_data(port: u16, site: &Site, backlog: &[Vec<u8>]) -> String {
    let mut timings = Timings::default();
    let live = async {
        let mut connection = Connection::to(port).await;
        loop {
            timings.time(connection.write(&batches(site, [time::now()].into_iter())[0])).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let rate = tokio::select! {
        rate = send(port, backlog) => rate,
        () = live => unreachable!("live data never ends"),
    };
    format!("{rate:.1} M readings a second; live writes {timings}")
}

pub async fn backlog_and_repeats() {
    let (site, now) = (Site::new(11, 180), time::now() / SECOND * SECOND);
    let every_10_s = |from, to| (from..to).step_by(10_000);
    let today = batches(&site, every_10_s(now - DAY, now));
    let before = batches(&site, every_10_s(now - 2 * DAY - HOUR, now - 2 * DAY));
    let mut backlog = batches(&site, every_10_s(now - 2 * DAY, now - DAY));
    backlog.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(1));
    for kind in Kind::available() {
        let server = Server::start(kind).await;
        send(server.port, &before).await;
        println!(
            "{kind:?}, a day up to now: {:.1} M readings a second",
            send(server.port, &today).await
        );
        println!(
            "{kind:?}, the day before, shuffled: {}",
            under_live_data(server.port, &site, &backlog).await
        );
        println!(
            "{kind:?}, the first day again: {}",
            under_live_data(server.port, &site, &today).await
        );
        println!(
            "{kind:?}, the shuffled day again: {:.1} M readings a second",
            send(server.port, &backlog).await
        );
        println!("{kind:?}, peak memory: {:.0} MB", server.process.peak_megabytes());
    }
}
