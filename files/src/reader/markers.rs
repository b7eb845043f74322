//! Settles each column's decimal mark, and the numbers that stand for "no value".

use model::Quantity;

use super::{layout::ValueColumn, numbers::USUAL_MARKERS};
use crate::{Options, source::Row};

/// A whole negative number that comes again and again, far below all the others.
fn outlier(column: &ValueColumn, rows: &[Row]) -> Option<(f64, usize)> {
    let cells =
        rows.iter().map(|row| row.cell(column.at)).filter(|cell| cell.starts_with(['-', '−']));
    let numbers =
        Vec::from_iter(cells.filter_map(|cell| Some(column.numbers.read(cell).ok()??.number)));
    let lowest = numbers.iter().copied().fold(0.0, f64::min);
    let is_alone = numbers.iter().all(|&number| number == lowest || number > lowest / 3.0);
    let is_round = lowest.fract() == 0.0 && lowest <= -9.0 || lowest == -99.9 || lowest == -99.99;
    (is_alone && is_round)
        .then(|| (lowest, numbers.iter().filter(|&&number| number == lowest).count()))
}

fn could_be_real(column: &ValueColumn, number: f64) -> bool {
    let quantity = column.meaning.as_ref().map(|own| &own.quantity);
    let is_concentration = column
        .meaning
        .as_ref()
        .and_then(|own| own.unit)
        .is_some_and(|unit| unit.is_concentration());
    // Only nines and round hundreds are used as markers.
    let looks_chosen =
        number % 100.0 == 0.0 || number.to_string().chars().all(|digit| "-9.".contains(digit));
    match quantity {
        Some(own) if *own == Quantity::TEMPERATURE => number > -99.0,
        Some(own) => !looks_chosen || own.code().is_none() && !is_concentration,
        None => !looks_chosen || number > -99.0,
    }
}

pub fn settle(
    columns: &mut [ValueColumn],
    rows: &[Row],
    options: &Options,
    is_export: bool,
    notes: &mut Vec<String>,
) {
    let proven = Vec::from_iter(columns.iter().filter_map(|own| own.numbers.mark));
    let of_file = proven.first().copied().filter(|first| proven.iter().all(|mark| mark == first));
    let given = options.missing.iter().filter_map(|marker| marker.replace(',', ".").parse().ok());
    let finds_its_own = options.missing.is_empty() && !is_export;
    for own in columns.iter_mut() {
        own.numbers.mark = options.decimal.or(own.numbers.mark).or(of_file);
        own.numbers.marker_words = options.missing.clone();
        own.numbers.markers = given.clone().collect();
        own.numbers.takes_compass_points = own.meaning.as_ref().is_none_or(|own| {
            own.quantity == Quantity::WIND_DIRECTION || own.quantity.code().is_none()
        });
    }
    if !finds_its_own {
        return;
    }
    let outliers = Vec::from_iter(columns.iter().map(|own| outlier(own, rows)));
    let mut markers = Vec::new();
    for (own, found) in columns.iter().zip(&outliers) {
        let is_marker = |(number, count): &(f64, usize)| {
            USUAL_MARKERS.contains(number)
                || !could_be_real(own, *number) && (*count > 1 || *number <= -99.0)
        };
        markers.extend(
            found.filter(is_marker).map(|found| found.0).filter(|number| !markers.contains(number)),
        );
    }
    for (own, found) in columns.iter_mut().zip(outliers) {
        // Where other values come near it, it may be one of them.
        let is_clear = |marker: &f64| {
            *marker <= -99.0 && found.is_some_and(|found| found.0 == *marker)
                || !could_be_real(own, *marker)
        };
        own.numbers.markers =
            markers.iter().copied().filter(is_clear).chain(USUAL_MARKERS).collect();
    }
    notes.extend(
        markers.iter().map(|marker| {
            format!("{marker} is read as no value. If it is one, give --missing none.")
        }),
    );
}
