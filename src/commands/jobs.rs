//! A server's jobs: listing, following and cancelling them, and asking for a report.

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use app::{JobKind, JobRecord, JobState};
use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};

use super::{
    remote::{Remote, save},
    table,
};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// A job outlives a restart of the server, and so does the wait for it.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Server {
    /// A running server, or any node of a cluster. AIRSHED_TOKEN gives the token
    #[arg(long, value_name = "URL")]
    server: String,
    /// Trust this PEM certificate in place of the system's authorities
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Jobs {
    #[command(flatten)]
    server: Server,
    /// Cancel this job, or forget it if it has ended
    #[arg(long, value_name = "ID", conflicts_with = "wait")]
    cancel: Option<i64>,
    /// Follow this job to its end, and give its result
    #[arg(long, value_name = "ID")]
    wait: Option<i64>,
    /// With --wait: in place of standard output
    #[arg(long, short, value_name = "FILE", requires = "wait")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  airshed report monthly --date 2026-03-01 --server https://airshed.example.org -o march.xlsx"
)]
pub struct Report {
    #[command(flatten)]
    server: Server,
    /// Save it as an Excel workbook
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Of the workbook
    #[arg(long, default_value = "en", value_parser = ["en", "zh"])]
    language: String,
    #[command(flatten)]
    terms: Terms,
}

/// The API's fields.
#[derive(clap::Args, Serialize)]
struct Terms {
    #[arg(value_parser = ["daily", "monthly", "yearly", "incident"])]
    kind: String,
    /// Any day of its period. The last whole period by default
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<String>,
    /// For a report of one incident
    #[arg(long, value_name = "ID")]
    incident: Option<i64>,
    /// May repeat. All by default
    #[arg(long = "station", value_name = "ID")]
    stations: Vec<String>,
    /// Adds the stations of a group. May repeat
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<String>,
    /// May repeat. The gases by default
    #[arg(long = "quantity", value_name = "NAME")]
    quantities: Vec<String>,
    /// May repeat. The site's own by default
    #[arg(long = "limit", value_name = "ID")]
    limits: Vec<String>,
    /// Converts the quantities that it applies to
    #[arg(long)]
    unit: Option<String>,
}

fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().replace('_', " ")
}

fn standing(job: &JobRecord) -> String {
    match (job.state, job.place) {
        (JobState::Running, _) => format!("running, {:.0}%", 100.0 * job.progress),
        (_, Some(place)) => {
            format!("waiting, number {place} in the queue, {:.0}%", 100.0 * job.progress)
        }
        (state, None) => word(state),
    }
}

impl Remote {
    pub async fn queue(&self, request: RequestBuilder) -> Result<i64> {
        let job: JobRecord = self.send(request).await?.json().await?;
        eprintln!("Queued as job {}. It goes on if this command is stopped.", job.id);
        Ok(job.id)
    }

    /// Says on standard error how it is getting on. It is an error unless the job is done.
    pub async fn wait_for(&self, id: i64) -> Result<JobRecord> {
        let (mut said, mut heard) = (String::new(), std::time::Instant::now());
        loop {
            let job: JobRecord =
                match self.send(self.request(Method::GET, &format!("jobs/{id}"))).await {
                    Ok(reply) => reply.json().await?,
                    Err(error)
                        if !said.is_empty()
                            && heard.elapsed() < PATIENCE
                            && !error.to_string().contains("answered 4") =>
                    {
                        tokio::time::sleep(5 * LOOK_EVERY).await;
                        continue;
                    }
                    Err(error) => return Err(error),
                };
            match job.state {
                JobState::Done => return Ok(job),
                JobState::Failed | JobState::Cancelled => bail!(
                    "job {id} {}",
                    job.cause.map_or("was cancelled".into(), |own| format!("failed: {own}"))
                ),
                _ if standing(&job) != said => eprintln!("Job {id}: {}", standing(&job)),
                _ => {}
            }
            (said, heard) = (standing(&job), std::time::Instant::now());
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

impl Server {
    fn remote(&self) -> Result<Remote> {
        Remote::new(&self.server, self.ca_file.as_deref())
    }
}

async fn list(remote: &Remote) -> Result<()> {
    #[derive(Deserialize)]
    struct List {
        jobs: Vec<JobRecord>,
    }
    let mut rows =
        vec![["ID", "SUBMITTED", "BY", "KIND", "SUBJECT", "STATE"].map(String::from).into()];
    for job in remote.send(remote.request(Method::GET, "jobs")).await?.json::<List>().await?.jobs {
        let (submitted, state) =
            (model::time::rfc3339(job.submitted / 1000 * 1000).to_string(), standing(&job));
        rows.push(vec![
            job.id.to_string(),
            submitted,
            job.owner,
            word(job.kind),
            job.subject.replace(char::is_control, " "),
            state,
        ]);
    }
    super::print(table(&rows).as_bytes())
}

pub async fn jobs(Jobs { server, cancel, wait, output }: Jobs) -> Result<()> {
    let remote = server.remote()?;
    if let Some(id) = cancel {
        return remote.send(remote.request(Method::DELETE, &format!("jobs/{id}"))).await.map(drop);
    }
    let Some(id) = wait else { return list(&remote).await };
    let (job, route) = (remote.wait_for(id).await?, format!("jobs/{id}/result"));
    if let Some(file) = output {
        return save(&file, async |new| remote.download(&route, new).await).await;
    }
    let is_text = job.kind != JobKind::Export || job.subject.ends_with(".csv");
    ensure!(
        is_text || !std::io::stdout().is_terminal(),
        "a terminal cannot show this format; give --output FILE"
    );
    remote.download(&route, &mut super::Screen).await?;
    Ok(super::Screen.flush()?)
}

pub async fn report(Report { server, output, language, terms }: Report) -> Result<()> {
    let remote = server.remote()?;
    let id = remote.queue(remote.request(Method::POST, "reports").json(&terms)).await?;
    remote.wait_for(id).await?;
    if let Some(file) = output {
        save(&file, async |new| {
            remote.download(&format!("reports/{id}/xlsx?language={language}"), new).await
        })
        .await?;
    }
    super::print(format!("{}/report?id={id}\n", server.server.trim_end_matches('/')).as_bytes())
}
