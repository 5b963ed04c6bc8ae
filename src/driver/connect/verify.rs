//! Checks a server's certificate as libpq does.
//!
//! rustls keeps to the web's rules, which refuse what the recipes in Postgres's manual make: a
//! certificate that is its own authority, X.509 version 1, and a host named only by the common
//! name. We take those from the user's own root file, and leave the rest to rustls.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(super) struct Verifier {
    /// Without it, any certificate passes.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
pub(super) struct Trust {
    pub store: RootCertStore,
    /// The contents of the root file. Empty for the system's roots.
    pub own: Vec<CertificateDer<'static>>,
    pub checks_name: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        // Only rustls enforces an authority's limits on names, so where there are any, it decides
        // alone.
        let lenient =
            !trust.own.is_empty() && !trust.own.iter().chain(intermediates).any(limits_names);
        let leaf = if lenient {
            Certificate::from_der(der).ok()
        } else {
            None
        };
        match &leaf {
            Some(leaf) if trust.own.contains(der) => check_dates(leaf, now)?,
            Some(leaf) if leaf.tbs_certificate.version == Version::V1 => {
                if !trust.own.iter().any(|root| self.issued(root, leaf)) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                check_dates(leaf, now)?;
            }
            _ => {
                verify_server_cert_signed_by_trust_anchor(
                    &ParsedCertificate::try_from(der)?,
                    &trust.store,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
        }
        if trust.checks_name {
            match leaf.filter(|leaf| !has_extension(leaf, rfc5280::ID_CE_SUBJECT_ALT_NAME)) {
                Some(leaf) => check_common_name(&leaf, host)?,
                None => verify_server_name(&ParsedCertificate::try_from(der)?, host)?,
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(leaf) = version_1(der) else {
            return crypto::verify_tls12_signature(message, der, signed, &self.algorithms);
        };
        for (scheme, algorithms) in self.algorithms.mapping {
            if *scheme == signed.scheme && signs(&leaf, algorithms, message, signed.signature()) {
                return Ok(HandshakeSignatureValid::assertion());
            }
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match version_1(der)
            .and_then(|leaf| leaf.tbs_certificate.subject_public_key_info.to_der().ok())
        {
            Some(key) => crypto::verify_tls13_signature_with_raw_key(
                message,
                &key.into(),
                signed,
                &self.algorithms,
            ),
            None => crypto::verify_tls13_signature(message, der, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    fn issued(&self, root: &CertificateDer<'_>, leaf: &Certificate) -> bool {
        let Ok(root) = Certificate::from_der(root) else {
            return false;
        };
        let Ok(body) = leaf.tbs_certificate.to_der() else {
            return false;
        };
        root.tbs_certificate.subject == leaf.tbs_certificate.issuer
            && signs(
                &root,
                self.algorithms.all,
                &body,
                leaf.signature.raw_bytes(),
            )
    }
}

fn signs(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer
        .tbs_certificate
        .subject_public_key_info
        .subject_public_key
        .raw_bytes();
    algorithms
        .iter()
        .any(|algorithm| algorithm.verify_signature(key, message, signature).is_ok())
}

fn version_1(der: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::from_der(der)
        .ok()
        .filter(|certificate| certificate.tbs_certificate.version == Version::V1)
}

fn has_extension(certificate: &Certificate, id: ObjectIdentifier) -> bool {
    certificate
        .tbs_certificate
        .extensions
        .iter()
        .flatten()
        .any(|extension| extension.extn_id == id)
}

/// Whether an authority may vouch only for certain names. One that cannot be read counts as such.
fn limits_names(der: &CertificateDer<'_>) -> bool {
    Certificate::from_der(der).map_or(true, |authority| {
        has_extension(&authority, rfc5280::ID_CE_NAME_CONSTRAINTS)
    })
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet);
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired);
    }
    Ok(())
}

fn check_common_name(
    certificate: &Certificate,
    host: &ServerName<'_>,
) -> Result<(), CertificateError> {
    let mut attributes = certificate
        .tbs_certificate
        .subject
        .0
        .iter()
        .flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == rfc4519::CN);
    let name = name.map(|name| String::from_utf8_lossy(name.value.value()).into_owned());
    let text = host.to_str();
    let matches = |name: &str| match (name.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(_)) => text
            .split_once('.')
            .is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain)),
        _ => name.eq_ignore_ascii_case(&text),
    };
    if name.as_deref().is_some_and(matches) {
        return Ok(());
    }
    Err(CertificateError::NotValidForNameContext {
        expected: host.to_owned(),
        presented: Vec::from_iter(name),
    })
}
