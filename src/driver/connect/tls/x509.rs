//! The parts of a certificate, each decoded only when it is asked for.
//!
//! x509-cert's own `Certificate` refuses what OpenSSL and webpki take: a serial number of over 20
//! bytes, or an identifier with a large number in it, such as 2.25 followed by a UUID.

use der::asn1::{Any, AnyRef, BitString, ObjectIdentifier, OctetString};
use der::oid::db::rfc4519;
use der::{Decode, DecodeOwned, Encode, Reader, Sequence, SliceReader};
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

    pub fn common_names(&self) -> der::Result<Vec<String>> {
        let mut names = Vec::new();
        for group in parts(self.subject.value())? {
            for attribute in parts(group.value())? {
                let mut reader = SliceReader::new(attribute.value())?;
                if AnyRef::decode(&mut reader)?.value() == rfc4519::CN.as_bytes() {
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

/// The members of a sequence or a set, given its contents.
pub(super) fn parts(contents: &[u8]) -> der::Result<Vec<AnyRef<'_>>> {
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
