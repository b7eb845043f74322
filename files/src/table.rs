//! Finds the header in delimited text, whatever the separator and whatever stands above it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const HEADER_WITHIN_ROWS: usize = 100;

pub struct Row {
    pub line: u64,
    cells: csv::StringRecord,
}

impl Row {
    /// Empty if the row is too short to have it.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter()
    }

    /// Without empty cells at the end.
    pub fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }
}

pub struct Table {
    pub header: Row,
    /// Without empty rows, comments, and repeats of the header.
    pub rows: Vec<Row>,
}

pub fn text_of(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    // Without a Western hint, the µ and ³ of Windows-1252 pass for Central European letters.
    detector.guess(Some(b"uk"), Utf8Detection::Allow).decode(bytes).0
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    // The reader's own line numbers run behind after empty lines and CR LF.
    let (mut line, mut counted_to) = (1, 0);
    let row = move |cells: csv::StringRecord| {
        let start = cells.position().map_or(0, |position| position.byte() as usize);
        let start = start
            + text.as_bytes()[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line +=
            text.as_bytes()[counted_to..start].iter().filter(|&&byte| byte == b'\n').count() as u64;
        counted_to = start;
        Row { line, cells }
    };
    reader
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
        .map(row)
        .filter(|row| row.width() > 0)
}

impl Table {
    /// Where no row `is_header`, returns the likeliest one, for the message.
    pub fn find(text: &str, is_header: impl Fn(&Row) -> bool) -> Result<Self, Option<Row>> {
        let candidates = || {
            SEPARATORS.into_iter().flat_map(|separator| {
                rows(text, separator).take(HEADER_WITHIN_ROWS).map(move |row| (separator, row))
            })
        };
        let widest_first = |(_, row): &(u8, Row)| (std::cmp::Reverse(row.width()), row.line);
        let headers = candidates().filter(|(_, row)| row.width() > 1 && is_header(row));
        let Some((separator, header)) = headers.min_by_key(widest_first) else {
            return Err(candidates().min_by_key(widest_first).map(|(_, row)| row));
        };
        let mut below = rows(text, separator).skip_while(|row| row.cells != header.cells);
        below.next();
        let is_data = |row: &Row| {
            row.cells != header.cells && !(row.width() == 1 && row.cell(0).starts_with('#'))
        };
        Ok(Self { rows: below.filter(is_data).collect(), header })
    }
}
