//! The first administrator, and signing in and out.

use std::time::Duration;

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use model::{quoted, time};
use storage::catalog::{AuditEntry, User};
use tokio::sync::SemaphorePermit;

use super::{Caller, Proof, Role, check_name, hash, new_secret, throttle::FREE_FAILURES};
use crate::{App, Error, Result, compute};

pub const MIN_PASSWORD_CHARS: usize = 12;
pub const SESSION_DAYS: i64 = 30;
const WAIT_FOR_TURN: Duration = Duration::from_secs(5);

fn hash_password(password: &str) -> Result<String> {
    let hashed = Argon2::default().hash_password(password.as_bytes());
    hashed.map(|hash| hash.to_string()).map_err(|error| Error::Internal(error.to_string()))
}

fn is_password_of(user: Option<&User>, password: &str) -> bool {
    match user.and_then(|user| PasswordHash::new(&user.password_hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            // Takes as long as a real check, so that the time does not tell which names exist.
            let _ = hash_password(password);
            false
        }
    }
}

impl App {
    /// A code that creates the first administrator, unless there is one. It lasts until it is used
    /// or the process ends.
    pub async fn new_setup_code(&self) -> Result<Option<String>> {
        let code = (!self.catalog.has_administrator().await?).then(new_secret);
        *self.access.setup_code.lock().unwrap() = code.as_deref().map(hash);
        Ok(code)
    }

    pub fn awaits_setup(&self) -> bool {
        self.access.setup_code.lock().unwrap().is_some()
    }

    pub fn check_setup_code(&self, code: &str) -> Result<()> {
        match *self.access.setup_code.lock().unwrap() == Some(hash(code)) {
            true => Ok(()),
            false => Err(Error::Unauthenticated(
                "this set-up link has been used, or is from an earlier start; \
                 a server with no administrator prints a new one each time it starts",
            )),
        }
    }

    /// Creates the first administrator, and returns a session's secret.
    pub async fn set_up(&self, code: &str, name: &str, password: String) -> Result<String> {
        self.check_setup_code(code)?;
        let (name, role) = (check_name(name)?, Role::Administrator);
        let password_hash = self.hash_password(password).await?;
        let user = User { name: name.into(), role: role.to_string(), password_hash };
        let entry = AuditEntry::new(name, "became the first administrator", "");
        let added = self.catalog.add_first_administrator(&user, &entry).await?;
        self.reload_access().await?;
        if !added {
            return Err(Error::Invalid("this site already has an administrator; sign in".into()));
        }
        self.start_session(name, role).await
    }

    async fn password_turn(&self) -> Result<SemaphorePermit<'_>> {
        let turn = tokio::time::timeout(WAIT_FOR_TURN, self.access.password_checks.acquire()).await;
        let turn = turn.map_err(|_| Error::Busy("too many sign-ins at once; try again".into()))?;
        Ok(turn.expect("it is never closed"))
    }

    pub(super) async fn hash_password(&self, password: String) -> Result<String> {
        if password.chars().count() < MIN_PASSWORD_CHARS {
            return Err(Error::Invalid(format!(
                "a password needs {MIN_PASSWORD_CHARS} characters or more"
            )));
        }
        let _turn = self.password_turn().await?;
        compute(move || hash_password(&password)).await?
    }

    pub(super) async fn check_password(&self, name: &str, password: String) -> Result<User> {
        let (_turn, throttle) = (self.password_turn().await?, &self.access.throttle);
        if let Some(wait) = throttle.lock().unwrap().wait(name, time::now()) {
            return Err(Error::Throttled { seconds: wait / time::SECOND + 1 });
        }
        let user = if check_name(name).is_ok() { self.catalog.user(name).await? } else { None };
        // Counted first, or a guesser could hang up before each answer.
        let (exists, failures) = (user.is_some(), throttle.lock().unwrap().fail(name, time::now()));
        let checked = compute(move || is_password_of(user.as_ref(), &password).then_some(user));
        if let Some(user) = checked.await?.flatten() {
            throttle.lock().unwrap().clear(name);
            return Ok(user);
        }
        // A name that does not exist may be a password typed into the wrong box.
        let who = if exists { quoted(name) } else { "an unknown name".into() };
        tracing::warn!("a sign-in failed for {who}");
        if exists && failures == FREE_FAILURES {
            let detail = format!("{failures} times in a row; further tries must wait");
            self.catalog.note(&AuditEntry::new(name, "failed to sign in", detail)).await?;
        }
        Err(Error::Unauthenticated("the name or the password is wrong"))
    }

    /// Returns a session's secret.
    pub async fn sign_in(&self, name: &str, password: String) -> Result<String> {
        let user = self.check_password(name.trim(), password).await?;
        let secret = self.start_session(&user.name, user.role.parse()?).await?;
        // A change in between would have missed this session.
        if self.catalog.user(&user.name).await?.as_ref() != Some(&user) {
            self.withdraw(hash(&secret), &AuditEntry::new(&user.name, "signed out", "")).await?;
            return Err(Error::Unauthenticated("the account has just been changed; sign in again"));
        }
        Ok(secret)
    }

    /// Returns the session's secret. The caller has already established who this is.
    pub async fn start_session(&self, name: &str, role: Role) -> Result<String> {
        let expires = time::now() + SESSION_DAYS * time::DAY;
        self.issue(
            |secret| role.credential(name, secret, Some(expires)),
            &AuditEntry::new(name, "signed in", ""),
        )
        .await
    }

    /// Makes the caller's sign-in last its whole time again, for a display that nobody tends.
    pub async fn renew_session(&self, caller: &Caller) -> Result<()> {
        let (Proof::Session { hash, expires }, true) = (caller.proof, caller.is_signed_in()) else {
            return Ok(());
        };
        let renewed = time::now() + SESSION_DAYS * time::DAY;
        if renewed - expires < time::DAY {
            return Ok(());
        }
        let entry = caller.did("stayed signed in", "on a wall display");
        self.catalog.extend_credential(&hash, renewed, &entry).await?;
        self.reload_access().await
    }

    pub async fn sign_out(&self, caller: &Caller) -> Result<()> {
        match caller.proof {
            Proof::Session { hash, .. } => self.withdraw(hash, &caller.did("signed out", "")).await,
            _ => Ok(()),
        }
    }
}
