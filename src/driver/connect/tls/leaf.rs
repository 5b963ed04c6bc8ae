//! The server's own certificate, read as libpq reads it.
//!
//! webpki keeps to the web's rules for a certificate's form, and so refuses what the recipes in
//! Postgres's manual make: X.509 version 1, a server that is also an authority, and a host that only
//! the common name gives. So it is shown a restatement in the web's form, and checks the issuer's
//! signature against the original. Building the chain stays with webpki.

use std::net::IpAddr;

use der::asn1::{Any, OctetString};
use der::oid::AssociatedOid;
use der::oid::db::{rfc3280, rfc4519};
use der::{Decode, Encode, Tag, TagNumber, Tagged};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use x509_cert::Version;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};

use super::x509::{Body, Extension, Signed};

// Kinds of alternative name.
const EMAIL: Tag = Tag::ContextSpecific {
    constructed: false,
    number: TagNumber::N1,
};
const DNS_NAME: Tag = Tag::ContextSpecific {
    constructed: false,
    number: TagNumber::N2,
};
const ADDRESS: Tag = Tag::ContextSpecific {
    constructed: false,
    number: TagNumber::N7,
};

pub(super) struct Leaf {
    pub body: Body,
    pub restated: CertificateDer<'static>,
    /// The part that a signature covers, of the restatement and of the original.
    restated_body: Vec<u8>,
    original_body: Vec<u8>,
    alternative_names: Vec<Any>,
    common_name: Option<String>,
}

impl Leaf {
    pub fn read(original: &CertificateDer<'_>) -> der::Result<Self> {
        let mut certificate = Signed::from_der(original)?;
        let original_body = certificate.body.to_der()?;
        let mut body = Body::from_der(&original_body)?;
        let alternative_names: Vec<Any> = body.extension(SubjectAltName::OID)?.unwrap_or_default();
        let common_names = body.subjects(rfc4519::CN)?;

        // An authority's limits on names must also hold for the hosts and emails in the subject.
        let mut names = alternative_names.clone();
        if !names.iter().any(is_dns_name) {
            for name in common_names.iter().filter(|name| is_domain(name)) {
                names.push(Any::new(DNS_NAME, name.as_bytes())?);
            }
        }
        for email in body.subjects(rfc3280::EMAIL_ADDRESS)? {
            names.push(Any::new(EMAIL, email.as_bytes())?);
        }
        let mut extensions = body.extensions.take().unwrap_or_default();
        extensions.retain(|it| !it.is(BasicConstraints::OID) && !it.is(SubjectAltName::OID));
        if !names.is_empty() {
            extensions.push(Extension {
                id: Any::encode_from(&SubjectAltName::OID)?,
                critical: false,
                value: OctetString::new(names.to_der()?)?,
            });
        }
        body.extensions = (!extensions.is_empty()).then_some(extensions);
        body.version = Version::V3;
        certificate.body = Any::encode_from(&body)?;

        Ok(Self {
            body: Body::from_der(&original_body)?,
            original_body,
            restated_body: body.to_der()?,
            restated: certificate.to_der()?.into(),
            alternative_names,
            common_name: common_names.into_iter().next(),
        })
    }

    /// The names that count for `host`. The common name does unless an alternative name is of the
    /// host's kind, which is an address or a DNS name.
    pub fn names_for(&self, host: &str) -> Vec<String> {
        let mut names = Vec::new();
        for name in &self.alternative_names {
            match name.tag() {
                DNS_NAME => names.push(String::from_utf8_lossy(name.value()).into_owned()),
                ADDRESS => match address(name.value()) {
                    // An IPv6 address has many spellings.
                    Some(address) if host.parse() == Ok(address) => names.push(host.to_owned()),
                    other => names.extend(other.map(|address| address.to_string())),
                },
                _ => {}
            }
        }
        let hosts_kind = match host.parse::<IpAddr>() {
            Ok(_) => ADDRESS,
            Err(_) => DNS_NAME,
        };
        if !(self.alternative_names.iter()).any(|name| name.tag() == hosts_kind) {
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
        (Some(domain), Some((label, rest))) if host.parse::<IpAddr>().is_err() => {
            !label.is_empty() && !domain.is_empty() && rest.eq_ignore_ascii_case(domain)
        }
        _ => name.eq_ignore_ascii_case(host),
    }
}

fn is_dns_name(name: &Any) -> bool {
    name.tag() == DNS_NAME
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
