//! Answers the questions that rustls asks about a server during the handshake.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, OtherError, SignatureScheme};

use super::algorithms::ALGORITHMS;
use super::leaf::{Leaf, covers};
use super::trust::Trust;

#[derive(Debug)]
pub(super) struct Verifier {
    pub policy: Arc<Policy>,
    /// As the connection string has it, which may not be a name to rustls.
    pub host: String,
}

/// Which servers are accepted.
#[derive(Debug)]
pub(super) enum Policy {
    Anybody,
    Trusting(Trust),
    /// TLS could not be set up, for this reason.
    Nobody(String),
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &*self.policy {
            Policy::Anybody => {}
            Policy::Nobody(reason) => return Err(failure(reason.clone())),
            Policy::Trusting(trust) => check(trust, der, intermediates, &self.host, now)
                .map_err(|why| failure(format!("the server's certificate is refused: {why}")))?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, &restated(der), signed, &ALGORITHMS)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, &restated(der), signed, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}

fn check(
    trust: &Trust,
    der: &CertificateDer<'_>,
    intermediates: &[CertificateDer<'_>],
    host: &str,
    now: UnixTime,
) -> Result<(), String> {
    let leaf = Leaf::read(der).map_err(|error| format!("it cannot be read ({error})"))?;
    trust.check(der, &leaf, intermediates, now)?;
    let names = leaf.names_for(host);
    if trust.checks_name && !names.iter().any(|name| covers(name, host)) {
        return Err(format!(
            "it is not valid for name {host:?}, but for {names:?}"
        ));
    }
    Ok(())
}

/// A certificate with the same key, in a form that rustls reads.
fn restated<'a>(der: &CertificateDer<'a>) -> CertificateDer<'a> {
    Leaf::read(der).map_or_else(|_| der.clone(), |leaf| leaf.restated)
}

fn failure(reason: String) -> Error {
    Error::Other(OtherError(Arc::new(std::io::Error::other(reason))))
}
