use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{Error, Result};

pub const LOCK: &str = "lock";

/// A data folder, locked against other processes for as long as any clone lives.
#[derive(Debug, Clone)]
pub struct DataFolder {
    path: PathBuf,
    _lock: Arc<File>,
}

fn owner_only_file(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

impl DataFolder {
    /// Creates the folder if it is missing.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |cause| Error::Folder { path: path.into(), cause };
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed)?;
        let lock = owner_only_file(&path.join(LOCK)).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), _lock: Arc::new(lock) }),
            Err(TryLockError::WouldBlock) => Err(Error::FolderInUse(path.into())),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

    pub fn open_existing(path: &Path) -> Result<Self> {
        Self::check_has_data(path).and_then(|()| Self::open(path))
    }

    pub fn check_has_data(path: &Path) -> Result<()> {
        match fs::exists(path.join(crate::shard::FILE)) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::NoData(path.into())),
            Err(cause) => Err(Error::Folder { path: path.into(), cause }),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates a file for its owner only. SQLite gives its side files the same permissions.
    pub(crate) fn database_file(&self, name: &str) -> Result<PathBuf> {
        let path = self.path.join(name);
        if !path.exists() {
            owner_only_file(&path)
                .and_then(|_| File::open(&self.path)?.sync_all())
                .map_err(|cause| Error::Folder { path: self.path.clone(), cause })?;
        }
        Ok(path)
    }
}
