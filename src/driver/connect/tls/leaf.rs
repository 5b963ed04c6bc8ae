//! The server's own certificate, read as libpq reads it.
//!
//! webpki keeps to the web's rules for a certificate's form, and so refuses what the recipes in
//! Postgres's manual make: X.509 version 1, a server that is also an authority, and a host that only
//! the common name gives. So it is shown a restatement in the web's form, and checks the issuer's
//! signature against the original. Every decision about the chain stays with webpki.

use std::net::IpAddr;

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use x509_cert::der::asn1::{AnyRef, Ia5String, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519;
use x509_cert::der::{self, Decode, Encode, Reader, SliceReader};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate, Version};

pub(super) struct Leaf {
    pub restated: CertificateDer<'static>,
    /// The part that a signature covers, of the restatement and of the original.
    restated_body: Vec<u8>,
    original_body: Vec<u8>,
    alternative_names: Vec<GeneralName>,
    common_name: Option<String>,
}

impl Leaf {
    pub fn read(original: &CertificateDer<'_>) -> der::Result<Self> {
        let mut certificate = Certificate::from_der(original)?;
        let body = &mut certificate.tbs_certificate;
        let alternative_names = body.get::<SubjectAltName>()?;
        let alternative_names = alternative_names.map_or_else(Vec::new, |(_, names)| names.0);
        let common_name = common_name(body);

        // An authority's limits on names must also hold for a host in the common name.
        let mut names = alternative_names.clone();
        if !names.iter().any(is_dns_name)
            && let Some(name) = common_name.as_deref().filter(|name| is_domain(name))
        {
            names.push(GeneralName::DnsName(Ia5String::new(name)?));
        }
        let mut extensions = body.extensions.take().unwrap_or_default();
        let replaced = [BasicConstraints::OID, SubjectAltName::OID];
        extensions.retain(|extension| !replaced.contains(&extension.extn_id));
        if !names.is_empty() {
            extensions.push(Extension {
                extn_id: SubjectAltName::OID,
                critical: false,
                extn_value: OctetString::new(SubjectAltName(names).to_der()?)?,
            });
        }
        body.extensions = (!extensions.is_empty()).then_some(extensions);
        body.version = Version::V3;

        let mut parts = SliceReader::new(AnyRef::from_der(original)?.value())?;
        Ok(Self {
            original_body: parts.tlv_bytes()?.to_vec(),
            restated_body: body.to_der()?,
            restated: certificate.to_der()?.into(),
            alternative_names,
            common_name,
        })
    }

    /// The names that count for `host`. The common name does unless an alternative name is of the
    /// host's kind, which is an address or a DNS name.
    pub fn names_for(&self, host: &str) -> Vec<String> {
        let mut names = Vec::new();
        let mut has_address = false;
        for name in &self.alternative_names {
            match name {
                GeneralName::DnsName(name) => names.push(name.to_string()),
                GeneralName::IpAddress(octets) => {
                    has_address = true;
                    names.extend(address(octets.as_bytes()).map(|address| address.to_string()));
                }
                _ => {}
            }
        }
        let has_hosts_kind = match host.parse::<IpAddr>() {
            Ok(_) => has_address,
            Err(_) => self.alternative_names.iter().any(is_dns_name),
        };
        if !has_hosts_kind {
            names.extend(self.common_name.clone());
        }
        names
    }

    /// `algorithm`, for a chain that begins with the restatement.
    pub fn checked_by<'a>(
        &'a self,
        algorithm: &'a dyn SignatureVerificationAlgorithm,
    ) -> impl SignatureVerificationAlgorithm + 'a {
        OverOriginal {
            algorithm,
            restated_body: &self.restated_body,
            original_body: &self.original_body,
        }
    }
}

/// Whether a certificate's `name` covers `host`. A star stands for one label of a DNS name.
pub(super) fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) if host.parse::<IpAddr>().is_err() => {
            !domain.is_empty() && rest.eq_ignore_ascii_case(domain)
        }
        _ => name.eq_ignore_ascii_case(host),
    }
}

fn common_name(body: &TbsCertificate) -> Option<String> {
    let mut attributes = body.subject.0.iter().flat_map(|part| part.0.iter());
    let name = attributes.find(|attribute| attribute.oid == rfc4519::CN)?;
    Some(String::from_utf8_lossy(name.value.value()).into_owned())
}

fn is_dns_name(name: &GeneralName) -> bool {
    matches!(name, GeneralName::DnsName(_))
}

/// As in OpenSSL, a single word is not taken for one.
fn is_domain(name: &str) -> bool {
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"*-._".contains(&byte);
    name.contains('.') && name.bytes().all(fits)
}

fn address(octets: &[u8]) -> Option<IpAddr> {
    match <[u8; 4]>::try_from(octets) {
        Ok(four) => Some(four.into()),
        Err(_) => Some(<[u8; 16]>::try_from(octets).ok()?.into()),
    }
}

#[derive(Debug)]
struct OverOriginal<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    restated_body: &'a [u8],
    original_body: &'a [u8],
}

impl SignatureVerificationAlgorithm for OverOriginal<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let signed = if message == self.restated_body {
            self.original_body
        } else {
            message
        };
        self.algorithm.verify_signature(key, signed, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
