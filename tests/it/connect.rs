//! Finding a server and logging in.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use pgwright::{ErrorKind, Writer};
use rustix::process::{Pid, Signal, kill_process};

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

#[tokio::test]
async fn a_server_that_has_answered_ends_the_list_of_hosts() {
    if lacks_binaries() {
        return;
    }
    let mut servers = [(); 2].map(|()| PrivateServer::start(&[]).unwrap());
    let second = connect(&servers[1].url()).await;
    second.batch_execute("CREATE DATABASE shop").await.unwrap();
    let [first, second] = servers.each_mut().map(|server| {
        let rules = "local all all trust\nhost all all all trust";
        server.put("pg_hba.conf", rules).unwrap();
        server.restart_on_tcp(&[]).unwrap()
    });
    let text =
        |first| format!("host=localhost,localhost port={first},{second} user=postgres dbname=shop");
    let result = Writer::connect(&text(first)).await;
    assert_error(result, ErrorKind::Connection, &["does not exist"]);

    // A server that is stopping has not answered for the others. It waits for this session.
    let session = connect(&servers[0].url()).await;
    let status = servers[0].data().join("postmaster.pid");
    let status = || fs::read_to_string(&status).unwrap();
    let pid = status().lines().next().unwrap().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::TERM).unwrap();
    while !status().contains("stopping") {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Writer::connect(&text(first)).await.unwrap();
    drop(session);
    servers[0].stop().unwrap();
    Writer::connect(&text(first)).await.unwrap();
}

#[tokio::test]
async fn target_session_attrs_picks_the_host() {
    if lacks_binaries() {
        return;
    }
    let start = |is_standby, settings| {
        let mut server = PrivateServer::start(&[]).unwrap();
        let rules = "local all all trust\nhost all all all trust";
        server.put("pg_hba.conf", rules).unwrap();
        if is_standby {
            server.put("standby.signal", "").unwrap();
        }
        let port = server.restart_on_tcp(settings).unwrap();
        (server, port)
    };
    let (_primary, primary) = start(false, &["default_transaction_read_only=on"][..]);
    let (_standby, standby) = start(true, &[]);
    for (wanted, ports, expected) in [
        ("any", [standby, primary], Some(standby)),
        ("primary", [standby, primary], Some(primary)),
        ("read-only", [primary, standby], Some(primary)),
        ("read-write", [primary, standby], None),
        ("standby", [primary, standby], Some(standby)),
        ("standby", [primary, primary], None),
        ("prefer-standby", [primary, standby], Some(standby)),
        ("prefer-standby", [primary, primary], Some(primary)),
    ] {
        let [first, second] = ports;
        let url = format!(
            "postgres://postgres@127.0.0.1:{first},127.0.0.1:{second}?target_session_attrs={wanted}"
        );
        let result = Writer::connect(&url).await;
        let Some(expected) = expected else {
            assert_error(result, ErrorKind::Connection, &["target_session_attrs"]);
            continue;
        };
        let client = result.unwrap().pool().get().await.unwrap();
        let row = client.query_one("SHOW port", &[]).await.unwrap();
        assert_eq!(row.get::<_, &str>(0), expected.to_string(), "{wanted}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_abstract_socket_is_reached() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};

    let name = crate::harness::unique_name();
    let address = SocketAddr::from_abstract_name(format!("{name}/.s.PGSQL.5432")).unwrap();
    let mute = UnixListener::bind_addr(&address).unwrap();
    let result = Writer::connect(&format!("host=@{name} port=5432 connect_timeout=1")).await;
    assert_error(result, ErrorKind::Connection, &["timed out"]);
    mute.set_nonblocking(true).unwrap();
    mute.accept().unwrap();
}
