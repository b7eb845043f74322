use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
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

/// A file that is to take another's place, and is removed unless it does.
pub(crate) struct Replacement {
    pub original: PathBuf,
    new: tempfile::NamedTempFile,
}

impl Replacement {
    pub fn of(original: &Path) -> io::Result<Self> {
        let original = original.canonicalize()?;
        let (path, old) = (original.with_extension("new"), original.metadata()?);
        let _left_by_a_killed_run = std::fs::remove_file(&path);
        let new = tempfile::NamedTempFile::from_parts(
            owner_only_file(&path)?,
            tempfile::TempPath::try_from_path(path)?,
        );
        // Root may be at work in the server's folder.
        std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
        Ok(Self { original, new })
    }

    pub fn path(&self) -> &Path {
        self.new.path()
    }

    pub fn put_in_place(self) -> io::Result<()> {
        self.new.as_file().sync_all()?;
        self.new.persist(&self.original)?;
        File::open(self.original.with_file_name(""))?.sync_all()
    }
}
