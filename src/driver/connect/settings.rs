//! What to connect to and how: the string, then its service, then the variables, then the defaults.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

use super::keys::{self, KEYS, UNSUPPORTED, Values};
use super::{parse, passfile, service};
use crate::error::{Error, Result};

const PORT: u16 = 5432;
const TIMEOUT_SECONDS: i32 = 10;
/// How the socket directory of a `LocalServer` is named.
const LOCAL_SERVER: &str = "pgwright-run-";

/// All that the settings depend on, besides the string and the files that these lead to.
pub(super) struct Environment<'a> {
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    pub home: Option<PathBuf>,
    pub user: Option<String>,
    pub socket_dirs: &'a [&'a str],
}

#[derive(Debug)]
pub(super) struct Settings {
    pub servers: Vec<Server>,
    pub shuffle: bool,
    pub wanted: Wanted,
    /// How long each server may take, from the first packet until it is ready for a query.
    pub timeout: Option<Duration>,
    pub ssl_mode: SslMode,
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    pub tls: TlsOptions,
    /// Why the password file was not used.
    pub passfile_problem: Option<String>,
}

#[derive(Debug)]
pub(super) struct Server {
    /// The host and port, for messages.
    pub place: String,
    /// As in libpq, a Unix socket never uses TLS.
    pub is_socket: bool,
    pub config: Config,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug)]
#[cfg_attr(not(feature = "tls"), allow(dead_code))]
pub(super) struct TlsOptions {
    pub roots: Option<Roots>,
    pub revocation_file: Option<PathBuf>,
    pub revocation_folder: Option<PathBuf>,
    pub client: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    /// Of TLS 1.
    pub minor_versions: RangeInclusive<usize>,
    /// Whether the handshake names the host (SNI).
    pub sends_name: bool,
}

/// The values of `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

impl Wanted {
    /// What to look for on each pass over the hosts.
    pub fn passes(self) -> Vec<Self> {
        match self {
            Self::PreferStandby => vec![Self::Standby, Self::Any],
            _ => vec![self],
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Roots {
    System,
    File(PathBuf),
}

impl Settings {
    pub fn resolve(text: &str, environment: &Environment) -> Result<Self> {
        let given = Given::gather(text, environment)?;
        let tls = given.tls(environment)?;
        let ssl_mode = given.ssl_mode()?;
        let seconds = given.number("connect_timeout")?.unwrap_or(TIMEOUT_SECONDS);
        let passfile = given
            .get("passfile")
            .map(PathBuf::from)
            .or_else(|| environment.in_home(".pgpass"));
        let passwords = match passfile {
            Some(path) if given.get("password").is_none() => passfile::read(&path),
            _ => Ok(String::new()),
        };
        let servers = given.servers(environment, passwords.as_deref().unwrap_or_default())?;
        let balancing = [("disable", false), ("random", true)];
        let shuffle = given.choice("load_balance_hosts", &balancing)?;
        Ok(Self {
            servers,
            shuffle: shuffle.unwrap_or(false),
            timeout: (seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs().into())),
            ssl_mode,
            tls,
            wanted: given.wanted()?,
            passfile_problem: passwords.err(),
        })
    }

    pub fn may_use_tls(&self) -> bool {
        self.ssl_mode != SslMode::Disable && self.servers.iter().any(|server| !server.is_socket)
    }
}

impl Environment<'_> {
    fn get(&self, name: &str) -> Option<String> {
        (self.variable)(name).filter(|value| !value.is_empty())
    }

    fn in_home(&self, name: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(name))
    }

    fn service_files(&self) -> Vec<PathBuf> {
        let own = self
            .get("PGSERVICEFILE")
            .map(PathBuf::from)
            .or_else(|| self.in_home(".pg_service.conf"));
        let shared = self
            .get("PGSYSCONFDIR")
            .map(|dir| Path::new(&dir).join("pg_service.conf"));
        own.into_iter().chain(shared).collect()
    }

    fn default_host(&self, port: u16) -> &str {
        let listens = |dir: &&str| Path::new(dir).join(format!(".s.PGSQL.{port}")).exists();
        self.socket_dirs
            .iter()
            .copied()
            .find(listens)
            .unwrap_or("localhost")
    }
}

/// The values from every source. An empty one stands for the default.
struct Given(Values);

impl Given {
    fn gather(text: &str, environment: &Environment) -> Result<Self> {
        let mut values = parse::parse(text)?;
        let is_local = values.get("host").is_some_and(|host| is_local_server(host));
        let mut all = Values::new();
        for &(key, variable) in KEYS {
            // Beside a `LocalServer`, the variables describe some other server, and PGHOSTADDR
            // would even send the rows there.
            if is_local && key != "application_name" {
                continue;
            }
            if let Some(variable) = variable
                && let Some(value) = environment.get(variable)
            {
                all.insert(key, value);
            }
        }
        // This older spelling counts only where nothing gives sslmode.
        let requires_ssl = environment.get("PGREQUIRESSL");
        if !is_local && requires_ssl.is_some_and(|value| value.starts_with('1')) {
            all.entry("sslmode").or_insert_with(|| "require".to_owned());
        }
        if let Some(name) = values
            .get("service")
            .or(all.get("service"))
            .filter(|name| !name.is_empty())
        {
            check("service", name)?;
            all.extend(service::find(name, &environment.service_files())?);
        }
        all.append(&mut values);
        all.retain(|_, value| !value.is_empty());
        for (key, value) in &all {
            check(key, value)?;
        }
        Ok(Self(all))
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    fn list(&self, key: &str) -> Vec<&str> {
        self.get(key)
            .map_or_else(Vec::new, |list| list.split(',').map(str::trim).collect())
    }

    fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.get(key) else {
            return Ok(None);
        };
        match value.trim().parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(bad(key, "must be a whole number")),
        }
    }

    fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.get(key) else {
            return Ok(None);
        };
        if let Some((_, chosen)) = choices.iter().find(|(name, _)| *name == value) {
            return Ok(Some(*chosen));
        }
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Err(bad(key, &format!("must be one of {}", names.join(", "))))
    }

    fn ssl_mode(&self) -> Result<SslMode> {
        let modes = [
            ("disable", SslMode::Disable),
            ("allow", SslMode::Allow),
            ("prefer", SslMode::Prefer),
            ("require", SslMode::Require),
            ("verify-ca", SslMode::VerifyCa),
            ("verify-full", SslMode::VerifyFull),
        ];
        let system_roots = self.get("sslrootcert") == Some("system");
        let default = if system_roots {
            SslMode::VerifyFull
        } else {
            SslMode::Prefer
        };
        let mode = self.choice("sslmode", &modes)?.unwrap_or(default);
        // Anyone can get a certificate from a public authority, so only the name proves anything.
        if system_roots && mode != SslMode::VerifyFull {
            return Err(bad(
                "sslmode",
                "must be verify-full with sslrootcert=system",
            ));
        }
        if self.get("sslnegotiation") == Some("direct") && mode < SslMode::Require {
            return Err(bad(
                "sslmode",
                "must be require or stricter with sslnegotiation=direct",
            ));
        }
        Ok(mode)
    }

    fn tls(&self, environment: &Environment) -> Result<TlsOptions> {
        let path = |key| self.get(key).map(PathBuf::from);
        let in_home = |name| environment.in_home(name).filter(|path| path.exists());
        // As in libpq, these are passed over if they do not exist.
        let optional = |key, default| match path(key) {
            Some(path) => (!matches!(path.try_exists(), Ok(false))).then_some(path),
            None => in_home(default),
        };
        let roots = match self.get("sslrootcert") {
            Some("system") => Some(Roots::System),
            Some(file) => Some(Roots::File(file.into())),
            None => in_home(".postgresql/root.crt").map(Roots::File),
        };
        let revocation_folder = path("sslcrldir");
        let takes_file = revocation_folder.is_none() || self.get("sslcrl").is_some();
        let has_identity = self.get("sslcertmode") != Some("disable");
        let oldest = self.tls_version("ssl_min_protocol_version")?.unwrap_or(0);
        let newest = self.tls_version("ssl_max_protocol_version")?.unwrap_or(3);
        if oldest > newest {
            let problem = "must not be above ssl_max_protocol_version";
            return Err(bad("ssl_min_protocol_version", problem));
        }
        Ok(TlsOptions {
            roots,
            revocation_file: optional("sslcrl", ".postgresql/root.crl").filter(|_| takes_file),
            revocation_folder,
            client: optional("sslcert", ".postgresql/postgresql.crt").filter(|_| has_identity),
            client_key: path("sslkey").or_else(|| in_home(".postgresql/postgresql.key")),
            minor_versions: oldest..=newest,
            sends_name: self.get("sslsni").is_none_or(|sni| sni.starts_with('1')),
        })
    }

    /// The 2 of `TLSv1.2`.
    fn tls_version(&self, key: &str) -> Result<Option<usize>> {
        let Some(value) = self.get(key) else {
            return Ok(None);
        };
        let names = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
        match names
            .iter()
            .position(|name| name.eq_ignore_ascii_case(value))
        {
            Some(minor) => Ok(Some(minor)),
            None => Err(bad(key, &format!("must be one of {}", names.join(", ")))),
        }
    }

    fn wanted(&self) -> Result<Wanted> {
        let kinds = [
            ("any", Wanted::Any),
            ("read-write", Wanted::ReadWrite),
            ("read-only", Wanted::ReadOnly),
            ("primary", Wanted::Primary),
            ("standby", Wanted::Standby),
            ("prefer-standby", Wanted::PreferStandby),
        ];
        let wanted = self.choice("target_session_attrs", &kinds)?;
        Ok(wanted.unwrap_or(Wanted::Any))
    }

    fn servers(&self, environment: &Environment, passwords: &str) -> Result<Vec<Server>> {
        let hosts = self.list("host");
        let addresses = self.list("hostaddr");
        let ports = self.list("port");
        let count = hosts.len().max(addresses.len()).max(1);
        if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
            return Err(bad("hostaddr", "must list one address for each host"));
        }
        if ports.len() > 1 && ports.len() != count {
            return Err(bad("port", "must list one port, or one for each host"));
        }
        let Some(user) = self.get("user").or(environment.user.as_deref()) else {
            return Err(bad(
                "user",
                "must be given, since this process's user has no name",
            ));
        };
        let database = self.get("dbname").unwrap_or(user);
        let mut shared = self.shared()?;
        shared.user(user).dbname(database);

        let mut servers = Vec::new();
        for index in 0..count {
            // A single port serves for every host.
            let port = match nth(&ports, if ports.len() == 1 { 0 } else { index }).map(str::parse) {
                None => PORT,
                Some(Ok(port @ 1..)) => port,
                Some(_) => return Err(bad("port", "must be a number from 1 to 65535")),
            };
            let address = nth(&addresses, index);
            let host = nth(&hosts, index)
                .or(address)
                .unwrap_or_else(|| environment.default_host(port));
            let names_socket = host.starts_with('/') || is_abstract_socket(host);
            let is_socket = names_socket && address.is_none();
            let mut config = shared.clone();
            config.port(port);
            match (address, host.strip_prefix('@')) {
                // TLS needs a name, and a directory is none.
                (Some(address), _) if names_socket => config.host(address),
                #[cfg(target_os = "linux")]
                (None, Some(name)) => config.host_path(format!("\0{name}")),
                _ => config.host(host),
            };
            let mut place = format!("{host} port {port}");
            if let Some(address) = address {
                let Ok(parsed) = address.parse::<IpAddr>() else {
                    return Err(bad("hostaddr", "must be an IP address"));
                };
                config.hostaddr(parsed);
                place = format!("{host} ({address}) port {port}");
            }
            if !names_socket && !is_host_name(host) {
                return Err(bad(
                    "host",
                    "must be a name, an IP address or a socket's directory, with no port",
                ));
            }
            // In the password file, `localhost` also stands for the usual socket directories.
            let mut names = vec![host];
            if environment.socket_dirs.contains(&host) {
                names.push("localhost");
            }
            let filed = || passfile::find(passwords, &names, [&port.to_string(), database, user]);
            if let Some(password) = self.get("password").map(str::to_owned).or_else(filed) {
                config.password(password);
            }
            servers.push(Server {
                place,
                is_socket,
                config,
            });
        }
        Ok(servers)
    }

    /// The part of the configuration that is the same for every server.
    fn shared(&self) -> Result<Config> {
        let mut config = Config::new();
        let name = self
            .get("application_name")
            .or(self.get("fallback_application_name"));
        config.application_name(name.unwrap_or("pgwright"));
        if let Some(options) = self.get("options") {
            config.options(options);
        }
        let bindings = [
            ("disable", ChannelBinding::Disable),
            ("prefer", ChannelBinding::Prefer),
            ("require", ChannelBinding::Require),
        ];
        if let Some(binding) = self.choice("channel_binding", &bindings)? {
            config.channel_binding(binding);
        }
        let negotiations = [
            ("postgres", SslNegotiation::Postgres),
            ("direct", SslNegotiation::Direct),
        ];
        if let Some(negotiation) = self.choice("sslnegotiation", &negotiations)? {
            config.ssl_negotiation(negotiation);
        }
        config.keepalives(self.number::<i32>("keepalives")? != Some(0));
        let positive = |key| {
            let number = self.number::<i32>(key)?.filter(|number| *number > 0);
            Result::<_>::Ok(number.map(i32::unsigned_abs))
        };
        // The system's defaults take hours to notice a server that has vanished.
        let idle = positive("keepalives_idle")?.unwrap_or(10);
        let interval = positive("keepalives_interval")?.unwrap_or(5);
        config.keepalives_idle(Duration::from_secs(idle.into()));
        config.keepalives_interval(Duration::from_secs(interval.into()));
        config.keepalives_retries(positive("keepalives_count")?.unwrap_or(4));
        if let Some(milliseconds) = positive("tcp_user_timeout")? {
            config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
        }
        Ok(config)
    }
}

fn nth<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|item| !item.is_empty())
}

/// Whether `host` is the socket directory of a `LocalServer`.
fn is_local_server(host: &str) -> bool {
    let name = host.rsplit('/').next().unwrap_or_default();
    host.starts_with('/') && name.starts_with(LOCAL_SERVER)
}

fn is_abstract_socket(host: &str) -> bool {
    cfg!(target_os = "linux") && host.starts_with('@')
}

fn is_host_name(host: &str) -> bool {
    let without_zone = host.split('%').next().unwrap_or(host);
    without_zone.parse::<IpAddr>().is_ok()
        || host
            .chars()
            .all(|character| character.is_alphanumeric() || "-._".contains(character))
}

fn check(key: &str, value: &str) -> Result<()> {
    if UNSUPPORTED
        .iter()
        .any(|(unsupported, harmless)| *unsupported == key && !harmless.contains(&value))
    {
        return Err(bad(
            key,
            "asks for something that pgwright does not support. Leave it out",
        ));
    }
    if value.contains('\0') {
        return Err(bad(key, "must not hold a zero byte"));
    }
    // The server would quote such a user or database back, password and all.
    let swallowed = value.contains("://") || value.to_ascii_lowercase().contains("password=");
    if swallowed && !["password", "options", "application_name"].contains(&key) {
        return Err(bad(
            key,
            "holds a URL or other keys. Separate keys with spaces, or in a URL with ? and &",
        ));
    }
    Ok(())
}

fn bad(key: &str, problem: &str) -> Error {
    Error::invalid_options(format!(
        "the connection setting {} {problem}",
        keys::label(key)
    ))
}
