//! The end of the tour: `examples/pipeline`, in the demo's schema.

use std::path::Path;

use pgwright::{Result, Writer};

use super::{changes, no_file, parse};
use crate::output::Output;
use crate::run::RunCommand;
use crate::watch::{WatchCommand, WatchOptions};

macro_rules! example {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../examples/pipeline/", $name)))),*] };
}

const FILES: [(&str, &str); 5] = example![
    "load.toml",
    "clean.toml",
    "daily.toml",
    "orders/first.csv",
    "orders/late.csv"
];
const SUBSCRIBERS: [&str; 2] = ["pgwright_demo.clean", "pgwright_demo.daily"];

pub async fn run(
    writer: &Writer,
    output: Output,
    folder: &Path,
    number: usize,
    place: &str,
) -> Result<()> {
    std::fs::create_dir(folder.join("orders")).map_err(no_file)?;
    for (name, text) in FILES {
        std::fs::write(
            folder.join(name),
            text.replace("pipeline.", "pgwright_demo."),
        )
        .map_err(no_file)?;
    }
    let watch = async || {
        let jobs = ["clean.toml", "daily.toml"]
            .map(|name| folder.join(name))
            .into();
        let watch = WatchCommand::new(WatchOptions {
            jobs,
            once: true,
            backfill: false,
            set: Vec::new(),
        })?;
        watch.run(writer, output.within()).await
    };
    let leave = async || {
        for name in SUBSCRIBERS {
            writer.unsubscribe(name).await?;
        }
        Result::<()>::Ok(())
    };
    // A tour that was killed may have left events behind.
    writer.migrate().await?;
    leave().await?;
    watch().await?;

    let titles = [
        (
            "first",
            "Jobs can follow a table: raw orders, then clean ones, then a daily mart and a view.",
        ),
        (
            "late",
            "Two late rows arrive for March 1. Only that day is worked out again.",
        ),
    ];
    let mut before = None;
    for (number, (file, title)) in (number..).zip(titles) {
        let set = format!("run.file={file}");
        output.narrate(format_args!(
            "\n{number}. {title}\n\n   $ pgwright run load.toml --set {set} {place}"
        ));
        let job = folder.join("load.toml");
        let options = parse(&[job.as_os_str(), "--set".as_ref(), set.as_ref()])?;
        RunCommand::new(options)?
            .run(writer, output.within())
            .await?;
        output.narrate(format_args!(
            "   $ pgwright watch clean.toml daily.toml --once {place}"
        ));
        watch().await?;
        let after = writer.describe("pgwright_demo.revenue").await?;
        output.narrate(format_args!("\n{}", changes(before.as_ref(), &after)));
        before = Some(after);
    }
    leave().await
}
