//! The examples at the foot of each command's `--help`.

const EXAMPLES: &str = "\
demo
demo --http 127.0.0.1:8090 --data demo-data
serve --data /var/lib/airshed
serve --data /var/lib/airshed --mqtt 127.0.0.1:1883 --config airshed.toml
gateway --config gateway.toml
sim --stations 12
export --server https://airshed.example.org --quantity h2s --step 1h --format xlsx -o h2s.xlsx
jobs --server https://airshed.example.org
backup monday.backup --server https://airshed.example.org
restore monday.backup --data /var/lib/airshed
compact --data /var/lib/airshed
verify --data /var/lib/airshed
reset-password owner --data /var/lib/airshed
completions bash
probe /dev/ttyUSB0 --profile airshed-station
cluster local --data trial
cluster plan cluster.toml --out plan
cluster node --config /etc/airshed/node.toml
cluster status --server https://airshed.example.org
cluster balance --dry-run
cluster drain --node ingest-2
cluster promote ingest-2
cluster adopt --data /var/lib/airshed
";

fn added(command: clap::Command, path: &str) -> clap::Command {
    let own = EXAMPLES.lines().filter(|line| format!("{line} ").starts_with(&format!("{path} ")));
    let lines = String::from_iter(own.map(|line| format!("\n  airshed {line}")));
    let note = command.get_after_help().map(|own| format!("{own}\n\n")).unwrap_or_default();
    let command = if lines.is_empty() {
        command
    } else {
        command.after_help(format!("{note}Example:{lines}"))
    };
    command.mut_subcommands(|own| {
        let path = format!("{path} {}", own.get_name());
        added(own, path.trim_start())
    })
}

pub fn with_examples(command: clap::Command) -> clap::Command {
    added(command, "")
}
