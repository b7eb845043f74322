//! A TOML file that is being read, for errors that give its name and line.

use std::{
    fmt::Display,
    fs,
    ops::Range,
    path::{Component, Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use protocols::Profile;
use serde::de::DeserializeOwned;

use crate::Error;

pub struct TomlFile {
    path: PathBuf,
    text: String,
    origin: Origin,
    profiles: OnceLock<Option<toml::Value>>,
}

enum Origin {
    Local,
    /// From the server. It may name only files within the folder of the gateway's own.
    Published,
    /// The same, while the server checks it. Notes whether it named a file.
    Elsewhere(AtomicBool),
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = fs::read_to_string(path);
        let text = text
            .map_err(|error| Error::Config(format!("cannot read {}: {error}", path.display())))?;
        Ok(Self::new(path, text))
    }

    /// For text that did not come from `path`, but whose relative paths start beside it.
    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.into(), text, origin: Origin::Local, profiles: OnceLock::new() }
    }

    pub(crate) fn published(&self, text: &str) -> Self {
        Self { origin: Origin::Published, ..Self::new(&self.path, text.into()) }
    }

    pub(super) fn published_elsewhere(text: &str) -> Self {
        Self { origin: Origin::Elsewhere(false.into()), ..Self::new(Path::new(""), text.into()) }
    }

    pub(super) fn missed_a_file(&self) -> bool {
        matches!(&self.origin, Origin::Elsewhere(missed) if missed.load(Ordering::Relaxed))
    }

    /// For finding the files that a command line names.
    pub fn in_working_folder() -> Self {
        Self::new(Path::new(""), String::new())
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        // The library's own message would quote the line, which may hold a secret.
        toml::from_str(&self.text)
            .map_err(|error| self.error(error.span().unwrap_or(0..0), error.message()))
    }

    pub fn error(&self, at: Range<usize>, cause: impl Display) -> Error {
        let line = self.text.bytes().take(at.start).filter(|&byte| byte == b'\n').count() + 1;
        Error::Config(match self.origin {
            Origin::Local => format!("{}, line {line}: {cause}", self.path.display()),
            _ => format!("line {line}: {cause}"),
        })
    }

    /// Relative paths start from the file's own folder.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    pub fn read_beside(&self, path: &Path) -> Result<String, String> {
        let is_within =
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        match &self.origin {
            Origin::Local => {}
            _ if !is_within => {
                return Err(
                    "the server can name only files within the folder of the gateway's own".into(),
                );
            }
            Origin::Published => {}
            Origin::Elsewhere(missed) => {
                missed.store(true, Ordering::Relaxed);
                return Err("the file is on the gateway".into());
            }
        }
        let path = self.resolve(path);
        fs::read_to_string(&path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()))
    }

    /// The name of one under `[profiles]` or of a built-in one, or the path of a `.toml` file.
    pub fn profile(&self, name: &str) -> Result<Profile, String> {
        let own =
            self.profiles.get_or_init(|| self.text.parse::<toml::Table>().ok()?.remove("profiles"));
        let profile = match own.as_ref().and_then(|all| all.get(name)?.as_table()) {
            Some(table) => Profile::from_toml(name, &table.to_string()),
            None if name.to_lowercase().ends_with(".toml") => {
                Profile::from_toml(name, &self.read_beside(name.as_ref())?)
            }
            None => Profile::built_in(name),
        };
        profile.map_err(|invalid| invalid.0)
    }
}
