//! Exports and backups.

use app::Download;
use axum::{
    body::Body,
    http::{Uri, Version, header},
    response::{IntoResponse, Response},
};
use files::out::Format;
use futures_util::{StreamExt, stream};
use tokio::{sync::mpsc, time::Duration};

use crate::{ApiError, error::Problem, extract::Call, parameters::Parameters};

/// A reader that takes nothing for this long has gone, and must not keep its seat.
const STALL: Duration = Duration::from_secs(120);

pub fn attachment(name: &str, kind: &str) -> [(header::HeaderName, String); 2] {
    [
        (header::CONTENT_TYPE, kind.to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ]
}

/// An error before the first piece gets a status. A later one breaks the connection.
async fn respond(mut download: Download, name: &str, kind: &str) -> Result<Response, ApiError> {
    let (first, (sender, mut pieces)) =
        (download.next().await?.unwrap_or_default(), mpsc::channel(1));
    let (has_ended, ended) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        loop {
            match download.next().await {
                Ok(Some(piece)) => match sender.send_timeout(piece, STALL).await {
                    Ok(()) => {}
                    Err(_) => return,
                },
                Ok(None) => return has_ended.send(()).unwrap_or_default(),
                Err(error) => return tracing::error!("a download broke off: {error}"),
            }
        }
    });
    let pieces =
        stream::iter([first]).chain(stream::poll_fn(move |context| pieces.poll_recv(context)));
    let end = stream::once(ended).map(|ended| ended.map(|()| Vec::new()));
    Ok((attachment(name, kind), Body::from_stream(pieces.map(Ok).chain(end))).into_response())
}

pub async fn respond_with_table(download: Download, format: Format) -> Result<Response, ApiError> {
    respond(download, &format!("airshed.{}", format.extension()), format.media_type()).await
}

/// Readings, or with `step` their statistics, as a file.
#[utoipa::path(get, path = "/api/v1/export", tag = "files", params(Parameters),
    responses((status = 200, content((String = "text/csv"), (String = "application/vnd.apache.parquet"),
        (String = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"))),
    (status = "default", body = Problem)))]
pub async fn export(
    Call(app, caller): Call,
    uri: Uri,
    version: Version,
) -> Result<Response, ApiError> {
    if version < Version::HTTP_11 {
        let cause = "an export needs HTTP/1.1, which shows if it is cut short; with nginx, set proxy_http_version 1.1";
        return Err(app::Error::Invalid(cause.into()).into());
    }
    let export = Parameters::of_export(uri.query().unwrap_or_default())?.export(&app, &caller)?;
    let format = export.format;
    respond_with_table(app.export(&caller, export).await?, format).await
}

/// Everything that was acknowledged before the request, and the whole catalog.
#[utoipa::path(get, path = "/api/v1/backup", tag = "files",
    responses((status = 200, content_type = "application/octet-stream"), (status = "default", body = Problem)))]
pub async fn backup(Call(app, caller): Call) -> Result<Response, ApiError> {
    respond(app.backup(&caller).await?, "airshed.backup", "application/octet-stream").await
}
