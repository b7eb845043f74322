//! The files in a spool's folder.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::PathBuf,
};

use model::{
    Reading,
    envelope::{self, Unreadable},
};
use serde::{Deserialize, Serialize};

use super::record;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub segment: u64,
    pub offset: u64,
}

#[derive(Debug)]
pub struct Segments {
    path: PathBuf,
    /// The folder itself, locked against other gateways.
    folder: File,
}

fn unless_missing<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

impl Segments {
    pub fn new(path: PathBuf, folder: File) -> Self {
        Self { path, folder }
    }

    fn path_of(&self, segment: u64) -> PathBuf {
        self.path.join(format!("{segment:012}.spool"))
    }

    /// Each segment's number and size, oldest first.
    pub fn list(&self) -> io::Result<Vec<(u64, u64)>> {
        let mut segments = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let number = entry
                .file_name()
                .to_str()
                .and_then(|name| name.strip_suffix(".spool")?.parse().ok());
            if let Some(number) = number {
                segments.push((number, unless_missing(entry.metadata().map(|file| file.len()))?));
            }
        }
        segments.sort_unstable();
        Ok(segments)
    }

    /// Where sending goes on from, and the number of the next segment to write.
    pub fn resume(&self) -> io::Result<(Position, u64)> {
        let marked = unless_missing(fs::read(self.path.join("sent")))?;
        let marked: Position = envelope::decode(&marked).unwrap_or_default();
        let segments = self.list()?;
        // Past the mark too, so that an old mark can never cover new readings.
        let next = segments.last().map_or(0, |last| last.0).max(marked.segment) + 1;
        let oldest =
            Position { segment: segments.first().map_or(next, |first| first.0), offset: 0 };
        Ok((marked.max(oldest), next))
    }

    pub fn mark_sent(&self, position: Position) -> io::Result<()> {
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .mode(0o600)
            .open(self.path.join("sent"))?;
        let mark = envelope::encode(&position);
        file.write_all_at(&mark, 0)?;
        file.set_len(mark.len() as u64)
    }

    pub fn create(&self, segment: u64) -> io::Result<File> {
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(true)
            .mode(0o600)
            .open(self.path_of(segment))?;
        self.folder.sync_all()?;
        Ok(file)
    }

    pub fn remove(&self, segment: u64) -> io::Result<()> {
        unless_missing(fs::remove_file(self.path_of(segment)))
    }

    /// Appends the readings of the next few records that lie before `end`, and returns the offset
    /// after them. That is `from`'s own when the segment has no more.
    pub fn read(&self, from: Position, end: u64, readings: &mut Vec<Reading>) -> io::Result<u64> {
        let path = self.path_of(from.segment);
        let Some(file) = unless_missing(File::open(&path).map(Some))? else {
            return Ok(from.offset);
        };
        let left = file.metadata()?.len().min(end).saturating_sub(from.offset) as usize;
        // Any record that starts in the first half of this window ends within it.
        let mut window = vec![0; left.min(2 * record::MAX_BYTES)];
        file.read_exact_at(&mut window, from.offset)?;
        let mut at = 0;
        while at < window.len().min(record::MAX_BYTES / 4) {
            at += match record::decode(&window[at..]) {
                Ok((more, length)) => {
                    readings.extend(more);
                    length
                }
                Err(newer @ Unreadable::Newer(_)) => return Err(io::Error::other(newer)),
                Err(_) => {
                    let length = record::next_mark(&window[at..]).unwrap_or(window.len() - at);
                    let cause = match at + length == left {
                        true => {
                            "a write was cut short, and was never acknowledged, or the disk is failing"
                        }
                        false => "the disk may be failing",
                    };
                    tracing::warn!(
                        "skipped {length} unreadable bytes of {}: {cause}",
                        path.display()
                    );
                    length
                }
            };
        }
        Ok(from.offset + at as u64)
    }
}
