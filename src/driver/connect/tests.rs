use super::settings::{Environment, Settings, SslMode};
use crate::Result;

fn resolve(text: &str, variables: &[(&str, &str)]) -> Result<Settings> {
    let variable = |name: &str| {
        variables
            .iter()
            .find(|pair| pair.0 == name)
            .map(|pair| pair.1.to_owned())
    };
    let environment = Environment {
        variable: &variable,
        home: None,
        user: Some("os".into()),
        socket_dirs: &[],
    };
    Settings::resolve(text, &environment)
}

fn summary(text: &str, variables: &[(&str, &str)]) -> String {
    let servers = resolve(text, variables).unwrap().servers;
    let places: Vec<_> = servers.iter().map(|server| server.place.as_str()).collect();
    let config = &servers[0].config;
    let password = String::from_utf8_lossy(config.get_password().unwrap_or_default());
    format!(
        "{}|{password}|{}|{}",
        config.get_user().unwrap(),
        places.join(","),
        config.get_dbname().unwrap()
    )
}

#[test]
fn reads_every_form() {
    for (text, expected) in [
        ("", "os||localhost port 5432|os"),
        ("shop", "os||localhost port 5432|shop"),
        ("shop@2", "os||localhost port 5432|shop@2"),
        ("postgres://u:a?b=c#d@h/d?port=2", "u|a?b=c#d|h port 2|d"),
        ("postgres://u:a@b@h?dbname=c@d", "u|a@b|h port 5432|c@d"),
        ("postgres://h:2?user=a@b", "a@b||h port 2|a@b"),
        ("postgres://u@h:2/shop@2", "u||h port 2|shop@2"),
        (
            "krbsrvname=k replication=off sslpassword=p keepalives_idle=-1",
            "os||localhost port 5432|os",
        ),
        (
            "postgresql://a%20b:p%40%2F@h:1/d%C3%A9",
            "a b|p@/|h port 1|dé",
        ),
        (
            "postgres://[::1]:2,h,[::2]/d",
            "os||::1 port 2,h port 5432,::2 port 5432|d",
        ),
        (
            "postgres://h/d?host=/run/x&port=3&user=a@b",
            "a@b||/run/x port 3|d",
        ),
        (
            r"host = a,b port=4 password='x \' y' dbname=''",
            "os|x ' y|a port 4,b port 4|os",
        ),
    ] {
        assert_eq!(summary(text, &[]), expected);
    }
}

#[test]
fn variables_fill_gaps_except_for_a_local_server() {
    let variables = [
        ("PGHOST", "e"),
        ("PGPORT", "7"),
        ("PGUSER", "u"),
        ("PGSSLROOTCERT", "system"),
    ];
    assert_eq!(summary("postgres://h/d", &variables), "u||h port 7|d");
    assert_eq!(
        resolve("", &variables).unwrap().ssl_mode,
        SslMode::VerifyFull
    );
    let elsewhere = [("PGHOSTADDR", "::1"), ("PGSERVICE", "gone")];
    assert_eq!(
        summary("host=/tmp/pgwright-run-x", &elsewhere),
        "os||/tmp/pgwright-run-x port 5432|os"
    );
}

#[test]
fn the_older_spellings_of_sslmode_count() {
    let required = [("PGREQUIRESSL", "1")];
    for (text, variables, expected) in [
        ("", &required[..], SslMode::Require),
        ("", &[("PGREQUIRESSL", "0")], SslMode::Prefer),
        ("", &[required[0], ("PGSSLMODE", "allow")], SslMode::Allow),
        ("sslmode=disable", &required, SslMode::Disable),
        ("sslmode=disable requiressl=1", &[], SslMode::Require),
        ("postgres://h?requiressl=0", &required, SslMode::Prefer),
        ("postgres://h?ssl=true", &[], SslMode::Require),
    ] {
        let mode = resolve(text, variables).unwrap().ssl_mode;
        assert_eq!(mode, expected, "{text} {variables:?}");
    }
}

#[test]
fn the_first_matching_line_gives_the_password() {
    let file = "#h:*:*:*:no\n\\*:*:*:*:no\nh:1:d:other:no\n\\:\\:1:*:*:u:six\n\
                h:*:d:*:a\\:b\\\\\n*:*:*:*:last";
    for (host, expected) in [("h", "a:b\\"), ("::1", "six"), ("x", "last")] {
        assert_eq!(
            super::passfile::find(file, &[host], ["1", "d", "u"]).unwrap(),
            expected
        );
    }
}

#[test]
fn bad_strings_are_explained_without_their_password() {
    for (text, words) in [
        (
            "postgres://u:hunter2@h/d?sslmod=1",
            "unknown key \"sslmod\"",
        ),
        ("postgres://u:hunter2@h/d?sslmode=on", "verify-full"),
        ("postgres://u:1/hunter2@h/d", "%2F"),
        ("postgres://u:1/?hunter2=x@h/d", "unknown key"),
        ("postgres://u:hunter2", "port"),
        ("postgres://u:hunter2%@h", "%25"),
        ("postgres://u:hunter2@[::1", "IPv6"),
        ("mysql://u:hunter2@h/d", "postgres://"),
        ("password=a hunter2=b", "unknown key"),
        ("password='hunter2", "quote"),
        ("user=u;password=hunter2", "Separate"),
        ("host=u:hunter2@h", "host"),
        ("password=hunter2 requirepeer=f", "not support"),
    ] {
        let error = format!("{:?}", resolve(text, &[]).unwrap_err()).replace('\\', "");
        assert!(
            error.contains(words) && !error.contains("hunter2"),
            "{text}: {error}"
        );
    }
    assert!(!format!("{:?}", resolve("password=hunter2", &[])).contains("hunter2"));
}

#[cfg(not(feature = "tls"))]
#[test]
fn a_mode_that_needs_tls_names_the_feature() {
    let error = super::tls::for_settings(&resolve("sslmode=require", &[]).unwrap()).unwrap_err();
    assert!(error.to_string().contains("`tls` feature"));
}
