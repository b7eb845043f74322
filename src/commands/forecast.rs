//! Runs the server's forecaster on a file.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use analysis::{
    forecast::{Accuracy, Doubt, FEWEST_HOURS, Forecaster, Score},
    statistics::mean,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use files::{BelowLimit, Contents, Options, Purpose};
use model::{
    Millis, Quantity, Unit, Zone, quoted,
    time::{HOUR, MINUTE, rfc3339, timestamp},
};
use serde_json::{Value, json};

use super::import::{readable, summary};

const SCORED_SHARE: f64 = 0.3;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  airshed forecast north.csv --column H2S --backtest --tz Europe/Berlin"
)]
pub struct Arguments {
    /// A table of readings, as `import` takes it. --column names the one to forecast
    #[arg(requires = "column")]
    file: PathBuf,
    /// Score the forecasts of the file's last 30%, in place of making one from its end
    #[arg(long)]
    backtest: bool,
    #[command(flatten)]
    options: Options,
}

struct Hours {
    start: Millis,
    means: Vec<f64>,
    unit: Unit,
}

/// `--column nh3` finds "NH3 (µg/m³)" too, as the column of that quantity.
fn named_hours(path: &Path, options: &Options) -> Result<Hours> {
    hours_of(path, options, None).or_else(|error| {
        let all_columns = Options { column: Vec::new(), ..options.clone() };
        hours_of(path, &all_columns, options.column.first()).map_err(|_| error)
    })
}

/// Each is the mean of its minutes' means, as on the server.
fn hours_of(path: &Path, options: &Options, only: Option<&String>) -> Result<Hours> {
    let options =
        &Options { below_limit: options.below_limit.or(Some(BelowLimit::Half)), ..options.clone() };
    let Contents::Readings(reader) = Contents::of(path, options, Purpose::Show)? else {
        bail!("it is a table of stations, not of readings");
    };
    let (mut readings, mut first) = (BTreeMap::new(), None);
    let understanding = reader.read(|batch, _| {
        for entry in batch
            .entries
            .iter()
            .filter(|own| own.point.flag.counts() && own.point.value.is_finite())
        {
            let (station, quantity) = (
                &batch.stations()[entry.station as usize],
                &batch.quantities()[entry.quantity as usize],
            );
            if only.is_some_and(|name| !name.eq_ignore_ascii_case(quantity.name())) {
                continue;
            }
            let (own, unit) = &*first
                .get_or_insert_with(|| ((station.clone(), quantity.clone()), entry.point.unit));
            ensure!(*quantity != Quantity::WIND_DIRECTION, "a direction cannot be forecast");
            ensure!(*quantity == own.1, "it gives both {} and {quantity}; name one column", own.1);
            ensure!(
                *station == own.0,
                "it has both {} and {}; give a file of one station",
                quoted(own.0.as_str()),
                quoted(station.as_str())
            );
            let conversion = entry
                .point
                .unit
                .conversion(*unit, quantity, 25.0)
                .context("its units cannot be compared")?;
            readings.entry(entry.point.time).or_insert(conversion.apply(entry.point.value));
        }
        Ok(())
    })?;
    if only.is_none() {
        eprint!("{}", summary::of_file(&understanding));
    }
    let (readings, (_, unit)) =
        (Vec::from_iter(readings), first.context("that column has no valid readings")?);
    let offset = options.tz.clone().unwrap_or_else(Zone::utc).offset(readings[0].0);
    let start = readings[0].0 - (readings[0].0 + offset).rem_euclid(HOUR);
    let (mut means, hour) = (Vec::new(), |own: &(Millis, f64)| ((own.0 - start) / HOUR) as usize);
    for own in readings.chunk_by(|a, b| hour(a) == hour(b)) {
        let minutes = own.chunk_by(|a, b| a.0 / MINUTE == b.0 / MINUTE);
        means.resize(hour(&own[0]), f64::NAN);
        means.push(mean(minutes.map(|own| mean(own.iter().map(|own| own.1)))));
    }
    Ok(Hours { start, means, unit })
}

fn scores(forecaster: &Forecaster, from: Millis) -> Result<Value> {
    let too_short = || {
        format!(
            "there is nothing to score: it needs {FEWEST_HOURS} hours of readings to start, and more after them"
        )
    };
    let mut all = json!(Score::of_all(forecaster.scores()).accuracy().with_context(too_short)?);
    let by_hour: Vec<Option<Accuracy>> = forecaster.scores().iter().map(Score::accuracy).collect();
    (all["from"], all["by_hours_ahead"]) = (json!(rfc3339(from).to_string()), json!(by_hour));
    Ok(all)
}

fn next_day(forecaster: &Forecaster, from: Millis, zone: &Zone) -> Result<Value> {
    let said = forecaster.predictions().map_err(|doubt| match doubt {
        Doubt::Unprecedented => {
            anyhow!("the last hour is far above all before it, so the next cannot be told")
        }
        _ => anyhow!(
            "a forecast needs {FEWEST_HOURS} hours that have readings, at all times of the day"
        ),
    })?;
    let hours = said.iter().zip((from..).step_by(HOUR as usize)).map(|(own, start)| {
        let start = timestamp(start)
            .display_with_offset(zone.rules().to_offset(timestamp(start)))
            .to_string();
        let [value, low, high] =
            [own.value, own.low, own.high].map(|own| format!("{own:.3e}").parse::<f64>().ok());
        json!({"start": start, "value": value, "low": low, "high": high})
    });
    Ok(json!({"hours": Vec::from_iter(hours)}))
}

pub fn run(Arguments { file, backtest, mut options }: Arguments) -> Result<()> {
    // A score is the same on any clock.
    options.tz = options.tz.or(backtest.then(Zone::utc));
    let outcome = || {
        let Hours { start, means, unit } = named_hours((*readable(&file)?).as_ref(), &options)?;
        let scored_from = (means.len() as f64 * (1.0 - SCORED_SHARE)) as usize;
        let (mut forecaster, time) =
            (Forecaster::new(scored_from), |hours| start + hours as Millis * HOUR);
        means.iter().for_each(|&own| forecaster.observe(own));
        let mut answer = if backtest {
            scores(&forecaster, time(scored_from))
        } else {
            next_day(&forecaster, time(means.len()), &options.tz.clone().unwrap_or_else(Zone::utc))
        }?;
        answer["unit"] = json!(unit);
        anyhow::Ok(answer)
    };
    super::print(
        format!("{:#}\n", outcome().with_context(|| file.display().to_string())?).as_bytes(),
    )
}
