//! A name as a list of words, so that `Wind speed`, `windSpeed` and `WIND_SPEED` are alike.

use std::borrow::Cow;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Words(pub Vec<String>);

/// The most words that one of our terms is written in.
const LONGEST_TERM: usize = 4;

fn is_chinese(letter: char) -> bool {
    ('\u{3400}'..='\u{9fff}').contains(&letter)
}

impl Words {
    pub fn of(name: &str) -> Self {
        let (mut words, mut last) = (Vec::<String>::new(), ' ');
        for letter in narrow(name).chars().take(300) {
            let letter = match letter {
                '₀'..='₉' => char::from_digit(letter as u32 - '₀' as u32, 10).unwrap_or(letter),
                'ₓ' => 'x',
                _ => letter,
            };
            let is_part = |letter: char| letter.is_alphanumeric() || "%°℃℉".contains(letter);
            let starts_word = !is_part(last)
                || (last.is_lowercase() && letter.is_uppercase())
                || is_chinese(last) != is_chinese(letter)
                || "%°℃℉".contains(letter);
            match words.last_mut() {
                _ if !is_part(letter) => {}
                Some(word) if !starts_word => word.extend(letter.to_lowercase()),
                _ => words.push(letter.to_lowercase().collect()),
            }
            last = letter;
        }
        Self(words)
    }

    pub fn joined(&self) -> String {
        self.0.concat()
    }

    /// Each run of neighbouring words with its text, longest first.
    pub fn runs(&self) -> impl Iterator<Item = (std::ops::Range<usize>, String)> {
        let starts = move |length| {
            (0..(self.0.len() + 1).saturating_sub(length)).map(move |at| at..at + length)
        };
        (1..=LONGEST_TERM).rev().flat_map(starts).map(|run| (run.clone(), self.0[run].concat()))
    }

    /// Whether the whole name is one of these terms, which have spaces between them.
    pub fn is(&self, terms: &str) -> bool {
        self.rank_in(terms).is_some()
    }

    pub fn rank_in(&self, terms: &str) -> Option<usize> {
        let joined = self.joined();
        terms.split(' ').position(|term| term == joined)
    }

    /// Whether one of the terms is in the name. Chinese has no spaces, so there any part counts.
    pub fn has(&self, terms: &str) -> bool {
        let is_in = |run: &str, term: &str| {
            run == term || (term.starts_with(is_chinese) && run.contains(term))
        };
        let runs = Vec::from_iter(self.runs().map(|own| own.1));
        terms.split(' ').any(|term| runs.iter().any(|run| is_in(run, term)))
    }

    pub fn without(&self, terms: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter(|word| !terms.split(' ').any(|term| term == *word))
                .cloned()
                .collect(),
        )
    }
}

/// Names match whatever their case, spacing and punctuation, unless one matches exactly.
pub fn position(names: &[String], wanted: &str) -> Option<usize> {
    let plain = Words::of(wanted).joined().to_uppercase();
    let is_alike = |name: &String| Words::of(name).joined().to_uppercase() == plain;
    names.iter().position(|name| name == wanted).or_else(|| names.iter().position(is_alike))
}

/// Takes off the `'` that keeps a spreadsheet from running text as a formula.
#[inline]
pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(crate::csv_out::GUARDED)).unwrap_or(cell)
}

/// Spells what a Chinese keyboard types in full width, such as `１２：３０`, in ASCII.
pub fn narrow(text: &str) -> Cow<'_, str> {
    let plain = |letter: char| match letter {
        '！'..='～' => char::from_u32(letter as u32 - 0xfee0).unwrap_or(letter),
        '\u{3000}' | '\u{a0}' | '\u{202f}' => ' ',
        _ => letter,
    };
    if text.is_ascii() { text.into() } else { String::from_iter(text.chars().map(plain)).into() }
}
