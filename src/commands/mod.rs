pub mod backup;
pub mod cluster;
pub mod decode;
pub mod demo;
pub mod export;
pub mod forecast;
pub mod import;
pub mod jobs;
pub mod maintain;
pub mod password;
mod progress;
mod remote;
pub mod replay;
pub mod serve;
pub mod sim;

use std::io::{self, IsTerminal, Write};

use files::csv_out::{READINGS_HEADER, Times, put_reading, text_cells};
use protocols::Sample;

fn print_samples(samples: &[Sample], with_header: bool) -> anyhow::Result<()> {
    let mut out = if with_header { READINGS_HEADER.into() } else { Vec::new() };
    let mut times = Times::new(model::Zone::utc());
    for Sample { station, quantity, time, value, unit, flag, .. } in samples {
        let names = text_cells(&[station.as_ref().map_or("", |id| id.as_str()), quantity.name()]);
        put_reading(&mut out, &mut times, &names, *time, value.unwrap_or(f64::NAN), *unit, *flag);
    }
    print(&out)
}

/// Standard output. A terminal is not sent the escape character, which users' text could command it with.
struct Screen;

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match io::stdout().is_terminal() {
            true => io::stdout().write(&Vec::from_iter(
                bytes.iter().map(|&own| if own == 0x1b { b'?' } else { own }),
            )),
            false => io::stdout().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> anyhow::Result<()> {
    match Screen.write_all(bytes) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// In columns. The first row has the headings.
fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().map(|row| console::measure_text_width(&row[column])).max().unwrap_or(0)
    };
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            console::pad_str(cell, width(column), console::Alignment::Left, None)
        });
        format!("{}\n", Vec::from_iter(cells).join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
