//! Exports, which are the ordinary queries written to a file.

mod long;
mod wide;

use std::{io, sync::Arc, time::Duration};

use files::out::{Format, Kind, Table, Text};
use model::{Flag, Point, Zone};
use query::{Aggregated, Bookmark, Grouping, Page, Selection, Series};
use tokio::{runtime::Handle, sync::mpsc, task::JoinHandle};

use crate::{App, Caller, Download, Error, Permission, Result};

/// A reader that takes nothing for this long has gone.
const STALL: Duration = Duration::from_secs(120);

#[derive(Debug, Clone)]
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

struct Exporter {
    app: App,
    caller: Caller,
    export: Export,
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
    Error::Invalid(format!("cannot write the export: {error}"))
}

fn columns<'a>(
    kind: Kind,
    names: impl IntoIterator<Item = &'a str>,
) -> impl Iterator<Item = (String, Kind)> {
    names.into_iter().map(move |name| (name.to_owned(), kind))
}

impl Exporter {
    /// It runs while the last page is being written.
    fn fetch(self: &Arc<Self>, selection: Selection, page: Page) -> JoinHandle<Result<Fetched>> {
        let own = self.clone();
        tokio::spawn(async move {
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

    fn write(self: &Arc<Self>, series: &[Series], out: Pieces) -> Result<()> {
        let Export { zone, format, is_wide, .. } = &self.export;
        let is_ascii = series
            .iter()
            .all(|own| own.station.as_str().is_ascii() && own.quantity.name().is_ascii());
        let columns = if *is_wide { self.wide_columns(series) } else { self.long_columns() };
        let mut table = Table::new(*format, Box::new(out), &columns, zone.clone(), is_ascii)
            .map_err(unwritable)?;
        if *is_wide { self.write_wide(series, &mut table) } else { self.write_long(&mut table) }?;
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
        let newest = self.newest(caller, export.selection.clone()).await?;
        let series = Vec::from_iter(newest.into_iter().map(|(series, _)| series));
        let flags = Flag::ALL.map(|flag| Text::new(flag.name()));
        let exporter =
            Arc::new(Exporter { app: self.clone(), caller: caller.clone(), export, flags });
        let (sender, pieces) = mpsc::channel(4);
        let maker = tokio::task::spawn_blocking(move || {
            let _seat = seat;
            exporter.write(&series, Pieces(sender, Handle::current()))
        });
        Ok(Download { pieces, maker: Some(maker) })
    }
}
