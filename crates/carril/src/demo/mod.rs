//! `carril demo`: a throw-away node, with a shop's traffic and consumers that it has to balance.
//!
//! The node is that of `carril serve`. The clients run on a thread of their own and know it only by
//! its two ports, so nothing is staged but the traffic.

mod scene;
mod shop;
mod story;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use carril_metadata::Address;
use carril_metadata::settings::Startup;
use clap::Args;
use tokio::runtime::Builder;
use tokio::signal::unix::SignalKind;
use tokio::sync::oneshot;

use self::story::Pace;
use crate::cli::ServeArgs;
use crate::config;
use crate::exit::Failure;
use crate::printing::show;
use crate::serve::{self, Addresses};
use crate::signals::Endings;

const EXAMPLES: &str = "\
Examples:
  carril demo
  carril demo --fast --port 19092 --http-port 19192";

const KAFKA_PORT: u16 = 9092;
const HTTP_PORT: u16 = 9192;
/// They bound the disk, and keep the node's log out of the story.
const SETTINGS: [&str; 6] = [
    "log.segment.bytes=524288",
    "log.retention.bytes=2097152",
    "offsets.topic.segment.bytes=1048576",
    "offsets.topic.num.partitions=1",
    "group.initial.rebalance.delay.ms=500",
    "carril.log.level=error",
];

#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct DemoArgs {
    /// Accept Kafka clients on this port of 127.0.0.1 [default: 9092, or a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Serve the console on this port of 127.0.0.1 [default: 9192, or a free one]
    #[arg(long, value_name = "N")]
    http_port: Option<u16>,
    /// Tell the story in seconds, with a balancer four times as hasty as by default
    #[arg(long)]
    fast: bool,
}

pub fn run(args: DemoArgs) -> Result<(), Failure> {
    let unfit = |cause| Failure::plain(format_args!("cannot set the demo up: {cause}"));
    let runtime = Builder::new_current_thread().enable_all().build().map_err(unfit)?;
    // Before there is a folder, which a signal would otherwise leave behind.
    let mut endings = runtime.block_on(async { Endings::catch()?.and(SignalKind::hangup()) })?;
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("carril-demo-").permissions(private).tempdir();
    let folder = folder.map_err(unfit)?;
    let (pace, path) = (if args.fast { Pace::FAST } else { Pace::USUAL }, folder.path().to_owned());
    let startup = startup(&args, &pace, &path)?;

    let ((ready, when_ready), (over, when_over)) = (oneshot::channel(), oneshot::channel());
    let clients = move || {
        runtime.block_on(endings.unless(async {
            if let Ok(addresses) = when_ready.await {
                story::tell(addresses, &path, pace).await;
            }
        }));
        _ = over.send(());
        runtime.shutdown_background();
    };
    std::thread::Builder::new().name("demo".into()).spawn(clients).map_err(unfit)?;
    let accompany = async |addresses: Addresses| {
        _ = ready.send(addresses);
        _ = when_over.await;
    };
    serve::run_while(startup, accompany).map_err(Failure::plain)?;
    let path = folder.path().to_owned();
    folder
        .close()
        .map_err(|cause| Failure::plain(format_args!("cannot remove {path:?}: {cause}")))?;
    show(
        "\nThe demo has stopped, and its data is gone. `carril serve` runs a broker that keeps it.",
    );
    Ok(())
}

/// No variable or file counts: they might name a real node's data, or open it to the network.
fn startup(args: &DemoArgs, pace: &Pace, folder: &Path) -> Result<Startup, Failure> {
    let timings = [
        format!("carril.assignment.min.lag.ms={}", pace.min_lag.as_millis()),
        format!("carril.assignment.cooldown.ms={}", pace.cooldown.as_millis()),
    ];
    let folder = folder.to_str().ok_or_else(|| Failure::plain("TMPDIR must be UTF-8"))?;
    let serve = ServeArgs {
        data_dir: Some(folder.into()),
        listen: vec![address(args.port, KAFKA_PORT, "--port")?.to_string()],
        http: Some(address(args.http_port, HTTP_PORT, "--http-port")?.to_string()),
        set: SETTINGS.map(String::from).into_iter().chain(timings).collect(),
        ..ServeArgs::default()
    };
    config::load(&serve, []).map_err(Failure::plain)
}

/// Port 0 leaves the choice to the system.
fn address(given: Option<u16>, usual: u16, flag: &str) -> Result<Address, Failure> {
    let on = |port| Address { host: "127.0.0.1".into(), port };
    let wanted = on(given.unwrap_or(usual));
    match carril_api::bind(&wanted) {
        Ok(_) => Ok(wanted),
        Err(_) if given.is_none() => Ok(on(0)),
        Err(cause) => Err(Failure::plain(format_args!(
            "cannot listen on {wanted}: {cause}; pass another {flag}"
        ))),
    }
}
