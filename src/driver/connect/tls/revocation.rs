//! Which revocation lists count. As in libpq, an issuer's newest list that is in date does.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::Duration;

use der::{Decode, Encode, Reader, SliceReader};
use rustls::pki_types::UnixTime;
use webpki::{CertRevocationList, OwnedCertRevocationList};
use x509_cert::time::Time;

use super::algorithms::ALGORITHMS;
use super::x509::{Body, Signed};

#[derive(Debug)]
pub(super) struct List {
    pub entries: CertRevocationList<'static>,
    /// webpki gives out neither the dates of a list nor its signature.
    dates: Range<Duration>,
    signed: Signed,
}

impl List {
    pub fn read(der: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let entries = OwnedCertRevocationList::from_der(der)?.into();
        let signed = Signed::from_der(der).map_err(|error| error.to_string())?;
        let dates = dates(&signed).map_err(|error| error.to_string())?;
        Ok(Self {
            entries,
            dates,
            signed,
        })
    }

    fn is_signed_by(&self, issuer: &Body) -> bool {
        let Ok(message) = self.signed.body.to_der() else {
            return false;
        };
        let key = issuer.key.bits.raw_bytes();
        let signature = self.signed.signature.raw_bytes();
        ALGORITHMS.all.iter().any(|algorithm| {
            *algorithm.public_key_alg_id() == *issuer.key.algorithm.value()
                && *algorithm.signature_alg_id() == *self.signed.algorithm.value()
                && algorithm.verify_signature(key, &message, signature).is_ok()
        })
    }
}

/// The lists that are in date, newest first, since webpki takes the first that covers a
/// certificate. Of two from the same second, the longer is taken for the newer.
pub(super) fn current(lists: &[List], now: UnixTime) -> Vec<&List> {
    let now = Duration::from_secs(now.as_secs());
    let mut lists: Vec<_> = (lists.iter())
        .filter(|list| list.dates.contains(&now))
        .collect();
    lists.sort_by_key(|list| Reverse((list.dates.start, list.signed.body.value().len())));
    lists
}

/// OpenSSL looks for a root on that root's own list, and webpki does not.
pub(super) fn check_root(root: &Body, current: &[&List]) -> Result<(), webpki::Error> {
    let is_its_own = |list: &&&List| {
        list.entries.issuer() == root.subject.value()
            && list.entries.issuing_distribution_point().is_none()
    };
    let Some(list) = current.iter().find(is_its_own) else {
        return Err(webpki::Error::UnknownRevocationStatus);
    };
    if !list.is_signed_by(root) {
        return Err(webpki::Error::InvalidCrlSignatureForPublicKey);
    }
    match list.entries.find_serial(root.serial.value())? {
        Some(_) => Err(webpki::Error::CertRevoked),
        None => Ok(()),
    }
}

fn dates(list: &Signed) -> der::Result<Range<Duration>> {
    let mut reader = SliceReader::new(list.body.value())?;
    for _skipped in ["version", "algorithm", "issuer"] {
        reader.tlv_bytes()?;
    }
    let issued = Time::decode(&mut reader)?;
    let expires = Time::decode(&mut reader)?;
    Ok(issued.to_unix_duration()..expires.to_unix_duration())
}
