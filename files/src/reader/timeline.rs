//! Turns each row's cells into an instant.

use std::ops::Range;

use foldhash::HashMap;
use jiff::tz::AmbiguousOffset;
use model::{
    Millis, Zone, quoted,
    time::{DAY, MINUTE, SECOND},
};

use super::{
    Fault,
    dates::{self, Clock, Day},
};
use crate::{DateOrder, Error, Options, Pass, Result, source::Row};

const OR_AN_OFFSET: &str =
    "if the logger keeps standard time all year, give --tz as an offset such as +01:00";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DayFrom {
    Cell(usize),
    /// Year, month and day.
    Parts([usize; 3]),
}

impl DayFrom {
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Cell(column) => std::slice::from_ref(column),
            Self::Parts(columns) => columns,
        }
    }
}

/// One series' way through one repeated hour.
#[derive(Debug, Clone)]
struct Fold {
    line: u64,
    last: Millis,
    has_turned: bool,
}

#[derive(Debug, Clone)]
pub struct Timeline {
    day: DayFrom,
    clock: Option<usize>,
    minute_and_second: [Option<usize>; 2],
    pub has_no_colons: bool,
    pub order: Option<DateOrder>,
    /// Taken off each time, if times end their periods.
    pub period: Millis,
    /// `None` if the rows are in no order.
    pub is_newest_first: Option<bool>,
    zone: Option<Zone>,
    pass: Option<Pass>,
    /// Rows come by the thousand for each day.
    last_day: (String, Millis),
    /// And often by the hundred for each time.
    last_cell: (String, Clock),
    /// Clock times that are known to have this offset.
    steady: (Range<Millis>, Millis),
    folds: HashMap<(String, Millis), Fold>,
}

impl Timeline {
    pub fn new(
        day: DayFrom,
        clock: Option<usize>,
        minute_and_second: [Option<usize>; 2],
        options: &Options,
    ) -> Self {
        Self {
            day,
            clock,
            minute_and_second,
            has_no_colons: false,
            order: options.date_order,
            period: 0,
            is_newest_first: None,
            zone: options.tz.clone(),
            pass: options.repeated_hour,
            last_day: ("\0".into(), 0),
            last_cell: ("\0".into(), Clock::default()),
            steady: (0..0, 0),
            folds: HashMap::default(),
        }
    }

    pub fn set_offset(&mut self, offset: Millis) {
        self.steady = (Millis::MIN..Millis::MAX, offset);
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.day
            .columns()
            .iter()
            .copied()
            .chain(self.clock)
            .chain(self.minute_and_second.into_iter().flatten())
    }

    pub fn has_clock_column(&self) -> bool {
        self.clock.is_some()
    }

    fn text(&self, row: &Row) -> String {
        quoted(Vec::from_iter(self.columns().map(|column| row.cell(column))).join(" ").trim())
    }

    fn unreadable(&self, row: &Row) -> Fault {
        Fault::Skip(format!("{} is not a time", self.text(row)))
    }

    fn start_of(&self, day: Day, row: &Row) -> Result<Millis, Fault> {
        match (self.order, day.proven_order()) {
            (None, None) if day.is_open() => Err(Fault::Stop(format!(
                "{} may have the day or the month first; say which with --date-order dmy or mdy",
                self.text(row)
            ))),
            (Some(order), Some(own)) if order != own => Err(Fault::Stop(format!(
                "{} has day and month the other way round than other rows, or than --date-order",
                self.text(row)
            ))),
            (order, own) => day.start(order.or(own)).ok_or_else(|| self.unreadable(row)),
        }
    }

    #[inline]
    fn read_cell(&mut self, cell: &str, row: &Row) -> Result<Clock, Fault> {
        let (day_text, clock_text) = dates::split_at_clock(cell).unwrap_or((cell, "0"));
        let clock = Clock::read(clock_text);
        if let Some(clock) = clock.filter(|_| day_text == self.last_day.0) {
            return Ok(Clock { time: self.last_day.1 + clock.time, ..clock });
        }
        // Ten digits that spell a date are one, since as Unix time they would lie in the future.
        let is_plain_number =
            !cell.starts_with(['1', '2']) || cell.starts_with('1') && !cell.starts_with("19");
        let written = if is_plain_number && dates::unix_time(cell).is_some() {
            None
        } else {
            dates::read(cell)
        };
        let Some((day, own)) = written else {
            let unix = dates::unix_time(cell).map(|time| Clock { time, offset: Some(0) });
            let counted = || dates::spreadsheet_time(cell).map(|time| Clock { time, offset: None });
            return unix.or_else(counted).ok_or_else(|| self.unreadable(row));
        };
        let (start, own) = (self.start_of(day, row)?, own.unwrap_or_default());
        if Day::read(day_text) == Some(day) {
            self.last_day = (day_text.into(), start);
        }
        Ok(Clock { time: start + own.time, ..own })
    }

    /// What the row's clock shows, counted from 1970.
    #[inline]
    pub fn clock_of(&mut self, row: &Row) -> Result<Clock, Fault> {
        let mut shown = match self.day {
            DayFrom::Cell(column) => {
                let cell = row.cell(column);
                if cell != self.last_cell.0 {
                    self.last_cell.1 = self.read_cell(cell, row)?;
                    cell.clone_into(&mut self.last_cell.0);
                }
                self.last_cell.1
            }
            DayFrom::Parts(columns) => {
                let [year, month, day] = columns.map(|column| row.cell(column));
                let day = Day::of_parts(year, month, day).ok_or_else(|| self.unreadable(row))?;
                Clock { time: self.start_of(day, row)?, offset: None }
            }
        };
        if let Some(column) = self.clock {
            let clock = Clock::read_alone(row.cell(column), self.has_no_colons)
                .ok_or_else(|| self.unreadable(row))?;
            shown = Clock { time: shown.time + clock.time, offset: clock.offset.or(shown.offset) };
            for (column, worth) in self.minute_and_second.into_iter().zip([MINUTE, SECOND]) {
                let count = column.map_or(Ok(0.0), |column| row.cell(column).parse::<f64>()).ok();
                let count = count
                    .filter(|count| (0.0..60.0).contains(count))
                    .ok_or_else(|| self.unreadable(row))?;
                shown.time += (count * worth as f64).round() as Millis;
            }
        }
        Ok(shown)
    }

    /// `series` tells apart the rows that pass through a repeated hour side by side.
    #[inline]
    pub fn instant(
        &mut self,
        shown: Clock,
        row: &Row,
        series: impl FnOnce() -> String,
    ) -> Result<Millis, Fault> {
        let time = shown.time - self.period;
        match shown.offset {
            Some(offset) => Ok(time - offset),
            None if self.steady.0.contains(&time) => Ok(time - self.steady.1),
            None => self.look_up(time, row, series),
        }
    }

    fn look_up(
        &mut self,
        time: Millis,
        row: &Row,
        series: impl FnOnce() -> String,
    ) -> Result<Millis, Fault> {
        let Some(zone) = &self.zone else {
            let cause =
                "has no time zone; give it with --tz, such as --tz Asia/Kolkata or --tz UTC";
            return Err(Fault::Stop(format!("{} {cause}", self.text(row))));
        };
        let offset = zone.offset(time);
        if [-2, -1, 1, 2].iter().all(|days| zone.offset(time + days * DAY) == offset) {
            self.steady = (time - DAY..time + DAY, offset);
        }
        let at = |offset: jiff::tz::Offset| time - Millis::from(offset.seconds()) * SECOND;
        let is_a_date = self.clock.is_none()
            && !row.cell(self.day.columns()[0]).contains(':')
            && time % DAY == 0;
        match zone.rules().to_ambiguous_timestamp(Zone::utc().local(time)).offset() {
            AmbiguousOffset::Unambiguous { offset } => Ok(at(offset)),
            AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. }
                if is_a_date =>
            {
                Ok(at(before))
            }
            AmbiguousOffset::Gap { .. } => Err(Fault::Stop(format!(
                "{} never happened in {zone}, whose clocks skipped it; {OR_AN_OFFSET}",
                self.text(row)
            ))),
            AmbiguousOffset::Fold { before, after } => {
                let is_second = self.is_second_pass(time, row, series)?;
                Ok(at(if is_second { after } else { before }))
            }
        }
    }

    /// In the hour that autumn repeats, the clock's step back tells the two passes apart.
    fn is_second_pass(
        &mut self,
        time: Millis,
        row: &Row,
        series: impl FnOnce() -> String,
    ) -> Result<bool, Fault> {
        let is_newest_first = self.is_newest_first.unwrap_or(false);
        let onward = if is_newest_first { -time } else { time };
        let fresh = Fold { line: row.line, last: Millis::MIN, has_turned: false };
        let fold = self.folds.entry((series(), time.div_euclid(DAY))).or_insert(fresh);
        let turns = onward <= std::mem::replace(&mut fold.last, onward);
        let is_unclear = self.is_newest_first.is_none() || (turns && fold.has_turned);
        fold.has_turned |= turns;
        match self.pass {
            Some(pass) if is_unclear || !fold.has_turned => Ok(pass == Pass::Second),
            None if is_unclear => Err(Fault::Stop(unclear_hour())),
            _ => Ok(fold.has_turned != is_newest_first),
        }
    }

    /// Fails if some series passed through a repeated hour only once.
    pub fn check_repeated_hours(&self) -> Result<()> {
        let unclear = self.folds.values().filter(|fold| !fold.has_turned && self.pass.is_none());
        unclear
            .map(|fold| fold.line)
            .min()
            .map_or(Ok(()), |line| Err(Error::on_line(line, unclear_hour())))
    }
}

fn unclear_hour() -> String {
    format!(
        "this time came twice when the clocks went back, and the rows do not show which is meant; \
         say so with --repeated-hour first or second or, {OR_AN_OFFSET}"
    )
}
