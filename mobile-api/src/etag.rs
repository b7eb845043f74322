//! Spares a client the download of a reply that it already has.

use std::hash::BuildHasher;

use axum::{
    body::{Body, HttpBody, to_bytes},
    extract::Request,
    http::{HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};

/// Longer replies, and those that are streamed, have no tag.
const MOST_BYTES: u64 = 8 << 20;

/// The tag is a hash of the reply itself, so whatever changes that changes the tag.
pub async fn tag(request: Request, next: Next) -> Response {
    let (is_get, known) =
        (request.method() == Method::GET, request.headers().get(header::IF_NONE_MATCH).cloned());
    let response = next.run(request).await;
    let is_whole = response.body().size_hint().exact().is_some_and(|size| size <= MOST_BYTES);
    if !is_get || response.status() != StatusCode::OK || !is_whole {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let Ok(bytes) = to_bytes(body, usize::MAX).await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let tag = format!("\"{:016x}\"", foldhash::quality::FixedState::default().hash_one(&bytes));
    // A proxy that compresses makes a tag weak, and a client may list several.
    let is_known = known.is_some_and(|own| own.to_str().is_ok_and(|own| own.contains(&tag)));
    head.headers.insert(header::ETAG, tag.try_into().expect("it is plain text"));
    head.headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
    if is_known {
        head.status = StatusCode::NOT_MODIFIED;
        head.headers.remove(header::CONTENT_LENGTH);
    }
    Response::from_parts(head, if is_known { Body::empty() } else { bytes.into() })
}
