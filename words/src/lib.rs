//! The code is written in English, and that text is the key to its translation. In a key, `{}`
//! stands for a value; a translation takes them in order, or by number as in `{1}`.

use std::{collections::HashMap, fmt::Display, sync::LazyLock};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    #[serde(rename = "zh")]
    Chinese,
}

/// The text of the pages.
static PHRASES: LazyLock<HashMap<String, String>> =
    LazyLock::new(|| toml::from_str(include_str!("../zh/phrases.toml")).expect("it is valid"));

/// What other crates say in whole sentences, for the API too. The most particular come first.
static SENTENCES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let all: HashMap<String, String> =
        toml::from_str(include_str!("../zh/sentences.toml")).expect("it is valid");
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|own| (std::cmp::Reverse(own.0.replace("{}", "").len()), own.0.clone()));
    all
});

/// Sentences lie within sentences no deeper than this.
const MOST_DEPTH: usize = 4;

/// `value` gets each place's number, and whether it is marked `*` as a sentence of its own.
fn fill(template: &str, value: impl Fn(usize, bool) -> String) -> String {
    let mut parts = template.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for (turn, part) in parts.enumerate() {
        let (place, rest) = part.split_once('}').unwrap_or(("", part));
        text += &value(place.trim_end_matches('*').parse().unwrap_or(turn), place.ends_with('*'));
        text += rest;
    }
    text
}

pub fn capitalised(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + rest
}

/// What stands for each `{}`, if `text` has the pattern.
fn values_in<'a>(pattern: &str, text: &'a str) -> Option<Vec<&'a str>> {
    let Some((start, pattern)) = pattern.split_once("{}") else {
        return (pattern == text).then(Vec::new);
    };
    let (between, end) =
        pattern.rsplit_once("{}").map_or((None, pattern), |own| (Some(own.0), own.1));
    let (mut rest, mut values) = (text.strip_prefix(start)?.strip_suffix(end)?, Vec::new());
    for part in between.into_iter().flat_map(|own| own.split("{}")) {
        let value;
        (value, rest) = rest.split_once(part)?;
        values.push(value);
    }
    values.push(rest);
    Some(values)
}

fn in_chinese(text: &str, depth: usize) -> String {
    let found = SENTENCES.iter().find_map(|own| Some((own, values_in(&own.0, text)?)));
    let Some(((pattern, template), values)) = found.filter(|_| depth < MOST_DEPTH) else {
        return text.into();
    };
    let chinese =
        fill(template, |at, is_sentence| match values.get(at).copied().unwrap_or_default() {
            value if is_sentence => in_chinese(value, depth + 1),
            value => value.into(),
        });
    // A pattern such as `{} at {}` fits many sentences by chance, and would only garble them.
    let is_loose = pattern.starts_with("{}") && pattern.ends_with("{}") && pattern.len() < 10;
    let is_known = |value: &&str| in_chinese(value, depth + 1) != *value;
    if is_loose && !values.iter().any(is_known) { text.into() } else { chinese }
}

impl Language {
    /// The first that it speaks of a list such as `zh-CN,zh;q=0.9,en;q=0.8`.
    pub fn first_of(list: &str) -> Option<Self> {
        list.split(',').find_map(|tag| match tag.trim().split(['-', ';']).next()? {
            "en" => Some(Self::English),
            "zh" => Some(Self::Chinese),
            _ => None,
        })
    }

    pub fn tag(self) -> &'static str {
        match self {
            Self::English => "en",
            Self::Chinese => "zh-Hans",
        }
    }

    pub fn knows(self, english: &str) -> bool {
        self == Self::English || PHRASES.contains_key(english)
    }

    pub fn text(self, english: &str) -> &str {
        match self {
            Self::English => english,
            Self::Chinese => PHRASES.get(english).map_or(english, String::as_str),
        }
    }

    /// For a name of the API, such as `gas_test`.
    pub fn word(self, name: &str) -> String {
        self.text(&capitalised(&name.trim_matches('"').replace('_', " "))).into()
    }

    pub fn format(self, english: &str, values: &[&dyn Display]) -> String {
        fill(self.text(english), |at, _| {
            values.get(at).map(ToString::to_string).unwrap_or_default()
        })
    }

    /// For text that has already been put together in English. What is not recognised stays so.
    pub fn composed(self, english: &str) -> String {
        match self {
            Self::English => english.into(),
            Self::Chinese => in_chinese(english, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Language::*, *};

    #[test]
    fn every_translation_has_the_values_of_its_key() {
        for (english, chinese) in PHRASES.iter().chain(SENTENCES.iter().map(|own| (&own.0, &own.1)))
        {
            let filled = fill(chinese, |at, _| format!("\0{at}\0"));
            let count = english.matches("{}").count();
            assert!((0..count).all(|at| filled.contains(&format!("\0{at}\0"))), "{english}");
            assert_eq!(filled.matches('\0').count(), 2 * count, "{english}");
        }
    }

    #[test]
    fn sentences_within_sentences_are_translated_and_names_are_not() {
        assert_eq!(
            Chinese.composed("silent for 3 h; its gateway, 2 days, is out of touch"),
            "已静默 3 小时；其网关 2 days 已失联"
        );
        assert_eq!(Chinese.composed("something {new} at: once"), "something {new} at: once");
        assert_eq!(English.format("{} of {}", &[&"{}", &2]), "{} of 2");
    }

    #[test]
    fn a_browser_gets_the_first_language_that_it_asks_for() {
        let chosen = ["fr,zh-CN;q=0.9,en;q=0.8", "en-GB,zh", "de"].map(Language::first_of);
        assert_eq!(chosen, [Some(Chinese), Some(English), None]);
    }
}
