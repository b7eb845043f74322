//! What a column's numbers show: its decimal mark, those that stand for "no value", and whether a
//! default unit fits.

use model::{Quantity, Unit, quoted};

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

/// Weather services fill gaps with nines that the weather cannot reach.
fn impossible_nines(column: &ValueColumn) -> &'static [f64] {
    const NINES: [f64; 6] = [99.0, 99.9, 999.0, 999.9, 9999.0, 9999.9];
    match column.meaning.as_ref().map(|own| (own.quantity.name(), own.unit)) {
        Some(("wind_speed", None | Some(Unit::MetresPerSecond))) => &NINES,
        Some(("wind_speed" | "wind_direction" | "humidity" | "temperature", _)) => &NINES[2..],
        Some(("pressure", None | Some(Unit::Hectopascals))) => &NINES[4..],
        _ => &[],
    }
}

fn numbers_in(column: &ValueColumn, rows: &[Row]) -> impl Iterator<Item = f64> {
    let values = rows.iter().filter_map(|row| column.numbers.read(row.cell(column.at)).ok()?);
    values.filter(|value| value.unit.is_none()).map(|value| value.number)
}

/// Says so if a column with no unit has values that suit another than the default.
pub fn doubtful_unit(columns: &[ValueColumn], rows: &[Row]) -> Option<String> {
    columns.iter().filter(|own| own.unit_at.is_none()).find_map(|own| {
        let quantity = &own.meaning.as_ref().filter(|own| own.unit.is_none())?.quantity;
        let mut numbers = Vec::from_iter(numbers_in(own, rows).take(1000));
        numbers.sort_by(f64::total_cmp);
        let (usual, name) = (*numbers.get(numbers.len() / 2)?, quoted(&own.name));
        let likely = match (quantity.name(), usual) {
            ("temperature", 60.0..130.0) => "degF",
            ("temperature", 230.0..330.0) => "K",
            ("pressure", 28.0..32.0) => return Some(format!("{name} seems to be in inches of mercury; add (inHg) to its name, or give --skip {name}")),
            ("pressure", 60.0..110.0) => "kPa",
            ("pressure", 60_000.0..110_000.0) => "Pa",
            _ => return None,
        };
        let default = quantity.default_unit();
        Some(format!("{name} states no unit, and {usual} is unlikely in {default}; give one, such as --unit {name}={likely}"))
    })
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
        own.numbers.below_limit = options.below_limit;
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
                || *number % 100.0 == 0.0 && *count > 2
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
        let nines = impossible_nines(own);
        if let Some(found) = numbers_in(own, rows)
            .take(if nines.is_empty() { 0 } else { usize::MAX })
            .find(|own| nines.contains(own))
        {
            notes.push(format!("In {}, {found} is read as no value.", quoted(&own.name)));
        }
        own.numbers.markers.extend(nines);
    }
    notes.extend(
        markers.iter().map(|marker| {
            format!("{marker} is read as no value. If it is one, give --missing none.")
        }),
    );
}
