//! One's own looks, phones and password.

use maud::{Markup, html};

use super::access::password_hint;
use crate::{
    alarming::SEVERITIES,
    parts::layout::{Page, PageResult, language_switch},
    view::{View, api},
};

fn phones(v: &View) -> PageResult {
    let phones = v.app.phones(&v.caller)?;
    let rows = phones.iter().map(|own| html! {
        tr {
            td.lead { (own.service) " " span.muted { (own.id) } }
            td.when { (own.min_severity.map_or(v.t("All").into(), |own| v.word(own))) }
            td { div.tools {
                (v.form("POST", api(&[&"me", &"phones", &own.id, &"test"])).done("Sent.", "").button("Send a test"))
                (v.form("DELETE", api(&[&"me", &"phones", &own.id])).button("Remove"))
            } }
        }
    });
    let fields = html! {
        (v.field("Least severity", "min_severity").variants(&SEVERITIES, ()).hint("All"))
        button data-subscribe=(v.t("This browser cannot take messages, or has not allowed them. They need HTTPS, and on an iPhone the app on the home screen.")) {
            (v.t("Send alarms to this device"))
        }
    };
    let form =
        v.form("POST", "/api/v1/me/phones").with(serde_json::json!({"language": v.language}));
    Ok(html! {
        h2.strong { (v.t("Alarms on your phone")) }
        section.card.stack { p { (v.t("To install the app, choose “Add to home screen” in the browser's menu.")) } (form.around("fields", fields)) }
        @if !phones.is_empty() { div.stacked { (v.table(&["Device", "Least severity", "Action"], rows, "")) } }
    })
}

fn looks(v: &View) -> Markup {
    html! {
        section.card.tools {
            @for (theme, name) in [("", "As the system"), ("light", "Light"), ("dark", "Dark")] {
                button.quiet type="button" data-cookie={ "airshed_theme=" (theme) } aria-pressed=(v.theme.as_deref().unwrap_or_default() == theme) { (v.t(name)) }
            }
            (language_switch(v))
        }
    }
}

pub async fn page(v: View) -> PageResult {
    let hint = password_hint(&v);
    let password = html! {
        (v.field("Old password", "old").kind("password").required()) (v.field("New password", "new").kind("password").hint(&hint).required())
    };
    let content = html! {
        h2.strong { (v.t("Appearance")) } (looks(&v))
        (phones(&v)?)
        h2.strong { (v.t("Password")) }
        section.card { (v.form("POST", "/api/v1/me/password").then("/sign-in").fields(password, "Change it, and sign out everywhere")) }
    };
    let tools =
        html! { form method="post" action="/sign-out" { button.quiet { (v.t("Sign out")) } } };
    Ok(Page::new(&v, &v.caller.name)
        .about(&(v.word(v.caller.role) + " ·"))
        .tools(tools)
        .render(content)
        .await)
}
