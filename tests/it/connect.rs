//! Finding a server and logging in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use pgwright::{ErrorKind, Writer};

use crate::harness::{PrivateServer, assert_error, connect, lacks_binaries, temp_dir};

#[tokio::test]
async fn passwords_services_and_variables_work_as_in_psql() {
    if lacks_binaries() {
        return;
    }
    let mut server = PrivateServer::start(&[]).unwrap();
    connect(&server.url())
        .await
        .batch_execute("CREATE ROLE app SUPERUSER LOGIN PASSWORD 'hunter:2'")
        .await
        .unwrap();
    server
        .put(
            "pg_hba.conf",
            "local all all trust\nhost all all 127.0.0.1/32 scram-sha-256",
        )
        .unwrap();
    let port = server.restart_on_tcp(&[]).unwrap();
    let home = temp_dir();
    let run = |url: &str, variables: &[(&str, &str)]| {
        let query = "SELECT concat_ws(' ', user, current_setting('application_name'), \
                     current_setting('work_mem')) AS v";
        let mut command = Command::new(env!("CARGO_BIN_EXE_pgwright"));
        command
            .env_clear()
            .env("HOME", home.path())
            .envs(variables.iter().copied());
        let output = command
            .args(["write", "t", "--query", query, "--url", url])
            .output()
            .unwrap();
        if output.status.success() {
            Ok(())
        } else {
            Err(String::from_utf8(output.stderr).unwrap())
        }
    };
    let url = format!("postgres://app@127.0.0.1:{port}/postgres");
    assert!(run(&url, &[]).unwrap_err().contains("PGPASSWORD"));
    let refused = Writer::connect(&format!("{url}?password=wrong")).await;
    assert_error(
        refused,
        ErrorKind::Permission,
        &[&format!("127.0.0.1 port {port}")],
    );
    run(
        &url,
        &[("PGPASSWORD", "hunter:2"), ("PGOPTIONS", "-c work_mem=7MB")],
    )
    .unwrap();

    let passfile = home.path().join(".pgpass");
    fs::write(&passfile, format!("127.0.0.1:{port}:*:app:hunter\\:2\n")).unwrap();
    fs::set_permissions(&passfile, Permissions::from_mode(0o644)).unwrap();
    assert!(run(&url, &[]).unwrap_err().contains("chmod 600"));
    fs::set_permissions(&passfile, Permissions::from_mode(0o600)).unwrap();
    let service =
        format!("[shop]\nhost=127.0.0.1\nport={port}\nuser=app\napplication_name=job\n[b]\nuser=b");
    fs::write(home.path().join(".pg_service.conf"), service).unwrap();
    run(
        "postgres",
        &[("PGSERVICE", "shop"), ("PGUSER", "outranked")],
    )
    .unwrap();

    run(
        &server.url(),
        &[
            ("PGSSLMODE", "verify-full"),
            ("PGOPTIONS", "-c no=such"),
            ("PGSERVICE", "gone"),
        ],
    )
    .unwrap();
    let rows = connect(&server.url())
        .await
        .query("SELECT v FROM t ORDER BY v", &[])
        .await
        .unwrap();
    let rows: Vec<&str> = rows.iter().map(|row| row.get(0)).collect();
    assert_eq!(
        rows,
        ["app job 4MB", "app pgwright 7MB", "postgres pgwright 4MB"]
    );
}

#[tokio::test]
async fn a_mute_server_times_out_and_the_next_is_tried() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = mute.local_addr().unwrap().port();
    let empty = temp_dir();
    let empty = empty.path().display();
    let result = Writer::connect(&format!(
        "host=127.0.0.1,{empty} port={port} connect_timeout=1"
    ))
    .await;
    let words = [
        &format!("127.0.0.1 port {port}: timed out"),
        &format!("{empty} port {port}"),
    ];
    assert_error(result, ErrorKind::Connection, &words.map(String::as_str));
}
