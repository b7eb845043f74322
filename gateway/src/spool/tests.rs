use std::{fs, path::PathBuf, time::Duration};

use futures_util::FutureExt;
use model::{Flag, Quantity, Reading, Unit};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

fn readings(times: std::ops::Range<i64>) -> [Record; 1] {
    let reading = |time| Reading {
        station: if time % 2 == 0 { "north" } else { "south" }.parse().unwrap(),
        quantity: Quantity::H2S,
        time,
        value: Some((time as f64).sqrt()),
        unit: Unit::Ppm,
        flag: Flag::Ok,
        device: "test".into(),
    };
    [Record { era: None, readings: times.map(reading).collect() }]
}

/// The writer of the last run may take a moment to let go of the folder.
async fn open(folder: &Path, max_bytes: u64) -> (Spool, Reader) {
    loop {
        match Spool::open(folder, max_bytes) {
            Err(Error::SpoolInUse(_)) => tokio::time::sleep(Duration::from_millis(1)).await,
            opened => return opened.unwrap(),
        }
    }
}

/// Sends one batch, and returns the times that the server then has.
async fn send(reader: &mut Reader, is_retry: bool, later: &[&str]) -> Vec<i64> {
    let later = Vec::from_iter(later.iter().map(|id| id.parse().unwrap()));
    let batch = if is_retry { reader.deferred().await } else { reader.unsent().await }.unwrap();
    reader.acknowledge(&batch, &later).unwrap();
    let stored = batch.readings.iter().filter(|reading| !later.contains(&reading.station));
    stored.map(|reading| reading.time).collect()
}

async fn drain(spool: &Spool, reader: &mut Reader) -> Vec<i64> {
    let mut times = Vec::new();
    while spool.drained().now_or_never().is_none() {
        times.extend(send(reader, reader.has_deferred(), &[]).await);
    }
    times.sort();
    times
}

fn segment_files(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files.filter(|path| path.extension().is_some()).collect();
    files.sort();
    files
}

#[tokio::test]
async fn a_damaged_record_costs_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut reader) = open(folder.path(), 1 << 30).await;
    for time in 0..3 {
        spool.append(&readings(time..time + 1), false).await;
    }
    let file = &segment_files(folder.path())[0];
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
    assert_eq!(drain(&spool, &mut reader).await, [0, 2]);
}

#[tokio::test]
async fn at_its_cap_the_spool_keeps_the_newest_and_counts_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, reader) = open(folder.path(), 40_000).await;
    for start in (0..10_000).step_by(200) {
        spool.append(&readings(start..start + 200), false).await;
    }
    assert!((30_000..42_000).contains(&spool.owed_bytes()));
    drop((spool, reader));
    let (spool, mut reader) = open(folder.path(), 40_000).await;
    let kept = drain(&spool, &mut reader).await;
    assert!(kept.iter().copied().eq(kept[0]..10_000));
    assert!(segment_files(folder.path()).is_empty());

    let gaps = spool.gaps().to_report(&spool.clock);
    let counted = gaps.iter().map(|gap| (gap.first, gap.last, gap.readings as i64));
    assert!(counted.eq([(0, kept[0] - 1, kept[0])]));
    spool.gaps().reported(&gaps).unwrap();
    assert_eq!(spool.gaps().to_report(&spool.clock), []);
}

#[tokio::test]
async fn live_readings_go_before_the_backlog_and_none_goes_twice() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut reader) = open(folder.path(), 1 << 30).await;
    for start in (0..100_000).step_by(1000) {
        spool.append(&readings(start..start + 1000), false).await;
    }
    let mut times = send(&mut reader, false, &[]).await;
    assert!(times.contains(&99_999) && times.contains(&0) && !times.contains(&50_000));
    drop((spool, reader));
    let (spool, mut reader) = open(folder.path(), 1 << 30).await;
    spool.append(&readings(100_000..100_001), false).await;
    times.extend(send(&mut reader, false, &[]).await);
    assert!(times.contains(&100_000) && !times.contains(&50_000));
    times.extend(drain(&spool, &mut reader).await);
    times.sort();
    assert!(times.into_iter().eq(0..=100_000));
}

#[tokio::test]
async fn a_station_that_must_wait_holds_up_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut reader) = open(folder.path(), 1 << 30).await;
    for start in [0, 4] {
        spool.append(&readings(start..start + 4), false).await;
        assert_eq!(send(&mut reader, false, &["south"]).await, [start, start + 2]);
        assert_eq!(send(&mut reader, true, &["south"]).await, [0; 0]);
    }
    assert_eq!(drain(&spool, &mut reader).await, [1, 3, 5, 7]);
}

#[tokio::test]
async fn only_urgent_readings_go_before_their_batch() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut reader) = open(folder.path(), 1 << 30).await;
    for (time, is_urgent) in [(0, false), (1, true), (2, false)] {
        spool.append(&readings(time..time + 1), is_urgent).await;
        assert_eq!(reader.due(false).now_or_never().is_some(), is_urgent);
        if is_urgent {
            assert_eq!(send(&mut reader, false, &[]).await, [0, 1]);
        }
    }
    reader.flush();
    reader.due(false).await;
}

#[tokio::test]
async fn a_segment_that_cannot_be_read_holds_up_no_other_and_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    open(folder.path(), 1 << 30).await.0.append(&readings(0..2), false).await;
    let (spool, mut reader) = open(folder.path(), 1 << 30).await;
    let (file, aside) = (&segment_files(folder.path())[0], folder.path().join("aside"));
    fs::rename(file, &aside).and_then(|()| std::os::unix::fs::symlink(file, file)).unwrap();
    spool.append(&readings(2..3), false).await;
    assert_eq!(send(&mut reader, false, &[]).await, [2]);
    assert!(spool.problem().unwrap().contains("cannot read segment 1"));
    fs::rename(aside, file).unwrap();
    spool.shared.ledger.send_modify(Ledger::try_unreadable_again);
    assert_eq!(drain(&spool, &mut reader).await, [0, 1]);
}

#[tokio::test]
async fn a_second_gateway_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let _first = open(folder.path(), 1 << 30).await;
    assert!(matches!(Spool::open(folder.path(), 1 << 30), Err(Error::SpoolInUse(_))));
}

#[derive(Debug, Clone)]
enum Step {
    Append(i64),
    Send,
    /// One station must wait. Set if it is a retry.
    SendHalf(bool),
    /// The reply is lost.
    SendInVain,
    /// Leaves this many bytes of a torn record, and may lose the mark.
    PowerCut(usize, bool),
}

async fn nothing_is_lost(steps: Vec<Step>) {
    let folder = tempfile::tempdir().unwrap();
    let (mut spool, mut reader) = open(folder.path(), 1 << 23).await;
    let (mut appended, mut delivered) = (0, Vec::new());
    for step in steps {
        match step {
            Step::Append(count) => {
                spool.append(&readings(appended..appended + count), false).await;
                appended += count;
            }
            Step::Send => delivered.extend(send(&mut reader, false, &[]).await),
            Step::SendHalf(is_retry) => {
                delivered.extend(send(&mut reader, is_retry, &["south"]).await)
            }
            Step::SendInVain => _ = reader.unsent().await.unwrap(),
            Step::PowerCut(torn, loses_mark) => {
                drop((spool, reader));
                if let Some(last) = segment_files(folder.path()).pop() {
                    let torn = &record::encode(&readings(0..9))[..torn];
                    fs::write(&last, [&fs::read(&last).unwrap(), torn].concat()).unwrap();
                }
                if loses_mark {
                    fs::write(folder.path().join("unsent"), "").unwrap();
                }
                (spool, reader) = open(folder.path(), 1 << 23).await;
            }
        }
    }
    delivered.extend(drain(&spool, &mut reader).await);
    delivered.sort();
    delivered.dedup();
    assert!(delivered.into_iter().eq(0..appended));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

    #[test]
    fn every_synced_reading_is_delivered(steps in vec(prop_oneof![
        (1..30_000i64).prop_map(Step::Append),
        Just(Step::Send),
        any::<bool>().prop_map(Step::SendHalf),
        Just(Step::SendInVain),
        (0..60usize, any::<bool>()).prop_map(|(torn, mark)| Step::PowerCut(torn, mark)),
    ], 1..16)) {
        tokio::runtime::Runtime::new().unwrap().block_on(nothing_is_lost(steps));
    }
}
