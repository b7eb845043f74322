//! Tables, tabs, badges and tiles.

use maud::{Markup, Render, html};

use crate::view::View;

/// Of a list that is paged by `skip`.
pub const PAGE_ROWS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Quiet,
    Warning,
    Bad,
}

/// Its text says all that its colour says.
pub fn badge(tone: Tone, text: impl Render) -> Markup {
    let class = match tone {
        Tone::Plain => "plain",
        Tone::Quiet => "quiet",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
    };
    html! { span.badge.(class) { (text) } }
}

pub fn tile(name: &str, figure: impl Render, remark: impl Render) -> Markup {
    html! { div.card.value { h2 { (name) } p.figure { (figure) } p.remark { (remark) } } }
}

impl View {
    /// Each of the `rows` is a `tr`. One with a form needs an id, so that it stays put as others come.
    /// A heading that starts with `#` is for numbers.
    pub fn table(
        &self,
        headings: &[&str],
        rows: impl Iterator<Item = Markup>,
        empty: &str,
    ) -> Markup {
        let rows = Vec::from_iter(rows);
        html! {
            @if rows.is_empty() { p.card.empty { (self.t(empty)) } } @else {
                div.card.list tabindex="0" {
                    table {
                        thead { tr { @for heading in headings {
                            th.number[heading.starts_with('#')] { (self.t(heading.trim_start_matches('#'))) }
                        } } }
                        tbody { @for row in &rows { (row) } }
                    }
                }
            }
        }
    }

    /// For a list that goes on `before` its last entry, if it has a full page.
    pub fn older(&self, count: usize, full: usize, last: Option<i64>) -> Markup {
        html! {
            @if let Some(id) = last.filter(|_| count >= full) {
                p { a.button href=(self.with(&[("before", &id.to_string())])) { (self.t("Older")) } }
            }
        }
    }

    /// The part of `all` that the address asks for, and the links to the rest.
    pub fn paged<'a, T>(&self, all: &'a [T]) -> (&'a [T], Markup) {
        let start = self.text("skip").parse().unwrap_or(0).min(all.len());
        let end = (start + PAGE_ROWS).min(all.len());
        let link = |skip: usize, name| html! { a.button href=(self.with(&[("skip", &skip.to_string())])) { (self.t(name)) } };
        let links = html! {
            @if all.len() > PAGE_ROWS {
                div.tools {
                    @if start > 0 { (link(start.saturating_sub(PAGE_ROWS), "Previous")) }
                    span.muted { (self.f("{} to {} of {}", &[&(start + 1), &end, &all.len()])) }
                    @if end < all.len() { (link(end, "Next")) }
                }
            }
        };
        (&all[start..end], links)
    }

    /// Links that each give one `parameter` another value. The choices are values with their names.
    pub fn tabs<N: Render>(
        &self,
        label: &str,
        parameter: &str,
        chosen: &str,
        choices: impl IntoIterator<Item = (String, N)>,
    ) -> Markup {
        html! {
            nav.tabs aria-label=(self.t(label)) {
                @for (value, name) in choices {
                    a href=(self.with(&[(parameter, &value), ("before", ""), ("skip", "")])) aria-current=[(value == chosen).then_some("true")] { (name) }
                }
            }
        }
    }

    /// For a part whose failure must leave the page's choices there to be mended.
    pub fn or_error(&self, part: super::layout::PageResult) -> Markup {
        part.unwrap_or_else(|error| html! { p.error role="alert" { (self.said(error.0)) } })
    }

    /// What is seldom needed, behind its name.
    pub fn drawer(&self, name: &str, content: Markup) -> Markup {
        html! { details.drawer { summary { (self.t(name)) } (content) } }
    }
}
