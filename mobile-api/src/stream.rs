use std::convert::Infallible;

use app::{Event, Stream};
use axum::{
    http::{HeaderMap, Uri},
    response::{IntoResponse, Sse, sse},
};
use futures_util::{StreamExt, stream};

use crate::{
    ApiError, alarms::AlarmList, error::Problem, extract::Call, json::JsonSeries,
    parameters::Parameters, pieces::Pieces,
};

fn message(live: &Stream, event: Event<JsonSeries>) -> sse::Event {
    let message = sse::Event::default().id(live.position());
    match event {
        Event::Readings(mut json) => {
            message.event("readings").data(String::from_utf8_lossy(&json.take(true)))
        }
        Event::Alarms(alarms) => {
            message.event("alarms").data(serde_json::json!(AlarmList { alarms }).to_string())
        }
        Event::Heartbeat => {
            message.event("heartbeat").data(format!("{{\"time\":{}}}", model::time::now()))
        }
        Event::Reset => message
            .event("reset")
            .data(r#"{"message":"readings were missed; fetch them with a query"}"#),
    }
}

/// Server-sent events. `readings` has the layout of `/api/v1/readings`, and `alarms` that of
/// `/api/v1/alarms`. `heartbeat` comes at once,
/// and after 10 s of quiet. `reset` says that the `Last-Event-ID` is too old to resume from.
#[utoipa::path(get, path = "/api/v1/stream", tag = "read",
    params(Parameters, ("Last-Event-ID" = Option<String>, Header, nullable = false)),
    responses((status = 200, content_type = "text/event-stream", body = String),
        (status = "default", body = Problem)))]
pub async fn stream(
    Call(app, caller): Call,
    uri: Uri,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    let after = headers.get("last-event-id").map(|id| id.to_str().unwrap_or_default());
    let live = app.stream(&caller, Parameters::of(&uri)?.selection(&app, &caller)?, after).await?;
    let greeting = message(&live, Event::Heartbeat).retry(std::time::Duration::from_secs(1));
    let events = stream::unfold(live, async |mut live| {
        let event = live.next(JsonSeries::new(&[])).await?;
        Some((message(&live, event), live))
    });
    let events = stream::iter([greeting]).chain(events).map(Ok::<_, Infallible>);
    // Tells nginx to pass each event on at once.
    Ok(([("x-accel-buffering", "no")], Sse::new(events)))
}
