//! An import's report, for people.

use app::ImportReport;
use files::{Lines, Understanding};

use crate::commands::table;

const SHOWN_LINES: usize = 20;

fn lines(title: &str, Lines { count, listed }: &Lines) -> String {
    let shown = listed
        .iter()
        .take(SHOWN_LINES)
        .map(|own| format!("    line {}: {}\n", own.line, own.cause));
    let more = count.saturating_sub(SHOWN_LINES as u64);
    let more = if more > 0 { format!("    and {more} more\n") } else { String::new() };
    if *count == 0 {
        String::new()
    } else {
        format!("  {title}:\n{}{more}", String::from_iter(shown))
    }
}

/// How the file was understood.
pub fn of_file(Understanding { columns, notes, skipped, .. }: &Understanding) -> String {
    // A day's 24 hours would say the same 24 times.
    let alike = columns.chunk_by(|a, b| a.read_as == b.read_as).flat_map(|run| match run {
        [first, .., last] if run.len() >= 24 => {
            vec![(format!("{} to {}", first.name, last.name), &first.read_as)]
        }
        _ => run.iter().map(|own| (own.name.clone(), &own.read_as)).collect(),
    });
    let shown = |name: String| {
        if name.is_empty() { "(no name)".into() } else { name.replace(char::is_control, " ") }
    };
    let rows = Vec::from_iter(
        alike.map(|(name, read_as)| vec![String::new(), shown(name), read_as.clone()]),
    );
    let notes = String::from_iter(notes.iter().map(|note| format!("  {note}\n")));
    format!("{}{notes}{}", table(&rows), lines("Skipped", skipped))
}

pub fn of(report: &ImportReport, is_dry_run: bool) -> String {
    let ImportReport { id, file, stored, repeated, conflicts, refused, stations, .. } = report;
    let (readings, skipped, missing) = (file.readings, file.skipped.count, file.missing);
    let obstacles = String::from_iter(
        file.obstacles.iter().map(|own| format!("  An import would stop, since {own}.\n")),
    );
    let end = match (stations, id) {
        (Some((count, _)), _) if is_dry_run => format!("{count} stations, {skipped} rows skipped."),
        (Some((count, changed)), _) => format!(
            "{count} stations, of which {changed} are new or changed; {skipped} rows skipped."
        ),
        (None, None) => {
            format!("{readings} readings, {skipped} skipped, and {missing} cells with no value.")
        }
        (None, Some(id)) => format!(
            "{stored} stored, {repeated} repeated, {} in conflict, {} refused, {skipped} skipped.{}",
            conflicts.count,
            refused.count,
            if *stored > 0 {
                format!(
                    " To take it back, with the same --server or --data: airshed import --undo {id}"
                )
            } else {
                String::new()
            }
        ),
    };
    format!(
        "{}{}{}{obstacles}  {end}\n",
        of_file(file),
        lines("In conflict", conflicts),
        lines("Refused", refused)
    )
}
