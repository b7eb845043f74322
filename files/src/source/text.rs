//! Text with a separator between its cells.

use std::{
    cell::Cell,
    io::{self, Read},
    ops::ControlFlow,
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Row, Visit};
use crate::{Error, Result};

/// On a tie, the first wins.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];
const ROWS_TRIED: usize = 150;
const LONGEST_ROW: u64 = 1 << 20;
const UNCLOSED: &str =
    "a quote opens here and is never closed, so the rows after it cannot be told apart";

#[derive(Debug, Clone)]
pub struct Dialect {
    encoding: &'static Encoding,
    pub separator: u8,
    line_end: u8,
}

/// Keeps a row with no end from filling the memory.
struct Watched<'a, R> {
    input: R,
    in_row: &'a Cell<u64>,
    has_ended: &'a Cell<bool>,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.in_row.get() > LONGEST_ROW {
            return Err(io::Error::other("the row has over a megabyte; is a quote left open?"));
        }
        let count = self.input.read(buffer)?;
        self.in_row.update(|bytes| bytes + count as u64);
        self.has_ended.set(count == 0);
        Ok(count)
    }
}

/// Between spaces, `(ppb)` belongs to the name before it.
fn without_gaps(cells: &csv::StringRecord) -> csv::StringRecord {
    let mut words: Vec<String> = Vec::new();
    for word in cells.iter().map(str::trim).filter(|word| !word.is_empty()) {
        match words
            .last_mut()
            .filter(|last| word.starts_with(['(', '[']) && !last.starts_with(['(', '[']))
        {
            Some(last) => *last += &format!(" {word}"),
            None => words.push(word.into()),
        }
    }
    words.into()
}

impl Dialect {
    /// The separator is the one that leaves the most text in cells that are numbers or times.
    pub fn of(start: &[u8], is_typed: fn(&str) -> bool) -> Self {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let lines = start.split_inclusive(|&byte| byte == b'\n');
        lines
            .filter(|line| !line.is_ascii())
            .take(200)
            .for_each(|line| _ = detector.feed(line, false));
        // Without a Western hint, the µ and ³ of Windows-1252 pass for Central European letters.
        let encoding = detector.guess(Some(b"uk"), Utf8Detection::Allow);
        let line_end = if start.contains(&b'\n') { b'\n' } else { b'\r' };
        let score = |dialect: &Self| {
            let (mut typed, mut split, mut unsplit, mut rows) = (0, 0, 0, 0);
            let _cut_short = dialect.each_row(start, 1, &mut |row| {
                typed += row
                    .cells()
                    .filter(|cell| is_typed(cell))
                    .map(|cell| cell.replace(' ', "").len())
                    .sum::<usize>();
                let has_others =
                    |cell: &str| cell.contains([',', ';', '|', '\t']) && !is_typed(cell);
                unsplit += usize::from(row.cells().any(has_others));
                (split, rows) = (split + usize::from(row.width() > 1), rows + 1);
                Ok(if rows < ROWS_TRIED {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            });
            // Spaces also part the words of a name or a date.
            if dialect.separator == b' ' {
                (typed * 3 / 4 * usize::from(2 * unsplit < rows), 0)
            } else {
                (typed * usize::from(split > 0), split)
            }
        };
        let dialects = SEPARATORS.map(|separator| Self { encoding, separator, line_end });
        dialects.into_iter().rev().max_by_key(score).expect("there are separators")
    }

    pub fn each_row(&self, input: impl Read, size: u64, visit: Visit) -> Result<()> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text =
            decoder.encoding(Some(self.encoding)).bom_override(true).strip_bom(true).build(input);
        let (in_row, has_ended, last_end) = (Cell::new(0), Cell::new(false), [self.line_end]);
        let input =
            Watched { input: text.chain(&last_end[..]), in_row: &in_row, has_ended: &has_ended };
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(self.separator).terminator(csv::Terminator::Any(self.line_end));
        let mut reader =
            reader.has_headers(false).flexible(true).buffer_capacity(64 << 10).from_reader(input);
        let mut row = Row::default();
        while reader
            .read_record(&mut row.cells)
            .map_err(|cause| Error::on_line(row.line + 1, cause))?
        {
            if has_ended.get() {
                return Err(Error::on_line(row.line + 1, UNCLOSED));
            }
            in_row.set(0);
            // A record's own position lies before any empty lines above it.
            row.line = (reader.position().line() - 1).max(row.line + 1);
            row.progress = (reader.position().byte() as f64 / size as f64).min(1.0);
            if self.separator == b' ' {
                row.cells = without_gaps(&row.cells);
            }
            if visit(&mut row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
