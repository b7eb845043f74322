//! Signing in and out, and creating the first administrator.

use app::{Error, MIN_PASSWORD_CHARS, SESSION_DAYS};
use axum::{
    Extension, Form,
    http::{HeaderMap, HeaderName, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use axum_extra::extract::CookieJar;
use maud::{Markup, html};
use mobile_api::{SESSION_COOKIE, refuse_cross_site, status_of};
use serde::Deserialize;

use crate::{
    parts::layout::{PageResult, lone_card},
    view::View,
};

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
    /// From a set-up link.
    code: String,
}

fn session_cookie(v: &View, secret: &str) -> [(HeaderName, String); 1] {
    let seconds = if secret.is_empty() { 0 } else { SESSION_DAYS * 86_400 };
    let secure = if v.origin.starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!(
        "{SESSION_COOKIE}={secret}; Path=/; HttpOnly; SameSite=Lax; Max-Age={seconds}{secure}"
    );
    [(header::SET_COOKIE, cookie)]
}

fn with_session(v: &View, secret: &str, next: &str) -> Response {
    let is_own_page = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|b| b.is_ascii_graphic() && b != b'\\');
    (session_cookie(v, secret), Redirect::to(if is_own_page { next } else { "/" })).into_response()
}

fn name_and_error(v: &View, fields: &Fields, error: Option<&Error>) -> Markup {
    html! {
        @if let Some(error) = error { p.error role="alert" { (v.said(error)) } }
        label.field { span { (v.t("Name")) } input name="name" value=(fields.name) autocomplete="username" autocapitalize="none" required autofocus; }
    }
}

fn sign_in_card(v: &View, fields: &Fields, error: Option<&Error>) -> Markup {
    let content = html! {
        @if v.app.awaits_setup() {
            p { (v.t("This site has no administrator yet. Open the set-up link that the server printed when it started.")) }
        } @else {
            form.stack method="post" action="/sign-in" {
                input type="hidden" name="next" value=(fields.next);
                (name_and_error(v, fields, error))
                label.field { span { (v.t("Password")) } input name="password" type="password" autocomplete="current-password" required; }
                button { (v.t("Sign in")) }
            }
        }
    };
    lone_card(v, v.t("Sign in"), content)
}

pub fn required(v: &View, is_page: bool) -> Response {
    let fields =
        Fields { next: if is_page { v.with(&[]) } else { String::new() }, ..Fields::default() };
    (StatusCode::UNAUTHORIZED, sign_in_card(v, &fields, None)).into_response()
}

pub async fn form(v: View, demo: Option<Extension<DemoLink>>) -> Response {
    if demo.is_some() && v.app.authenticate(v.text("code")).is_ok() {
        return with_session(&v, v.text("code"), "/");
    }
    if demo.is_some()
        && v.app
            .people(&app::Caller::internal("demo", app::Role::Administrator))
            .await
            .is_ok_and(|own| own.is_empty())
    {
        let content = html! { p { (v.t("Open the link that the demo printed when it started.")) } };
        return lone_card(&v, v.t("Sign in"), content).into_response();
    }
    sign_in_card(&v, &Fields { next: v.text("next").into(), ..Fields::default() }, None)
        .into_response()
}

pub async fn submit(
    v: View,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> PageResult<Response> {
    refuse_cross_site(&headers)?;
    Ok(match v.app.sign_in(&fields.name, fields.password.clone()).await {
        Ok(secret) => with_session(&v, &secret, &fields.next),
        Err(error) => (status_of(&error), sign_in_card(&v, &fields, Some(&error))).into_response(),
    })
}

/// A wall display asks for this every hour.
pub async fn stay(v: View, cookies: CookieJar) -> PageResult<Response> {
    v.app.renew_session(&v.caller).await?;
    let cookie = cookies.get(SESSION_COOKIE).map(|own| session_cookie(&v, own.value()));
    Ok((StatusCode::NO_CONTENT, cookie, ()).into_response())
}

pub async fn sign_out(v: View) -> PageResult<Response> {
    v.app.sign_out(&v.caller).await?;
    // The pages that were kept for offline use go too, and so does the push subscription.
    Ok(([("clear-site-data", "\"storage\"")], with_session(&v, "", "/sign-in")).into_response())
}

fn setup_card(v: &View, fields: &Fields, error: Option<&Error>) -> Markup {
    let content = html! {
        form.stack method="post" action="/setup" {
            input type="hidden" name="code" value=(fields.code);
            (name_and_error(v, fields, error))
            label.field {
                span { (v.f("Password, of {} characters or more", &[&MIN_PASSWORD_CHARS])) }
                input name="password" type="password" autocomplete="new-password" minlength=(MIN_PASSWORD_CHARS) required;
            }
            button { (v.t("Create and sign in")) }
        }
    };
    lone_card(v, v.t("Create the first administrator"), content)
}

pub async fn setup_form(v: View) -> PageResult {
    v.app.check_setup_code(v.text("code"))?;
    Ok(setup_card(&v, &Fields { code: v.text("code").into(), ..Fields::default() }, None))
}

pub async fn setup(
    v: View,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> PageResult<Response> {
    refuse_cross_site(&headers)?;
    Ok(match v.app.set_up(&fields.code, &fields.name, fields.password.clone()).await {
        Ok(secret) => with_session(&v, &secret, "/"),
        Err(error) => (status_of(&error), setup_card(&v, &fields, Some(&error))).into_response(),
    })
}
