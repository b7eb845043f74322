use std::io::Write;

use model::{Zone, time::rfc3339};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::{BelowLimit, DateOrder, DecimalMark, Pass, Repeats, Stamps};

fn berlin() -> Options {
    Options {
        station: "north".parse().ok(),
        tz: "Europe/Berlin".parse().ok(),
        ..Options::default()
    }
}

fn read_for(
    purpose: Purpose,
    bytes: &[u8],
    options: &Options,
) -> Result<(Vec<String>, Understanding)> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let mut rows = Vec::new();
    let report = match Contents::of(file.path(), options, purpose)? {
        Contents::Stations(found, report) => {
            rows.extend(found.iter().map(|own| {
                format!(
                    "{} {:?} {:?} {:?}",
                    own.id,
                    own.name,
                    own.latitude.zip(own.longitude),
                    own.devices
                )
            }));
            report
        }
        Contents::Readings(reader) => reader.read(|batch, _| {
            rows.extend(batch.entries.iter().map(|entry| {
                let (station, quantity, model::Point { time, value, unit, flag, .. }) =
                    (batch.station(entry), batch.quantity(entry), entry.point);
                format!("{station} {quantity} {} {value} {unit} {}", rfc3339(time), flag.name())
            }));
            Ok::<_, Error>(())
        })?,
    };
    Ok((rows, report))
}

#[track_caller]
fn read(text: &str, options: &Options) -> Vec<String> {
    read_for(Purpose::Store, text.as_bytes(), options).unwrap().0
}

#[track_caller]
fn refusal(text: &str, options: &Options) -> String {
    read_for(Purpose::Store, text.as_bytes(), options).unwrap_err().0
}

/// One word of each reading.
fn words(rows: &[String], word: usize) -> Vec<&str> {
    rows.iter().map(|row| row.split(' ').nth(word).unwrap()).collect()
}

#[test]
fn every_layout_gives_the_same_readings() {
    let clean = read(
        "time,h2s_ppb\n2026-01-13T08:00:00+01:00,1.5\n2026-01-13T09:00:00+01:00,20\n",
        &berlin(),
    );
    assert_eq!(
        clean,
        ["north h2s 2026-01-13T07:00:00Z 1.5 ppb ok", "north h2s 2026-01-13T08:00:00Z 20 ppb ok"]
    );
    for text in [
        "Report;;\r\nMade;2026-02-01;\r\n\r\nDate;Time;H₂S [ppb]\r\n13.01.2026;08:00;1,5\r\n;;\r\n13.01.2026;9:00; 20 \r\nTotal;;21,5\r\n",
        "sep=\t\nZeit\tH2S\n\t(ppb)\n13-Jan-2026 8:00 AM\t1.5\n13-Jan-2026 9:00 AM\t2e1\n13-Jan-2026 10:00 AM\t-999",
        "No,year,month,day,hour,Hydrogen sulphide ppb\n1,2026,1,13,8,1.5\n2,2026,1,13,9,20\n3,2026,1,13,10,NA\n",
        "timestamp   H2S (ppb)\n2026-01-13 08:00:00    1.5\n2026-01-13 09:00:00   20.0\n",
        "site,parameter,utc,value,unit\nX,H2S,2026-01-13 07:00,1.5,Parts per billion\nX,H2S,2026-01-13 08:00,20,ppb\n",
        "监测时间,硫化氢(ppb)\n2026年1月13日 8时,1.5\n2026年1月13日 上午9:00,20\n",
        "All data hour ending\nDate,Time,H2S,Status\n2026-01-13,09:00,1.5,V ppb\n2026-01-13,10:00,20,P ppb\n",
        "End,Start,H2S\n2026-01-13 09:00,2026-01-13 08:00,1.5 ppb\n2026-01-13 10:00,2026-01-13 09:00,20 ppb\n",
        "epoch,h2s_ppb\r1768287600,1.5\r1768291200000,20\r",
        "Date,h2s_ppb\n46035.333333,1.5\n46035.375,20\n",
        "date,hhmm,h2s_ppb\n20260113,800,1.5\ndate,hhmm,h2s_ppb\n20260113,900,20\n",
    ] {
        assert_eq!(read(text, &berlin()), clean, "{text}");
    }
}

#[test]
fn an_hour_ending_day_belongs_to_that_day() {
    let utc = Options { tz: Some(Zone::utc()), ..berlin() };
    let hours = String::from_iter((1..=24).map(|hour| format!(",{hour}")));
    let across = format!("date,pollutant{hours}\n2026-01-31,pm10{},48\n", ",0".repeat(23));
    let rows = String::from_iter(
        (1..=24).map(|hour| format!("2026-01-31,{hour:02}:00,{}\n", hour / 24 * 48)),
    );
    let told = Options { stamps: Some(Stamps::End), ..utc.clone() };
    for found in [
        read(&across, &utc),
        read(&format!("Hour ending\ndate,time,pm10\n{rows}"), &utc),
        read(&format!("date,hour,pm10\n{}", rows.replace(":00", "")), &utc),
        read(&format!("date,time,pm10\n{rows}"), &told),
    ] {
        assert_eq!(found[0], "north pm10 2026-01-31T00:00:00Z 0 ug/m3 ok");
        assert_eq!(found[23], "north pm10 2026-01-31T23:00:00Z 48 ug/m3 ok");
    }
    assert!(read(&format!("date,time,pm10\n{rows}"), &utc)[23].contains("2026-02-01T00:00:00Z"));
}

#[test]
fn what_the_file_leaves_open_stops_it_until_an_option_settles_it() {
    let many = String::from_iter((0..30).map(|value| format!("2026-01-13 08:00,{value}\n")));
    for (text, option, settled) in [
        (
            "time,pm10\n01/02/2026 08:00,1",
            "--date-order",
            Options { date_order: Some(DateOrder::Dmy), ..berlin() },
        ),
        (
            "time,H2S\n2026-01-13 08:00,1",
            "--unit",
            Options { unit: vec!["ppb".into()], ..berlin() },
        ),
        (
            "time;pm10\n2026-01-13 08:00;1,234",
            "--decimal",
            Options { decimal: Some(DecimalMark::Comma), ..berlin() },
        ),
        (
            "time,pm10\n2026-10-25 01:30,1\n2026-10-25 02:30,1\n2026-10-25 03:30,1",
            "--repeated-hour",
            Options { repeated_hour: Some(Pass::First), ..berlin() },
        ),
        (
            "time,pm10\n2026-03-29 02:30,1",
            "as an offset",
            Options { tz: "+01:00".parse().ok(), ..berlin() },
        ),
        (
            &format!("time,pm10\n{many}"),
            "--repeats",
            Options { repeats: Some(Repeats::Keep), ..berlin() },
        ),
        (
            "2026-01-13 08:00,1\n2026-01-13 09:00,2",
            "--header",
            Options { header: Some("time,pm10".into()), ..berlin() },
        ),
    ] {
        assert!(refusal(text, &berlin()).contains(option), "{text}");
        let found = read(text, &settled);
        assert!(
            !found.is_empty() && words(&found, 2).windows(2).all(|pair| pair[0] != pair[1]),
            "{text}"
        );
    }
    let text = "Exported 2026-02-01 10:00 UTC\ntime,pm10\n2026-01-13 08:00,1";
    assert!(refusal(text, &Options { tz: None, ..berlin() }).contains("--tz"));
    assert!(refusal(text, &Options { station: None, ..berlin() }).contains("--station"));
    assert!(
        refusal("time,pm10,note\n2026-01-13,1,\"5 inch\n2026-01-14,2,\n", &berlin())
            .contains("line 2: a quote")
    );
    assert!(
        refusal("time,pm10,pm25\n2026-01-13,1,2\ntime,pm25,pm10\n2026-01-14,2,1\n", &berlin())
            .contains("another table")
    );
}

#[test]
fn a_date_far_down_the_file_settles_those_at_its_top() {
    let early = String::from_iter((0..SAMPLE_ROWS).map(|second| {
        format!("01/02/2026 0{}:{:02}:{:02},1\n", second / 3600, second / 60 % 60, second % 60)
    }));
    assert!(
        read(&format!("time,pm10\n{early}01/13/2026 08:00,1"), &berlin())[0]
            .contains("2026-01-01T23:00")
    );
}

#[test]
fn the_repeated_autumn_hour_is_two_hours_for_each_station_in_either_order() {
    let mut rows = Vec::from_iter(
        ["00:30", "01:30", "02:30", "02:30", "03:30", "04:30"]
            .map(|time| format!("2026-10-25 {time},a,1\n2026-10-25 {time},b,1\n")),
    );
    let mut expected = ["22:30", "23:30", "00:30", "01:30", "02:30", "03:30"];
    for _ in 0..2 {
        let found = read(&format!("time,station,pm10\n{}", rows.concat()), &berlin());
        assert_eq!(
            Vec::from_iter(words(&found, 2).iter().skip(1).step_by(2).map(|time| &time[11..16])),
            expected
        );
        rows.reverse();
        expected.reverse();
    }
}

#[test]
fn codes_words_and_markers() {
    let text = "time,H2S (ppb),H2S QC,wd,Temp (°F)\n\
                2026-01-13,1,0,NNW,-12\n2026-01-14,2,7,东南,-12\n2026-01-15,Invalid,,calm,-2\n\
                2026-01-16,2.5#,,90,1\n2026-01-17,-200,0,,1\n2026-01-18,>50,ok,,high\n";
    let (found, report) = read_for(Purpose::Store, text.as_bytes(), &berlin()).unwrap();
    let of =
        |quantity: &str| Vec::from_iter(found.iter().filter(|row| row.contains(quantity)).cloned());
    assert_eq!(words(&of("h2s"), 3), ["1", "2", "NaN", "2.5", "50"]);
    assert_eq!(words(&of("h2s"), 5), ["ok", "invalid", "invalid", "invalid", "over_range"]);
    assert_eq!(words(&of("wind_direction"), 3), ["337.5", "135", "90"]);
    assert_eq!(words(&of("degF"), 3), ["-12", "-12", "-2", "1", "1"]);
    assert_eq!((report.skipped.count, report.skipped.listed[0].line), (1, 7));
}

#[test]
fn names_give_quantities_and_units() {
    for (names, expected) in [
        (
            "PM2.5 (µg/m³),windSpeed_kmh,CH4 %LEL,RH%,AT (°C)",
            "pm25 ug/m3,wind_speed km/h,lel %LEL,humidity %,temperature degC",
        ),
        (
            "ch4_ppm_E,ch4_ppm_W,h2s_mv,Toluene (ppb)",
            "ch4_ppm_E ppm,ch4_ppm_W ppm,h2s_mv mV,Toluene ppb",
        ),
        (
            "H2S,H2S,Wind speed max,Pressure (inHg),zone_c",
            "h2s ,H2S 2 ,Wind speed max ,Pressure (inHg) ,zone_c ",
        ),
    ] {
        let text = format!("time,{names}\n2026-01-13{}\n", ",1".repeat(names.split(',').count()));
        let (found, _) = read_for(Purpose::Show, text.as_bytes(), &berlin()).unwrap();
        assert_eq!(
            found
                .join(",")
                .replace("north ", "")
                .replace(" 2026-01-12T23:00:00Z 1", "")
                .replace(" ok", ""),
            expected
        );
    }
}

#[test]
fn a_table_of_stations() {
    let text =
        "Our stations\n编号;名称;纬度;经度;设备\n007;'=北门;31,5;121°30'E;\"A1, B2\"\ns2;;;;\n";
    let expected = ["007 Some(\"=北门\") Some((31.5, 121.5)) [\"A1\", \"B2\"]", "s2 None None []"];
    assert_eq!(read(text, &Options::default()), expected);
}

const TIME_FORMATS: [&str; 7] = [
    "%Y-%m-%dT%H:%M:%S.000+01:00",
    "%Y/%-m/%-d %-H:%M",
    "%d-%b-%Y %H:%M",
    "%a, %B %-d, %Y %I:%M %p",
    "%Y%m%d%H%M",
    "%d.%m.%Y %H.%M.%S",
    "%-m/%-d/%y %-I:%M:%S %p",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn however_it_is_saved_it_reads_the_same(
        start in 6_000_000..29_000_000i64,
        values in vec(0..99_999u32, 30..40),
        format in select(&TIME_FORMATS[..]),
        separator in select(&b",;\t|"[..]),
        encoding in select(&["utf-8", "windows-1252", "utf-16le"][..]),
        [has_commas, has_title, has_crlf, has_gaps] in any::<[bool; 4]>(),
    ) {
        let ends = if has_crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let mut out = csv::WriterBuilder::new().delimiter(separator).terminator(ends).flexible(true).from_writer(Vec::new());
        if has_title {
            out.write_record(["Readings of 5 March 2026", ""]).unwrap();
        }
        out.write_record(["Time", "NH3 (µg/m³)"]).unwrap();
        let mut expected = Vec::new();
        for (value, day) in values.iter().zip(0..) {
            let (time, value) = ((start + day * 1441) * 60_000, f64::from(*value) / 100.0);
            let written = Zone::utc().local(time + 3_600_000).strftime(format).to_string();
            out.write_record([written, value.to_string().replace('.', if has_commas { "," } else { "." })]).unwrap();
            out.write_record(if has_gaps { &["", ""][..] } else { &[""] }).unwrap();
            expected.push(format!("north nh3 {} {value} ug/m3 ok", rfc3339(time)));
        }
        let text = String::from_utf8(out.into_inner().unwrap()).unwrap();
        let bytes = match encoding {
            "utf-16le" => Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes)),
            label => encoding_rs::Encoding::for_label(label.as_bytes()).unwrap().encode(&text).0.into(),
        };
        let options = Options { tz: "+01:00".parse().ok(), ..berlin() };
        prop_assert_eq!(read_for(Purpose::Store, &bytes, &options).unwrap().0, expected);
    }

    #[test]
    fn any_text_gives_readings_or_a_message(cells in vec(select(&[
        "time", "date", "hour", "h2s", "value", "unit", "flag", "station", "lat", "2026-10-25", " 02:30", "24:00", "1",
        "-9", "1,5", "\"", "ppb", "é", "年", "(", ",", ",", ",", ";", " ", "\n", "\n",
    ][..]), 0..60)) {
        match read_for(Purpose::Show, cells.concat().as_bytes(), &berlin()) {
            Ok((rows, report)) => prop_assert!(report.readings == 0 || report.readings == rows.len() as u64),
            Err(error) => prop_assert!(!error.0.is_empty()),
        }
    }
}

#[test]
fn stations_may_come_in_blocks_or_side_by_side() {
    let options = Options { station: None, ..berlin() };
    for label in ["Site name,", "Station: "] {
        let block = |name| format!("{label}{name}\ntime,h2s_ppb\n2026-01-13 08:00,1\n");
        assert_eq!(words(&read(&(block("a") + &block("b")), &options), 0), ["a", "b"]);
    }
    let across = "time,type,a,b\n2026-01-13 08:00,PM10,1,2\n";
    let options = Options { quantity_column: Some("type".into()), ..options };
    assert_eq!(words(&read(across, &options), 0), ["a", "b"]);
    let two = "time,h2s_ppb,,time,nh3_ppb\n2026-01-13 08:00,1,,2026-01-13 09:30,2\n";
    assert!(refusal(two, &berlin()).contains("a second table"));
}

#[test]
fn a_default_unit_is_not_assumed_against_the_evidence() {
    assert!(refusal("time,temp\n2026-01-13 08:00,75\n", &berlin()).contains("=degF"));
    let foreign =
        read("time,PM10,BP,WD\n,mg/Nm3,hPa,deg\n2026-01-13 08:00,1,9999,999\n", &berlin());
    assert_eq!(foreign, ["north PM10 (mg/Nm3) 2026-01-13T07:00:00Z 1  ok"]);
}

#[test]
fn values_below_a_detection_limit_are_not_left_out_unasked() {
    let file = |below: usize, cell: &str| {
        let row =
            |n: usize| format!("2026-01-13 08:{n:02};{}\n", if n < below { cell } else { "3" });
        format!("time;pm10\n{}", String::from_iter((0..20).map(row)))
    };
    let first = |cell, choice| {
        let found = read(&file(10, cell), &Options { below_limit: Some(choice), ..berlin() });
        (found.len(), words(&found, 3)[0].to_owned())
    };
    assert_eq!(read(&file(1, "<0,5"), &berlin()).len(), 19);
    for cell in ["<0,5", "< 0.5", "＜0.5", "<=0.5 ug/m3"] {
        assert!(refusal(&file(10, cell), &berlin()).contains("--below-limit"), "{cell}");
        assert_eq!(first(cell, BelowLimit::Half), (20, "0.25".into()), "{cell}");
    }
    assert_eq!(first("ND", BelowLimit::Zero), (20, "0".into()));
    assert_eq!(first("<NA>", BelowLimit::Zero), (10, "3".into()));
    assert_eq!(first("<LOD", BelowLimit::Skip), (10, "3".into()));
    let half = Options { below_limit: Some(BelowLimit::Half), ..berlin() };
    assert!(refusal(&file(10, "ND"), &half).contains("no limit"));
}
