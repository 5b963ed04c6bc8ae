//! What works on a standby, and how the rest is refused.

use std::process::Command;

use pgwright::{ErrorKind, Mode, Source, Writer};

use crate::harness::{PrivateServer, assert_error, connect, lacks_binaries, load};

#[tokio::test]
async fn a_standby_is_read_and_refuses_writes_by_name() {
    if lacks_binaries() {
        return;
    }
    let mut server = PrivateServer::start(&[]).unwrap();
    let append = load(Mode::append());
    let row = || Source::query("SELECT 1 AS n", &[]);
    let writer = Writer::connect(&server.url()).await.unwrap();
    writer.migrate().await.unwrap();
    let recorded = append.clone().run_id("first");
    writer.write(&recorded, row()).await.unwrap();
    server.put("standby.signal", "").unwrap();
    server.restart(&[]).unwrap();

    let url = server.url();
    let run = |args: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pgwright"));
        command.args(args).args(["--url", &url]).output().unwrap()
    };
    for (args, word) in [(&["show", "t"][..], "integer"), (&["history"], "first")] {
        let output = run(args);
        assert!(output.status.success(), "{output:?}");
        assert!(
            String::from_utf8_lossy(&output.stdout).contains(word),
            "{output:?}"
        );
    }
    let output = run(&["events"]);
    assert!(output.status.success(), "{output:?}");

    let writer = Writer::connect(&url).await.unwrap();
    let mut client = connect(&url).await;
    let mut theirs = client.transaction().await.unwrap();
    let results = [
        writer.write(&append, row()).await.map(drop),
        writer.plan(&append, row()).await.map(drop),
        writer.view("v", "SELECT 1").await.map(drop),
        writer.batch().await.map(drop),
        append.write_in(&mut theirs, row()).await.map(drop),
    ];
    for result in results {
        assert_error(result, ErrorKind::Database, &["is a standby"]);
    }
}
