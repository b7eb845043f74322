//! Prints what an import would store.

use std::path::Path;

use anyhow::Result;
use app::ImportReport;
use files::{
    Contents, NO_STATION, Options, Purpose, StationRow,
    csv_out::{READINGS_HEADER, Times, put_number, put_reading, text_cells},
};
use model::{Batch, Point, Zone};

use crate::commands::print;

#[derive(Default)]
pub struct Printer {
    has_header: bool,
}

fn print_stations(rows: &[StationRow]) -> Result<()> {
    let mut out =
        Vec::from("station,name,devices,latitude,longitude,height,period_seconds,groups\n");
    for row in rows {
        out.extend(text_cells(&[
            row.id.as_str(),
            row.name.as_deref().unwrap_or_default(),
            &row.devices.join(";"),
        ]));
        for number in [row.latitude, row.longitude, row.height, row.period_seconds] {
            put_number(&mut out, number.unwrap_or(f64::NAN));
            out.push(b',');
        }
        out.extend(text_cells(&[&row.groups.join(";")]));
        out.pop();
        out.push(b'\n');
    }
    print(&out)
}

impl Printer {
    fn print_batch(&mut self, batch: &Batch) -> Result<()> {
        let mut out = if std::mem::replace(&mut self.has_header, true) {
            Vec::new()
        } else {
            READINGS_HEADER.into()
        };
        let station = |id: &model::StationId| {
            if id.as_str() == NO_STATION { ",".into() } else { text_cells(&[id.as_str()]) }
        };
        let stations = Vec::from_iter(batch.stations().iter().map(station));
        let quantities =
            Vec::from_iter(batch.quantities().iter().map(|own| text_cells(&[own.name()])));
        let mut times = Times::new(Zone::utc());
        for entry in &batch.entries {
            let Point { time, value, unit, flag, .. } = entry.point;
            out.extend_from_slice(&stations[entry.station as usize]);
            put_reading(
                &mut out,
                &mut times,
                &quantities[entry.quantity as usize],
                Some(time),
                value,
                unit,
                flag,
            );
        }
        print(&out)
    }

    pub fn print(&mut self, path: &Path, options: &Options) -> Result<ImportReport> {
        let (file, stations) = match Contents::of(path, options, Purpose::Show)? {
            Contents::Readings(reader) => (reader.read(|batch, _| self.print_batch(batch))?, None),
            Contents::Stations(rows, file) => {
                (print_stations(&rows).map(|()| file)?, Some((rows.len(), 0)))
            }
        };
        Ok(ImportReport { file, stations, ..ImportReport::default() })
    }
}
