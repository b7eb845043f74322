//! The simulator's readings as line protocol, and ways to send and time them.

use std::{cell::RefCell, io::Write, time::Instant};

use firmware_sim::{INSTRUMENTS, Site};
use futures_util::future::join_all;
use model::Millis;

use crate::servers::Connection;

/// 2026-01-01T00:00:00Z
pub const START: Millis = 1_767_225_600_000;
const LINES_A_BATCH: usize = 5000;
const CONNECTIONS: usize = 4;

/// Every station's line for each of the times.
pub fn batches(site: &Site, times: impl Iterator<Item = Millis>) -> Vec<Vec<u8>> {
    let (mut batches, mut lines) = (Vec::<Vec<u8>>::new(), 0);
    for time in times {
        let moment = site.at(time);
        for (number, station) in site.stations.iter().enumerate() {
            batches.resize_with(lines / LINES_A_BATCH + 1, Vec::new);
            let (out, mut separator) = (&mut batches[lines / LINES_A_BATCH], ' ');
            write!(out, "air,station={}", station.id).unwrap();
            for ((quantity, ..), value) in INSTRUMENTS.iter().zip(moment.readings(number)) {
                write!(out, "{}{quantity}={value}", std::mem::replace(&mut separator, ','))
                    .unwrap();
            }
            writeln!(out, " {time}").unwrap();
            lines += 1;
        }
    }
    batches
}

pub fn readings_in(batches: &[Vec<u8>]) -> f64 {
    (batches.iter().flatten().filter(|&&byte| byte == b'\n').count() * INSTRUMENTS.len()) as f64
}

/// Sends the batches over four connections. Returns millions of readings a second.
pub async fn send(port: u16, batches: &[Vec<u8>]) -> f64 {
    let (readings, waiting, began) =
        (readings_in(batches), RefCell::new(batches.iter()), Instant::now());
    let sender = async |_| {
        let mut connection = Connection::to(port).await;
        let next = || waiting.borrow_mut().next();
        while let Some(batch) = next() {
            connection.write(batch).await;
        }
    };
    join_all((0..CONNECTIONS).map(sender)).await;
    readings / began.elapsed().as_secs_f64() / 1e6
}

/// In milliseconds.
#[derive(Default)]
pub struct Timings(pub Vec<f64>);

impl Timings {
    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let (began, outcome) = (Instant::now(), work.await);
        self.0.push(began.elapsed().as_secs_f64() * 1000.0);
        outcome
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[sorted.len() * percent / 100]
    }
}

impl std::fmt::Display for Timings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "median {:.2} ms, 99th percentile {:.2} ms",
            self.percentile(50),
            self.percentile(99)
        )
    }
}
