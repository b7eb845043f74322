//! The command line, and the wiring of the crates.

mod commands;
mod config;
mod connections;
mod embedded;
mod examples;
mod http;
mod server;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{CommandFactory, FromArgMatches, Parser};
use commands::{
    backup, decode, demo, export, forecast, import, jobs, maintain, password, replay, serve, sim,
};

/// Air-quality monitoring for industrial sites.
#[derive(Parser)]
#[command(name = "airshed", version)]
enum Command {
    /// Show a simulated site, through a real gateway into a real server
    Demo(demo::Arguments),
    /// Run the whole platform on this machine
    Serve(serve::Arguments),
    /// Run or inspect a cluster: elected nodes over sharded, replicated storage
    #[command(subcommand)]
    Cluster(commands::cluster::Command),
    /// Run a base station: read sensors, spool to disk, send to a server
    Gateway {
        /// The gateway's TOML file
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
    },
    /// Run simulated stations, on virtual serial ports or over MQTT
    Sim(sim::Arguments),
    /// Play a recorded file through simulated stations and a gateway
    Replay(replay::Arguments),
    /// Load files of readings or of stations, as they are
    Import(import::Arguments),
    /// Write readings or their statistics as CSV, xlsx or Parquet
    Export(export::Arguments),
    /// Issue a daily, monthly, yearly or incident report
    Report(jobs::Report),
    /// Forecast one column of a file, or score the forecaster on it
    Forecast(forecast::Arguments),
    /// List a server's jobs, follow one, or cancel it
    Jobs(jobs::Jobs),
    /// Copy everything into one file, while writes go on
    Backup(backup::Backup),
    /// Check a backup, and make a new data folder of it
    Restore(backup::Restore),
    /// Decode a device's bytes or a payload from standard input into readings
    Decode(decode::Arguments),
    /// Show a port's raw bytes beside their values, or scan a Modbus bus
    Probe(gateway::Probe),
    /// Seal all readings and give free space back, as a running server does by itself
    Compact(maintain::Compact),
    /// Check every stored byte
    Verify(maintain::Verify),
    /// Give someone who is locked out a new password
    ResetPassword(password::Arguments),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let code = runtime.block_on(run());
    // An import or an export may still be computing, with nobody to take its result.
    runtime.shutdown_timeout(Duration::from_secs(2));
    code
}

async fn run() -> ExitCode {
    let given = examples::with_examples(Command::command()).get_matches();
    let command = Command::from_arg_matches(&given).unwrap_or_else(|error| error.exit());
    gateway::process::prepare();
    let outcome = match command {
        Command::Demo(arguments) => demo::run(arguments).await,
        Command::Serve(arguments) => serve::run(arguments).await,
        Command::Cluster(command) => commands::cluster::run(command).await,
        Command::Gateway { config } => gateway::run(&config).await.map_err(Into::into),
        Command::Sim(arguments) => sim::run(arguments).await,
        Command::Replay(arguments) => replay::run(arguments).await,
        Command::Import(arguments) => import::run(arguments).await,
        Command::Export(arguments) => export::run(arguments).await,
        Command::Report(arguments) => jobs::report(arguments).await,
        Command::Forecast(arguments) => forecast::run(arguments),
        Command::Jobs(arguments) => jobs::jobs(arguments).await,
        Command::Backup(arguments) => backup::backup(arguments).await,
        Command::Restore(arguments) => backup::restore(arguments).await,
        Command::Decode(arguments) => decode::run(arguments),
        Command::Probe(probe) => probe.run().await.map_err(anyhow::Error::msg),
        Command::Compact(arguments) => maintain::compact(arguments).await,
        Command::Verify(arguments) => maintain::verify(arguments).await,
        Command::ResetPassword(arguments) => password::run(arguments).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "airshed", &mut script);
            commands::print(&script)
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
