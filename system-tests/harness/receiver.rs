use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::Value;

use super::eventually;

#[derive(Default)]
struct Log {
    /// For the next requests, before it goes back to 200: a status and a `Location`.
    replies: Vec<(u16, String)>,
    requests: Vec<(Uri, HeaderMap, Value)>,
}

/// A webhook's receiver, on a loopback address.
pub struct Receiver {
    pub url: String,
    log: Arc<Mutex<Log>>,
    _runtime: tokio::runtime::Runtime,
}

impl Receiver {
    pub fn on(host: &str) -> Self {
        let take = async |State(log): State<Arc<Mutex<Log>>>, uri, headers, body: String| {
            let mut log = log.lock().unwrap();
            log.requests.push((uri, headers, serde_json::from_str(&body).unwrap()));
            let (status, location) = log.replies.pop().unwrap_or((200, String::new()));
            (StatusCode::from_u16(status).unwrap(), [("location", location)], r#"{"errcode":0}"#)
        };
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build();
        let (runtime, log) = (runtime.unwrap(), Arc::<Mutex<Log>>::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind((host, 0))).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(take).with_state(log.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, log, _runtime: runtime }
    }

    pub fn answer_once(&self, status: u16, location: &str) {
        self.log.lock().unwrap().replies.push((status, location.into()));
    }

    pub fn requests(&self) -> Vec<(Uri, HeaderMap, Value)> {
        self.log.lock().unwrap().requests.clone()
    }

    /// Waits for the message of this number, from 0.
    #[track_caller]
    pub fn message(&self, number: usize) -> Value {
        eventually("a message", || self.requests().into_iter().nth(number)).2
    }
}
