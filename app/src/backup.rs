//! A backup of a running platform.

use std::{path::PathBuf, sync::Arc};

use storage::backup::Backup;
use tokio::sync::{Semaphore, mpsc};

use crate::{App, Caller, Error, Permission, Result};

/// A file that is being made, piece by piece. An error means that it is not whole.
pub struct Download {
    pub(crate) pieces: mpsc::Receiver<Vec<u8>>,
    pub(crate) maker: Option<tokio::task::JoinHandle<Result<()>>>,
}

impl Download {
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        match self.pieces.recv().await {
            Some(piece) => Ok(Some(piece)),
            None => match self.maker.take() {
                Some(maker) => {
                    maker.await.map_err(|panic| Error::Internal(panic.to_string()))?.map(|()| None)
                }
                None => Ok(None),
            },
        }
    }

    pub fn of_backup(backup: Backup, seat: Option<tokio::sync::OwnedSemaphorePermit>) -> Self {
        let (sender, pieces) = mpsc::channel(4);
        let maker = tokio::spawn(async move {
            let _seat = seat;
            Ok(backup.send(sender).await?)
        });
        Self { pieces, maker: Some(maker) }
    }
}

#[derive(Debug)]
pub(crate) struct Backups {
    /// `None` in a cluster.
    pub folder: Option<PathBuf>,
    /// A snapshot keeps the database from reusing space.
    pub seat: Arc<Semaphore>,
}

impl App {
    /// It holds everything that was acknowledged before the call.
    pub async fn backup(&self, caller: &Caller) -> Result<Download> {
        caller.require(Permission::Administer)?;
        let seat = self.backups.seat.clone().try_acquire_owned();
        let seat =
            seat.map_err(|_| Error::Busy("another backup is running; try again after it".into()))?;
        let backup = match &self.backups.folder {
            Some(folder) => Backup::of_folder(folder).await?,
            None => self.cluster_backup().await?,
        };
        // On a full disk, a backup matters more than its entry.
        if let Err(error) = self.catalog.note(&caller.did("took a backup", "")).await {
            tracing::error!(
                "{} is taking a backup, which the audit log cannot record: {error}",
                caller.name
            );
        }
        Ok(Download::of_backup(backup, Some(seat)))
    }
}
