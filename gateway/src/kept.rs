//! A small value in a file, which survives a power cut and can be changed on a full disk.
//!
//! The file has two slots of a fixed size, written in turn and in place:
//! `slot = byte length (4, little-endian), envelope around (generation, value), zeros`.
//! The readable slot with the higher generation holds the value.

use std::{
    fs::File,
    io::{self, Read},
    ops::Deref,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
};

use model::envelope::{self, Unreadable};
use serde::{Serialize, de::DeserializeOwned};

#[derive(Debug)]
pub struct Kept<T> {
    value: T,
    generation: u64,
    file: File,
    slot_bytes: usize,
}

fn read_slot<T: DeserializeOwned>(slot: &[u8]) -> Result<(u64, T), Unreadable> {
    let split = slot.split_first_chunk();
    let body = split.and_then(|(length, rest)| rest.get(..u32::from_le_bytes(*length) as usize));
    envelope::decode(body.ok_or(Unreadable::Malformed)?)
}

impl<T: Default + Serialize + DeserializeOwned> Kept<T> {
    pub fn open(folder: &Path, name: &str, slot_bytes: usize) -> io::Result<Self> {
        let (mut options, mut bytes) = (File::options(), Vec::new());
        options.create(true).read(true).write(true).truncate(false).mode(0o600);
        let mut file = options.open(folder.join(name))?;
        file.read_to_end(&mut bytes)?;
        if let Some(missing @ 1..) = (2 * slot_bytes).checked_sub(bytes.len()) {
            file.write_all_at(&vec![0; missing], bytes.len() as u64)?;
            file.sync_all()?;
            File::open(folder)?.sync_all()?;
        }
        let (mut generation, mut value) = (0, T::default());
        for slot in bytes.chunks(slot_bytes) {
            match read_slot(slot) {
                Ok(found) if found.0 > generation => (generation, value) = found,
                Err(newer @ Unreadable::Newer(_)) => return Err(io::Error::other(newer)),
                _ => {}
            }
        }
        Ok(Self { value, generation, file, slot_bytes })
    }

    /// Returns once the value is on disk. After an error the old one stands.
    pub fn save(&mut self, value: T) -> io::Result<()> {
        self.write(value, File::sync_data)
    }

    /// For a value that a power cut may undo.
    pub fn save_unsynced(&mut self, value: T) -> io::Result<()> {
        self.write(value, |_| Ok(()))
    }

    fn write(&mut self, value: T, sync: fn(&File) -> io::Result<()>) -> io::Result<()> {
        let generation = self.generation + 1;
        let body = envelope::encode(&(generation, &value));
        let slot = [&(body.len() as u32).to_le_bytes()[..], &body].concat();
        if slot.len() > self.slot_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.file.write_all_at(&slot, generation % 2 * self.slot_bytes as u64)?;
        sync(&self.file)?;
        (self.value, self.generation) = (value, generation);
        Ok(())
    }
}

impl<T> Deref for Kept<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_write_leaves_the_value_before_it() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Kept::<String>::open(folder.path(), "value", 64).unwrap();
        for value in ["first", "second", "third"] {
            open().save(value.into()).unwrap();
            assert_eq!(*open(), value);
        }
        assert!(open().save("too long".repeat(8)).is_err());
        open().file.write_all_at(b"torn", 64 + 8).unwrap();
        assert_eq!(*open(), "second");
    }
}
