use std::{path::PathBuf, process::ExitCode};

use clap::Parser;

/// The Airshed base station: reads sensors, spools to disk, and sends to a server.
#[derive(Parser)]
#[command(name = "airshed-gateway", version, subcommand_negates_reqs = true)]
struct Arguments {
    /// The gateway's TOML file
    #[arg(long, value_name = "FILE", required = true)]
    config: Option<PathBuf>,
    #[command(subcommand)]
    tool: Option<Tool>,
}

#[derive(clap::Subcommand)]
enum Tool {
    /// Show a port's raw bytes beside their values, or scan a Modbus bus
    Probe(airshed_gateway::Probe),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    airshed_gateway::process::prepare();
    let outcome = match arguments.tool {
        Some(Tool::Probe(probe)) => probe.run().await,
        None => airshed_gateway::run(&arguments.config.unwrap_or_default())
            .await
            .map_err(|error| error.to_string()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
