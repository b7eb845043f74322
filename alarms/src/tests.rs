use std::collections::BTreeMap;

use model::{
    Conversion, Flag, Millis, Point, SourceId, StationId, Unit,
    time::{DAY, MINUTE},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::{Value, json};

use super::*;

const START: Millis = 20_000 * DAY;

fn watch(mut fields: Value) -> Watch {
    (fields["name"], fields["quantity"], fields["unit"]) =
        ("test".into(), "h2s".into(), "ppm".into());
    let rule = serde_json::from_value::<Rule>(fields).unwrap().settled().unwrap();
    Watch { id: "test".into(), revision: 0, rule, reference_temperature: 25.0 }
}

fn point(time: Millis, value: f64) -> Point {
    Point { time, value, source: SourceId(1), unit: Unit::Ppm, flag: Flag::Ok }
}

fn replay(watch: &Watch, points: &[Point]) -> Vec<Episode> {
    let mut machine = Machine::new(&watch.rule, Conversion::NONE, MINUTE);
    machine.take(points);
    machine.finish().into_iter().map(|found| found.0).collect()
}

/// Of one reading a minute: the minutes at which each alarm is raised and clears.
fn minutes(fields: Value, values: &[f64]) -> Vec<(i64, Option<i64>)> {
    let points = Vec::from_iter(
        values.iter().zip(0..).map(|(&value, at)| point(START + at * MINUTE, value)),
    );
    let minute = |time| (time - START) / MINUTE;
    replay(&watch(fields), &points)
        .iter()
        .map(|own| (minute(own.raised), own.cleared.map(minute)))
        .collect()
}

#[test]
fn deadband_and_delays_make_one_alarm_of_chatter() {
    let values = [11.0, 9.0, 11.0, 11.0, 11.0, 9.0, 11.0, 9.0, 7.0, 7.0];
    assert_eq!(
        minutes(
            json!({"kind": "threshold", "above": 10, "deadband": 2, "on_delay": "2m"}),
            &values
        ),
        [(4, Some(8))]
    );
    assert_eq!(
        minutes(json!({"kind": "threshold", "above": 10, "off_delay": "1m"}), &values),
        [(0, Some(8))]
    );
    assert_eq!(minutes(json!({"kind": "threshold", "below": 8}), &values), [(8, None)]);
}

#[test]
fn an_average_waits_for_three_quarters_of_its_window() {
    let rule = json!({"kind": "average", "above": 10, "window": "4m"});
    assert_eq!(minutes(rule, &[50.0, 0.0, 0.0, 0.0, 0.0, 40.0, 1.0]), [(2, Some(4)), (6, None)]);
}

#[test]
fn a_rate_of_rise_goes_by_the_lowest_in_its_window() {
    let rule = json!({"kind": "rate_of_rise", "above": 5, "window": "2m"});
    assert_eq!(minutes(rule, &[0.0, 2.0, 4.0, 6.0, 10.0, 11.0, 11.0]), [(4, Some(5))]);
}

/// What an owner does, with a map for its storage.
fn review(
    watch: &Watch,
    points: &BTreeMap<Millis, Point>,
    alarms: &mut Vec<Alarm>,
    mut changed: std::ops::Range<Millis>,
) {
    let (station, points) =
        ("a".parse::<StationId>().unwrap(), Vec::from_iter(points.values().copied()));
    loop {
        let is_near = |own: &&Alarm| {
            own.episode.onset < changed.end + watch.rule.reach()
                && own.episode.period().end >= changed.start
        };
        let near = Vec::from_iter(alarms.iter().filter(is_near).cloned());
        let review = Review::new(watch, &station, &changed, Millis::MIN..Millis::MAX, &near);
        let newest = points[points.len() - 1].time;
        let (changes, goes_on) =
            review.run((&points, Unit::Ppm, MINUTE), newest, true, START + DAY);
        for mut change in changes {
            change.books.sequence = points.len() as i64;
            let known = alarms.iter().find(|own| own.id == change.id).cloned();
            let was_seen = near.iter().any(|own| own.id == change.id);
            let merged = change.merged(known, was_seen).unwrap();
            alarms.retain(|own| own.id != merged.id);
            alarms.push(merged);
        }
        match goes_on.filter(|&end| end <= newest) {
            Some(end) => changed = end..end + 30 * MINUTE,
            None => return,
        }
    }
}

#[test]
fn readings_in_any_order_give_the_alarms_of_a_replay() {
    let rules = [
        json!({"kind": "threshold", "above": 10}),
        json!({"kind": "threshold", "above": 10, "deadband": 3, "on_delay": "3m", "off_delay": "2m"}),
        json!({"kind": "threshold", "below": 4, "deadband": 1, "on_delay": "90s"}),
        json!({"kind": "average", "above": 9, "window": "10m", "deadband": 1}),
        json!({"kind": "average", "above": 9, "window": "5m", "off_delay": "5m"}),
        json!({"kind": "rate_of_rise", "above": 5, "window": "4m", "deadband": 2}),
    ];
    let mut total = 0;
    for seed in 0..1500 {
        let (mut random, watch) = (
            Xoshiro256PlusPlus::seed_from_u64(seed),
            watch(rules[seed as usize % rules.len()].clone()),
        );
        let (mut time, mut value, mut batches) = (START, 8.0f64, Vec::new());
        for number in 0..60 {
            let source = if number < seed % 4 * 5 { SourceId::of_import(1) } else { SourceId(1) };
            let batch = (0..random.random_range(1..12)).map(|_| {
                time += [20_000, 20_000, MINUTE, MINUTE, 100 * MINUTE]
                    [random.random_range(0..401) / 100];
                value = (value + f64::from(random.random_range(-3..=3))).clamp(0.0, 16.0);
                let flag = [Flag::OverRange, Flag::Warmup].get(random.random_range(0..80)).copied();
                Point { flag: flag.unwrap_or_default(), source, ..point(time, value) }
            });
            let batch = Vec::from_iter(batch);
            batches.insert(
                batches.len() - random.random_range(0..=batches.len().min(seed as usize % 7 * 4)),
                batch,
            );
        }
        let (mut points, mut alarms) = (BTreeMap::new(), Vec::new());
        for batch in batches {
            points.extend(batch.iter().map(|own| (own.time, *own)));
            review(&watch, &points, &mut alarms, batch[0].time..batch[batch.len() - 1].time + 1);
        }
        let mut standing = Vec::from_iter(
            alarms.iter().filter(|own| own.withdrawn.is_none()).map(|own| own.episode),
        );
        standing.sort_by_key(|own| own.onset);
        assert_eq!(
            standing,
            replay(&watch, &Vec::from_iter(points.values().copied())),
            "seed {seed}"
        );
        total += standing.len();
        let before = alarms.clone();
        review(&watch, &points, &mut alarms, START..time + 1);
        assert_eq!(alarms, before, "going over it again changes nothing");
    }
    assert!(total > 1000);
}

#[test]
fn an_incident_is_told_once_and_again_only_when_it_is_worse_or_time_has_passed() {
    let (watch, pacing) =
        (watch(json!({"kind": "threshold", "above": 1})), Pacing { gather: 5, update: 300 });
    let alarm = |learned, severity| {
        let episode = replay(&watch, &[point(START, 2.0)])[0];
        Alarm {
            severity,
            ..Alarm::new(&watch, &"a".parse().unwrap(), episode, Arrival::Live, learned)
        }
    };
    let coming = [
        (0, Severity::Medium),
        (3, Severity::Medium),
        (20, Severity::Medium),
        (400, Severity::Low),
        (410, Severity::High),
    ];
    let (mut alarms, mut told) = (Vec::<Alarm>::new(), Vec::new());
    for now in 0..2000 {
        alarms.extend(coming.iter().filter(|own| own.0 == now).map(|own| alarm(now, own.1)));
        for own in alarms.iter_mut().filter(|_| now == 1000) {
            (own.episode.cleared, own.books.over_since) = (Some(START + 1), Some(now));
        }
        if let Some((event, about)) =
            next_notice(&Vec::from_iter(&alarms), |_| Some(600), pacing, now)
        {
            let about = Vec::from_iter(about.iter().map(|own| own.learned));
            told.push((now, event, about.len()));
            alarms
                .iter_mut()
                .filter(|own| about.contains(&own.learned))
                .for_each(|own| event.mark(own, now));
        }
    }
    let (raised, later) = (Event::Raised, [(605, Event::Escalated, 5), (1300, Event::Cleared, 5)]);
    assert_eq!(told, [&[(5, raised, 2), (305, raised, 1), (410, raised, 2)][..], &later].concat());
}
