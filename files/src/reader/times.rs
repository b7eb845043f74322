//! Works out which columns give a row's time, and what they mean.

use std::ops::ControlFlow;

use model::{
    Millis, quoted,
    time::{DAY, HOUR},
};

use super::{
    dates::{self, Clock, Day},
    header::{Header, TIME_TERMS},
    timeline::{DayFrom, Timeline},
    words::Words,
};
use crate::{
    DateOrder, Error, Options, Result, Stamps,
    source::{Row, Table},
};

pub const YEAR: &str = "year yr yyyy yy jahr ano año 年 年份";
const MONTH: &str = "month mon mo mm monat mes 月 月份";
const DAY_OF_MONTH: &str = "day dy dd tag dia día 日";
const HOUR_OF_DAY: &str =
    "hour hr hh hours hourending hourbeginning he stunde hora heure 时 時 小时 小時";
const MINUTE_OF_HOUR: &str = "minute min minutes mn 分 分钟";
const SECOND_OF_MINUTE: &str = "second sec seconds ss 秒";
const END: &str = "end ending stop to until 结束 結束";
const ROWS_TRIED: usize = 50;

/// Whether most of the column's first cells pass the test.
fn mostly(rows: &[Row], column: usize, test: impl Fn(&str) -> bool) -> bool {
    let cells =
        rows.iter().take(ROWS_TRIED).filter(|row| row.width() > 1).map(|row| row.cell(column));
    let (passed, all) = cells
        .filter(|cell| !cell.is_empty())
        .fold((0, 0), |(passed, all), cell| (passed + usize::from(test(cell)), all + 1));
    // A summary below a short table may outnumber its rows.
    let starts_so = rows.iter().take(2).filter(|row| test(row.cell(column))).count() == 2;
    passed > 0 && (2 * passed >= all || starts_so && rows.len() < ROWS_TRIED)
}

/// The offset that a text states with `UTC`, `GMT` or `UTC+8`.
fn stated_offset(text: &str) -> Option<Millis> {
    let text = text.to_lowercase();
    let (_, after) = text
        .split_once("utc")
        .or_else(|| text.split_once("gmt"))
        .filter(|_| Words::of(&text).has("utc gmt") && !text.contains("offset_"))?;
    let after = after.trim_start();
    let sign_and_digits = after.split(|letter: char| !"+-:0123456789".contains(letter)).next()?;
    if after.starts_with(['+', '-']) { dates::offset(sign_and_digits) } else { Some(0) }
}

struct Survey<'a> {
    header: &'a Header,
    words: Vec<Words>,
    rows: &'a [Row],
}

impl Survey<'_> {
    fn named(&self, terms: &str) -> Option<usize> {
        self.words.iter().position(|words| words.without("utc gmt local lst").is(terms))
    }

    fn has_dates(&self, column: usize) -> bool {
        let is_named = self.words[column].has(TIME_TERMS);
        let is_date = |cell: &str| {
            dates::read(cell).is_some() && (is_named || column == 0 || cell.parse::<u64>().is_err())
        };
        let is_count = |cell: &str| {
            (is_named || column == 0) && dates::unix_time(cell).is_some()
                || is_named && dates::spreadsheet_time(cell).is_some()
        };
        mostly(self.rows, column, |cell| is_date(cell) || is_count(cell))
    }

    fn has_clocks(&self, column: usize) -> bool {
        let is_named = self.words[column].has("time hhmm uhrzeit zeit 时间 時間")
            || self.words[column].without("utc gmt local").is(HOUR_OF_DAY);
        mostly(self.rows, column, |cell| {
            (is_named || cell.contains(':'))
                && [false, true].into_iter().any(|bare| Clock::read_alone(cell, bare).is_some())
        })
    }

    fn has_own_clock(&self, column: usize) -> bool {
        let cells = self.rows.iter().take(10 * ROWS_TRIED).map(|row| row.cell(column));
        cells.into_iter().any(|cell| match dates::read(cell) {
            Some((_, clock)) => clock.is_some_and(|clock| clock.time != 0),
            None => {
                dates::unix_time(cell).is_some()
                    || dates::spreadsheet_time(cell).is_some_and(|time| time % DAY != 0)
            }
        })
    }

    /// The clock that has the same qualifier, as `Time GMT` has with `Date GMT`; or else the nearest.
    fn clock_for(&self, date: usize) -> Option<usize> {
        let qualifier = |column: usize| self.words[column].without("date time");
        let clocks = (0..self.words.len())
            .filter(|&column| !self.has_dates(column) && self.has_clocks(column));
        clocks.min_by_key(|&column| {
            (
                qualifier(column) != qualifier(date),
                self.words[column].has(END),
                column.abs_diff(date + 1),
            )
        })
    }

    fn states_zone(&self, column: usize) -> bool {
        let has_offset = |cell: &str| match dates::read(cell) {
            Some((_, clock)) => clock.is_some_and(|clock| clock.offset.is_some()),
            None => dates::unix_time(cell).is_some(),
        };
        stated_offset(&self.header.names[column]).is_some() || mostly(self.rows, column, has_offset)
    }

    fn best_columns(&self) -> Option<(DayFrom, Option<usize>)> {
        let dated =
            (0..self.words.len()).rev().filter(|&column| self.has_dates(column)).map(|date| {
                (date, (!self.has_own_clock(date)).then(|| self.clock_for(date)).flatten())
            });
        let best = dated.max_by_key(|&(date, clock)| {
            let cells = |row: &'_ Row| {
                (row.cell(date).to_owned(), clock.map(|clock| row.cell(clock).to_owned()))
            };
            let varies =
                self.rows.iter().any(|row| row.width() > 1 && cells(row) != cells(&self.rows[0]));
            let (words, has_clock) =
                (&self.words[date], clock.is_some() || self.has_own_clock(date));
            let is_aside = words.has("change changed modified updated received inserted installed");
            (
                varies,
                !is_aside,
                has_clock,
                !words.has(END),
                self.states_zone(date),
                words.is("time timestamp"),
            )
        });
        let parts = [YEAR, MONTH, DAY_OF_MONTH].map(|terms| self.named(terms));
        match (best, parts) {
            (Some((date, clock)), _) => Some((DayFrom::Cell(date), clock)),
            (None, [Some(year), Some(month), Some(day)]) => Some((
                DayFrom::Parts([year, month, day]),
                self.named(HOUR_OF_DAY).or_else(|| self.clock_for(day)),
            )),
            _ => None,
        }
    }

    fn given_columns(&self, given: &[String]) -> Result<Option<(DayFrom, Option<usize>)>> {
        let columns = given
            .iter()
            .map(|name| super::find_column(self.header, name))
            .collect::<Result<Vec<_>>>()?;
        Ok(match columns[..] {
            [] => self.best_columns(),
            [date] => Some((DayFrom::Cell(date), None)),
            [date, clock] => Some((DayFrom::Cell(date), Some(clock))),
            [year, month, day, ref rest @ ..] => {
                Some((DayFrom::Parts([year, month, day]), rest.first().copied()))
            }
        })
    }
}

/// From the sample if it can, and else from the rest of the file.
fn date_order(
    table: &Table,
    header: &Header,
    rows: &[Row],
    date: usize,
) -> Result<Option<DateOrder>> {
    let mut last = String::new();
    let mut day_of = |row: &Row| -> Option<Day> {
        let text = dates::split_at_clock(row.cell(date)).map_or(row.cell(date), |parts| parts.0);
        let is_new = text != last && row.line >= rows[0].line;
        text.clone_into(&mut last);
        is_new.then(|| dates::read(row.cell(date)))?.map(|read| read.0)
    };
    let days = Vec::from_iter(rows.iter().filter_map(&mut day_of));
    let hints = header.below.iter().map(|row| row.cell(date)).chain([&*header.names[date]]);
    let hint = Words::of(&Vec::from_iter(hints).join(" "));
    let mut order = days.iter().find_map(|day| day.proven_order());
    order = order
        .or(hint.has("ddmm ddmmyyyy").then_some(DateOrder::Dmy))
        .or(hint.has("mmddyyyy mmddyy").then_some(DateOrder::Mdy));
    if order.is_none() && days.iter().any(|day| day.is_open()) {
        table.each_row(&mut |row| {
            order = day_of(row).and_then(Day::proven_order);
            Ok(if order.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    }
    Ok(order)
}

/// The commonest gap between the rows' times.
fn usual_gap(times: &[Millis]) -> Option<Millis> {
    let mut gaps = Vec::from_iter(
        times.windows(2).map(|pair| (pair[1] - pair[0]).abs()).filter(|gap| *gap > 0),
    );
    gaps.sort_unstable();
    gaps.chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len()).map(|run| run[0])
}

/// `None` if no column holds times. Adds to `notes` what it has concluded.
pub fn timeline(
    table: &Table,
    header: &Header,
    rows: &[Row],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<Timeline>> {
    let survey =
        Survey { header, words: header.names.iter().map(|name| Words::of(name)).collect(), rows };
    let Some((day, clock)) = survey.given_columns(&options.time_column)? else { return Ok(None) };
    let hours = clock.filter(|&clock| {
        mostly(rows, clock, |cell| cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'))
    });
    let hours = hours.map(|clock| {
        Vec::from_iter(
            rows.iter().filter_map(|row| row.cell(clock).split('-').next()?.parse::<u32>().ok()),
        )
    });
    let counts_hours = hours.as_ref().is_some_and(|hours| hours.iter().all(|hour| *hour <= 24));
    let minutes = survey.named(MINUTE_OF_HOUR).or_else(|| {
        clock
            .map(|hour| hour + 1)
            .filter(|&next| survey.words.get(next).is_some_and(|own| own.is("mm")))
    });
    let finer = [minutes, survey.named(SECOND_OF_MINUTE)]
        .map(|column| column.filter(|_| counts_hours && minutes == clock.map(|hour| hour + 1)));
    let mut timeline = Timeline::new(day, clock, finer, options);
    timeline.has_no_colons = hours.is_some() && !counts_hours;
    if let (DayFrom::Cell(date), None) = (day, options.date_order) {
        timeline.order = date_order(table, header, rows, date)?;
        notes.extend(timeline.order.map(|order| {
            format!(
                "Dates have the {} first.",
                if order == DateOrder::Dmy { "day" } else { "month" }
            )
        }));
    }

    let names = Vec::from_iter(timeline.columns().map(|column| &*header.names[column])).join(" ");
    let units = Vec::from_iter(header.below.iter().map(|row| row.cell(day.columns()[0]))).join(" ");
    let (title, is_local) = (header.title(), Words::of(&names).has("local"));
    // After a time, as in `Exported 08:00 UTC`, it is about that time alone.
    let words = Vec::from_iter(title.split_whitespace());
    let statement = Vec::from_iter(
        (0..words.len())
            .filter(|&at| {
                at == 0 || !words[at - 1].contains(|letter: char| letter.is_ascii_digit())
            })
            .map(|at| words[at]),
    );
    // Only a title that is plainly about the readings' times overrules `--tz`.
    let is_plain = Words::of(&title).has("alldata alltimes timesin timesare timezone gmthour");
    let in_title = stated_offset(&statement.join(" "))
        .filter(|_| !is_local && (is_plain || options.tz.is_none()));
    if Words::of(&names).has("lst standard cet eet est cst mst pst mez aest") {
        notes.push("If these are standard times all year, give --tz as an offset.".into());
    }
    if let Some(offset) = stated_offset(&names).or_else(|| stated_offset(&units)).or(in_title) {
        timeline.set_offset(offset);
        notes.push(format!(
            "Times are in UTC{}, as the file says.",
            if offset == 0 { String::new() } else { format!("{:+}", offset as f64 / HOUR as f64) }
        ));
    }

    let clocks = Vec::from_iter(
        rows.iter().take(2000).filter_map(|row| Some(timeline.clock_of(row).ok()?.time)),
    );
    let (rises, falls) = clocks.windows(2).fold((0, 0), |(up, down), pair| {
        (up + usize::from(pair[1] > pair[0]), down + usize::from(pair[1] < pair[0]))
    });
    // A few steps go against the order where one station's rows end, and in the repeated hour.
    timeline.is_newest_first =
        (rises.min(falls) <= 1 + rises.max(falls) / 20).then_some(falls > rises);

    // As in `2024070124`.
    let hour_in_date = |row: &Row| {
        let cell = Some(row.cell(day.columns()[0])).filter(|cell| !cell.contains(':'))?;
        Some((dates::read(cell)?.1?.time / HOUR) as u32)
    };
    let hours = hours.filter(|_| counts_hours);
    let hours = hours.unwrap_or_else(|| rows.iter().take(2000).filter_map(hour_in_date).collect());
    let runs_to_24 = hours.contains(&24) && !hours.contains(&0);
    let says_hour_ending =
        title.replace('-', " ").contains("hour ending") || Words::of(&names).has("hourending he");
    let says_end = says_hour_ending
        || runs_to_24
        || Words::of(&names).has(END)
        || Words::of(&title).has("periodending intervalending timeending");
    if options.stamps.map_or(says_end, |stamps| stamps == Stamps::End) {
        let hourly = (says_hour_ending || runs_to_24).then_some(HOUR);
        let unknown = || {
            Error(format!(
                "the times in {} end their periods, whose length too few rows show; give --stamps start",
                quoted(&names)
            ))
        };
        timeline.period = usual_gap(&clocks)
            .map(|gap| gap.min(hourly.unwrap_or(gap)))
            .or(hourly)
            .ok_or_else(unknown)?;
        notes.push(format!("Each time ends a period of {} minutes, and is stored as its start. --stamps start keeps them as written.", timeline.period as f64 / 60_000.0));
    } else if options.stamps.is_none()
        && rows.iter().take(2000).any(|row| {
            timeline.columns().any(|column| {
                row.cell(column).starts_with("24:00") || row.cell(column).contains(" 24:00")
            })
        })
    {
        notes.push("24:00 is read as the next midnight. If the times end their periods, give --stamps end.".into());
    }
    Ok(Some(timeline))
}
