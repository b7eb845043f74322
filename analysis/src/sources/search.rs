//! Where one more source would explain the most.

use super::{
    Fit, Survey,
    fit::{VEERS, misfit},
};
use crate::plume::{Release, Spot};

/// Along the map's longer side.
const CELLS: f64 = 36.0;
/// Of the stations' extent, on each side.
const MARGIN: f64 = 0.2;
/// Metres. It cannot be told from readings near the ground.
const HEIGHT: f64 = 2.0;
const ROUNDS: usize = 5;
/// How many independent clues a survey is taken to hold. Its errors go together, so more samples
/// add few.
const CLUES: f64 = 24.0;
/// The best cells are tried under every veer, since a wrong veer moves the place.
const VEERED_CELLS: usize = 40;
const REFINED_CELLS: usize = 3;
/// Of a cell: the steps by which the best place is looked for within it.
const REFINEMENTS: [f64; 3] = [0.5, 0.25, 0.12];

#[derive(Debug, Clone, Copy)]
pub struct Cell {
    pub east: f64,
    pub north: f64,
    /// Those of a map add up to 1.
    pub chance: f64,
}

#[derive(Debug)]
pub struct Suspect {
    pub release: Release,
    /// Metres around it, that hold 90% of the chance.
    pub radius: f64,
    pub cells: Vec<Cell>,
    /// Metres.
    pub cell_width: f64,
}

#[derive(Clone, Copy)]
struct Trial {
    place: [f64; 2],
    /// Its number.
    veer: usize,
    misfit: f64,
}

fn best(trials: impl Iterator<Item = Trial>) -> Trial {
    trials.min_by(|a, b| a.misfit.total_cmp(&b.misfit)).expect("something has been tried")
}

/// The middles of the cells that cover the stations, and their width.
fn cells_over(stations: &[Spot]) -> (Vec<[f64; 2]>, f64) {
    let [(west, wide), (south, long)] =
        [|own: &Spot| own.east, |own: &Spot| own.north].map(|axis| {
            let low = stations.iter().map(axis).fold(f64::MAX, f64::min);
            (low, stations.iter().map(axis).fold(f64::MIN, f64::max) - low)
        });
    let margin = (MARGIN * wide.max(long)).max(20.0);
    let width = (wide.max(long) + 2.0 * margin) / CELLS;
    let middles = |start: f64, length: f64| {
        let count = ((length + 2.0 * margin) / width).round() as u32;
        (0..count).map(move |at| start - margin + (f64::from(at) + 0.5) * width)
    };
    (
        middles(south, long)
            .flat_map(|north| middles(west, wide).map(move |east| [east, north]))
            .collect(),
        width,
    )
}

impl Suspect {
    fn of(release: Release, grid: &[Trial], cell_width: f64) -> Self {
        let least = best(grid.iter().copied()).misfit.max(1e-300);
        let odds = |own: &Trial| (least / own.misfit.max(least)).powf(CLUES / 2.0);
        let all: f64 = grid.iter().map(odds).sum();
        let mut cells = Vec::from_iter(grid.iter().map(|own| Cell {
            east: own.place[0],
            north: own.place[1],
            chance: odds(own) / all,
        }));
        let away =
            |own: &Cell| (own.east - release.spot.east).hypot(own.north - release.spot.north);
        cells.sort_by(|a, b| away(a).total_cmp(&away(b)));
        let mut within = 0.0;
        let edge = cells.iter().find(|own| {
            within += own.chance;
            within >= 0.9
        });
        Self { release, radius: edge.map_or(0.0, away) + cell_width, cells, cell_width }
    }
}

impl Survey {
    /// What is left unexplained by a source here, beside `others`, which may shrink to make room.
    fn misfit_with(&self, release: &Release, veer: f64, others: &[f64]) -> f64 {
        let (plume, total) = (self.plume(release, veer), self.excess.iter().sum::<f64>());
        let [reach, others_reach] = [&plume, others].map(|own| own.iter().sum::<f64>().max(1e-30));
        let weights = |share: f64| (share * total / reach, (1.0 - share) * total / others_reach);
        let mut share = 0.5;
        for _ in 0..ROUNDS {
            let (rate, rest) = weights(share);
            let samples = self.excess.iter().zip(&plume).zip(others);
            let gas = samples.map(|((read, own), other)| read * own / (rate * own + rest * other));
            share = (rate * gas.sum::<f64>() / total).min(0.9999);
        }
        let (rate, rest) = weights(share);
        misfit(&self.excess, plume.iter().zip(others).map(|(own, other)| rate * own + rest * other))
    }

    /// The `known` sources release what `fit` says.
    pub(super) fn search(&self, known: &[Release], fit: &Fit) -> Suspect {
        let others = VEERS.map(|veer| {
            let mut sums = vec![fit.floor; self.samples.len()];
            for (release, rate) in
                known.iter().zip(&fit.parts).filter_map(|own| Some((own.0, own.1.rate?)))
            {
                sums.iter_mut()
                    .zip(self.plume(release, veer))
                    .for_each(|(sum, own)| *sum += rate.value * own);
            }
            sums
        });
        let is_among_buildings =
            2 * known.iter().filter(|own| own.is_among_buildings).count() > known.len();
        let release = |[east, north]: [f64; 2], width| Release {
            spot: Spot { east, north, height: HEIGHT },
            width,
            is_among_buildings,
        };
        // With the cell's width, a source anywhere in it shows.
        let tried = |place, veer: usize, width| Trial {
            place,
            veer,
            misfit: self.misfit_with(&release(place, width), VEERS[veer], &others[veer]),
        };

        let ((places, width), veer) = (
            cells_over(&self.stations),
            VEERS.iter().position(|&own| own == fit.veer).unwrap_or(0),
        );
        let mut grid = Vec::from_iter(places.into_iter().map(|place| tried(place, veer, width)));
        grid.sort_by(|a, b| a.misfit.total_cmp(&b.misfit));
        for own in grid.iter_mut().take(VEERED_CELLS) {
            *own = best((0..VEERS.len()).map(|veer| tried(own.place, veer, width)));
        }
        grid.sort_by(|a, b| a.misfit.total_cmp(&b.misfit));
        let closer = |Trial { place: [east, north], veer, .. }: Trial, share: f64| {
            let near =
                (0..9).map(|at| [at % 3, at / 3].map(|own| f64::from(own - 1) * share * width));
            best(near.map(|way| tried([east + way[0], north + way[1]], veer, share * width)))
        };
        let found = best(
            grid.iter().take(REFINED_CELLS).map(|&own| REFINEMENTS.into_iter().fold(own, closer)),
        );
        Suspect::of(release(found.place, REFINEMENTS[2] * width), &grid, width)
    }
}
