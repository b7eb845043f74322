//! Users' files, on their way in.

use std::{io::Write, sync::Arc, time::Duration};

use app::{App, Caller, Error, Import, ImportRecord, ImportReport};
use axum::{Json, body::BodyDataStream, extract::Request, http::header};
use files::Options;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};
use tokio::{task::block_in_place, time::timeout};
use utoipa::{IntoParams, ToSchema};

use crate::{
    admin::Older,
    body,
    error::Problem,
    extract::{Call, Path, Query, Reply},
};

const STALL: Duration = Duration::from_secs(30);

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct About {
    /// The file's name, for the record.
    name: String,
    /// Say how the file is understood, and store nothing.
    dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct ImportList {
    /// Newest first.
    imports: Vec<ImportRecord>,
}

#[derive(Serialize, ToSchema)]
pub struct Undone {
    retracted: u64,
}

fn parameters(query: &str) -> app::Result<(About, Options)> {
    let (own, others): (Vec<_>, Vec<_>) = query
        .split('&')
        .partition(|pair| pair.starts_with("name=") || pair.starts_with("dry_run="));
    // A `+` that was not escaped would arrive as a space.
    let others = others.join("&").replace("tz=+", "tz=%2B");
    let wrong = |cause| Error::Invalid(format!("the parameters: {cause}"));
    let about: About = serde_html_form::from_str(&own.join("&")).map_err(wrong)?;
    if about.name.len() > 256 || about.name.contains(char::is_control) {
        return Err(Error::Invalid("`name` is plain text of 256 bytes at most".into()));
    }
    Ok((about, serde_html_form::from_str(&others).map_err(wrong)?))
}

/// Onto disk, since it is read more than once, and may be large.
async fn receive(
    stream: &mut BodyDataStream,
    promised: usize,
    limit: usize,
) -> app::Result<TempPath> {
    let no_room = |error| {
        Error::Unavailable(format!(
            "cannot keep the file in the server's temporary folder: {error}"
        ))
    };
    let broken = |cause: &str| Error::Invalid(format!("the file was cut short: {cause}"));
    let (mut file, mut size) = (NamedTempFile::new().map_err(no_room)?, 0);
    while size.max(promised) <= limit {
        let Some(part) = timeout(STALL, stream.next()).await.map_err(|_| broken("it stalled"))?
        else {
            return Ok(file.into_temp_path());
        };
        let part = part.map_err(|error| broken(&error.to_string()))?;
        size += part.len();
        block_in_place(|| file.write_all(&part)).map_err(no_room)?;
    }
    Err(Error::TooLarge(format!(
        "the file is larger than the limit of {limit} bytes; split it, or raise limits.import_bytes"
    )))
}

/// Loads the body, which is a table of readings or of stations: text or xlsx.
#[utoipa::path(post, path = "/api/v1/imports", tag = "files", params(About, Options),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, body = ImportReport), (status = "default", body = Problem)))]
pub async fn import(Call(app, caller): Call, request: Request) -> Reply<ImportReport> {
    let query = request.uri().query().unwrap_or_default().to_owned();
    Ok(Json(match receive_file(&app, &caller, &query, request).await? {
        (true, import) => app.try_import(&caller, import).await?,
        (false, import) => app.import(&caller, import).await?,
    }))
}

/// Whether `query` asks for a dry run, and the request's body with how to read it.
pub async fn receive_file(
    app: &App,
    caller: &Caller,
    query: &str,
    request: Request,
) -> app::Result<(bool, Import)> {
    let (head, body) = request.into_parts();
    let mut stream = body.into_data_stream();
    let promised =
        head.headers.get(header::CONTENT_LENGTH).and_then(|own| own.to_str().ok()?.parse().ok());
    let received = async {
        let (seat, (about, options)) = (app.import_seat(caller)?, parameters(query)?);
        let path =
            receive(&mut stream, promised.unwrap_or(0), app.settings().limits.import_bytes).await?;
        if files::is_parquet(&path) {
            return Err(Error::Invalid("send Parquet with `airshed import`, or as CSV".into()));
        }
        // The seat is free once the import, which may outlast this request, lets go of it.
        let progress = Box::new(move |_| _ = &seat);
        Ok::<_, Error>((
            about.dry_run,
            Import { name: about.name, path: Arc::new(path), options, progress },
        ))
    };
    received.await.inspect_err(|_| body::discard(stream))
}

/// The imports, with the progress of those that are running.
#[utoipa::path(get, path = "/api/v1/imports", tag = "files", params(Older),
    responses((status = 200, body = ImportList), (status = "default", body = Problem)))]
pub async fn imports(Call(app, caller): Call, Query(page): Query<Older>) -> Reply<ImportList> {
    Ok(Json(ImportList { imports: app.imports(&caller, page.before).await? }))
}

/// Retracts every reading that an import stored.
#[utoipa::path(delete, path = "/api/v1/imports/{id}", tag = "files", params(("id" = u32, Path)),
    responses((status = 200, body = Undone), (status = "default", body = Problem)))]
pub async fn undo_import(Call(app, caller): Call, Path(id): Path<u32>) -> Reply<Undone> {
    Ok(Json(Undone { retracted: app.undo_import(&caller, id).await? }))
}
