use foldhash::HashMap;

use crate::{Invalid, Point, Quantity, Reading, SourceId, StationId};

/// Many readings in arrival order, with each name held once.
#[derive(Debug, Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    stations: Vec<StationId>,
    station_numbers: HashMap<StationId, u32>,
    quantities: Vec<Quantity>,
    quantity_numbers: HashMap<Quantity, u32>,
}

#[derive(Debug, Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Entry {
    /// A position in [`Batch::stations`].
    pub station: u32,
    /// A position in [`Batch::quantities`].
    pub quantity: u32,
    /// Where it stood in the sender's input, for messages.
    pub line: u32,
    pub point: Point,
}

impl Batch {
    /// Keeps the memory.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.stations.clear();
        self.station_numbers.clear();
        self.quantities.clear();
        self.quantity_numbers.clear();
    }

    #[inline]
    pub fn stations(&self) -> &[StationId] {
        &self.stations
    }

    #[inline]
    pub fn quantities(&self) -> &[Quantity] {
        &self.quantities
    }

    #[inline]
    pub fn station_number(&mut self, id: &str) -> Result<u32, Invalid> {
        if let Some(&number) = self.station_numbers.get(id) {
            return Ok(number);
        }
        let (id, number) = (id.parse::<StationId>()?, self.stations.len() as u32);
        self.stations.push(id.clone());
        self.station_numbers.insert(id, number);
        Ok(number)
    }

    pub fn quantity_number(&mut self, quantity: &Quantity) -> u32 {
        *self.quantity_numbers.entry(quantity.clone()).or_insert_with(|| {
            self.quantities.push(quantity.clone());
            self.quantities.len() as u32 - 1
        })
    }

    pub fn push(&mut self, station: &StationId, quantity: &Quantity, point: Point, line: u32) {
        let station = self.station_number(station.as_str()).expect("a station id is valid");
        let quantity = self.quantity_number(quantity);
        self.entries.push(Entry { station, quantity, line, point });
    }

    /// Numbers the readings from 1 in place of lines.
    pub fn of(readings: &[Reading], source: impl Fn(&Reading) -> SourceId) -> Self {
        let mut batch = Self::default();
        for (reading, line) in readings.iter().zip(1..) {
            batch.push(&reading.station, &reading.quantity, reading.point(source(reading)), line);
        }
        batch
    }

    #[inline]
    pub fn station(&self, entry: &Entry) -> &StationId {
        &self.stations[entry.station as usize]
    }

    #[inline]
    pub fn quantity(&self, entry: &Entry) -> &Quantity {
        &self.quantities[entry.quantity as usize]
    }

    pub fn reading(&self, entry: &Entry, device: &str) -> Reading {
        let Point { time, value, unit, flag, .. } = entry.point;
        Reading {
            station: self.station(entry).clone(),
            quantity: self.quantity(entry).clone(),
            time,
            value: (!value.is_nan()).then_some(value),
            unit,
            flag,
            device: device.into(),
        }
    }
}
