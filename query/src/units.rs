use model::{Conversion, Quantity, Unit};
use storage::SeriesInfo;

use crate::{Selection, Series};

/// Brings the values of one series into the unit that it is shown in.
#[derive(Debug)]
pub struct Converter {
    quantity: Quantity,
    to: Unit,
    reference_temperature: f64,
    last: (Unit, Conversion),
}

impl Converter {
    pub fn new(selection: &Selection, info: &SeriesInfo) -> (Series, Self) {
        let (station, quantity) = (info.station.clone(), info.quantity.clone());
        let asked = selection.unit.filter(|&unit| info.unit.converts_to(unit, &quantity));
        let unit = asked.unwrap_or(info.unit);
        let converter = Self {
            quantity: quantity.clone(),
            to: unit,
            reference_temperature: selection.reference_temperature,
            last: (unit, Conversion::NONE),
        };
        (Series { station, quantity, unit }, converter)
    }

    #[inline]
    pub fn apply(&mut self, value: f64, unit: Unit) -> f64 {
        if unit == self.to { value } else { self.convert(value, unit) }
    }

    fn convert(&mut self, value: f64, unit: Unit) -> f64 {
        if unit != self.last.0 {
            // Storage admits only units that convert; anything else must not pass for a number.
            let conversion = unit.conversion(self.to, &self.quantity, self.reference_temperature);
            let Some(conversion) = conversion else { return f64::NAN };
            self.last = (unit, conversion);
        }
        if value.is_nan() { value } else { self.last.1.apply(value) }
    }
}
