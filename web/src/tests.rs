use std::{collections::BTreeSet, fs, path::Path};

use regex::Regex;
use words::Language;

fn sources(folder: &Path) -> Vec<String> {
    let read = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => sources(&path),
        path if path.ends_with("tests.rs") => Vec::new(),
        path => {
            vec![fs::read_to_string(path).unwrap().split("#[cfg(test)]").next().unwrap().into()]
        }
    };
    fs::read_dir(folder).unwrap().flat_map(read).collect()
}

/// Text for people starts with a capital, or has a value among its words.
#[test]
fn every_phrase_of_the_pages_is_translated() {
    let literal =
        Regex::new(r#"(format!\(\s*|expect\(|write!\(\s*\w+,\s*)?"((?:[^"\\]|\\[\s\S])*)""#)
            .unwrap();
    let phrase = Regex::new(r"^#?[A-Z]([a-z]| [a-zA-Z])|^[^{]*\{\}.*[a-z]|[a-z] \{\}").unwrap();
    let mut missing = BTreeSet::new();
    let folders = ["src", "../app/src/reports", "../app/src/studies"]
        .map(|own| Path::new(env!("CARGO_MANIFEST_DIR")).join(own));
    for source in folders.iter().flat_map(|own| sources(own)) {
        let code =
            String::from_iter(source.lines().filter(|own| !own.trim_start().starts_with("//")));
        let texts = literal
            .captures_iter(&code)
            .filter(|own| own.get(1).is_none())
            .map(|own| own[2].to_owned());
        missing.extend(texts.filter(|own| {
            phrase.is_match(own) && !Language::Chinese.knows(own.trim_start_matches('#'))
        }));
    }
    missing.retain(|own| !["Airshed", "English"].contains(&&**own));
    assert!(
        missing.is_empty(),
        "add these to words/zh/phrases.toml:\n{}",
        Vec::from_iter(missing).join("\n")
    );
}
