//! A report as tables in one language. The page, the workbook and the mail all show these.

use files::out::{Sheet, Value};
use model::{Quantity, StationId, Unit, decimal::amount};
use words::Language;

use super::{
    Cause, ChangedFigure, Report, ReportKind,
    figures::{LimitFigures, SeriesFigures},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Table {
    About,
    Changes,
    Pending,
    Summary,
    Limits,
    Exceedances,
    Rules,
    Alarms,
    Corrections,
    Statistics,
    Compliance,
    Trends,
}

struct Writer<'a> {
    report: &'a Report,
    language: Language,
}

type Rows = Vec<Vec<Value>>;

fn text(text: impl ToString) -> Value {
    Value::Text(text.to_string())
}

fn time(time: i64) -> Value {
    Value::Time(Some(time))
}

impl Writer<'_> {
    fn t(&self, english: &str) -> Value {
        text(self.language.text(english))
    }

    fn station(&self, id: &StationId) -> Value {
        text(self.report.revision.figures.names.get(id).map_or(id.as_str(), |own| own))
    }

    fn quantity(&self, quantity: &Quantity) -> Value {
        if quantity.code().is_some() { self.t(quantity.label()) } else { text(quantity) }
    }

    /// Its name, and the symbol of its unit.
    fn limit(&self, id: &str) -> (Value, Value) {
        let found = self.report.record.terms.limits.iter().find(|own| own.id == id);
        found.map_or((text(id), text("")), |own| {
            (self.t(&own.limit.name), text(own.limit.unit.symbol()))
        })
    }

    fn about(&self) -> Rows {
        let Report { record, revision, .. } = self.report;
        let terms = &record.terms;
        let mut rows = vec![
            vec![self.t("Site"), text(&terms.site)],
            vec![self.t("From"), time(terms.from)],
            vec![self.t("To"), time(terms.to)],
            vec![self.t("Time zone"), text(&terms.time_zone)],
            vec![
                self.t("Reference temperature, °C"),
                Value::Number(Some(terms.reference_temperature)),
            ],
            vec![self.t("Revision"), Value::Count(revision.number as u64)],
            vec![self.t("Issued"), time(revision.issued)],
            vec![self.t("By"), text(&revision.author)],
        ];
        if let Some(wind) = &revision.figures.wind {
            rows.push(vec![
                self.t("Wind direction"),
                text(wind.direction.map_or("–".into(), |own| format!("{own}°"))),
            ]);
            rows.push(vec![
                self.t("Wind speed"),
                text(wind.speed.map_or("–".into(), |own| format!("{own} m/s"))),
            ]);
        }
        rows
    }

    fn cause(&self, cause: &Cause) -> String {
        let (language, word) =
            (self.language, |kind| self.language.word(&serde_json::json!(kind).to_string()));
        match cause {
            Cause::LateReadings { count } => {
                language.format("Readings that came late: {}", &[count])
            }
            Cause::RetractedReadings { count } => {
                language.format("Readings taken out: {}", &[count])
            }
            Cause::ReplacedReadings => language.text("Readings were replaced by others").into(),
            Cause::ReportingPeriod { before, after } => {
                language.format("Its reporting period went from {} s to {} s", &[before, after])
            }
            Cause::Entered { kind, by, reason } => {
                language.format("{} entered by {}: {}", &[&word(kind), by, reason])
            }
            Cause::Undone { kind, by, reason } => {
                language.format("{} undone or ended by {}: {}", &[&word(kind), by, reason])
            }
        }
    }

    fn changes(&self, changes: &[ChangedFigure]) -> Rows {
        let row = |ChangedFigure { subject, before, after, causes }: &ChangedFigure| {
            let what = match (&subject.limit, &subject.quantity, &subject.rule) {
                (Some(id), ..) => self.limit(id).0,
                (_, Some(quantity), _) => self.quantity(quantity),
                (.., rule) => self.t(rule.as_deref().unwrap_or_default()),
            };
            let (name, value): (_, fn(_) -> _) = match &*subject.figure {
                "coverage" => ("Capture", Value::Share),
                "share_above" => ("Time above", Value::Share),
                "count" => ("Readings", Value::Number),
                "min" => ("Minimum", Value::Number),
                "max" => ("Maximum", Value::Number),
                other => (other, Value::Number),
            };
            let why = match causes.is_empty() {
                true => self.t("Other readings, a device or a rule have changed"),
                false => text(Vec::from_iter(causes.iter().map(|own| self.cause(own))).join("; ")),
            };
            let station =
                subject.station.as_ref().map_or(self.t("Alarms"), |own| self.station(own));
            vec![station, what, text(self.language.word(name)), value(*before), value(*after), why]
        };
        changes.iter().map(row).collect()
    }

    fn summary(&self) -> Rows {
        let row = |all: &[SeriesFigures]| {
            let unit = self
                .report
                .revision
                .figures
                .units
                .get(&all[0].quantity)
                .copied()
                .unwrap_or(Unit::None);
            let alike = || {
                all.iter()
                    .filter(|own| own.unit == unit && own.quantity != Quantity::WIND_DIRECTION)
            };
            let mean = |values: Vec<f64>| {
                Some(analysis::statistics::mean(values)).filter(|own| !own.is_nan())
            };
            let highest = alike()
                .filter_map(|own| Some((own.max?, &own.station)))
                .max_by(|a, b| a.0.total_cmp(&b.0));
            vec![
                self.quantity(&all[0].quantity),
                Value::Count(all.len() as u64),
                Value::Share(mean(all.iter().map(|own| own.coverage).collect())),
                Value::Count(all.iter().map(|own| own.left_out).sum()),
                Value::Number(mean(alike().filter_map(|own| own.mean).collect())),
                Value::Number(highest.map(|own| own.0)),
                text(unit.symbol()),
                highest.map_or(text(""), |own| self.station(own.1)),
            ]
        };
        self.report
            .revision
            .figures
            .series
            .chunk_by(|a, b| a.quantity == b.quantity)
            .map(row)
            .collect()
    }

    fn limits(&self) -> Rows {
        let row = |crate::LimitRecord { id, limit, .. }: &crate::LimitRecord| {
            let own = self.report.revision.figures.compliance.iter().filter(|own| own.limit == *id);
            let sum = |part: fn(&LimitFigures) -> u64| Value::Count(own.clone().map(part).sum());
            let terms = text(format!("{}, {}", amount(limit.value, limit.unit), limit.period));
            vec![
                self.t(&limit.name),
                terms,
                sum(|own| own.exceeded),
                sum(|own| own.exceeded.min(1)),
                sum(|own| own.met),
                sum(|own| own.cannot_tell),
            ]
        };
        self.report.record.terms.limits.iter().map(row).collect()
    }

    fn corrections(&self) -> Rows {
        let row = |own: &super::figures::Correction| {
            let kind = self.language.word(&serde_json::json!(own.kind).to_string());
            let stations = match &own.stations[..] {
                [only] => self.station(only),
                all => text(self.language.format("{} stations", &[&all.len()])),
            };
            let quantity =
                own.quantity.as_ref().map_or(self.t("Every quantity"), |own| self.quantity(own));
            let kind =
                text(format!("{kind} {}", own.formula.as_deref().unwrap_or_default()).trim_end());
            vec![
                kind,
                stations,
                quantity,
                time(own.from),
                time(own.to),
                text(&own.reason),
                text(&own.by),
            ]
        };
        self.report.revision.figures.corrections.iter().map(row).collect()
    }

    fn table(&self, table: Table) -> (&'static str, &'static [&'static str], Rows) {
        use Value::{Count, Number, Share};
        const CHANGES: &[&str] = &["Station", "What", "Figure", "Before", "After", "Why"];
        let (figures, units) = (&self.report.revision.figures, &self.report.revision.figures.units);
        match table {
            Table::About => ("About this report", &["What", "Value"], self.about()),
            Table::Changes => {
                ("What this revision changed", CHANGES, self.changes(&self.report.revision.changes))
            }
            Table::Pending => {
                ("What has changed since", CHANGES, self.changes(&self.report.pending))
            }
            Table::Summary => (
                "Summary",
                &[
                    "Quantity",
                    "Stations",
                    "Capture",
                    "Left out",
                    "Mean",
                    "Maximum",
                    "Unit",
                    "Highest at",
                ],
                self.summary(),
            ),
            Table::Limits => (
                "Limits",
                &["Limit", "Terms", "Exceeded", "At stations", "Met", "Cannot tell"],
                self.limits(),
            ),
            Table::Exceedances => (
                "Highest exceedances",
                &["Limit", "Station", "From", "To", "Value", "Unit"],
                Vec::from_iter(figures.exceedances.iter().map(|own| {
                    let (name, unit) = self.limit(&own.limit);
                    vec![
                        name,
                        self.station(&own.station),
                        time(own.start),
                        time(own.end),
                        Number(own.value),
                        unit,
                    ]
                })),
            ),
            Table::Rules => (
                "Alarms by rule",
                &["Rule", "Severity", "Alarms", "Minutes"],
                Vec::from_iter(figures.rules.iter().map(|own| {
                    vec![
                        self.t(&own.name),
                        text(self.language.word(&own.severity.to_string())),
                        Count(own.alarms),
                        Number(Some(own.minutes.round())),
                    ]
                })),
            ),
            Table::Alarms => (
                "Alarms",
                &["Rule", "Place", "From", "To", "Peak", "Unit", "Note"],
                Vec::from_iter(figures.alarms.iter().map(|own| {
                    let unit = text(own.unit.map_or("", Unit::symbol));
                    vec![
                        self.t(&own.name),
                        text(&own.place),
                        time(own.onset),
                        Value::Time(own.cleared),
                        Number(own.peak),
                        unit,
                        text(own.notes.join("; ")),
                    ]
                })),
            ),
            Table::Corrections => (
                "Corrections",
                &["Kind", "Where", "Quantity", "From", "To", "Reason", "By"],
                self.corrections(),
            ),
            Table::Statistics => (
                "Statistics by station",
                &[
                    "Station", "Quantity", "Capture", "Readings", "Left out", "Mean", "Minimum",
                    "Maximum", "Unit",
                ],
                Vec::from_iter(figures.series.iter().map(|own| {
                    let (station, quantity) =
                        (self.station(&own.station), self.quantity(&own.quantity));
                    vec![
                        station,
                        quantity,
                        Share(Some(own.coverage)),
                        Count(own.count),
                        Count(own.left_out),
                        Number(own.mean),
                        Number(own.min),
                        Number(own.max),
                        text(own.unit.symbol()),
                    ]
                })),
            ),
            Table::Compliance => (
                "Compliance by station",
                &[
                    "Limit",
                    "Station",
                    "Exceeded",
                    "Met",
                    "Cannot tell",
                    "Time above",
                    "Highest",
                    "Unit",
                ],
                Vec::from_iter(figures.compliance.iter().map(|own| {
                    let (name, unit) = self.limit(&own.limit);
                    vec![
                        name,
                        self.station(&own.station),
                        Count(own.exceeded),
                        Count(own.met),
                        Count(own.cannot_tell),
                        Share(own.share_above),
                        Number(own.highest),
                        unit,
                    ]
                })),
            ),
            Table::Trends => (
                "Over time",
                &["Quantity", "From", "Mean", "Minimum", "Maximum", "Unit", "Stations"],
                Vec::from_iter(figures.trends.iter().flat_map(|trend| {
                    let unit = units.get(&trend.quantity).map_or("", |own| own.symbol());
                    trend.steps.iter().map(move |own| {
                        let [mean, min, max] =
                            [own.mean, own.min, own.max].map(|own| Number(Some(own)));
                        vec![
                            self.quantity(&trend.quantity),
                            time(own.start),
                            mean,
                            min,
                            max,
                            text(unit),
                            Count(own.stations.into()),
                        ]
                    })
                })),
            ),
        }
    }
}

impl ReportKind {
    pub fn name(self, language: Language) -> &'static str {
        language.text(
            ["Daily report", "Monthly report", "Yearly report", "Incident report"][self as usize],
        )
    }
}

impl Report {
    pub fn title(&self, language: Language) -> String {
        let terms = &self.record.terms;
        format!("{} · {} {}", terms.site, terms.kind.name(language), terms.label())
            .replace(char::is_control, " ")
    }

    pub fn table(&self, table: Table, language: Language) -> Sheet {
        let (name, headings, rows) = Writer { report: self, language }.table(table);
        Sheet {
            name: language.text(name).into(),
            headings: headings.iter().map(|own| language.text(own).into()).collect(),
            rows,
        }
    }
}
