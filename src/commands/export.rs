use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use files::out::Format;
use serde::Serialize;

use super::remote::{Place, copy, save};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    place: Place,
    /// In place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Run it as a job, which waits its turn and outlives this command
    #[arg(long, requires = "server", conflicts_with = "data")]
    queue: bool,
    #[command(flatten)]
    query: Query,
}

/// The API's parameters.
#[derive(clap::Args, Serialize)]
struct Query {
    /// By default, that of --output's name, or csv
    #[arg(long)]
    format: Option<Format>,
    /// A row for each value, or one for each station and time
    #[arg(long, value_parser = ["long", "wide"])]
    layout: Option<String>,
    /// May repeat. All by default
    #[arg(long, value_name = "ID")]
    station: Vec<String>,
    /// Adds the stations of a group. May repeat
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    /// May repeat. All by default
    #[arg(long, value_name = "NAME")]
    quantity: Vec<String>,
    /// RFC 3339, included
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// RFC 3339, excluded
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Converts the series that it applies to
    #[arg(long)]
    unit: Option<String>,
    /// Leaves calibrations out
    #[arg(long)]
    raw: bool,
    /// Statistics for each 10m, 1h, 1d or the like, in place of the readings
    #[arg(long)]
    step: Option<String>,
    /// With --step: rolling windows of this length, such as 8h
    #[arg(long, requires = "step")]
    window: Option<String>,
    /// With --step: any of mean,min,max,count,coverage (the default), p98...
    #[arg(long, requires = "step")]
    stats: Option<String>,
    /// The clock that times are written on, and that steps follow
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    tz: Option<String>,
}

async fn write(place: &Place, queue: bool, query: &str, out: &mut dyn Write) -> Result<()> {
    if let Some(remote) = place.remote()? {
        if queue {
            let id = remote
                .queue(remote.request(reqwest::Method::POST, &format!("jobs/exports?{query}")))
                .await?;
            remote.wait_for(id).await?;
            return remote.download(&format!("jobs/{id}/result"), out).await;
        }
        return remote.download(&format!("export?{query}"), out).await;
    }
    place.data.iter().try_for_each(|folder| storage::DataFolder::check_has_data(folder))?;
    let export = async |app: &app::App, caller: &app::Caller| {
        let export = mobile_api::Parameters::of_export(query)?.export(app, caller)?;
        copy(app.export(caller, export).await?, out).await
    };
    place.in_folder(export).await
}

pub async fn run(Arguments { place, output, queue, mut query }: Arguments) -> Result<()> {
    let named = output
        .as_ref()
        .and_then(|file| clap::ValueEnum::from_str(file.extension()?.to_str()?, true).ok());
    let format = *query.format.get_or_insert(named.unwrap_or_default());
    let query = serde_html_form::to_string(query)?;
    if let Some(file) = output.as_ref().filter(|own| own.is_file() || !own.exists()) {
        return save(file, async |new| write(&place, queue, &query, new).await).await;
    } else if let Some(device) = output {
        return write(&place, queue, &query, &mut std::fs::File::create(device)?).await;
    }
    ensure!(
        format == Format::Csv || !io::stdout().is_terminal(),
        "a terminal cannot show this format; give --output FILE"
    );
    let mut out = super::Screen;
    match write(&place, queue, &query, &mut out).await.and_then(|()| Ok(out.flush()?)) {
        // A reader that has seen enough, such as `head`.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|own: &io::Error| own.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}
