//! Every `sslmode`, against a server that speaks TLS.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use pgwright::{Mode, Source, Writer};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::harness::{PrivateServer, connect, lacks_binaries, load, temp_dir};

const HBA: &str = "local all all trust
hostnossl all plain 127.0.0.1/32 trust
hostssl all holder 127.0.0.1/32 cert
hostssl all postgres 127.0.0.1/32 trust";

fn named(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(
        hosts
            .iter()
            .map(|host| host.to_string())
            .collect::<Vec<_>>(),
    )
    .unwrap();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params
}

/// What `openssl req -x509` makes.
fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = named(name, &[]);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// `tls`, `plain`, or the error.
async fn outcome(text: &str) -> String {
    let writer = match Writer::connect(text).await {
        Ok(writer) => writer,
        Err(error) => return error.to_string(),
    };
    let client = writer.pool().get().await.unwrap();
    let row = client
        .query_one(
            "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
            &[],
        )
        .await
        .unwrap();
    if row.get(0) { "=tls" } else { "=plain" }.to_owned()
}

#[tokio::test]
async fn each_mode_checks_what_it_promises() {
    if lacks_binaries() {
        return;
    }
    let root = authority("root.test");
    let other = authority("other");
    let key = KeyPair::generate().unwrap();
    let issue = |name, hosts| named(name, hosts).signed_by(&key, &root).unwrap().pem();
    let folder = temp_dir();
    let files = [
        ("root", root.pem()),
        ("other", other.pem()),
        ("me", issue("holder", &[])),
        ("key", key.serialize_pem()),
    ];
    for (name, pem) in files {
        fs::write(folder.path().join(name), pem).unwrap();
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o600)).unwrap();
    }
    let text = |port: u16, keys: &str| {
        let keys = keys.replace('~', &folder.path().to_string_lossy());
        format!("host=db.test hostaddr=127.0.0.1 port={port} user=postgres dbname=postgres {keys}")
    };
    let check = async |port, cases: &[(&str, &str)]| {
        for (keys, expected) in cases {
            let outcome = outcome(&text(port, keys)).await;
            assert!(outcome.contains(expected), "{keys}: {outcome}");
        }
    };

    let mut server = PrivateServer::start(&[]).unwrap();
    let setup = "CREATE ROLE plain LOGIN; CREATE ROLE holder LOGIN; CREATE TABLE t (n int)";
    connect(&server.url())
        .await
        .batch_execute(setup)
        .await
        .unwrap();
    server.put("pg_hba.conf", HBA).unwrap();
    server.put("root.crt", root.pem()).unwrap();
    server
        .put("server.crt", issue("unused", &["db.test"]))
        .unwrap();
    server.put("server.key", key.serialize_pem()).unwrap();
    let port = server
        .restart_on_tcp(&["ssl=on", "ssl_ca_file=root.crt"])
        .unwrap();
    let cases = [
        ("sslmode=disable", "pg_hba.conf"),
        ("sslmode=disable user=plain", "=plain"),
        ("sslmode=allow user=plain", "=plain"),
        ("sslmode=allow", "=tls"),
        ("", "=tls"),
        ("sslmode=prefer user=plain", "=plain"),
        ("sslmode=require", "=tls"),
        ("sslmode=require user=plain", "pg_hba.conf"),
        (
            "sslmode=require sslrootcert=~/other",
            "no self-signed authority",
        ),
        (
            "sslmode=verify-ca sslrootcert=~/root host=wrong.test",
            "=tls",
        ),
        (
            "sslmode=verify-ca sslrootcert=~/other",
            "no self-signed authority",
        ),
        ("sslmode=verify-full sslrootcert=~/root", "=tls"),
        (
            "sslmode=verify-full sslrootcert=~/root host=wrong.test",
            "not valid for name",
        ),
        (
            "sslmode=verify-full sslrootcert=~/missing",
            "cannot use the sslrootcert file",
        ),
        ("sslrootcert=system", "sslrootcert"),
        ("sslmode=require sslrootcert=~/missing", "=tls"),
        ("sslmode=require sslcert=~/missing", "=tls"),
        ("sslmode=require host=1.2.3", "=tls"),
        ("sslmode=require host=/tmp sslsni=0", "=tls"),
        ("sslmode=require ssl_max_protocol_version=TLSv1.2", "=tls"),
        ("ssl_max_protocol_version=TLSv1.1 user=plain", "TLS 1.2"),
        ("sslcert=~/me user=plain", "it has no key"),
        (
            "sslmode=require user=holder sslcert=~/me sslkey=~/key sslcertmode=disable",
            "client certificate",
        ),
        ("sslmode=require user=holder", "client certificate"),
        (
            "sslmode=require user=holder sslcert=~/me sslkey=~/key",
            "=tls",
        ),
    ];
    check(port, &cases).await;

    // A writer that is given a pool does not know its TLS, and must still cancel.
    let pool = Writer::connect(&text(port, "sslmode=require"))
        .await
        .unwrap()
        .pool()
        .clone();
    let writer = Writer::from(pool);
    let admin = connect(&server.url()).await;
    let append = load(Mode::append());
    let sleeping = async || {
        !admin
            .query(
                "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
                &[],
            )
            .await
            .unwrap()
            .is_empty()
    };
    let slow = Source::query("SELECT 1 AS n FROM pg_sleep(60)", &[]);
    let asleep = async {
        while !sleeping().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        result = writer.write(&append, slow) => panic!("{result:?}"),
        () = asleep => {}
    }
    writer.settle().await;
    assert!(!sleeping().await);

    server.put("server.crt", root.pem()).unwrap();
    server
        .put("server.key", root.key().serialize_pem())
        .unwrap();
    let cases = [
        (
            "sslmode=verify-full sslrootcert=~/root host=root.test",
            "=tls",
        ),
        (
            "sslmode=verify-full sslrootcert=~/root",
            "not valid for name",
        ),
        (
            "sslmode=verify-ca sslrootcert=~/other",
            "no self-signed authority",
        ),
    ];
    check(server.restart_on_tcp(&["ssl=on"]).unwrap(), &cases).await;
    let cases = [
        ("sslmode=require", "does not support TLS"),
        ("user=plain", "=plain"),
        ("user=plain sslcert=~/me", "=plain"),
    ];
    check(server.restart_on_tcp(&[]).unwrap(), &cases).await;
}
