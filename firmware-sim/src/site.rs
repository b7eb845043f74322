use std::f64::consts::TAU;

use model::{
    Millis, Quantity, StationId,
    decimal::to_step,
    time::{HOUR, MINUTE},
};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{
    Fault, FaultKind,
    plume::dilution,
    weather::{Weather, random, wander},
};

/// An arbitrary spot, which only gives the stations coordinates.
const CENTRE: (f64, f64) = (45.0, 10.0);
const METRES_A_DEGREE: f64 = 111_195.0;

/// What every station measures, in default units: the quantity, its resolution and its noise.
pub const INSTRUMENTS: [(Quantity, f64, f64); 9] = [
    (Quantity::VOC, 0.001, 0.002),
    (Quantity::NH3, 0.01, 0.012),
    (Quantity::H2S, 0.001, 0.0008),
    (Quantity::LEL, 0.1, 0.03),
    (Quantity::TEMPERATURE, 0.1, 0.05),
    (Quantity::HUMIDITY, 0.1, 0.2),
    (Quantity::WIND_SPEED, 0.1, 0.2),
    (Quantity::WIND_DIRECTION, 1.0, 5.0),
    (Quantity::BATTERY, 0.01, 0.004),
];

/// Of the four gases: the background, and what 1 g/m³ reads as at 25 °C. Combustible gas is methane,
/// for which 100 %LEL is 5 %vol.
const BACKGROUND: [f64; 4] = [0.05, 0.06, 0.001, 0.0];
const READS_AS: [f64; 4] = [436.0, 1436.0, 718.0, 3.05];

pub struct Source {
    pub name: &'static str,
    /// Metres east and north of the centre, above the ground, and across.
    pub place: [f64; 4],
    /// Of the four gases, in g/s on an average day.
    pub rates: [f64; 4],
}

const POND: usize = 1;
pub const SOURCES: [Source; 4] = [
    Source { name: "Tank farm", place: [-380.0, 170.0, 6.0, 45.0], rates: [30.0, 0.0, 0.1, 300.0] },
    Source {
        name: "Waste-water pond",
        place: [330.0, -190.0, 1.0, 60.0],
        rates: [3.0, 2.0, 0.6, 0.0],
    },
    Source {
        name: "Fertiliser unit",
        place: [190.0, 230.0, 8.0, 30.0],
        rates: [0.0, 16.0, 0.0, 0.0],
    },
    Source {
        name: "Compressor house",
        place: [-170.0, -220.0, 2.0, 15.0],
        rates: [4.0, 0.0, 0.25, 900.0],
    },
];

#[derive(Debug, Clone)]
pub struct Station {
    pub id: StationId,
    pub name: String,
    /// Metres from the site's centre.
    east: f64,
    north: f64,
}

/// The latitude and longitude of a place so many metres from the site's centre.
pub fn position_of(east: f64, north: f64) -> (f64, f64) {
    let longitude = CENTRE.1 + east / METRES_A_DEGREE / CENTRE.0.to_radians().cos();
    (to_step(CENTRE.0 + north / METRES_A_DEGREE, 1e-6), to_step(longitude, 1e-6))
}

impl Station {
    /// Latitude and longitude.
    pub fn position(&self) -> (f64, f64) {
        position_of(self.east, self.north)
    }
}

#[derive(Debug)]
pub struct Site {
    seed: u64,
    /// Of its stations, in each fortnight.
    faulty_share: f64,
    /// Of H₂S from the pond, in g/s.
    leak: f64,
    pub stations: Vec<Station>,
}

/// The whole site at one time.
pub struct Moment<'a> {
    site: &'a Site,
    time: Millis,
    weather: Weather,
    /// East and north parts of the way that the air moves.
    heading: (f64, f64),
    /// How each source's output compares with its average.
    activity: [f64; SOURCES.len()],
}

impl Site {
    /// Half the stations line the fence, and the rest stand in rows within it.
    pub fn new(seed: u64, stations: usize) -> Self {
        let (fence, yard) = (stations.div_ceil(2), stations / 2);
        let columns = (yard as f64 * 2.4).sqrt().ceil() as usize;
        let station = |number: usize| {
            let (name, east, north) = match number.checked_sub(fence) {
                None => {
                    let (sine, cosine) = (TAU * number as f64 / fence as f64).sin_cos();
                    let reach = (sine.powi(4) + cosine.powi(4)).powf(-0.25);
                    (format!("Fence {}", number + 1), 880.0 * sine * reach, 600.0 * cosine * reach)
                }
                Some(inner) => {
                    let spread = |at: usize, of: usize| (at as f64 + 0.5) / of as f64 * 2.0 - 1.0;
                    let mut random = random(seed, 100, number as i64);
                    let east =
                        700.0 * spread(inner % columns, columns) + random.random_range(-22.0..22.0);
                    let north = -470.0 * spread(inner / columns, yard.div_ceil(columns))
                        + random.random_range(-22.0..22.0);
                    (format!("Yard {}", inner + 1), east, north)
                }
            };
            Station {
                id: format!("s{:03}", number + 1).parse().expect("the id is valid"),
                name,
                east,
                north,
            }
        };
        Self { seed, faulty_share: 0.0, leak: 0.0, stations: (0..stations).map(station).collect() }
    }

    /// In each fortnight, this share of the stations has a fault in one gas sensor.
    pub fn with_faults(self, faulty_share: f64) -> Self {
        Self { faulty_share, ..self }
    }

    /// The waste-water pond gives off this many grams of H₂S a second more.
    pub fn with_leak(self, leak: f64) -> Self {
        Self { leak, ..self }
    }

    /// That of the fortnight which holds `time`, whether or not it is going on then.
    pub fn fault(&self, station: usize, time: Millis) -> Option<Fault> {
        (self.faulty_share > 0.0).then(|| Fault::of(self.seed, station, time, self.faulty_share))?
    }

    pub fn at(&self, time: Millis) -> Moment<'_> {
        let weather = Weather::at(self.seed, time);
        let activity = std::array::from_fn(|source| {
            let drift = |what: u64, period| wander(self.seed, what + source as u64, time, period);
            (1.1 * drift(10, 7 * HOUR) + 0.5 * drift(20, 25 * MINUTE)).exp()
        });
        let heading = (weather.wind_direction + 180.0).to_radians().sin_cos();
        Moment { site: self, time, weather, heading, activity }
    }
}

impl Moment<'_> {
    fn gases(&self, station: &Station) -> [f64; 4] {
        let (mut gases, Weather { wind_speed, stability, .. }) = (BACKGROUND, self.weather);
        let leak = Source { rates: [0.0, 0.0, self.site.leak, 0.0], ..SOURCES[POND] };
        let leak = (self.site.leak > 0.0).then_some((&leak, 1.0));
        for (Source { place: [east, north, height, width], rates, .. }, activity) in
            SOURCES.iter().zip(self.activity).chain(leak)
        {
            let (east, north) = (station.east - east, station.north - north);
            let downwind = east * self.heading.0 + north * self.heading.1;
            let across = east * self.heading.1 - north * self.heading.0;
            let share =
                activity * dilution(downwind, across, *height, *width, wind_speed, stability);
            (0..4).for_each(|gas| gases[gas] += share * rates[gas] * READS_AS[gas]);
        }
        gases
    }

    /// What a station's [`INSTRUMENTS`] show.
    pub fn readings(&self, station: usize) -> [f64; 9] {
        let fault =
            self.site.fault(station, self.time).filter(|own| own.period.contains(&self.time));
        let mut values = self.sensed(station, fault.as_ref());
        if let Some(Fault { kind: FaultKind::Stuck, gas, period, .. }) = fault {
            values[gas] = self.site.at(period.start).sensed(station, None)[gas];
        }
        values
    }

    fn sensed(&self, station: usize, fault: Option<&Fault>) -> [f64; 9] {
        let mut gases = self.gases(&self.site.stations[station]);
        if let Some(fault @ &Fault { gas, .. }) = fault {
            gases[gas] = fault.distort(self.time, gases[gas], BACKGROUND[gas]);
        }
        let [voc, nh3, h2s, lel] = gases;
        let Weather { temperature, humidity, wind_speed, wind_direction, sun, .. } = self.weather;
        let battery = 12.6 + 0.9 * sun.max(0.0) + 0.15 * sun;
        let mut values =
            [voc, nh3, h2s, lel, temperature, humidity, wind_speed, wind_direction, battery];
        let mut random = random(self.site.seed, 1000 + station as u64, self.time);
        for (value, (quantity, resolution, noise)) in values.iter_mut().zip(&INSTRUMENTS) {
            *value = to_step(*value + noise * random.sample::<f64, _>(StandardNormal), *resolution);
            if *quantity == Quantity::WIND_DIRECTION {
                *value = value.rem_euclid(360.0) + 0.0;
            } else if [Quantity::LEL, Quantity::WIND_SPEED].contains(quantity) {
                *value = value.max(0.0);
            }
        }
        values
    }

    /// In the quantity's default unit. One that the site knows nothing of reads zero.
    pub fn reading(&self, station: usize, quantity: &Quantity) -> f64 {
        let at = INSTRUMENTS.iter().position(|instrument| instrument.0 == *quantity);
        at.map_or(0.0, |at| self.readings(station)[at])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Millis = 1_767_225_600_000;

    #[test]
    fn the_seed_decides_everything() {
        let readings = |seed| Site::new(seed, 180).at(START).readings(7);
        assert_eq!(readings(1), readings(1));
        assert_ne!(readings(1), readings(2));
    }

    #[test]
    fn a_leak_of_a_kilogram_a_second_passes_10_ppm_in_any_weather() {
        let site = Site::new(1, 180).with_leak(1000.0);
        for hour in 0..2000 {
            let moment = site.at(START + hour * HOUR);
            assert!((0..180).any(|own| moment.reading(own, &Quantity::H2S) > 10.0), "{hour}");
        }
    }

    #[test]
    fn the_worst_of_the_ammonia_is_downwind() {
        let site = Site::new(3, 180);
        for hour in 0..72 {
            let moment = site.at(START + hour * HOUR);
            let nh3 = |station: &usize| moment.reading(*station, &Quantity::NH3);
            let worst = &site.stations[(0..90).max_by(|a, b| nh3(a).total_cmp(&nh3(b))).unwrap()];
            let downwind =
                (worst.east - 190.0) * moment.heading.0 + (worst.north - 230.0) * moment.heading.1;
            assert!(downwind > 0.0, "hour {hour}: {} is upwind", worst.name);
        }
    }
}
