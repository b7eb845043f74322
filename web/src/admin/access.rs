//! People, tokens and the audit log.

use app::{MIN_PASSWORD_CHARS, Role};
use maud::{Markup, html};

use crate::{
    parts::{
        form::Field,
        layout::{Page, PageResult},
        text::name_of,
    },
    view::{View, api},
};

/// Of an audit entry. A longer one is folded.
const LONGEST_DETAIL: usize = 400;

const ROLES: [(Role, &str); 7] = [
    (Role::Gateway, "Gateway: writes, and creates stations"),
    (Role::Writer, "Writer: writes to existing stations"),
    (Role::Viewer, "Viewer: reads"),
    (Role::Operator, "Operator: answers alarms"),
    (Role::Technician, "Technician: looks after equipment"),
    (Role::Officer, "Officer: validates, and sets limits"),
    (Role::Administrator, "Administrator: does everything"),
];

fn role<'a>(v: &'a View, roles: &[(Role, &'static str)]) -> Field<'a> {
    v.field("Role", "role").select(roles.iter().map(|own| (own.0, v.t(own.1)))).required()
}

pub fn password_hint(v: &View) -> String {
    v.f("{} characters or more", &[&MIN_PASSWORD_CHARS])
}

pub async fn people(v: View) -> PageResult {
    let (people, roles, hint) = (v.app.people(&v.caller).await?, &ROLES[2..], password_hint(&v));
    let rows = people.iter().map(|own| {
        let itself = api(&[&"people", &own.name]);
        let fields = html! { (role(&v, roles).value(own.role)) (v.field("New password", "password").kind("password").hint("Optional")) };
        html! {
            tr {
                td.lead { (own.name) } td.when { (v.word(own.role)) }
                td { (v.drawer("Change…", v.form("PATCH", &itself).done("Saved. They must sign in again.", "").fields(fields, "Save"))) }
                td { (v.form("DELETE", &itself).asking("Remove this person?").button("Remove")) }
            }
        }
    });
    let fields = html! { (v.field("Name", "name").required()) (role(&v, roles)) (v.field("Password", "password").kind("password").hint(&hint).required()) };
    let content = html! {
        section.card { (v.form("POST", "/api/v1/people").fields(fields, "Add the person")) }
        div.stacked { (v.table(&["Name", "Role", "Change", "Action"], rows, "Nobody has an account yet.")) }
    };
    Ok(Page::new(&v, v.t("People")).about(v.t("Who may sign in.")).render(content).await)
}

fn scope(v: &View, scope: &app::Scope) -> Markup {
    let actions = scope.actions.iter().flatten().map(|own| v.word(own));
    let parts =
        Vec::from_iter(actions.chain(scope.stations.iter().flatten().map(ToString::to_string)));
    html! { @if parts.is_empty() { span.muted { (v.t("Whole site")) } } @else { (parts.join(", ")) } }
}

pub async fn tokens(v: View) -> PageResult {
    let tokens = v.app.tokens(&v.caller)?;
    let rows = tokens.iter().map(|token| html! {
        tr {
            td.lead { (token.name) } td.when { (v.word(token.role)) } td { (scope(&v, &token.scope)) } td.when { (v.time(token.created)) }
            td { (v.form("DELETE", api(&[&"tokens", &token.name])).asking("Revoke this token?").button("Revoke")) }
        }
    });
    let actions = Role::Administrator.permissions().iter().map(|own| (name_of(own), v.word(own)));
    let narrowing = html! { div.fields {
        (v.field("Only these actions", "actions").ticks(actions, [""; 0])) (v.field("Only these stations", "stations").stations([""; 0]))
    } };
    let fields = html! {
        (v.field("Name", "name").required()) (role(&v, &ROLES)) button { (v.t("Create token")) }
        div.wide { (v.drawer("Narrow it…", narrowing)) }
    };
    let form = v
        .form("POST", "/api/v1/tokens")
        .secret("{token}")
        .done("Copy this token now: it is shown only once.", "");
    let content = html! {
        (form.around("card fields", fields)) (v.station_suggestions())
        div.stacked { (v.table(&["Name", "Role", "Kept to", "Created", "Action"], rows, "There are no tokens yet.")) }
    };
    let about = v.t("What scripts sign in with. A gateway gets its own when it enrols.");
    Ok(Page::new(&v, v.t("Tokens")).about(about).render(content).await)
}

pub async fn audit(v: View) -> PageResult {
    let entries = v.app.audit_log(&v.caller, v.one("before")?).await?;
    let rows = entries.iter().map(|own| html! {
        tr { td.when { (v.time(own.time)) } td.when { (own.actor) } td.when { (v.language.composed(&own.action)) } td.long.muted { @if own.detail.len() > LONGEST_DETAIL { (v.drawer("Details", html! { (own.detail) })) } @else { (own.detail) } } }
    });
    let content = html! {
        div.stacked { (v.table(&["When", "Who", "What", "Details"], rows, "Nothing yet.")) }
        (v.older(entries.len(), app::LIST_PAGE as usize, entries.last().map(|own| own.id)))
    };
    Ok(Page::new(&v, v.t("Audit log")).about(v.t("Who changed what.")).render(content).await)
}
