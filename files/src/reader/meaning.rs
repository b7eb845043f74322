//! Which quantity and unit a name stands for.

use model::{Invalid, Quantity, Unit};

use super::{
    units::{is_easily_mistaken, is_foreign, unit_of},
    words::Words,
};

/// A quantity, the terms that name it anywhere in a name, and those that do only by themselves. The
/// first that fits wins.
const TERMS: [(&str, &str, &str); 21] = [
    (
        "wind_direction",
        "winddirection winddir wdir wd sonicwd windfrom wsdirection 风向 風向 winddirec",
        "direction dir",
    ),
    ("wind_speed", "windspeed windspd wspd wspm ws sonicws windvelocity 风速 風速", "wind speed"),
    ("h2s", "h2s hydrogensulfide hydrogensulphide 硫化氢 硫化氫", ""),
    ("nh3", "nh3 ammonia 氨气 氨氣", "氨"),
    ("lel", "lel combustible combustiblegas 可燃气 可燃氣", ""),
    ("voc", "voc vocs tvoc tvocs pid pid1 挥发性有机物 揮發性有機物", ""),
    ("ch4", "ch4 methane", "甲烷"),
    ("so2", "so2 sulfurdioxide sulphurdioxide 二氧化硫", ""),
    ("nox", "nox nitrogenoxides oxidesofnitrogen 氮氧化物", ""),
    ("no2", "no2 nitrogendioxide 二氧化氮", ""),
    ("no", "nitricoxide nitrogenmonoxide 一氧化氮", "no"),
    ("o3", "o3 ozone 臭氧", ""),
    ("co2", "co2 carbondioxide 二氧化碳", ""),
    ("co", "co carbonmonoxide 一氧化碳", ""),
    ("benzene", "c6h6", "benzene 苯"),
    ("pm25", "pm25 细颗粒物", ""),
    ("pm10", "pm10 可吸入颗粒物", ""),
    (
        "temperature",
        "temperature temperatur temp airtemp airtc tair 温度 溫度 气温 氣溫",
        "t at ta",
    ),
    ("humidity", "humidity relativehumidity rh hum humid relhum 湿度 濕度", ""),
    ("pressure", "pressure pres stnpress baro barometer 气压 氣壓 压强", "p bp press"),
    ("battery", "battery batt battv vbat vbatt 电池 電池", "bat"),
];
/// With one of these, a name is about a quantity but is not the quantity itself.
const OTHERWISE: &str = "min max minimum maximum std stdev stddev sd sigma gust peak count uncertainty error err \
    index aqi limit threshold alarm setpoint cell internal board cpu soil water dew dewpoint mag flow ratio non \
    cavity volatile twa stel status state slope offset 8h 24h 8hr 24hr rolling 最大 最小 指数";

#[derive(Debug, Clone, PartialEq)]
pub struct Meaning {
    pub quantity: Quantity,
    /// `None` unless the file states it.
    pub unit: Option<Unit>,
}

/// The name without its brackets, and what each pair holds.
fn take_brackets(name: &str) -> (String, Vec<&str>) {
    let parts = Vec::from_iter(name.split(['(', ')', '[', ']', '（', '）']));
    (
        Vec::from_iter(parts.iter().step_by(2).copied()).join(" "),
        parts.into_iter().skip(1).step_by(2).collect(),
    )
}

fn built_in(words: &Words, has_unit: impl Fn(&Quantity) -> bool) -> Option<Quantity> {
    let bare = words.without(
        "avg mean average value conc concentration level hourly amb ambient air in 浓度 濃度",
    );
    let last = Words(words.0.last().cloned().into_iter().collect());
    let fits = |(name, anywhere, alone): &(&str, &str, &str)| {
        let quantity: Quantity = name.parse().ok()?;
        let is_named = words.has(anywhere) || (!bare.0.is_empty() && bare.is(alone));
        (is_named || (last.is(alone) && last.joined().len() <= 2 && has_unit(&quantity)))
            .then_some(quantity)
    };
    TERMS.iter().find_map(fits).filter(|quantity| {
        // `Battery current` is no voltage, but `current_temp` is a temperature.
        let is_amperes = words.0.iter().skip(1).any(|word| word == "current");
        let is_only_a_letter = words.is("p") && !has_unit(quantity);
        !(words.0.is_empty() || words.has(OTHERWISE) || is_amperes || is_only_a_letter)
    })
}

/// The same unit under the name that suits the quantity, if it can be measured in it.
fn fitted(quantity: Quantity, unit: Unit) -> Option<(Quantity, Unit)> {
    let own = match unit {
        Unit::PercentLel if quantity.name() == "ch4" => (Quantity::LEL, unit),
        Unit::Percent if quantity == Quantity::LEL => (quantity, Unit::PercentLel),
        Unit::Percent if quantity.molar_mass().is_some() => (quantity, Unit::PercentVolume),
        Unit::Degrees if quantity == Quantity::TEMPERATURE => (quantity, Unit::Celsius),
        _ => (quantity, unit),
    };
    own.0.check_unit(own.1).is_ok().then_some(own)
}

impl Meaning {
    /// `stated` is the unit that the file gives apart from the name. A name that is no built-in
    /// quantity's is its own.
    pub fn of(name: &str, stated: Option<Unit>) -> Result<Self, Invalid> {
        let plain = name.replace("<sub>", "").replace("</sub>", "");
        let (outside, brackets) = take_brackets(&plain);
        let in_brackets = brackets.iter().find_map(|text| unit_of(text));
        let mut words = Words::of(&outside);
        let is_last = |run: &std::ops::Range<usize>| run.end == words.0.len();
        let in_name = words.runs().find_map(|(run, text)| {
            let is_likely = !is_easily_mistaken(&text) || is_last(&run);
            unit_of(&text)
                .filter(|_| is_likely && run.len() < words.0.len())
                .map(|unit| (run, unit, text))
        });
        let mut doubtful = None;
        let mut unit = stated.or(in_brackets);
        if let Some((run, own, text)) = in_name {
            words.0.drain(run);
            *(if is_easily_mistaken(&text) { &mut doubtful } else { &mut unit }) =
                unit.or(Some(own));
        }
        let any_unit = unit.or(doubtful);
        let has_unit =
            |quantity: &Quantity| any_unit.is_some_and(|unit| quantity.check_unit(unit).is_ok());
        // No default may stand in for a unit that we do not know.
        let is_foreign = unit.is_none() && brackets.iter().any(|text| is_foreign(text));
        let known = built_in(&words, has_unit)
            .or_else(|| built_in(&Words::of(&outside), |_| false))
            .filter(|_| !is_foreign);
        let own = || {
            let name =
                if in_brackets.is_some() && brackets.len() == 1 { outside.trim() } else { name };
            Self::own(name, unit)
        };
        match (known, unit) {
            (Some(quantity), Some(unit)) => match fitted(quantity, unit) {
                Some((quantity, unit)) => Ok(Self { quantity, unit: Some(unit) }),
                None => Self::own(name, Some(unit)),
            },
            (Some(quantity), None) => {
                Ok(match doubtful.and_then(|unit| fitted(quantity.clone(), unit)) {
                    Some((quantity, unit)) => Self { quantity, unit: Some(unit) },
                    None => Self { quantity, unit: None },
                })
            }
            (None, _) => own(),
        }
    }

    /// Under exactly this name, unless that is a built-in quantity's with a unit that it cannot have.
    pub fn own(name: &str, unit: Option<Unit>) -> Result<Self, Invalid> {
        let quantity: Quantity = name.parse()?;
        match unit.filter(|unit| quantity.check_unit(*unit).is_err()) {
            Some(other) => Ok(Self { quantity: format!("{name} ({other})").parse()?, unit }),
            None => Ok(Self { quantity, unit }),
        }
    }

    /// With a unit that a cell gives.
    pub fn in_unit(&self, unit: Unit) -> Result<Self, Invalid> {
        match fitted(self.quantity.clone(), unit) {
            Some((quantity, unit)) => Ok(Self { quantity, unit: Some(unit) }),
            None => self.quantity.check_unit(unit).map(|()| self.clone()),
        }
    }

    /// Its units differ a thousandfold, so none may be assumed.
    pub fn is_gas(&self) -> bool {
        self.quantity.molar_mass().is_some()
    }
}
