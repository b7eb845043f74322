mod blueprint;
mod hook;
mod local;
mod node;
mod node_file;
mod operate;
mod plan;
mod status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a whole cluster on this machine, from the installed ZooKeeper, Patroni and PostgreSQL
    Local(local::Arguments),
    /// Write each host's configuration and systemd units, from a list of hosts and racks
    Plan(plan::Arguments),
    /// Run one node of a cluster
    Node(node::Arguments),
    /// Show a cluster's master, nodes, shards and moves
    Status(status::Arguments),
    /// Even out disk between shards and load between nodes, and resume any unfinished move
    Balance(operate::Balance),
    /// Move all slots off a node or a shard
    Drain(operate::Drain),
    /// Force a master while none can be elected
    Promote(operate::Promote),
    /// Move one machine's install into a new cluster, and verify it
    Adopt(operate::Adopt),
    /// For Patroni, around a promotion
    #[command(hide = true)]
    Hook(hook::Arguments),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Local(arguments) => local::run(arguments).await,
        Command::Plan(arguments) => plan::run(arguments),
        Command::Node(arguments) => node::run(arguments).await,
        Command::Status(arguments) => status::run(arguments).await,
        Command::Balance(arguments) => operate::balance(arguments).await,
        Command::Drain(arguments) => operate::drain(arguments).await,
        Command::Promote(arguments) => operate::promote(arguments).await,
        Command::Adopt(arguments) => operate::adopt(arguments).await,
        Command::Hook(arguments) => hook::run(arguments).await,
    }
}
