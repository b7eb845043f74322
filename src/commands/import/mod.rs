//! Loads users' files, through a server or straight into a folder.

mod dry_run;
pub mod summary;

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use app::{Import, ImportRecord, ImportReport, ImportState, Progress};
use files::Options;
use reqwest::Method;
use serde::Deserialize;

use super::{
    progress::Bar,
    remote::{Place, Remote},
    table,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  airshed import 2024.csv --server https://airshed.example.org --station north --tz Europe/Berlin"
)]
pub struct Arguments {
    /// Tables of readings or of stations: text, xlsx or Parquet
    #[arg(required_unless_present_any = ["undo", "list"], conflicts_with_all = ["undo", "list"])]
    files: Vec<PathBuf>,
    #[command(flatten)]
    place: Place,
    /// Print the readings, and store nothing
    #[arg(long, group = "place", conflicts_with_all = ["undo", "list"])]
    dry_run: bool,
    /// Retract every reading that this import stored
    #[arg(long, value_name = "ID")]
    undo: Option<u32>,
    /// Show the imports so far
    #[arg(long, conflicts_with = "undo")]
    list: bool,
    /// Run it as a job, which waits its turn and outlives this command
    #[arg(long, requires = "server", conflicts_with_all = ["data", "dry_run", "undo", "list"])]
    queue: bool,
    #[command(flatten)]
    options: Options,
}

type Readable = Arc<dyn AsRef<Path> + Send + Sync>;

/// A file is read more than once, which a pipe does not allow.
pub fn readable(path: &Path) -> Result<Readable> {
    let path = if path == "-" { Path::new("/dev/stdin") } else { path };
    let mut file = File::open(path).context("cannot read it")?;
    if file.metadata()?.is_file() {
        return Ok(Arc::new(path.to_owned()));
    }
    let mut copy = tempfile::NamedTempFile::new()?;
    std::io::copy(&mut file, &mut copy).context("cannot read it")?;
    Ok(Arc::new(copy.into_temp_path()))
}

fn import_of(file: &Path, options: &Options) -> Result<Import> {
    let (path, bar) = (readable(file)?, Bar::new());
    let size = (*path).as_ref().metadata()?.len();
    bar.begin(size);
    let name =
        file.file_name().unwrap_or_default().to_string_lossy().replace(char::is_control, " ");
    Ok(Import {
        name,
        path,
        options: options.clone(),
        progress: Box::new(move |done| bar.reach(done)),
    })
}

/// Goes on after a file that fails, and fails at the end.
async fn each_file(
    files: &[PathBuf],
    mut import: impl AsyncFnMut(&Path) -> Result<ImportReport>,
    is_dry_run: bool,
) -> Result<()> {
    let mut failures = 0;
    for file in files {
        match import(file).await.with_context(|| file.display().to_string()) {
            Ok(report) => {
                let text = format!("{}\n{}", file.display(), summary::of(&report, is_dry_run));
                if is_dry_run {
                    eprint!("{text}")
                } else {
                    super::print(text.as_bytes())?
                }
                failures +=
                    usize::from(report.refused.count > 0 && report.stored + report.repeated == 0);
            }
            Err(error) if files.len() == 1 => return Err(error),
            Err(error) => {
                eprintln!("error: {error:#}");
                failures += 1;
            }
        }
    }
    if failures > 0 {
        bail!("{failures} of {} files could not be imported", files.len())
    } else {
        Ok(())
    }
}

async fn records(remote: &Remote) -> Result<Vec<ImportRecord>> {
    #[derive(Deserialize)]
    struct List {
        imports: Vec<ImportRecord>,
    }
    Ok(remote.send(remote.request(Method::GET, "imports")).await?.json::<List>().await?.imports)
}

async fn upload(
    remote: &Remote,
    queue: bool,
    Import { name, mut path, options, progress }: Import,
) -> Result<ImportReport> {
    let query =
        [serde_html_form::to_string([("name", &name)])?, serde_html_form::to_string(options)?]
            .join("&");

    if files::is_parquet((*path).as_ref()) {
        let mut text = tempfile::NamedTempFile::new()?;
        files::parquet_as_csv((*path).as_ref(), &mut text)?;
        path = Arc::new(text.into_temp_path());
    }
    let file = tokio::fs::File::open((*path).as_ref()).await?;
    let request = remote
        .request(Method::POST, &format!("{}imports?{query}", if queue { "jobs/" } else { "" }))
        .header("content-length", file.metadata().await?.len());
    let body =
        reqwest::Body::wrap_stream(tokio_util::io::ReaderStream::with_capacity(file, 1 << 20));
    if queue {
        let id = remote.queue(request.body(body)).await?;
        remote.wait_for(id).await?;
        return Ok(remote
            .send(remote.request(Method::GET, &format!("jobs/{id}/result")))
            .await?
            .json()
            .await?);
    }
    let follow = async {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let all = records(remote).await.unwrap_or_default();
            progress(
                all.iter()
                    .find(|own| own.name == name && own.state == ImportState::Running)
                    .map_or(0.0, |own| own.progress),
            );
        }
    };
    tokio::select! {
        reply = remote.send(request.body(body)) => Ok(reply?.json().await?),
        never = follow => never,
    }
}

fn list(records: Vec<ImportRecord>) -> Result<()> {
    let mut rows =
        vec![["ID", "STARTED", "BY", "STATE", "STORED", "FILE"].map(String::from).into()];
    for ImportRecord { id, name, author, started, state, stored, .. } in records {
        let (started, state) =
            (model::time::rfc3339(started / 1000 * 1000), format!("{state:?}").to_lowercase());
        rows.push(vec![
            id.to_string(),
            started.to_string(),
            author,
            state,
            stored.to_string(),
            name,
        ]);
    }
    super::print(table(&rows).as_bytes())
}

fn undone(retracted: u64) -> Result<()> {
    super::print(format!("Retracted {retracted} readings.\n").as_bytes())
}

pub async fn run(
    Arguments { files, place, dry_run, undo, list: lists, queue, options }: Arguments,
) -> Result<()> {
    if dry_run {
        let mut printer = dry_run::Printer::default();
        return each_file(
            &files,
            async |file| printer.print((*readable(file)?).as_ref(), &options),
            true,
        )
        .await;
    }
    match (place.remote()?, undo) {
        (Some(remote), _) if lists => list(records(&remote).await?),
        (Some(remote), Some(id)) => {
            let reply =
                remote.send(remote.request(Method::DELETE, &format!("imports/{id}"))).await?;
            undone(reply.json::<serde_json::Value>().await?["retracted"].as_u64().unwrap_or(0))
        }
        (Some(remote), None) => {
            each_file(
                &files,
                async |file| upload(&remote, queue, import_of(file, &options)?).await,
                false,
            )
            .await
        }
        (None, _) => {
            let work = async |app: &app::App, caller: &app::Caller| match undo {
                _ if lists => list(app.imports(caller, None).await?),
                Some(id) => undone(app.undo_import(caller, id).await?),
                None => {
                    each_file(
                        &files,
                        async |file| Ok(app.import(caller, import_of(file, &options)?).await?),
                        false,
                    )
                    .await
                }
            };
            place.in_folder(work).await
        }
    }
}
