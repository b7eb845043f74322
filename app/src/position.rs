//! Places on the earth, which is taken as flat. That suits a site.

use analysis::plume::Spot;

const METRES_A_DEGREE: f64 = 111_195.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    pub latitude: f64,
    pub longitude: f64,
}

impl Position {
    pub(crate) fn check(self) -> Result<(), &'static str> {
        let is_on_earth = self.latitude.abs() <= 90.0 && self.longitude.abs() <= 180.0;
        is_on_earth
            .then_some(())
            .ok_or("latitude runs from -90 to 90 and longitude from -180 to 180; are they swapped?")
    }

    fn metres_a_degree_east(self) -> f64 {
        METRES_A_DEGREE * self.latitude.to_radians().cos()
    }

    /// Metres east and north.
    pub fn way_to(self, other: Self) -> (f64, f64) {
        let east = analysis::wind::turn(self.longitude, other.longitude);
        (self.metres_a_degree_east() * east, METRES_A_DEGREE * (other.latitude - self.latitude))
    }

    pub fn metres_to(self, other: Self) -> f64 {
        let (east, north) = self.way_to(other);
        east.hypot(north)
    }

    pub(crate) fn spot(self, other: Self, height: f64) -> Spot {
        let (east, north) = self.way_to(other);
        Spot { east, north, height }
    }

    pub fn moved(self, east: f64, north: f64) -> Self {
        let longitude = self.longitude + east / self.metres_a_degree_east();
        Self {
            latitude: self.latitude + north / METRES_A_DEGREE,
            longitude: analysis::wind::turn(0.0, longitude),
        }
    }
}
