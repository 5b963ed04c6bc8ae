//! Sets up rustls from `sslmode` and the certificate files.

mod algorithms;
mod files;
mod leaf;
mod purpose;
mod revocation;
mod trust;
mod verify;
mod x509;

use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, SupportedProtocolVersion};
use tokio_postgres::Socket;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{Settings, SslMode};
use crate::error::{Error, Result};
use trust::Trust;
use verify::{Policy, Verifier};

/// Given to rustls for a host whose name it cannot take, such as `db.1`. An address makes it send
/// no name. The certificate is still checked against the real host.
const NAMELESS: &str = "0.0.0.0";

#[derive(Clone)]
pub(super) struct Tls {
    config: Arc<ClientConfig>,
    policy: Arc<Policy>,
}

/// `None` if no connection will use TLS, and then no file is read.
pub(super) fn for_settings(settings: &Settings) -> Result<Option<Tls>> {
    if !settings.may_use_tls() {
        return Ok(None);
    }
    let tls = match configured(settings) {
        Ok(tls) => tls,
        // The files matter only if the server turns out to speak TLS.
        Err(error) if settings.ssl_mode < SslMode::Require => {
            let mut config = builder(rustls::ALL_VERSIONS)?.with_no_client_auth();
            config.enable_sni = settings.tls.sends_name;
            Tls::new(config, Policy::Nobody(error.to_string()))
        }
        Err(error) => return Err(error),
    };
    Ok(Some(tls))
}

/// Encryption with no check of who answers.
pub(super) fn unverified() -> Option<Tls> {
    let builder = builder(rustls::ALL_VERSIONS).ok()?;
    Some(Tls::new(builder.with_no_client_auth(), Policy::Anybody))
}

fn configured(settings: &Settings) -> Result<Tls> {
    let options = &settings.tls;
    let versions: Vec<_> = [(2, &TLS12), (3, &TLS13)]
        .into_iter()
        .filter(|(minor, _)| options.minor_versions.contains(minor))
        .map(|(_, version)| version)
        .collect();
    if versions.is_empty() {
        return Err(Error::invalid_options(
            "pgwright speaks TLS 1.2 and 1.3. Raise ssl_max_protocol_version",
        ));
    }
    let policy = Trust::of(settings)?.map_or(Policy::Anybody, Policy::Trusting);
    let builder = builder(&versions)?;
    let mut config = match &options.client {
        Some(certificate) => {
            let identity = files::identity(certificate, options.client_key.as_deref())?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = options.sends_name;
    Ok(Tls::new(config, policy))
}

/// It trusts nobody. Each connection gets a verifier for its own host.
fn builder(
    versions: &[&'static SupportedProtocolVersion],
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let builder = ClientConfig::builder_with_provider(Arc::new(algorithms::provider()))
        .with_protocol_versions(versions)
        .map_err(|error| Error::invalid_options(format!("cannot set up TLS: {error}")))?;
    Ok(builder.with_root_certificates(RootCertStore::empty()))
}

impl Tls {
    fn new(mut config: ClientConfig, policy: Policy) -> Self {
        // Direct negotiation demands it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Self {
            config: Arc::new(config),
            policy: Arc::new(policy),
        }
    }
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
    type TlsConnect = <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect;
    type Error = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Error;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, Self::Error> {
        let verifier = Arc::new(Verifier {
            policy: self.policy.clone(),
            host: host.to_owned(),
        });
        let mut config = ClientConfig::clone(&self.config);
        config.dangerous().set_certificate_verifier(verifier);
        let name = ServerName::try_from(host).map_or(NAMELESS, |_| host);
        MakeTlsConnect::<Socket>::make_tls_connect(&mut MakeRustlsConnect::new(config), name)
    }
}
