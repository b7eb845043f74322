//! Decides, reading by reading, what a station's part of a write may store. Only a part that
//! overlaps stored data or brings a new series or unit comes here.

use model::{Entry, Point, Quantity, Unit, quoted, time::rfc3339};

use super::write::{Encoder, Part, Write};
use crate::{Damage, codec::Decoded};

/// The site's settings that bear on what is stored.
#[derive(Debug, Clone, Copy)]
pub struct Rules {
    pub quantities_per_station: usize,
    pub series: usize,
    /// Those that the node has in other shards, which count against the limit.
    pub series_elsewhere: usize,
    /// °C, for comparing a resend in another unit.
    pub reference_temperature: f64,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            quantities_per_station: 256,
            series: 1_000_000,
            series_elsewhere: 0,
            reference_temperature: 25.0,
        }
    }
}

/// Why a reading was not stored.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Cause {
    Conflict {
        stored: Point,
    },
    Unit {
        stored: Unit,
    },
    TooManyQuantities(usize),
    TooManySeries(usize),
    /// What is already stored for that time cannot be read, so a repeat cannot be ruled out.
    Damaged(Box<Damage>),
}

impl Cause {
    pub fn describe(&self, quantity: &Quantity, sent: &Point) -> String {
        let amount = |point: &Point| match point.value.is_nan() {
            true => "no value".to_owned(),
            false => format!("{} {}", point.value, point.unit).trim_end().to_owned(),
        };
        let quantity = quoted(quantity.name());
        match self {
            Cause::Conflict { stored } if are_of_two_devices(sent, stored) => format!(
                "conflict: {quantity} at {} is already stored from another device; correct the \
                 installs, and then admit it",
                rfc3339(sent.time),
            ),
            Cause::Conflict { stored } => format!(
                "conflict: {quantity} at {} is already stored as {}, not {}; the first value stands",
                rfc3339(sent.time),
                amount(stored),
                amount(sent),
            ),
            Cause::Unit { stored } => format!(
                "{quantity} is stored in unit {}, to which {} does not convert; \
                 send that unit, or use another name",
                quoted(stored.name()),
                quoted(sent.unit.name()),
            ),
            Cause::TooManyQuantities(limit) => format!(
                "{quantity} would pass the limit of {limit} quantities a station; \
                 raise limits.quantities_per_station"
            ),
            Cause::TooManySeries(limit) => {
                format!("{quantity} would pass the limit of {limit} series; raise limits.series")
            }
            Cause::Damaged(damage) => damage.to_string(),
        }
    }
}

enum Fate {
    New,
    Repeat,
    /// A repeat of an imported reading. This copy is stored, so that it outlasts an undo.
    Confirms(Point),
    Refused(Cause),
}

/// One was filed here by an install. Equal values are then chance, and either may yet move away.
fn are_of_two_devices(sent: &Point, stored: &Point) -> bool {
    let sources = [sent.source, stored.source];
    sources[0] != sources[1]
        && sources.iter().any(|own| own.is_sender())
        && !sources.iter().any(|own| own.is_import())
}

fn compare(quantity: &Quantity, sent: &Point, stored: &Point, rules: &Rules) -> Fate {
    let same = if sent.value.is_nan() || stored.value.is_nan() {
        sent.value.is_nan() && stored.value.is_nan()
    } else if sent.unit == stored.unit {
        sent.value == stored.value
    } else {
        // Six digits, which is all that the sender's own conversion can be expected to share.
        let conversion = sent.unit.conversion(stored.unit, quantity, rules.reference_temperature);
        conversion.is_some_and(|conversion| {
            (conversion.apply(sent.value) - stored.value).abs() <= 1e-6 * stored.value.abs()
        })
    };
    if same && !are_of_two_devices(sent, stored) {
        Fate::Repeat
    } else {
        Fate::Refused(Cause::Conflict { stored: *stored })
    }
}

/// One part under examination. Each check settles the fate of some entries.
pub(super) struct Admission<'a> {
    write: &'a Write,
    rules: &'a Rules,
    entries: Vec<(&'a Entry, Fate)>,
}

/// The fates of a part's entries, in order.
pub(super) struct Decision(Vec<Fate>);

impl<'a> Admission<'a> {
    pub fn new(write: &'a Write, part: &Part, rules: &'a Rules) -> Self {
        let entry = |&position: &u32| (&write.batch.entries[position as usize], Fate::New);
        let entries = write.order[part.entries.clone()].iter().map(entry).collect();
        Self { write, rules, entries }
    }

    fn columns(&mut self) -> impl Iterator<Item = (&'a Quantity, &mut [(&'a Entry, Fate)])> {
        let batch = &self.write.batch;
        let columns = self.entries.chunk_by_mut(|a, b| a.0.quantity == b.0.quantity);
        columns.map(move |column| (batch.quantity(column[0].0), column))
    }

    /// Finds the entries that a stored block already has.
    pub fn compare_with(&mut self, encoder: &mut Encoder, block: &[u8]) -> Decoded<()> {
        let (rules, mut stored) = (self.rules, Vec::new());
        let mut block = encoder.codec.open(block)?;
        let (first, last) = (block.times()[0], block.times()[block.times().len() - 1]);
        for (quantity, column) in self.columns() {
            let start = column.partition_point(|(entry, _)| entry.point.time < first);
            let end = column.partition_point(|(entry, _)| entry.point.time <= last);
            let column = &mut column[start..end];
            let shares_time =
                |entry: &Entry| block.times().binary_search(&entry.point.time).is_ok();
            if !column.iter().any(|(entry, _)| shares_time(entry)) {
                continue;
            }
            stored.clear();
            block.read(quantity, &mut stored)?;
            for (entry, fate) in column {
                if let Ok(at) = stored.binary_search_by_key(&entry.point.time, |point| point.time) {
                    let (source, stored) = (entry.point.source, stored[at]);
                    let confirms = stored.source.is_import() && !source.is_import();
                    *fate = match compare(quantity, &entry.point, &stored, rules) {
                        Fate::Repeat if confirms && !matches!(fate, Fate::Repeat) => {
                            Fate::Confirms(Point { source, ..stored })
                        }
                        other => other,
                    };
                }
            }
        }
        Ok(())
    }

    pub fn refuse_period(&mut self, first: i64, last: i64, damage: &Damage) {
        for (entry, fate) in &mut self.entries {
            if (first..=last).contains(&entry.point.time) {
                *fate = Fate::Refused(Cause::Damaged(Box::new(damage.clone())));
            }
        }
    }

    /// Applies the limits and the units of the station's `known` series, and adds the new ones to
    /// that list and to `series_count`. Also settles entries that repeat one another.
    pub fn finish(
        mut self,
        known: &mut Vec<(Quantity, Unit)>,
        series_count: &mut usize,
    ) -> Decision {
        let rules = self.rules;
        for (quantity, column) in self.columns() {
            let mut unit = known.iter().find(|series| series.0 == *quantity).map(|series| series.1);
            let mut previous: Option<&Point> = None;
            for (entry, fate) in column.iter_mut().filter(|(_, fate)| matches!(fate, Fate::New)) {
                let point = &entry.point;
                *fate = match (previous, unit) {
                    (Some(first), _) if first.time == point.time => {
                        compare(quantity, point, first, rules)
                    }
                    (_, Some(stored)) if point.unit.converts_to(stored, quantity) => Fate::New,
                    (_, Some(stored)) => Fate::Refused(Cause::Unit { stored }),
                    _ if known.len() >= rules.quantities_per_station => {
                        Fate::Refused(Cause::TooManyQuantities(rules.quantities_per_station))
                    }
                    _ if *series_count >= rules.series => {
                        Fate::Refused(Cause::TooManySeries(rules.series))
                    }
                    _ => {
                        known.push((quantity.clone(), point.unit));
                        unit = Some(point.unit);
                        *series_count += 1;
                        Fate::New
                    }
                };
                if matches!(fate, Fate::New) {
                    previous = Some(point);
                }
            }
        }
        Decision(self.entries.into_iter().map(|(_, fate)| fate).collect())
    }
}

impl Decision {
    /// Records the fates in the write's verdict, and leaves the part with only the entries to store.
    /// Returns how many of them are new.
    pub fn carry_out(self, write: &mut Write, part: usize, encoder: &mut Encoder) -> usize {
        let Part { station, entries, .. } = write.parts[part].clone();
        let (mut kept, mut new, mut confirmed) = (entries.start, 0, None);
        for (at, fate) in entries.clone().zip(self.0) {
            let position = write.order[at];
            match fate {
                Fate::New => {
                    write.order[kept] = position;
                    (kept, new) = (kept + 1, new + 1);
                }
                Fate::Confirms(point) => {
                    let entry = &mut write.batch.entries[position as usize];
                    let identity = Some((entry.quantity, point.time));
                    if std::mem::replace(&mut confirmed, identity) != identity {
                        (entry.point, write.order[kept]) = (point, position);
                        kept += 1;
                    }
                    write.verdict.repeated += 1;
                }
                Fate::Repeat => write.verdict.repeated += 1,
                Fate::Refused(cause) => {
                    write.verdict.refused.push((write.batch.entries[position as usize], cause));
                }
            }
        }
        if new < entries.len() {
            write.parts[part] = write.encode(encoder, station, entries.start..kept);
        }
        new
    }
}
