use std::{fs, path::PathBuf, time::Duration};

use futures_util::FutureExt;
use model::{Flag, Quantity, Unit};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

fn readings(times: std::ops::Range<i64>) -> Vec<Reading> {
    let reading = |time| Reading {
        station: "north".parse().unwrap(),
        quantity: Quantity::H2S,
        time,
        value: Some(0.5),
        unit: Unit::Ppm,
        flag: Flag::Ok,
        device: "test".into(),
    };
    times.map(reading).collect()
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

async fn drain(spool: &Spool, reader: &mut Reader) -> Vec<i64> {
    let mut times = Vec::new();
    while spool.drained().now_or_never().is_none() {
        times.extend(reader.oldest().await.unwrap().iter().map(|reading| reading.time));
        reader.acknowledge().unwrap();
    }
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
        spool.append(&readings(time..time + 1)).await.synced().await;
    }
    let file = &segment_files(folder.path())[0];
    let mut bytes = fs::read(file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(file, bytes).unwrap();
    assert_eq!(drain(&spool, &mut reader).await, [0, 2]);
}

#[tokio::test]
async fn at_its_cap_the_spool_keeps_the_newest() {
    let folder = tempfile::tempdir().unwrap();
    let (spool, mut reader) = open(folder.path(), 40_000).await;
    for start in (0..10_000).step_by(200) {
        spool.append(&readings(start..start + 200)).await.synced().await;
    }
    let kept = drain(&spool, &mut reader).await;
    assert!((1000..2000).contains(&kept.len()), "{} kept", kept.len());
    assert!(kept.iter().copied().eq(kept[0]..10_000));
    assert!(segment_files(folder.path()).len() <= 1);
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
    /// The reply is lost.
    SendInVain,
    /// Leaves this many bytes of a torn record, and may lose the mark.
    PowerCut(usize, bool),
}

async fn nothing_is_lost(steps: Vec<Step>) {
    let folder = tempfile::tempdir().unwrap();
    let (mut spool, mut reader) = open(folder.path(), 1 << 20).await;
    let (mut appended, mut delivered) = (0, Vec::new());
    for step in steps {
        match step {
            Step::Append(count) => {
                spool.append(&readings(appended..appended + count)).await.synced().await;
                appended += count;
            }
            Step::Send => delivered.extend(drain(&spool, &mut reader).await),
            Step::SendInVain if spool.drained().now_or_never().is_none() => {
                _ = reader.oldest().await.unwrap()
            }
            Step::SendInVain => {}
            Step::PowerCut(torn, loses_mark) => {
                drop((spool, reader));
                if let Some(last) = segment_files(folder.path()).pop() {
                    let torn = &record::encode(&readings(-9..0))[..torn];
                    fs::write(&last, [&fs::read(&last).unwrap(), torn].concat()).unwrap();
                }
                if loses_mark {
                    fs::write(folder.path().join("sent"), "").unwrap();
                }
                (spool, reader) = open(folder.path(), 1 << 20).await;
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
        (1..2500i64).prop_map(Step::Append),
        Just(Step::Send),
        Just(Step::SendInVain),
        (0..100usize, any::<bool>()).prop_map(|(torn, mark)| Step::PowerCut(torn, mark)),
    ], 1..16)) {
        tokio::runtime::Runtime::new().unwrap().block_on(nothing_is_lost(steps));
    }
}
