use std::sync::Mutex;

use model::Batch;
use storage::Write;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Stored;

/// Bounds how many large writes are in memory, and hands each the buffers of an earlier one.
#[derive(Debug)]
pub(crate) struct Seats {
    free: Semaphore,
    spares: Mutex<Vec<(Batch, Write)>>,
}

pub(super) struct Seat<'a> {
    seats: &'a Seats,
    _permit: SemaphorePermit<'a>,
}

impl Seats {
    pub fn new(count: usize) -> Self {
        Self { free: Semaphore::new(count), spares: Mutex::default() }
    }

    pub(super) async fn take(&self) -> Seat<'_> {
        Seat { seats: self, _permit: self.free.acquire().await.expect("it is never closed") }
    }
}

impl Seat<'_> {
    pub fn buffers(&self) -> (Batch, Write) {
        self.seats.spares.lock().unwrap().pop().unwrap_or_default()
    }

    pub fn leave(self, Stored { mut batch, spent, .. }: Stored) {
        batch.clear();
        self.seats.spares.lock().unwrap().push((batch, spent));
    }
}
