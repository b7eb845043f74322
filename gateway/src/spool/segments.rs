//! The numbered files in a spool's folder.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    ops::Range,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::PathBuf,
};

use model::envelope::Unreadable;
use serde::{Deserialize, Serialize};

use super::record::{self, Record};

const WINDOW_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub segment: u64,
    pub offset: u64,
}

impl Position {
    pub const END: Self = Self::start_of(u64::MAX);

    pub const fn start_of(segment: u64) -> Self {
        Self { segment, offset: 0 }
    }

    pub fn all_of(segment: u64) -> Range<Self> {
        Self::start_of(segment)..Self::start_of(segment + 1)
    }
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

    pub fn sizes(&self) -> io::Result<BTreeMap<u64, u64>> {
        let mut sizes = BTreeMap::new();
        for entry in fs::read_dir(&self.path)? {
            let (name, size) =
                entry.and_then(|file| Ok((file.file_name(), file.metadata()?.len())))?;
            let number = name.to_str().and_then(|name| name.strip_suffix(".spool")?.parse().ok());
            sizes.extend(number.map(|number: u64| (number, size)));
        }
        Ok(sizes)
    }

    pub fn create(&self, segment: u64) -> io::Result<File> {
        let mut options = File::options();
        let file = options.create(true).write(true).truncate(true).mode(0o600);
        let file = file.open(self.path_of(segment))?;
        self.folder.sync_all()?;
        Ok(file)
    }

    pub fn remove(&self, segment: u64) -> io::Result<()> {
        unless_missing(fs::remove_file(self.path_of(segment)))
    }

    /// Hands over the records of `range` for as long as `take` returns true, and returns the
    /// position after the last.
    pub fn read(
        &self,
        Range { start: mut at, end }: Range<Position>,
        mut take: impl FnMut(Record) -> io::Result<bool>,
    ) -> io::Result<Position> {
        let mut goes_on = true;
        while at < end && goes_on {
            let path = self.path_of(at.segment);
            let file = unless_missing(File::open(&path).map(Some))?;
            let size =
                file.as_ref().map_or(Ok(0), |file| file.metadata().map(|file| file.len()))?;
            let limit = if at.segment == end.segment { size.min(end.offset) } else { size };
            let (Some(file), left @ 1..) = (file, limit.saturating_sub(at.offset) as usize) else {
                at = Position::start_of(at.segment + 1).min(end);
                continue;
            };
            let window = window(&file, at.offset, left)?;
            let mut rest = &window[..];
            while goes_on && !rest.is_empty() {
                let is_cut = record::length(rest).unwrap_or(record::HEADER) > rest.len();
                if is_cut && window.len() < left && rest.len() < window.len() {
                    break;
                }
                let length = match record::decode(rest) {
                    Ok((record, length)) => {
                        goes_on = take(record)?;
                        length
                    }
                    Err(newer @ Unreadable::Newer(_)) => return Err(io::Error::other(newer)),
                    Err(_) => {
                        let length = unreadable(rest, window.len() == left);
                        tracing::warn!(
                            "skipped {length} unreadable bytes of {}: a write was cut short, and \
                             was never acknowledged, or the disk is failing",
                            path.display()
                        );
                        length
                    }
                };
                (rest, at.offset) = (&rest[length..], at.offset + length as u64);
            }
        }
        Ok(at)
    }
}

/// The next bytes, with at least the whole of the first record.
fn window(file: &File, offset: u64, left: usize) -> io::Result<Vec<u8>> {
    let mut window = vec![0; left.min(WINDOW_BYTES)];
    file.read_exact_at(&mut window, offset)?;
    if let Some(length) = record::length(&window).filter(|&length| length > window.len()) {
        window.resize(length.min(left), 0);
        file.read_exact_at(&mut window, offset)?;
    }
    Ok(window)
}

/// How many bytes to skip. A mark may straddle the end of a window that is not the last.
fn unreadable(bytes: &[u8], is_last: bool) -> usize {
    let spared = if is_last { 0 } else { record::MARK.len() - 1 };
    record::next_mark(bytes).unwrap_or(bytes.len() - spared)
}
