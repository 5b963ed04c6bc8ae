//! The parts of a certificate, each decoded only when it is asked for.
//!
//! x509-cert's own `Certificate` refuses what OpenSSL and webpki take: a serial number of over 20
//! bytes, or an identifier with a large number in it, such as 2.25 followed by a UUID.

use der::asn1::{Any, AnyRef, BitString, ObjectIdentifier, OctetString};
use der::oid::db::rfc5280;
use der::{Decode, DecodeOwned, Encode, Reader, Sequence, SliceReader, Tagged};
use x509_cert::Version;
use x509_cert::name::Name;
use x509_cert::time::Validity;

/// A certificate or a revocation list.
#[derive(Debug, Sequence)]
pub(super) struct Signed {
    pub body: Any,
    pub algorithm: Any,
    pub signature: BitString,
}

/// What a certificate says.
#[derive(Clone, Debug, Sequence)]
pub(super) struct Body {
    #[asn1(context_specific = "0", default = "Default::default")]
    pub version: Version,
    pub serial: Any,
    pub algorithm: Any,
    pub issuer: Any,
    pub validity: Validity,
    pub subject: Any,
    pub key: Key,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    issuer_id: Option<BitString>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    subject_id: Option<BitString>,
    #[asn1(context_specific = "3", tag_mode = "EXPLICIT", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Clone, Debug, Sequence)]
pub(super) struct Key {
    pub algorithm: Any,
    pub bits: BitString,
}

#[derive(Clone, Debug, Sequence)]
pub(super) struct Extension {
    pub id: Any,
    #[asn1(default = "Default::default")]
    pub critical: bool,
    pub value: OctetString,
}

impl Body {
    pub fn of(certificate: &[u8]) -> der::Result<Self> {
        Signed::from_der(certificate)?.body.decode_as()
    }

    pub fn extension<T: DecodeOwned>(&self, id: ObjectIdentifier) -> der::Result<Option<T>> {
        let mut all = self.extensions.iter().flatten();
        let Some(found) = all.find(|extension| extension.is(id)) else {
            return Ok(None);
        };
        if all.any(|extension| extension.is(id)) {
            return Err(der::ErrorKind::Failed.into());
        }
        T::from_der(found.value.as_bytes()).map(Some)
    }

    /// As OpenSSL judges it: by what the certificate says of its issuer. The signature proves
    /// nothing about a root, and many an old one is made with SHA-1.
    pub fn is_self_signed(&self) -> der::Result<bool> {
        let own_key: Option<OctetString> = self.extension(rfc5280::ID_CE_SUBJECT_KEY_IDENTIFIER)?;
        let issuer: Option<Vec<Any>> = self.extension(rfc5280::ID_CE_AUTHORITY_KEY_IDENTIFIER)?;
        let is_anothers = |part: &Any| match (part.tag().number().value(), &own_key) {
            (0, Some(own_key)) => part.value() != own_key.as_bytes(),
            (2, _) => part.value() != self.serial.value(),
            _ => false,
        };
        let families = family(&self.algorithm)?.zip(family(&self.key.algorithm)?);
        Ok(self.subject == self.issuer
            && !issuer.iter().flatten().any(is_anothers)
            && families.is_none_or(|(signature, key)| signature == key))
    }

    /// The values of one attribute of the subject, such as its common names.
    pub fn subjects(&self, id: ObjectIdentifier) -> der::Result<Vec<String>> {
        let mut names = Vec::new();
        for group in parts(self.subject.value())? {
            for attribute in parts(group.value())? {
                let mut reader = SliceReader::new(attribute.value())?;
                if AnyRef::decode(&mut reader)?.value() == id.as_bytes() {
                    let name = AnyRef::decode(&mut reader)?;
                    names.push(String::from_utf8_lossy(name.value()).into_owned());
                }
            }
        }
        Ok(names)
    }
}

impl Extension {
    pub fn is(&self, id: ObjectIdentifier) -> bool {
        self.id.value() == id.as_bytes()
    }
}

/// Which of RSA, ECDSA and EdDSA a key or a signature belongs to.
fn family(algorithm: &Any) -> der::Result<Option<&'static str>> {
    let id: ObjectIdentifier = SliceReader::new(algorithm.value())?.decode()?;
    let id = id.to_string();
    let families = ["1.2.840.113549.1.1.", "1.2.840.10045.", "1.3.101."];
    Ok(families.into_iter().find(|family| id.starts_with(family)))
}

/// The members of a sequence or a set, given its contents.
fn parts(contents: &[u8]) -> der::Result<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(contents)?;
    let mut parts = Vec::new();
    while !reader.is_finished() {
        parts.push(reader.decode()?);
    }
    Ok(parts)
}

/// A subject or an issuer, such as `CN=root`.
pub(super) fn name_in_words(name: &Any) -> String {
    let name = name.to_der().and_then(|der| Name::from_der(&der));
    name.map_or_else(|_| "an unusual name".to_owned(), |name| name.to_string())
}
