//! Who is calling, and what they may do. Secrets are long and random, so a fast hash protects them.

mod caller;
mod enrolment;
mod people;
mod role;
mod sign_in;
mod throttle;
mod tokens;

use std::sync::{Arc, Mutex, RwLock};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use caller::Proof;
pub use caller::{Caller, Scope};
pub(crate) use enrolment::Standing;
pub use enrolment::{CODE_DAYS, Invitation};
use foldhash::HashMap;
use model::{Millis, time};
pub use people::{Person, PersonChange};
pub use role::{Permission, Role};
use sha2::{Digest, Sha256};
pub use sign_in::{MIN_PASSWORD_CHARS, SESSION_DAYS};
use storage::catalog::{AuditEntry, Credential};
pub use tokens::Token;
use tokio::sync::Semaphore;

use crate::{App, Error, Result};

const MIN_TOKEN_CHARS: usize = 32;

type Hash = [u8; 32];

fn hash(secret: &str) -> Hash {
    Sha256::digest(secret).into()
}

pub(crate) fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

fn new_secret() -> String {
    format!("ash_{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes()))
}

pub fn new_password() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(&random_bytes()[..15])
}

pub(crate) fn check_name(name: &str) -> Result<&str> {
    let name = name.trim();
    if name.is_empty() || name.len() > model::limits::NAME_BYTES || name.contains(char::is_control)
    {
        return Err(Error::Invalid("a name needs 1 to 128 bytes of printable text".into()));
    }
    Ok(name)
}

#[derive(Debug)]
pub(crate) struct Access {
    callers: RwLock<HashMap<Hash, Caller>>,
    /// Of the code that creates the first administrator.
    setup_code: Mutex<Option<Hash>>,
    /// Each check of a password takes 19 MB and some CPU, so they take turns.
    password_checks: Semaphore,
    throttle: Mutex<throttle::Throttle>,
}

pub fn check_admin_token(token: Option<&str>) -> Result<()> {
    match token.is_some_and(|token| token.chars().count() < MIN_TOKEN_CHARS) {
        true => Err(Error::Invalid(format!(
            "AIRSHED_ADMIN_TOKEN needs {MIN_TOKEN_CHARS} characters or more; \
             `openssl rand -hex 32` makes one"
        ))),
        false => Ok(()),
    }
}

impl Access {
    pub fn new(admin_token: Option<&str>) -> Result<Self> {
        check_admin_token(admin_token)?;
        let admin = admin_token
            .map(|token| (hash(token), Caller::internal("admin token", Role::Administrator)));
        let callers = RwLock::new(admin.into_iter().collect());
        let (setup_code, throttle) = Default::default();
        Ok(Self { callers, setup_code, password_checks: Semaphore::new(1), throttle })
    }

    /// Those that hold a slash, which also parts a gateway's name from its devices'.
    pub fn names_with_slash(&self) -> Vec<Arc<str>> {
        let callers = self.callers.read().unwrap();
        callers.values().map(|own| own.name.clone()).filter(|name| name.contains('/')).collect()
    }

    fn entry(credential: &Credential) -> Option<(Hash, Caller)> {
        let hash = credential.hash.as_slice().try_into().ok()?;
        let proof = match credential.expires_ms {
            Some(expires) => Proof::Session { hash, expires },
            None => Proof::Token { hash, created: credential.created_ms },
        };
        let role = credential.role.parse().ok()?;
        let scope = serde_json::from_str(credential.scope.as_deref().unwrap_or("{}")).ok()?;
        Some((hash, Caller { name: credential.name.as_str().into(), role, scope, proof }))
    }
}

impl App {
    /// `secret` is a token or a session's cookie.
    pub fn authenticate(&self, secret: &str) -> Result<Caller> {
        let caller = self.access.callers.read().unwrap().get(&hash(secret)).cloned();
        caller.filter(|caller| self.is_still_valid(caller)).ok_or(Error::Unauthenticated(
            "the token or session is wrong, revoked or expired; check the token, or sign in again",
        ))
    }

    /// For connections that outlive the check made when they opened.
    pub fn is_still_valid(&self, caller: &Caller) -> bool {
        let known = |hash| self.access.callers.read().unwrap().contains_key(&hash);
        match caller.proof {
            Proof::Process => true,
            Proof::Token { hash, .. } => known(hash),
            Proof::Session { hash, expires } => expires > time::now() && known(hash),
        }
    }

    /// Makes and stores a secret, and returns it. Nobody can read it again.
    async fn issue(
        &self,
        credential: impl FnOnce(&str) -> Credential,
        entry: &AuditEntry,
    ) -> Result<String> {
        let secret = new_secret();
        self.catalog.add_credential(&credential(&secret), entry).await?;
        self.reload_access().await.map(|()| secret)
    }

    async fn withdraw(&self, hash: Hash, entry: &AuditEntry) -> Result<()> {
        self.catalog.remove_credential(&hash, entry).await?;
        self.reload_access().await
    }

    /// Brings the credentials in memory up to date with the catalog.
    pub(crate) async fn reload_access(&self) -> Result<()> {
        let _in_order = self.reloading.lock().await;
        let credentials = self.catalog.credentials().await?;
        if self.awaits_setup() && self.catalog.has_administrator().await? {
            *self.access.setup_code.lock().unwrap() = None;
        }
        let mut callers = self.access.callers.write().unwrap();
        callers.retain(|_, caller| caller.proof == Proof::Process);
        callers.extend(credentials.iter().filter_map(Access::entry));
        self.gateway_news.send_replace(());
        Ok(())
    }
}

impl Role {
    fn credential(self, name: &str, secret: &str, expires_ms: Option<Millis>) -> Credential {
        let (hash, name, role) = (hash(secret).to_vec(), name.to_owned(), self.to_string());
        Credential { hash, name, role, created_ms: time::now(), expires_ms, scope: None }
    }
}
