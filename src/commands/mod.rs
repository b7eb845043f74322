pub mod cluster;
pub mod decode;
pub mod demo;
pub mod maintain;
mod progress;
pub mod replay;
pub mod serve;
pub mod sim;

use std::io::{self, Write};

use files::csv_out::{READINGS_HEADER, put_reading, text_cells};
use protocols::Sample;

fn print_samples(samples: &[Sample], with_header: bool) -> anyhow::Result<()> {
    let mut out = if with_header { READINGS_HEADER.into() } else { Vec::new() };
    for Sample { station, quantity, time, value, unit, flag, .. } in samples {
        let names = text_cells(&[station.as_ref().map_or("", |id| id.as_str()), quantity.name()]);
        put_reading(&mut out, &names, *time, value.unwrap_or(f64::NAN), *unit, *flag);
    }
    print(&out)
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(bytes: &[u8]) -> anyhow::Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// In columns. The first row has the headings.
fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        format!("{}\n", Vec::from_iter(cells).join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
