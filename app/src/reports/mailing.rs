//! A report's tables as they leave the site: a workbook, and the text of a mail.

use files::out::{Sheet, Value, workbook_of};
use model::{Unit, decimal::amount};
use words::Language;

use super::{Report, Table};
use crate::{Error, Result};

impl Report {
    /// As it was issued, whatever has changed since.
    pub fn workbook(&self, language: Language) -> Result<Vec<u8>> {
        use Table::*;
        let tables = [
            About,
            Changes,
            Summary,
            Limits,
            Exceedances,
            Rules,
            Alarms,
            Corrections,
            Statistics,
            Compliance,
            Trends,
        ];
        let tables = tables.into_iter().filter(|&own| own != Changes || self.revision.number > 1);
        let sheets = Vec::from_iter(tables.map(|own| self.table(own, language)));
        workbook_of(&sheets, &self.record.terms.time_zone)
            .map_err(|error| Error::Internal(format!("cannot write the workbook: {error}")))
    }

    /// The first tables as lines of text.
    pub(super) fn summary(&self, language: Language) -> String {
        let shown = |value: &Value| match *value {
            Value::Text(ref text) => text.clone(),
            Value::Count(count) => count.to_string(),
            Value::Number(Some(number)) => amount(number, Unit::None),
            Value::Share(Some(share)) => format!("{:.1}%", (1000.0 * share).floor() / 10.0),
            _ => "–".into(),
        };
        let section = |table| {
            let Sheet { name, headings, rows } = self.table(table, language);
            let line = |row: &Vec<Value>| {
                let rest = Vec::from_iter(
                    headings
                        .iter()
                        .zip(row)
                        .skip(1)
                        .map(|(heading, value)| format!("{heading}: {}", shown(value))),
                );
                format!("{}\n    {}\n", shown(&row[0]), rest.join(", "))
            };
            format!(
                "{name}\n\n{}\n",
                if rows.is_empty() {
                    format!("{}\n", language.text("None"))
                } else {
                    rows.iter().map(line).collect()
                }
            )
        };
        String::from_iter([Table::Summary, Table::Limits, Table::Rules].map(section))
            + &language.format("Times are in {}.", &[&self.record.terms.time_zone])
    }
}
