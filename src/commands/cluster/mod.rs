mod local;
mod node;
mod node_file;
mod promoted;
mod status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a whole cluster on this machine, from the installed ZooKeeper, Patroni and PostgreSQL
    Local(local::Arguments),
    /// Run one node of a cluster
    Node(node::Arguments),
    /// For Patroni: wakes a shard's other members after a promotion
    #[command(hide = true)]
    Promoted(promoted::Arguments),
    /// Show a cluster's master, nodes and shards
    Status(status::Arguments),
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Local(arguments) => local::run(arguments).await,
        Command::Node(arguments) => node::run(arguments).await,
        Command::Promoted(arguments) => promoted::run(arguments).await,
        Command::Status(arguments) => status::run(arguments).await,
    }
}
