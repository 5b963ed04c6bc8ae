//! Sets up rustls from `sslmode` and the certificate files.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore};

use super::settings::{Roots, Settings, SslMode};
use super::verify::{Trust, Verifier};
use crate::error::{Error, Result};

pub(super) type Tls = tokio_postgres_rustls::MakeRustlsConnect;

/// `None` if no connection will use TLS, and then no file is read.
pub(super) fn for_settings(settings: &Settings) -> Result<Option<Tls>> {
    if !settings.may_use_tls() {
        return Ok(None);
    }
    let builder = builder(trust(settings)?)?;
    let Some(certificate) = &settings.certificates.client else {
        return Ok(Some(finish(builder.with_no_client_auth())));
    };
    let Some(key) = &settings.certificates.client_key else {
        return Err(unusable(
            "sslcert",
            certificate,
            "it has no key. Give sslkey",
        ));
    };
    let resolver = Arc::new(SingleCertAndKey::from(identity(certificate, key)?));
    Ok(Some(finish(builder.with_client_cert_resolver(resolver))))
}

/// Encryption with no check of who answers.
pub(super) fn unverified() -> Option<Tls> {
    Some(finish(builder(None).ok()?.with_no_client_auth()))
}

fn builder(trust: Option<Trust>) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    #[allow(
        deprecated,
        reason = "the provider with post-quantum key exchange is a far heavier build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = Verifier {
        trust,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::invalid_options(format!("cannot set up TLS: {error}")))?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier)))
}

fn finish(mut config: ClientConfig) -> Tls {
    // Direct negotiation demands it.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Tls::new(config)
}

fn trust(settings: &Settings) -> Result<Option<Trust>> {
    let mut store = RootCertStore::empty();
    let own = match (settings.ssl_mode, &settings.certificates.roots) {
        (SslMode::Disable | SslMode::Allow | SslMode::Prefer, _) | (SslMode::Require, None) => {
            return Ok(None);
        }
        (_, None) => {
            return Err(Error::invalid_options(
                "this sslmode needs a root certificate, and ~/.postgresql/root.crt does not \
                 exist. Give sslrootcert=FILE, or sslrootcert=system for the authorities that \
                 this system trusts",
            ));
        }
        (_, Some(Roots::File(path))) => certificates("sslrootcert", path)?,
        (_, Some(Roots::System)) => {
            store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            if store.is_empty() {
                return Err(Error::invalid_options(
                    "sslrootcert=system found no certificates. Install ca-certificates, or give a \
                     file",
                ));
            }
            Vec::new()
        }
    };
    store.add_parsable_certificates(own.iter().cloned());
    Ok(Some(Trust {
        store,
        own,
        checks_name: settings.ssl_mode == SslMode::VerifyFull,
    }))
}

fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let bytes = std::fs::read(path).map_err(|error| unusable(key, path, error))?;
    match CertificateDer::pem_slice_iter(&bytes).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        _ => Err(unusable(key, path, "it must hold certificates in PEM form")),
    }
}

fn identity(certificate: &Path, key: &Path) -> Result<CertifiedKey> {
    let chain = certificates("sslcert", certificate)?;
    let bytes = std::fs::read(key).map_err(|error| unusable("sslkey", key, error))?;
    #[cfg(unix)]
    if let Ok(metadata) = std::fs::metadata(key) {
        use std::os::unix::fs::MetadataExt;
        // As in libpq, root may share its key with a group.
        let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        if metadata.mode() & forbidden != 0 {
            return Err(unusable(
                "sslkey",
                key,
                "others have access to it. Run chmod 600 on it",
            ));
        }
    }
    let der = PrivateKeyDer::from_pem_slice(&bytes).map_err(|_| {
        unusable(
            "sslkey",
            key,
            "it must hold a private key in PEM form, with no passphrase",
        )
    })?;
    let signer = rustls::crypto::ring::sign::any_supported_type(&der);
    // The usual constructor parses the certificate, and refuses version 1.
    Ok(CertifiedKey::new(
        chain,
        signer.map_err(|error| unusable("sslkey", key, error))?,
    ))
}

fn unusable(key: &str, path: &Path, why: impl Display) -> Error {
    Error::invalid_options(format!(
        "cannot use the {key} file {}: {why}",
        path.display()
    ))
}
