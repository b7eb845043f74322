//! A job's files, as compressed pieces in the catalog. The reader and the writer block.

use std::io::{self, Cursor, Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use tokio::{runtime::Handle, sync::mpsc};
use tokio_util::sync::CancellationToken;

use crate::{App, Download, Error, Result, compute};

/// Each costs a commit, and a large one would hold up those of readings.
const PIECE_BYTES: usize = 768 << 10;
/// Adding up all pieces takes a while.
const CHECK_ROOM_EVERY: i64 = 32;

/// Set when a run is no longer wanted: it has been pre-empted, or its job cancelled.
pub(crate) type Stop = CancellationToken;

/// What is written becomes the file of a job's run, once it is finished by a flush.
pub(crate) struct Upload {
    app: App,
    file: (i64, i64),
    stop: Stop,
    number: i64,
    buffer: Vec<u8>,
}

pub(crate) struct Pieces {
    app: App,
    job: i64,
    /// Those that are still to be read, the next last.
    runs: Vec<i64>,
    number: i64,
    current: Cursor<Vec<u8>>,
}

/// So that an error that is worth another try stays one on its way through `io`.
pub(crate) fn unwrapped(error: io::Error, otherwise: impl Fn(io::Error) -> Error) -> Error {
    let causes =
        std::iter::successors(error.get_ref().map(|own| own as &dyn std::error::Error), |own| {
            own.source()
        });
    let own = causes.filter_map(|own| own.downcast_ref::<Error>()).next().cloned();
    own.unwrap_or_else(|| otherwise(error))
}

impl Upload {
    pub fn new(app: &App, file: (i64, i64), stop: Stop) -> Self {
        Self { app: app.clone(), file, stop, number: 0, buffer: Vec::new() }
    }

    fn save(&mut self) -> io::Result<()> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&self.buffer)?;
        let (bytes, megabytes) =
            (packer.finish()?, self.app.register().records.scheduling().stored_megabytes);
        let (app, file, number) = (&self.app, self.file, self.number);
        let save = async {
            if number % CHECK_ROOM_EVERY == 0
                && app.catalog.bytes_of_pieces().await? + bytes.len() as i64
                    > i64::from(megabytes) << 20
            {
                return Err(Error::TooLarge(format!(
                    "the jobs' files would take more than {megabytes} MiB; remove old jobs, ask for less, or raise `stored_megabytes`"
                )));
            }
            Ok(app.catalog.add_piece(file, number, &bytes).await?)
        };
        Handle::current().block_on(save).map_err(io::Error::other)?;
        self.buffer.clear();
        self.number += 1;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= PIECE_BYTES || self.stop.is_cancelled() {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match self.buffer.is_empty() {
            _ if self.stop.is_cancelled() => Err(io::Error::other("it is no longer wanted")),
            true => Ok(()),
            false => self.save(),
        }
    }
}

impl Pieces {
    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        while let Some(&run) = self.runs.last() {
            let found =
                Handle::current().block_on(self.app.catalog.piece((self.job, run), self.number));
            self.number += 1;
            if let Some(packed) = found? {
                let mut bytes = Vec::new();
                let read = GzDecoder::new(&packed[..]).read_to_end(&mut bytes);
                return read
                    .map(|_| Some(bytes))
                    .map_err(|error| Error::Internal(format!("a job's file is damaged: {error}")));
            }
            (_, self.number) = (self.runs.pop(), 0);
        }
        Ok(None)
    }
}

impl Read for Pieces {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(self.next().map_err(io::Error::other)?.unwrap_or_default());
        }
        self.current.read(out)
    }
}

impl App {
    /// The files of some runs, one after another.
    pub(crate) fn pieces(&self, job: i64, mut runs: Vec<i64>) -> Pieces {
        runs.reverse();
        Pieces { app: self.clone(), job, runs, number: 0, current: Cursor::default() }
    }

    pub(super) fn download_pieces(&self, job: i64, runs: Vec<i64>) -> Download {
        let (app, (sender, pieces)) = (self.clone(), mpsc::channel(1));
        let maker = tokio::spawn(async move {
            let mut file = app.pieces(job, runs);
            loop {
                let piece;
                (piece, file) = compute(move || (file.next(), file)).await?;
                let Some(piece) = piece? else { break };
                sender
                    .send(piece)
                    .await
                    .map_err(|_| Error::Invalid("nobody is reading it".into()))?;
            }
            // A job that was removed meanwhile has lost pieces, and a part must not pass for the whole.
            app.catalog.job_texts(job).await?.map(drop).ok_or_else(|| super::no_job(job))
        });
        Download { pieces, maker: Some(maker) }
    }
}
