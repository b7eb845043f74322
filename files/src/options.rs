use model::{StationId, Zone};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Settles what a file leaves open. The command line and the API have the same ones.
#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[command(next_help_heading = "Where the file leaves it open")]
pub struct Options {
    /// Whose readings they are
    #[arg(long, value_name = "ID")]
    #[param(value_type = Option<String>)]
    pub station: Option<StationId>,
    /// The zone of times that state none: a name such as Asia/Kolkata, or an offset
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    #[param(value_type = Option<String>)]
    pub tz: Option<Zone>,
    /// For dates such as 01/02/2024
    #[arg(long, value_name = "ORDER")]
    #[param(inline)]
    pub date_order: Option<DateOrder>,
    /// The unit of the gases that state none, such as ppb; or of one column, such as CO=mg/m3. May repeat
    #[arg(long, value_name = "[NAME=]UNIT")]
    pub unit: Vec<String>,
    /// Read only this column, as this quantity: 'H2S 1', or 'H2S 1=h2s_ppb'. May repeat
    #[arg(long, value_name = "NAME[=QUANTITY]")]
    pub column: Vec<String>,
    /// Leave this column out. May repeat
    #[arg(long, value_name = "NAME")]
    pub skip: Vec<String>,
    /// A cell that means no value, such as -1. Then no number is taken for one unless it is named. May repeat
    #[arg(long, value_name = "MARKER", allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// A quality code that does not make a reading invalid. May repeat
    #[arg(long, value_name = "CODE", allow_hyphen_values = true)]
    pub valid: Vec<String>,
    /// What a cell such as <0.5 stands for
    #[arg(long, value_name = "WHAT")]
    #[param(inline)]
    pub below_limit: Option<BelowLimit>,
    /// For numbers such as 1,234
    #[arg(long, value_name = "MARK")]
    #[param(inline)]
    pub decimal: Option<DecimalMark>,
    /// Whether a row's time starts or ends its period. Readings are stored at the start
    #[arg(long, value_name = "WHICH")]
    #[param(inline)]
    pub stamps: Option<Stamps>,
    /// Which pass of the hour that autumn repeats is meant, where the rows do not show it
    #[arg(long, value_name = "WHICH")]
    #[param(inline)]
    pub repeated_hour: Option<Pass>,
    /// What to do with rows that share a time
    #[arg(long, value_name = "WHAT")]
    #[param(inline)]
    pub repeats: Option<Repeats>,
    /// The column of times. Repeat it for a date and a time that stand apart
    #[arg(long, value_name = "NAME")]
    pub time_column: Vec<String>,
    /// The column that names each row's station
    #[arg(long, value_name = "NAME", conflicts_with = "station")]
    pub station_column: Option<String>,
    /// The column that names each row's quantity
    #[arg(long, value_name = "NAME")]
    pub quantity_column: Option<String>,
    /// The column that holds each row's value, beside the one that names its quantity
    #[arg(long, value_name = "NAME")]
    pub value_column: Option<String>,
    /// The columns' names, with commas between, for a file that has none
    #[arg(long, value_name = "NAMES")]
    pub header: Option<String>,
    /// Read only this sheet of a workbook
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// It is a table of stations, though it has dates
    #[arg(long)]
    pub stations: bool,
}

macro_rules! choices {
    ($($name:ident { $($(#[$about:meta])* $choice:ident),* })*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "lowercase")]
        pub enum $name { $($(#[$about])* $choice),* }
    )*};
}

choices! {
    BelowLimit {
        /// Half the limit, as is usual
        Half,
        Zero,
        /// No value, which makes means too high
        Skip
    }
    DateOrder { Dmy, Mdy }
    DecimalMark { Point, Comma }
    Stamps { Start, End }
    Pass { First, Second }
    Repeats {
        /// The first stands, and the others are conflicts
        First,
        /// All are kept, a millisecond apart
        Keep
    }
}
