//! Exports, which are the ordinary queries written to a file.

mod job;
mod long;
mod wide;

use std::{io, sync::Arc, time::Duration};

use files::out::{Format, Kind, Output, Table, Text};
pub(crate) use job::ExportWork;
use model::{Flag, Point, Quantity, Unit, Zone};
use query::{Aggregated, Bookmark, Grouping, Page, Selection, Series};
use serde::{Deserialize, Serialize};
use tokio::{runtime::Handle, sync::mpsc, task::JoinHandle};

use crate::{App, Caller, Download, Error, Permission, Result, queue::unwrapped};

/// A reader that takes nothing for this long has gone.
const STALL: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Export {
    pub selection: Selection,
    /// `None` for the readings themselves.
    pub grouping: Option<Grouping>,
    pub zone: Zone,
    pub format: Format,
    /// A row for each station and time, in place of one for each value.
    pub is_wide: bool,
}

/// Some of one series' results.
enum Piece {
    Readings(Vec<Point>),
    Buckets(Aggregated),
}

type Fetched = (Vec<(Series, Piece)>, Option<Bookmark>);

/// What the headings depend on, which is known before any row is written.
#[derive(Serialize, Deserialize)]
struct Columns {
    groups: Vec<(Quantity, Unit)>,
    is_ascii: bool,
}

impl Columns {
    fn of(series: &[Series]) -> Self {
        let is_ascii = series
            .iter()
            .all(|own| own.station.as_str().is_ascii() && own.quantity.name().is_ascii());
        Self { groups: wide::groups(series), is_ascii }
    }
}

struct Exporter {
    app: App,
    caller: Caller,
    export: Export,
    columns: Columns,
    /// In the order of [`Flag::ALL`].
    flags: [Text; Flag::ALL.len()],
}

struct Pieces(mpsc::Sender<Vec<u8>>, Handle);

impl io::Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.1.block_on(self.0.send_timeout(bytes.into(), STALL));
        sent.map(|()| bytes.len()).map_err(|_| io::Error::other("nobody is reading it"))
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.0.is_closed() { Err(io::Error::other("nobody is reading it")) } else { Ok(()) }
    }
}

fn unwritable(error: io::Error) -> Error {
    unwrapped(error, |error| Error::Invalid(format!("cannot write the export: {error}")))
}

fn columns<'a>(
    kind: Kind,
    names: impl IntoIterator<Item = &'a str>,
) -> impl Iterator<Item = (String, Kind)> {
    names.into_iter().map(move |name| (name.to_owned(), kind))
}

impl Exporter {
    fn new(app: &App, caller: &Caller, export: Export, columns: Columns) -> Arc<Self> {
        let flags = Flag::ALL.map(|flag| Text::new(flag.name()));
        Arc::new(Self { app: app.clone(), caller: caller.clone(), export, columns, flags })
    }

    /// It runs while the last page is being written.
    fn fetch(self: &Arc<Self>, selection: Selection, page: Page) -> JoinHandle<Result<Fetched>> {
        let own = self.clone();
        ingest::spawn(async move {
            let (app, caller) = (&own.app, &own.caller);
            Ok(match own.export.grouping.clone() {
                Some(grouping) => {
                    let (found, next) =
                        app.aggregates(caller, selection, grouping, page, Vec::new()).await?;
                    (
                        found
                            .into_iter()
                            .map(|(series, own)| (series, Piece::Buckets(own)))
                            .collect(),
                        next,
                    )
                }
                None => {
                    let (found, next) = app.readings(caller, selection, page, Vec::new()).await?;
                    (
                        found
                            .into_iter()
                            .map(|(series, own)| (series, Piece::Readings(own)))
                            .collect(),
                        next,
                    )
                }
            })
        })
    }

    fn statistics(&self) -> Vec<String> {
        self.export
            .grouping
            .iter()
            .flat_map(|own| &own.statistics)
            .map(ToString::to_string)
            .collect()
    }

    fn headings(&self) -> Vec<(String, Kind)> {
        if self.export.is_wide { self.wide_columns() } else { self.long_columns() }
    }

    fn table(&self, out: Output) -> Result<Table> {
        let Export { zone, format, .. } = &self.export;
        Table::new(*format, out, &self.headings(), zone.clone(), self.columns.is_ascii)
            .map_err(unwritable)
    }

    fn write(self: &Arc<Self>, series: &[Series], mut table: Table) -> Result<()> {
        if self.export.is_wide {
            self.write_wide(series, &mut table)
        } else {
            self.write_long(&mut table)
        }?;
        table.finish().map_err(unwritable)
    }
}

fn wait_for(fetch: JoinHandle<Result<Fetched>>) -> Result<Fetched> {
    Handle::current().block_on(fetch).map_err(|panic| Error::Internal(panic.to_string()))?
}

impl App {
    pub async fn export(&self, caller: &Caller, export: Export) -> Result<Download> {
        caller.require_somewhere(Permission::Read)?;
        let seat = self.export_seats.clone().try_acquire_owned();
        let seat =
            seat.map_err(|_| Error::Busy("too many exports are running; try again".into()))?;
        let series = self.series_of(caller, export.selection.clone()).await?;
        let exporter = Exporter::new(self, caller, export, Columns::of(&series));
        let (sender, pieces) = mpsc::channel(4);
        let maker = tokio::task::spawn_blocking(move || {
            let _seat = seat;
            exporter.write(&series, exporter.table(Box::new(Pieces(sender, Handle::current())))?)
        });
        Ok(Download { pieces, maker: Some(maker) })
    }
}
