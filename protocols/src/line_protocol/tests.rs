use influxdb_line_protocol::{FieldValue, parse_lines};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

const NOW: Millis = 1_767_225_600_000;

type Row = (String, String, Millis, f64);

fn parse(body: &[u8], slice: usize) -> (Vec<Row>, Vec<(u32, String)>) {
    let mut parser = Parser::new(Precision::Milliseconds, NOW, SourceId(1), 400);
    let (mut rows, mut bad) = (Vec::new(), Vec::new());
    while !parser.is_done(body) {
        let mut batch = Batch::default();
        let Parsed { bad_lines, .. } = parser.next_slice(body, slice, &mut batch);
        rows.extend(batch.entries.iter().map(|entry| {
            let (station, quantity) = (batch.station(entry), batch.quantity(entry));
            (station.to_string(), quantity.to_string(), entry.point.time, entry.point.value)
        }));
        bad.extend(bad_lines);
    }
    (rows, bad)
}

#[test]
fn escapes_strings_comments_and_windows_line_ends_are_understood() {
    let body = "\u{feff}# note\r\n\r\ngas\\ level,k\\=x=v,station=north\\ fence\\,2 \
                h2s=-1.5e-2,note=\"say \\\"hi\\\",\n a=b\",ok=true,count=3i 1700000000123\r\n\
                air,station=东门 nh3=2\nair nope";
    let (rows, bad) = parse(body.as_bytes(), usize::MAX);
    let row =
        |station: &str, quantity: &str, time, value| (station.into(), quantity.into(), time, value);
    assert_eq!(
        rows,
        [
            row("north fence,2", "h2s", 1_700_000_000_123, -0.015),
            row("north fence,2", "count", 1_700_000_000_123, 3.0),
            row("东门", "nh3", NOW, 2.0),
        ]
    );
    assert_eq!(bad.iter().map(|bad| bad.0).collect::<Vec<_>>(), [6]);
}

#[test]
fn a_bad_line_names_its_cause_and_costs_no_other() {
    let long = format!("air,station=a nh3=1{}", ",nh3=1".repeat(100));
    for (line, cause) in [
        ("air,station=a nh3=1,h2s=NaN", "field \"h2s\" is NaN or infinite"),
        ("air,station=a nh3=1e999", "NaN or infinite"),
        ("air,station=a nh3=1,5", "write decimals with a point"),
        ("air,station=a nh3=high", "field \"nh3\" is not a number: \"high\""),
        ("air,station=a nh3=", "is not a number"),
        ("air,station=a nh3=1 12:00", "the time is not a whole number"),
        ("air,station=a nh3=1 99999999999999999999", "the time is not a whole number"),
        ("air,station=a note=\"open", "is not closed"),
        ("air,station= nh3=1", "a tag is not written as name=value"),
        ("air,station=a", "has no fields"),
        ("air nh3=1", "no `station` tag"),
        ("air,station=a h2s=NaN,note=\"x\nair,station=ghost h2s=5\n\" 1", "NaN"),
        (&long, "longer than the limit of 400 bytes"),
    ] {
        let body = format!("air,station=b nh3=1\n{line}\nair,station=c note=\"x\",nh3=3\n");
        let (rows, bad) = parse(body.as_bytes(), usize::MAX);
        assert_eq!(rows.iter().map(|row| &row.0[..]).collect::<Vec<_>>(), ["b", "c"], "{line}");
        assert!(matches!(&bad[..], [(2, message)] if message.contains(cause)), "{line}: {bad:?}");
    }
}

fn escaped_name() -> impl Strategy<Value = String> {
    "[a-c东][a-c ,=é]{0,5}"
        .prop_map(|name| name.replace(',', "\\,").replace('=', "\\=").replace(' ', "\\ "))
}

fn valid_line() -> impl Strategy<Value = String> {
    let value = prop_oneof![
        "-?[0-9]{1,9}(\\.[0-9]{1,12})?",
        "-?[0-9]\\.[0-9]{1,3}[eE][-+]?[0-9]{1,2}",
        "-?[0-9]{1,18}i",
        "[0-9]{1,18}u",
        "true|F|\"[a-z ,=]{0,6}\"",
    ];
    let field = (escaped_name(), value).prop_map(|(key, value)| format!("{key}={value}"));
    (escaped_name(), escaped_name(), vec(field, 1..5), "( -?[0-9]{1,18})?").prop_map(
        |(other, station, fields, time)| {
            format!("air,site={other},station={station} {}{time}\n", fields.join(","))
        },
    )
}

fn by_the_reference_parser(body: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    for line in parse_lines(body) {
        let line = line.unwrap();
        let station = line.tag_value("station").unwrap().to_string();
        for (key, value) in &line.field_set {
            let value = match *value {
                FieldValue::F64(float) => float,
                FieldValue::I64(integer) => integer as f64,
                FieldValue::U64(unsigned) => unsigned as f64,
                _ => continue,
            };
            rows.push((station.clone(), key.to_string(), line.timestamp.unwrap_or(NOW), value));
        }
    }
    rows
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn agrees_with_the_reference_parser(lines in vec(valid_line(), 1..8), slice in 1..400usize) {
        let body = lines.concat();
        prop_assert_eq!(parse(body.as_bytes(), slice), (by_the_reference_parser(&body), vec![]));
    }

    #[test]
    fn garbage_costs_no_later_line(garbage in vec(prop::sample::select(&b"a1,= \\\"\n\r-.\xff#"[..]), 0..40)) {
        let (rows, _) = parse(&[&garbage[..], b"\nair,station=last nh3=7 5"].concat(), 16);
        prop_assert_eq!(rows.last(), Some(&("last".into(), "nh3".into(), 5, 7.0)));
    }
}
