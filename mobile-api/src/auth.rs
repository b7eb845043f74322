use app::{App, Caller, Error};
use axum::{
    extract::Request,
    http::{HeaderMap, header},
};
use axum_extra::extract::CookieJar;
use base64::{Engine, prelude::BASE64_STANDARD};

pub const SESSION_COOKIE: &str = "airshed_session";

/// The caller behind a request's token or session cookie.
pub fn identify(app: &App, request: &Request) -> app::Result<Caller> {
    let headers = request.headers();
    if let Some(authorization) = headers.get(header::AUTHORIZATION) {
        let token =
            authorization.to_str().ok().and_then(token_in).ok_or(Error::Unauthenticated(
                "the Authorization header is not understood; send `Authorization: Bearer TOKEN`",
            ))?;
        return app.authenticate(&token);
    }
    let cookies = CookieJar::from_headers(headers);
    let session = cookies.get(SESSION_COOKIE).ok_or(Error::Unauthenticated(
        "this route needs a token or a sign-in; send `Authorization: Bearer TOKEN`",
    ))?;
    if !request.method().is_safe() {
        refuse_cross_site(headers)?;
    }
    app.authenticate(session.value())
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
