use std::{path::PathBuf, process::ExitCode};

use clap::Parser;

/// The Airshed base station: reads sensors, spools to disk, and sends to a server.
#[derive(Parser)]
#[command(name = "airshed-gateway", version)]
struct Arguments {
    /// The gateway's TOML file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    airshed_gateway::process::prepare();
    match airshed_gateway::run(&arguments.config).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
