//! Total-amount control: each source's share of its zone's capacity, and how it keeps to that.

use analysis::{
    capacity::{Claim, share_out},
    statistics::Estimate,
};
use model::Quantity;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Capacity, Cut, CutEffect, Keyed, Source, Standing, Year, emissions, texts};
use crate::{App, Caller, Error, Result};

/// Metres. What is lower has only a share of the capacity.
const TALL: f64 = 30.0;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct QuotaQuestion {
    #[schema(value_type = String)]
    pub quantity: Quantity,
    /// This one by default.
    pub year: Option<i16>,
    pub cut: Option<Cut>,
}

/// Amounts are in tonnes.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SourceQuota {
    pub id: String,
    pub name: String,
    pub zone: Option<String>,
    pub quota: Option<f64>,
    /// What its permit fixes. The `quota` is less if the permits do not fit the capacity.
    pub permitted: Option<f64>,
    /// For this year.
    pub declared: Option<f64>,
    pub declared_standing: Standing,
    /// Estimated from the readings. Null if it cannot be told from the other sources.
    pub so_far: Option<Estimate>,
    pub year_end: Option<Estimate>,
    pub standing: Standing,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Quotas {
    pub question: QuotaQuestion,
    pub capacity: Capacity,
    pub sources: Vec<SourceQuota>,
    /// Why no emission is estimated.
    pub cannot_tell: Option<String>,
    /// What the `cut` would have done at the boundary's stations, the greatest change first.
    pub boundary: Vec<CutEffect>,
    pub assumptions: Vec<String>,
}

const SHARING: &str = "Sources lower than 30 m share the zone's low share of its capacity, and taller ones the rest. Fixed quotas come first, and what is left goes by the last declared emissions.";
const CUTTING: &str = "A cut takes off the part of each hour's reading that the fit puts down to that source. Calm hours are left as they are, so the real gain may be greater.";

/// For each source. One whose zone's capacity is not known has only what a permit fixes.
fn quotas_of(sources: &[Keyed<Source>], capacity: &Capacity, gas: &Quantity) -> Vec<Option<f64>> {
    let mut quotas = Vec::from_iter(sources.iter().map(|own| own.entry.quotas.get(gas).copied()));
    for (zone, is_tall) in capacity.zones.iter().flat_map(|own| [(own, false), (own, true)]) {
        let Some(tonnes) = zone.tonnes else { continue };
        let claim = |(at, Keyed { entry, .. }): (usize, &Keyed<Source>)| {
            let (fixed, declared) =
                (quotas[at], entry.declared(gas, capacity.year).map(|own| own.1));
            let takes_part =
                entry.zone.as_ref() == Some(&zone.id) && (entry.height >= TALL) == is_tall;
            (takes_part && fixed.or(declared).is_some())
                .then(|| (at, Claim { fixed, declared: declared.unwrap_or(0.0) }))
        };
        let (places, claims): (Vec<_>, Vec<_>) =
            sources.iter().enumerate().filter_map(claim).unzip();
        let share = if is_tall { 1.0 - zone.zone.low_share } else { zone.zone.low_share };
        places
            .into_iter()
            .zip(share_out(share * tonnes.value, &claims))
            .for_each(|(at, own)| quotas[at] = Some(own));
    }
    quotas
}

impl App {
    pub(super) async fn quotas(&self, caller: &Caller, question: QuotaQuestion) -> Result<Quotas> {
        let (gas, year) =
            (&question.quantity, Year::of(&self.settings().site.time_zone, question.year)?);
        if let Some(cut) = &question.cut {
            self.entry::<Source>(caller, &cut.source)?;
            if !(0.0..=100.0).contains(&cut.percent) {
                return Err(Error::Invalid("a cut is between 0 and 100 percent".into()));
            }
        }
        let (capacity, mut emissions) = tokio::try_join!(
            self.capacity_in(caller, gas, &year),
            self.emissions(caller, gas, &year, question.cut.clone())
        )?;
        let sources = self.entries::<Source>(caller)?;
        let source = |(Keyed { id, entry }, quota): (&Keyed<Source>, Option<f64>)| {
            let emitted = emissions.of([id].into_iter(), &year);
            let declared = entry
                .declared(gas, year.number)
                .filter(|own| own.0 == year.number)
                .map(|own| own.1);
            SourceQuota {
                id: id.clone(),
                name: entry.name.clone(),
                zone: entry.zone.clone(),
                quota,
                permitted: entry.quotas.get(gas).copied(),
                declared,
                declared_standing: Standing::below(
                    declared.map(|own| Estimate::within(own, 1.0)),
                    quota,
                ),
                so_far: emitted.so_far,
                year_end: emitted.year_end,
                standing: emissions.standing(&emitted, quota),
            }
        };
        let sources = sources.iter().zip(quotas_of(&sources, &capacity, gas)).map(source).collect();
        let edge = self.boundary(&self.stations(caller)?, std::iter::empty(), None).stations;
        let mut boundary =
            Vec::from_iter(edge.iter().filter_map(|own| emissions.effects.remove(&own.id)));
        boundary.sort_by(|a, b| (a.mean_after - a.mean).total_cmp(&(b.mean_after - b.mean)));
        let mut assumptions = texts(
            &[&[SHARING][..], &emissions::ASSUMPTIONS, &super::event::ASSUMPTIONS[..2]].concat(),
        );
        assumptions.extend(question.cut.as_ref().map(|_| CUTTING.into()));
        let cannot_tell = emissions.cannot_tell.or(emissions.shortage).map(Into::into);
        Ok(Quotas { question, capacity, sources, cannot_tell, boundary, assumptions })
    }
}
