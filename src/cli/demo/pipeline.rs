//! The end of the tour: `examples/pipeline`, in the demo's schema.

use std::ffi::OsStr;
use std::path::Path;

use pgwright::{Result, Writer};

use super::{changes, no_file, parse};
use crate::output::Output;
use crate::run::RunCommand;
use crate::watch::{WatchCommand, WatchOptions};

macro_rules! example {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../examples/pipeline/", $name)))),*] };
}

const FILES: [(&str, &str); 8] = example![
    "load.toml",
    "clean.toml",
    "daily.toml",
    "retain.toml",
    "landing/first.csv",
    "late/second.csv",
    "customers/2026-03-02.csv",
    "customers/2026-03-03.csv"
];
const SUBSCRIBERS: [&str; 2] = ["pgwright_demo.clean", "pgwright_demo.daily"];

pub async fn run(
    writer: &Writer,
    output: Output,
    folder: &Path,
    number: usize,
    place: &str,
) -> Result<()> {
    for name in ["landing", "late", "customers"] {
        std::fs::create_dir(folder.join(name)).map_err(no_file)?;
    }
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

    let run_job = async |name: &str, flags: &[&str]| {
        let words = [&[name], flags, &[place]].concat().join(" ");
        output.narrate(format_args!("   $ pgwright run {words}"));
        let job = folder.join(name);
        let mut arguments = vec![job.as_os_str()];
        arguments.extend(flags.iter().map(OsStr::new));
        RunCommand::new(parse(&arguments)?)?
            .run(writer, output.within())
            .await
    };
    let nights = [
        (
            "run.day=2026-03-02",
            "A night's job loads a landing folder with one bad row, and the customers. Other jobs follow it.",
        ),
        (
            "run.day=2026-03-03",
            "The next night, a late file for March 1 has landed. Only that day is worked out again.",
        ),
    ];
    let mut before = None;
    for (number, (day, title)) in (number..).zip(nights) {
        output.narrate(format_args!("\n{number}. {title}\n"));
        if before.is_some() {
            std::fs::rename(
                folder.join("late/second.csv"),
                folder.join("landing/second.csv"),
            )
            .map_err(no_file)?;
        }
        run_job("load.toml", &["--set", day]).await?;
        output.narrate(format_args!(
            "   $ pgwright watch clean.toml daily.toml --once {place}"
        ));
        watch().await?;
        let after = writer.describe("pgwright_demo.revenue").await?;
        output.narrate(format_args!("\n{}", changes(before.as_ref(), &after)));
        before = Some(after);
    }
    let number = number + nights.len();
    output.narrate(format_args!(
        "\n{number}. Old raw orders expire, and the mart keeps their sums.\n"
    ));
    run_job("retain.toml", &[]).await?;
    leave().await
}
