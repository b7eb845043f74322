use reqwest::{
    Method,
    blocking::{Client, RequestBuilder, Response},
};
use serde_json::{Value, json};

use super::{START, TOKEN, eventually};

/// The HTTP side of a server.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub client: Client,
}

impl Api {
    pub fn anonymous(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.anonymous(method, path).bearer_auth(TOKEN)
    }

    pub fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().unwrap()
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let reply = self.get(path);
        assert_eq!(reply.status(), 200, "{path}: {:?}", reply.text());
        reply.json().unwrap()
    }

    /// The first series of `/api/v1/{query}`, or null.
    #[track_caller]
    pub fn series(&self, query: &str) -> Value {
        self.json(&format!("/api/v1/{query}"))["series"]
            .get_mut(0)
            .map(Value::take)
            .unwrap_or_default()
    }

    /// Times are in seconds.
    pub fn try_write(&self, lines: impl Into<String>) -> reqwest::Result<Response> {
        self.request(Method::POST, "/write?precision=s").body(lines.into()).send()
    }

    #[track_caller]
    pub fn write(&self, lines: impl Into<String>) {
        let reply = self.try_write(lines).unwrap();
        assert_eq!(reply.status(), 204, "{:?}", reply.text());
    }

    /// Writes one field of station `north`, as `(seconds from START, value)`.
    #[track_caller]
    pub fn write_series(&self, field: &str, points: impl IntoIterator<Item = (i64, f64)>) {
        self.write_as("north", field, points);
    }

    #[track_caller]
    pub fn write_as(
        &self,
        station: &str,
        field: &str,
        points: impl IntoIterator<Item = (i64, f64)>,
    ) {
        let line = |(time, value): (i64, f64)| {
            format!("air,station={station} {field}={value} {}\n", START + time)
        };
        self.write(points.into_iter().map(line).collect::<String>());
    }

    /// Sends a gateway's batch, and returns the receipt.
    pub fn uplink(&self, readings: &[model::Reading]) -> Value {
        let request = self
            .request(Method::POST, "/api/v1/uplink")
            .body(model::envelope::encode(&model::Packed::new(readings)));
        request.send().unwrap().error_for_status().unwrap().json().unwrap()
    }

    /// The reply's JSON, if it has any.
    #[track_caller]
    pub fn send(&self, method: Method, path: &str, body: Value) -> Value {
        let reply = self.request(method, path).json(&body).send().unwrap();
        assert!(reply.status().is_success(), "{path}: {:?}", reply.text());
        reply.json().unwrap_or_default()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.send(Method::POST, path, body)
    }

    /// The message of a request that must be refused as invalid.
    #[track_caller]
    pub fn refusal(&self, method: Method, path: &str, body: Value) -> String {
        let (status, message) = problem(self.request(method, path).json(&body).send().unwrap());
        assert_eq!(status, 400, "{message}");
        message
    }

    /// Those of the first series of `/api/v1/readings?{query}`.
    #[track_caller]
    pub fn values(&self, query: &str) -> Vec<f64> {
        serde_json::from_value(self.series(&format!("readings?{query}"))["value"].take())
            .unwrap_or_default()
    }

    /// Waits for a job, which must succeed.
    #[track_caller]
    pub fn finished(&self, job: &Value) -> Value {
        let address = format!("/api/v1/jobs/{}", job["id"]);
        let job = eventually("the job", || {
            Some(self.json(&address)).filter(|own| !own["ended"].is_null())
        });
        assert_eq!(job["state"], "done", "{job}");
        job
    }

    pub fn new_token(&self, name: &str, role: &str) -> String {
        self.post("/api/v1/tokens", json!({"name": name, "role": role}))["token"]
            .as_str()
            .unwrap()
            .into()
    }
}

/// The status, and the message of an error.
pub fn problem(reply: Response) -> (u16, String) {
    (reply.status().as_u16(), reply.json::<Value>().unwrap()["message"].as_str().unwrap().into())
}
