//! Paces the pages that keep themselves fresh.
//!
//! An open page asks for its own address again and again, with the header `Airshed-Refresh`. Each
//! request is held for a while, or until an alarm changes, and all that wait for the same page share
//! one rendering. So a stalled page costs nothing, and many pages cost little more than one.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use app::{App, Caller, Role};
use axum::{
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::{StatusCode, header, response::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::view::{REFRESH_HEADER, language_of};

const QUICKEST: Duration = Duration::from_secs(1);
const SLOWEST: Duration = Duration::from_secs(5);
/// Each open page adds this to the pace, which bounds the requests a second.
const FOR_EACH_PAGE: Duration = Duration::from_millis(5);
/// A page that is slow to render is rendered for at most this share of the time.
const SLOW_PAGE_SHARE: u32 = 5;
const MOST_WAITING: usize = 20_000;
/// Any other page may show what is one person's own, such as their jobs.
const ALIKE_FOR_A_ROLE: [&str; 7] =
    ["/", "/wall", "/stations", "/station", "/alarms", "/incident", "/pulse"];

struct Rendering {
    began: Instant,
    took: Duration,
    head: Parts,
    body: Bytes,
}

type Shared = tokio::sync::Mutex<Option<Rendering>>;

pub struct Hub {
    /// When the standing alarms last changed. Each waiting request has a receiver.
    alarms: watch::Sender<Instant>,
    /// A rendering lives as long as a request waits for it.
    pages: Mutex<HashMap<String, Weak<Shared>>>,
}

impl Hub {
    pub fn new(app: &App) -> Arc<Self> {
        let hub =
            Arc::new(Self { alarms: watch::Sender::new(Instant::now()), pages: Mutex::default() });
        tokio::spawn(watch_alarms(app.clone(), Arc::downgrade(&hub)));
        hub
    }

    fn pace(&self) -> Duration {
        (FOR_EACH_PAGE * self.alarms.receiver_count() as u32).clamp(QUICKEST, SLOWEST)
    }

    fn shared(&self, key: String) -> Arc<Shared> {
        let mut pages = self.pages.lock().unwrap();
        let shared = pages.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        pages.insert(key, Arc::downgrade(&shared));
        shared
    }
}

async fn watch_alarms(app: App, hub: Weak<Hub>) {
    let (caller, mut version, mut known) =
        (Caller::internal("pages", Role::Viewer), None, Vec::new());
    while let Some(hub) = hub.upgrade() {
        sleep(hub.pace() / 10).await;
        hub.pages.lock().unwrap().retain(|_, own| own.strong_count() > 0);
        if hub.alarms.receiver_count() == 0 {
            continue;
        }
        let newest = app.alarm_version().await.ok();
        if std::mem::replace(&mut version, newest) != newest
            && let Ok(standing) = app.standing_alarms(&caller, app.select_all()).await
        {
            let states = Vec::from_iter(standing.iter().map(|own| (own.alarm.id, own.state)));
            if states != known {
                known = states;
                hub.alarms.send_replace(Instant::now());
                // A flood of alarms must not become a flood of pages.
                sleep(hub.pace() / 2).await;
            }
        }
    }
}

/// Everything that a page's live parts depend on.
fn key_of(request: &Request) -> Option<String> {
    let (headers, caller) = (request.headers(), request.extensions().get::<Caller>()?);
    let asked =
        [header::ACCEPT_ENCODING.as_str(), header::HOST.as_str()].map(|name| headers.get(name));
    let wanted = headers.get(REFRESH_HEADER).filter(|_| request.method().is_safe())?;
    let name = Some(&caller.name).filter(|_| !ALIKE_FOR_A_ROLE.contains(&request.uri().path()));
    let parts =
        (request.uri(), wanted, asked, language_of(headers), name, caller.role, &caller.scope);
    Some(format!("{parts:?}"))
}

pub async fn pace(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Response {
    let Some(key) = key_of(&request) else { return next.run(request).await };
    if hub.alarms.receiver_count() >= MOST_WAITING {
        return StatusCode::TOO_MANY_REQUESTS.into_response();
    }
    let (arrived, shared, mut alarms) = (Instant::now(), hub.shared(key), hub.alarms.subscribe());
    let took = shared.try_lock().ok().and_then(|own| Some(own.as_ref()?.took)).unwrap_or_default();
    let pace = hub.pace().max(SLOW_PAGE_SHARE * took).min(SLOWEST);
    let _ = timeout(pace, alarms.changed()).await;

    let since = arrived.max(*alarms.borrow());
    let mut last = shared.lock().await;
    let rendering = match last.take().filter(|own| own.began >= since) {
        Some(rendering) => rendering,
        None => {
            let (began, (head, body)) = (Instant::now(), next.run(request).await.into_parts());
            let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
            Rendering { began, took: began.elapsed(), head, body }
        }
    };
    let Rendering { head, body, .. } = last.insert(rendering);
    (head.clone(), [("airshed-pace", pace.as_secs().to_string())], body.clone()).into_response()
}
