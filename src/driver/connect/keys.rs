//! The keys of a connection string, and the variables that stand in for them.

use std::collections::BTreeMap;

/// Values by key. They may hold a password, so they are never printed.
pub(super) type Values = BTreeMap<&'static str, String>;

pub(super) const KEYS: &[(&str, Option<&str>)] = &[
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("dbname", Some("PGDATABASE")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("passfile", Some("PGPASSFILE")),
    ("service", Some("PGSERVICE")),
    ("options", Some("PGOPTIONS")),
    ("application_name", Some("PGAPPNAME")),
    ("fallback_application_name", None),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslsni", Some("PGSSLSNI")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_count", None),
    ("tcp_user_timeout", None),
    // These change nothing. The driver speaks UTF-8 and protocol 3.0, never compresses, and fails
    // where a server asks for GSSAPI or OAuth, or a key for its passphrase.
    ("client_encoding", None),
    ("max_protocol_version", None),
    ("sslcompression", None),
    ("sslkeylogfile", None),
    ("sslpassword", None),
    ("krbsrvname", None),
    ("gsslib", None),
    ("gssdelegation", None),
    ("oauth_issuer", None),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_scope", None),
    // See `UNSUPPORTED`.
    ("gssencmode", Some("PGGSSENCMODE")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("replication", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
];

/// Keys that can ask for what we cannot give, and the values that do not.
pub(super) const UNSUPPORTED: &[(&str, &[&str])] = &[
    ("gssencmode", &["disable", "prefer"]),
    ("min_protocol_version", &["3.0"]),
    ("replication", &["0", "false", "no", "off"]),
    ("require_auth", &[]),
    ("requirepeer", &[]),
    ("sslcertmode", &["disable", "allow"]),
];

/// What an older or foreign spelling of `sslmode` stands for.
pub(super) fn as_ssl_mode(name: &str, value: &str) -> Option<&'static str> {
    match name {
        "requiressl" if value.starts_with('1') => Some("require"),
        "requiressl" => Some("prefer"),
        // JDBC's.
        "ssl" if value == "true" => Some("require"),
        _ => None,
    }
}

pub(super) fn known(name: &str) -> Option<&'static str> {
    KEYS.iter().map(|(key, _)| *key).find(|key| *key == name)
}

/// How to name a key in a message, since its value may have come from either place.
pub(super) fn label(key: &str) -> String {
    match KEYS.iter().find(|(known, _)| *known == key) {
        Some((_, Some(variable))) => format!("{key} (or {variable})"),
        _ => key.to_owned(),
    }
}
