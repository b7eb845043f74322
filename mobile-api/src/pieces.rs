//! Streams an answer of any size by fetching it piece after piece, as fast as the client reads.

use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use query::{Bookmark, Page};

use crate::ApiError;

/// A writer whose output can be sent before it is complete.
pub trait Pieces: Send + 'static {
    const CONTENT_TYPE: &str;

    /// What has been written since the last call.
    fn take(&mut self, is_last: bool) -> Vec<u8>;
}

pub fn respond<P: Pieces>(body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, P::CONTENT_TYPE)], body.into()).into_response()
}

/// The first piece is fetched before the reply starts, so that its errors get a status. A later
/// error breaks the connection: a part is never passed off as the whole.
pub async fn stream<P: Pieces, F>(
    writer: P,
    first: Page,
    fetch: impl Fn(Page, P) -> F + Send + 'static,
) -> Result<Response, ApiError>
where
    F: Future<Output = app::Result<(P, Option<Bookmark>)>> + Send,
{
    let rows = first.rows;
    let (mut writer, next) = fetch(first, writer).await?;
    let first = writer.take(next.is_none());
    if next.is_none() {
        return Ok(respond::<P>(first));
    }
    let rest =
        stream::try_unfold((fetch, writer, next), move |(fetch, writer, start)| async move {
            if start.is_none() {
                return Ok(None);
            }
            let piece = fetch(Page { start, rows }, writer).await;
            let (mut writer, next) =
                piece.inspect_err(|error| tracing::error!("a reply broke off: {error}"))?;
            Ok::<_, app::Error>(Some((writer.take(next.is_none()), (fetch, writer, next))))
        });
    Ok(respond::<P>(Body::from_stream(stream::iter([Ok::<_, app::Error>(first)]).chain(rest))))
}
