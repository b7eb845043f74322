use model::{
    Flag, Quantity, Reading, Unit,
    time::{HOUR, MINUTE, SECOND, parse_rfc3339, rfc3339},
};

use super::*;

/// A machine whose clocks the test sets.
#[derive(Default)]
struct Machine {
    eras: Eras,
    truth: Option<Truth>,
    boot: u64,
    offset: Millis,
    ids: u32,
}

fn at(clock: &str) -> Millis {
    parse_rfc3339(&format!("2026-06-01T{clock}Z")).unwrap()
}

impl Machine {
    fn moment(&self, seconds: i64) -> Moment {
        Moment { boot: self.boot, uptime: seconds * SECOND, wall: self.offset + seconds * SECOND }
    }

    fn reboot(&mut self, clock: Millis) {
        (self.boot, self.offset, self.truth) = (self.boot + 1, clock, None);
    }

    fn set_clock(&mut self, seconds: i64, clock: Millis) {
        self.offset = clock - seconds * SECOND;
    }

    fn stamp(&mut self, seconds: i64) -> (u32, Millis) {
        let now = self.moment(seconds);
        let (era, time) = self.eras.current(now, self.truth).unwrap_or_else(|| {
            self.ids += 1;
            (self.ids, self.eras.begin(self.ids, now, self.truth))
        });
        self.eras.lasted_until(era, time);
        self.truth.inspect(|&truth| self.eras.settle(now, truth));
        (era, time)
    }

    fn repaired(&self, (era, time): (u32, Millis)) -> Millis {
        time + self.eras.repair(era).unwrap().shift
    }

    fn hear_server(&mut self, seconds: i64, time: Millis) {
        self.truth = Some(Truth { offset: time - seconds * SECOND, tolerance: TOLERANCE });
        self.stamp(seconds);
    }

    fn sent(&self, (era, time): (u32, Millis)) -> String {
        let mut reading = Reading {
            station: "north".parse().unwrap(),
            quantity: Quantity::H2S,
            time,
            value: Some(1.0),
            unit: Unit::Ppm,
            flag: Flag::Ok,
            device: "".into(),
        };
        self.eras.repair(era).unwrap().apply(&mut reading);
        format!("{} {}", &rfc3339(reading.time).to_string()[11..19], reading.flag.name())
    }
}

#[test]
fn readings_from_before_the_clock_was_set_are_repaired_even_after_a_power_cut() {
    for power_cut in [false, true] {
        let mut machine = Machine::default();
        let early = [machine.stamp(60), machine.stamp(120)];
        machine.set_clock(300, at("10:05:00"));
        let late = machine.stamp(360);
        assert_eq!(machine.eras.repair(early[0].0), None);
        if power_cut {
            machine.reboot(0);
            machine.hear_server(30, at("18:00:00"));
        } else {
            machine.hear_server(600, at("10:10:00") + 300);
        }
        assert_eq!(
            [early[0], early[1], late].map(|stamp| machine.sent(stamp)),
            ["10:01:00 time_estimated", "10:02:00 time_estimated", "10:06:00 ok"]
        );
    }
}

#[test]
fn a_clock_that_jumps_either_way_moves_no_reading() {
    let mut machine = Machine { offset: at("10:00:00"), ..Default::default() };
    machine.hear_server(0, at("10:00:00"));
    let mut stamps = vec![machine.stamp(60)];
    for (seconds, clock) in [(120, 0), (180, at("10:03:00") + 87_600 * HOUR), (240, at("10:04:00"))]
    {
        machine.set_clock(seconds, clock);
        stamps.push(machine.stamp(seconds));
    }
    assert_eq!(
        Vec::from_iter(stamps.into_iter().map(|stamp| machine.sent(stamp))),
        ["10:01:00 ok", "10:02:00 time_estimated", "10:03:00 time_estimated", "10:04:00 ok"]
    );
}

#[test]
fn drift_changes_later_readings_and_never_one_that_may_have_been_sent() {
    let mut machine = Machine { offset: at("10:00:00"), ..Default::default() };
    machine.hear_server(0, at("10:00:00"));
    let before = machine.stamp(60);
    machine.hear_server(3600, at("11:00:05"));
    let after = machine.stamp(3660);
    assert_eq!(
        [before, after].map(|stamp| machine.sent(stamp)),
        ["10:01:00 ok", "11:01:05 time_estimated"]
    );
}

#[test]
fn boots_that_never_knew_the_time_are_put_just_before_the_next() {
    let mut machine = Machine::default();
    let first = machine.stamp(60);
    machine.stamp(119);
    machine.reboot(0);
    let second = machine.stamp(59);
    machine.reboot(0);
    machine.hear_server(60, at("12:01:00"));
    assert_eq!(
        [first, second].map(|stamp| machine.sent(stamp)),
        ["11:58:00 time_estimated", "11:59:59 time_estimated"]
    );
}

#[test]
fn an_unchecked_clock_is_believed_only_if_it_outlasts_power_cuts() {
    for (lost, flag) in [(0, "ok"), (30 * MINUTE, "time_estimated")] {
        let mut machine = Machine { offset: at("10:00:00"), ..Default::default() };
        let stamp = machine.stamp(60);
        machine.reboot(at("12:00:00") - lost);
        machine.hear_server(60, at("12:01:00"));
        assert_eq!(machine.sent(stamp), format!("10:01:00 {flag}"));
    }
}

#[test]
fn a_quick_reboot_and_a_slow_reply_give_no_time_twice() {
    let mut machine = Machine { offset: at("10:00:00"), ..Default::default() };
    machine.hear_server(0, at("10:00:00"));
    let before = machine.stamp(60);
    machine.reboot(0);
    let after = machine.stamp(1);
    // The machine was up again at 10:01:00.5, and the reply took 1.5 s.
    machine.hear_server(30, at("10:01:29"));
    assert_eq!(machine.repaired(after), machine.repaired(before) + 1);
}

#[test]
fn when_a_fast_clock_is_corrected_the_time_waits_and_does_not_go_back() {
    let mut machine = Machine { offset: at("10:00:00"), ..Default::default() };
    machine.hear_server(0, at("10:00:00"));
    let before = machine.stamp(3600);
    machine.hear_server(3600, at("10:59:57"));
    let after = [3601, 3610].map(|seconds| machine.stamp(seconds));
    assert_eq!(
        after.map(|stamp| machine.repaired(stamp)),
        [machine.repaired(before) + 1, at("11:00:07")]
    );
}
