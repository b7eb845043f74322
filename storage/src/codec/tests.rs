use model::{Flag, Point, Quantity, SourceId, Unit, time::MINUTE};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::{
    Effort,
    block::{Codec, Column, shared_times},
    integers,
    values::Values,
    varint::Cursor,
};

fn effort() -> impl Strategy<Value = Effort> {
    prop_oneof![Just(Effort::Quick), Just(Effort::Dense)]
}

fn decimal() -> impl Strategy<Value = f64> {
    (-5000..5000).prop_map(|thousandths| f64::from(thousandths) / 1000.0)
}

fn floats() -> impl Strategy<Value = Vec<f64>> {
    let odd = prop_oneof![Just(f64::NAN), Just(-0.0), Just(f64::MAX), Just(5e-324), Just(1e-9)];
    prop_oneof![
        vec(decimal(), 0..600),
        vec(prop_oneof![50 => decimal(), 1 => odd], 0..1200),
        vec(any::<u64>().prop_map(f64::from_bits), 0..1500),
        vec(any::<f32>().prop_map(f64::from), 0..300),
    ]
}

fn points() -> impl Strategy<Value = Vec<Point>> {
    let flag = prop_oneof![20 => Just(0), 1 => 0..8usize];
    let gap = prop_oneof![9 => Just(20_000i64), 1 => 1..200_000i64];
    (vec((gap, decimal(), flag, 0..2u32), 1..500), 0..23u8).prop_map(|(steps, unit)| {
        let mut time = 1_767_225_600_000;
        let unit = Unit::from_code(unit).unwrap();
        let point = |(gap, value, flag, source)| {
            time += gap;
            Point { time, value, source: SourceId(source), unit, flag: Flag::ALL[flag] }
        };
        steps.into_iter().map(point).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn integers_come_back(
        column in prop_oneof![vec(any::<i64>(), 0..300), vec(prop_oneof![99 => -3..3i64, 1 => any::<i64>()], 0..2000), vec(0..1i64 << 33, 0..99), vec(prop_oneof![30 => Just(60i64), 1 => 59..62i64], 0..2000), vec(Just(7), 0..9)],
        effort in effort(),
    ) {
        let (mut bytes, mut read) = (Vec::new(), Vec::new());
        integers::write(&mut bytes, &column, effort);
        let mut input = Cursor(&bytes);
        integers::read(&mut input, column.len(), &mut read).unwrap();
        prop_assert_eq!((read, input.0.len()), (column, 0));
    }

    #[test]
    fn floats_come_back_bit_for_bit(column in floats(), effort in effort()) {
        let (mut codec, mut bytes, mut read) = (Values::default(), Vec::new(), Vec::new());
        codec.write(&mut bytes, column.iter().copied(), effort);
        codec.read(&mut Cursor(&bytes), column.len(), 0..column.len(), &mut read).unwrap();
        prop_assert!(read.iter().map(|v| v.to_bits()).eq(column.iter().map(|v| v.to_bits())));
    }

    #[test]
    fn blocks_keep_every_label(gas in points(), custom in points(), effort in effort()) {
        let quantities = [Quantity::H2S, "噪声".parse().unwrap()];
        let columns = [(0, &gas), (1, &custom)]
            .map(|(n, points)| Column { quantity: &quantities[n], points });
        let (mut codec, mut times, mut bytes) = (Codec::default(), Vec::new(), Vec::new());
        shared_times(columns.into_iter(), &mut times);
        codec.write(&mut bytes, &times, columns.into_iter(), effort);
        for column in columns {
            let mut read = Vec::new();
            codec.open(&bytes).unwrap().read(column.quantity, &mut read).unwrap();
            prop_assert_eq!(&read[..], column.points);
        }
    }

    #[test]
    fn a_summary_accounts_for_every_counting_point(points in points()) {
        let columns = [Column { quantity: &Quantity::NH3, points: &points }];
        let times: Vec<i64> = points.iter().map(|point| point.time).collect();
        prop_assume!(times[times.len() - 1] - times[0] > 10 * MINUTE);
        let (mut codec, mut bytes) = (Codec::default(), Vec::new());
        codec.write_summary(&mut bytes, &times, &columns);
        let (mut edges, mut hours) = (Vec::new(), Vec::new());
        codec.read_summary(&bytes, &Quantity::NH3, &mut edges, &mut hours).unwrap();

        let inner: Vec<&Point> = points.iter().filter(|p| p.counts() && !edges.contains(p)).collect();
        let minute_means = inner
            .chunk_by(|a, b| a.time / MINUTE == b.time / MINUTE)
            .map(|minute| minute.iter().map(|p| p.value).sum::<f64>() / minute.len() as f64);
        let stored: f64 = hours.iter().map(|hour| hour.sum_of_minute_means).sum();
        prop_assert!((stored - minute_means.sum::<f64>()).abs() < 1e-9);
        prop_assert_eq!(hours.iter().map(|hour| hour.count as usize).sum::<usize>(), inner.len());
        prop_assert_eq!(
            hours.iter().map(|hour| hour.max).reduce(f64::max),
            inner.iter().map(|point| point.value).reduce(f64::max)
        );
    }

    #[test]
    fn garbage_is_refused_without_a_panic(bytes in vec(0..0x90u8, 0..40)) {
        let (mut codec, mut points) = (Codec::default(), Vec::new());
        let read = codec.open(&bytes).and_then(|mut block| block.read(&Quantity::VOC, &mut points));
        prop_assert!(read.is_ok() || read == Err(model::envelope::Unreadable::Malformed));
    }
}
