use app::{App, Caller, Error};
use axum::{
    extract::Request,
    http::{HeaderMap, header},
};
use axum_extra::extract::CookieJar;
use base64::{Engine, prelude::BASE64_STANDARD};

pub const SESSION_COOKIE: &str = "airshed_session";

/// Those that bring readings. They must go on at full speed, even with the catalog down.
const WRITE_PATHS: [&str; 3] = ["/write", "/api/v2/write", "/api/v1/uplink"];

/// The caller behind a request's token or session cookie. In a cluster, the request also gets to
/// see what other nodes have changed.
pub fn identify(app: &App, request: &Request) -> impl Future<Output = app::Result<Caller>> + use<> {
    let (app, secret, is_write) =
        (app.clone(), secret_of(request), WRITE_PATHS.contains(&request.uri().path()));
    async move {
        let secret = secret?;
        if let (true, Ok(caller)) = (is_write, app.authenticate(&secret)) {
            return Ok(caller);
        }
        let caught_up = app.catch_up().await;
        app.authenticate(&secret).or_else(|unknown| caught_up.and(Err(unknown)))
    }
}

fn secret_of(request: &Request) -> app::Result<String> {
    let headers = request.headers();
    if let Some(authorization) = headers.get(header::AUTHORIZATION) {
        return authorization.to_str().ok().and_then(token_in).ok_or(Error::Unauthenticated(
            "the Authorization header is not understood; send `Authorization: Bearer TOKEN`",
        ));
    }
    let cookies = CookieJar::from_headers(headers);
    let session = cookies.get(SESSION_COOKIE).ok_or(Error::Unauthenticated(
        "this route needs a token or a sign-in; send `Authorization: Bearer TOKEN`",
    ))?;
    if !request.method().is_safe() {
        refuse_cross_site(headers)?;
    }
    Ok(session.value().into())
}

/// InfluxDB 1 clients can only send a password, so that is taken as the token.
fn token_in(authorization: &str) -> Option<String> {
    let (scheme, rest) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" | "token" => Some(rest.trim().into()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(rest.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.into())
        }
        _ => None,
    }
}

/// A browser attaches our cookie to requests that other sites' pages make, and says so.
pub fn refuse_cross_site(headers: &HeaderMap) -> app::Result<()> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let own = match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text("host"),
        (None, None) => true,
    };
    own.then_some(())
        .ok_or_else(|| Error::Forbidden("another site's page may not send this request".into()))
}
