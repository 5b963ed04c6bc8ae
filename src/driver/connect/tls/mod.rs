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
use rustls::{ClientConfig, ConfigBuilder, SupportedProtocolVersion};
use tokio_postgres::Socket;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{Settings, SslMode};
use crate::error::{Error, Result};
use trust::Trust;
use verify::Verifier;

/// Stands for a host whose name rustls cannot take. No certificate is issued for it.
const NAMELESS: &str = "0.0.0.0";

#[derive(Clone)]
pub(super) struct Tls(MakeRustlsConnect);

/// `None` if no connection will use TLS, and then no file is read.
pub(super) fn for_settings(settings: &Settings) -> Result<Option<Tls>> {
    if !settings.may_use_tls() {
        return Ok(None);
    }
    let mut config = match config(settings) {
        Ok(config) => config,
        // The files matter only if the server turns out to speak TLS.
        Err(error) if settings.ssl_mode < SslMode::Require => {
            let verifier = Verifier::Nobody(error.to_string());
            builder(verifier, rustls::ALL_VERSIONS)?.with_no_client_auth()
        }
        Err(error) => return Err(error),
    };
    config.enable_sni = settings.tls.sends_name;
    Ok(Some(Tls::new(config)))
}

/// Encryption with no check of who answers.
pub(super) fn unverified() -> Option<Tls> {
    let builder = builder(Verifier::Anybody, rustls::ALL_VERSIONS).ok()?;
    Some(Tls::new(builder.with_no_client_auth()))
}

fn config(settings: &Settings) -> Result<ClientConfig> {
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
    let verifier = Trust::of(settings)?.map_or(Verifier::Anybody, Verifier::Trusting);
    let builder = builder(verifier, &versions)?;
    let Some(certificate) = &options.client else {
        return Ok(builder.with_no_client_auth());
    };
    let identity = files::identity(certificate, options.client_key.as_deref())?;
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

fn builder(
    verifier: Verifier,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let builder = ClientConfig::builder_with_provider(Arc::new(algorithms::provider()))
        .with_protocol_versions(versions)
        .map_err(|error| Error::invalid_options(format!("cannot set up TLS: {error}")))?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier)))
}

impl Tls {
    fn new(mut config: ClientConfig) -> Self {
        // Direct negotiation demands it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Self(MakeRustlsConnect::new(config))
    }
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
    type TlsConnect = <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect;
    type Error = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Error;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, Self::Error> {
        let name = ServerName::try_from(host).map_or(NAMELESS, |_| host);
        MakeTlsConnect::<Socket>::make_tls_connect(&mut self.0, name)
    }
}
