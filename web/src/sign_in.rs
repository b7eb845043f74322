//! Signing in and out, and creating the first administrator.

use app::{App, Caller, Error, MIN_PASSWORD_CHARS, SESSION_DAYS};
use axum::{
    Extension, Form,
    extract::{Query, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use mobile_api::{SESSION_COOKIE, refuse_cross_site, status_of};
use serde::Deserialize;

use crate::layout::{PageResult, lone_card, text_of};

/// Added to the router when the server itself speaks TLS.
#[derive(Debug, Clone, Copy)]
pub struct Https;

/// Added to the router of a demo, whose link carries a session's secret.
#[derive(Debug, Clone, Copy)]
pub struct DemoLink;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    name: String,
    password: String,
    /// The page to go on to.
    next: String,
    /// From a set-up link, or a demo's sign-in link.
    code: String,
}

fn with_session(
    secret: &str,
    next: &str,
    https: Option<Extension<Https>>,
    headers: &HeaderMap,
) -> Response {
    let is_own_page = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|b| b.is_ascii_graphic() && b != b'\\');
    let is_encrypted =
        https.is_some() || headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let seconds = if secret.is_empty() { 0 } else { SESSION_DAYS * 86_400 };
    let secure = if is_encrypted { "; Secure" } else { "" };
    let cookie = format!(
        "{SESSION_COOKIE}={secret}; Path=/; HttpOnly; SameSite=Lax; Max-Age={seconds}{secure}"
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to(if is_own_page { next } else { "/" }))
        .into_response()
}

fn sign_in_card(app: &App, fields: &Fields, error: Option<&Error>) -> Markup {
    lone_card(
        "Sign in",
        html! {
            @if app.awaits_setup() {
                p { "This site has no administrator yet. Open the set-up link that the server printed when it started." }
            } @else {
                @if let Some(error) = error { p.error role="alert" { (text_of(error)) } }
                form method="post" action="/sign-in" {
                    input type="hidden" name="next" value=(fields.next);
                    label { "Name" input name="name" value=(fields.name) autocomplete="username" required autofocus; }
                    label { "Password" input name="password" type="password" autocomplete="current-password" required; }
                    button { "Sign in" }
                }
            }
        },
    )
}

pub fn required(app: &App, request: &Request) -> Response {
    let next = if request.method().is_safe() { request.uri().path_and_query() } else { None };
    let fields =
        Fields { next: next.map(ToString::to_string).unwrap_or_default(), ..Fields::default() };
    (StatusCode::UNAUTHORIZED, sign_in_card(app, &fields, None)).into_response()
}

pub async fn form(
    State(app): State<App>,
    demo: Option<Extension<DemoLink>>,
    https: Option<Extension<Https>>,
    headers: HeaderMap,
    Query(fields): Query<Fields>,
) -> Response {
    match demo.is_some() && app.authenticate(&fields.code).is_ok() {
        true => with_session(&fields.code, "/", https, &headers),
        false if demo.is_some() => lone_card(
            "Sign in",
            html! { p { "Open the link that the demo printed when it started." } },
        )
        .into_response(),
        false => sign_in_card(&app, &fields, None).into_response(),
    }
}

pub async fn submit(
    State(app): State<App>,
    https: Option<Extension<Https>>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> PageResult<Response> {
    refuse_cross_site(&headers)?;
    Ok(match app.sign_in(&fields.name, fields.password.clone()).await {
        Ok(secret) => with_session(&secret, &fields.next, https, &headers),
        Err(error) => {
            (status_of(&error), sign_in_card(&app, &fields, Some(&error))).into_response()
        }
    })
}

pub async fn sign_out(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    https: Option<Extension<Https>>,
    headers: HeaderMap,
) -> PageResult<Response> {
    app.sign_out(&caller).await?;
    Ok(with_session("", "/sign-in", https, &headers))
}

fn setup_card(fields: &Fields, error: Option<&Error>) -> Markup {
    lone_card(
        "Create the first administrator",
        html! {
            @if let Some(error) = error { p.error role="alert" { (text_of(error)) } }
            form method="post" action="/setup" {
                input type="hidden" name="code" value=(fields.code);
                label { "Name" input name="name" value=(fields.name) autocomplete="username" required autofocus; }
                label {
                    "Password, of " (MIN_PASSWORD_CHARS) " characters or more"
                    input name="password" type="password" autocomplete="new-password" minlength=(MIN_PASSWORD_CHARS) required;
                }
                button { "Create and sign in" }
            }
        },
    )
}

pub async fn setup_form(State(app): State<App>, Query(fields): Query<Fields>) -> PageResult {
    app.check_setup_code(&fields.code)?;
    Ok(setup_card(&fields, None))
}

pub async fn setup(
    State(app): State<App>,
    https: Option<Extension<Https>>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> PageResult<Response> {
    refuse_cross_site(&headers)?;
    Ok(match app.set_up(&fields.code, &fields.name, fields.password.clone()).await {
        Ok(secret) => with_session(&secret, "/", https, &headers),
        Err(error) => (status_of(&error), setup_card(&fields, Some(&error))).into_response(),
    })
}
