use bytes::Bytes;
use model::time;
use protocols::line_protocol::{LISTED_BAD_LINES, Parsed, Parser, Precision};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Stored, not_stored, seats::Seat};
use crate::{App, Caller, Error, Permission, Result, compute};

/// A body is parsed and committed this much at a time.
const SLICE_BYTES: usize = 1 << 20;
/// A smaller body is parsed sooner than it could be handed to another thread.
pub(super) const INLINE_BYTES: usize = 16 << 10;

#[derive(Debug, Serialize, ToSchema)]
pub struct BadLine {
    pub line: u32,
    pub cause: String,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct WriteReport {
    /// Readings that were new.
    pub stored: usize,
    /// Readings that were already stored with the same value.
    pub repeated: usize,
    /// Lines that could not be read, or that hold a refused reading.
    pub bad_line_count: usize,
    /// The first hundred of them.
    pub bad_lines: Vec<BadLine>,
    #[serde(skip)]
    pub passed_a_limit: bool,
}

impl WriteReport {
    fn add(&mut self, sender: &Caller, parsed: Parsed, stored: &Stored) {
        let lines = || stored.refused.chunk_by(|a, b| a.0.line == b.0.line).map(|line| &line[0]);
        let refused = lines().take(LISTED_BAD_LINES);
        let refused =
            refused.map(|(entry, cause)| (entry.line, cause.tell(sender, &stored.batch, entry)));
        let listed = parsed.bad_lines.into_iter().chain(refused);
        self.bad_lines.extend(listed.map(|(line, cause)| BadLine { line, cause }));
        self.bad_lines.sort_by_key(|bad| bad.line);
        self.bad_lines.truncate(LISTED_BAD_LINES);
        self.bad_line_count += parsed.bad_line_count + lines().count();
        self.stored += stored.stored;
        self.repeated += stored.repeated;
        self.passed_a_limit |= parsed.has_overlong_line
            || stored.refused.iter().any(|(_, cause)| cause.is_past_a_limit());
    }
}

impl App {
    /// Stores the good lines of a body of line protocol, and reports the bad ones. After an error
    /// some of it may be stored, and sending it all again is harmless.
    pub async fn write_lines(
        &self,
        caller: &Caller,
        body: Bytes,
        precision: Precision,
    ) -> Result<WriteReport> {
        caller.require_somewhere(Permission::Write)?;
        let source = self.source(&caller.name).await?;
        let now = time::now();
        let mut parser = Parser::new(precision, now, source, self.settings().limits.line_bytes);
        let (mut report, mut held_up) = (WriteReport::default(), None);
        while !parser.is_done(&body) {
            let seat =
                if body.len() > INLINE_BYTES { Some(self.write_seats.take().await) } else { None };
            let (mut batch, spare) = seat.as_ref().map(Seat::buffers).unwrap_or_default();
            let (app, sender, text) = (self.clone(), caller.clone(), body.clone());
            let parse = move || {
                let parsed = parser.next_slice(&text, SLICE_BYTES, &mut batch);
                app.register().filing.file_sent(&mut batch);
                (parser, parsed, app.prepare(&sender, batch, spare))
            };
            let (parsed, prepared);
            (parser, parsed, prepared) =
                if seat.is_some() { compute(parse).await? } else { parse() };
            self.ingest
                .check_stamped(&prepared.outgoing, now)
                .map_err(|error| not_stored(error.into()))?;
            let seat = seat.filter(|_| prepared.keeps_its_seat());
            let stored = self.store(caller, prepared, None).await?;
            stored.is_whole()?;
            self.keep_bad_lines(caller, &parsed).await?;
            let temporary = stored.refused.iter().find(|(_, cause)| cause.is_temporary());
            held_up =
                held_up.or(temporary.map(|(entry, cause)| cause.describe(&stored.batch, entry)));
            report.add(caller, parsed, &stored);
            if let Some(seat) = seat {
                seat.leave(stored);
            }
        }
        held_up.map_or(Ok(report), |cause| Err(Error::Unavailable(cause)))
    }
}
