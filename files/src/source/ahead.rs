//! Cuts rows into cells on a second thread, which takes as long as making sense of them.

use std::{
    mem::{swap, take},
    ops::ControlFlow::{Break, Continue},
    sync::mpsc::{Receiver, SyncSender, channel, sync_channel},
};

use super::{Row, Table, Visit};
use crate::Result;

const PAGE_ROWS: usize = 512;
/// A longer row ends its page, and its memory is not kept for another.
const LONG_ROW_BYTES: usize = 4096;

impl Table {
    fn fill_pages(&self, full: SyncSender<Vec<Row>>, spare: Receiver<Vec<Row>>) -> Result<()> {
        let (mut page, mut used) = (Vec::new(), 0);
        let read = self.each_row(&mut |row| {
            let is_long = row.cells.as_slice().len() + row.cells.len() > LONG_ROW_BYTES;
            page.extend((used == page.len()).then(Row::default));
            let own = &mut page[used];
            swap(&mut own.cells, &mut row.cells);
            (own.line, own.progress, used) = (row.line, row.progress, used + 1);
            if used < PAGE_ROWS && !is_long {
                return Ok(Continue(()));
            }
            page.truncate(take(&mut used));
            let sent = full.send(take(&mut page));
            page = spare.try_recv().ok().filter(|own| own.len() == PAGE_ROWS).unwrap_or_default();
            Ok(if sent.is_ok() { Continue(()) } else { Break(()) })
        });
        page.truncate(used);
        let _unless_it_has_stopped = full.send(page);
        read
    }

    /// Like [`Table::each_row`], for going through the whole.
    pub fn each_row_ahead(&self, visit: Visit) -> Result<()> {
        std::thread::scope(|scope| {
            let ((full, pages), (spend, spare)) = (sync_channel(16), channel());
            let cutter = scope.spawn(|| self.fill_pages(full, spare));
            for mut page in pages {
                for row in &mut page {
                    if visit(row)?.is_break() {
                        return Ok(());
                    }
                }
                let _unless_it_has_ended = spend.send(page);
            }
            cutter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
