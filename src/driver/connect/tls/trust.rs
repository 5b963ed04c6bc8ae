//! Whom the root file trusts. As in libpq, a chain must end at a self-signed certificate of that
//! file which is in date. The file's other certificates only help to get there.

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, TrustAnchor, UnixTime};
use webpki::{
    CertRevocationList, EndEntityCert, ExpirationPolicy, RevocationOptionsBuilder, VerifiedPath,
};
use x509_cert::Version;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage};

use super::algorithms::ALGORITHMS;
use super::files;
use super::leaf::Leaf;
use super::x509::{Body, name_in_words};
use crate::driver::connect::settings::{Roots, Settings, SslMode};
use crate::error::{Error, Result};

#[derive(Debug)]
pub(super) struct Trust {
    roots: Vec<Root>,
    intermediates: Vec<CertificateDer<'static>>,
    revocation_lists: Vec<CertRevocationList<'static>>,
    pub checks_name: bool,
}

#[derive(Debug)]
struct Root {
    der: CertificateDer<'static>,
    anchor: TrustAnchor<'static>,
    /// webpki reads neither the dates of a root nor its constraints.
    body: Body,
}

impl Trust {
    /// `None` if any server will do.
    pub fn of(settings: &Settings) -> Result<Option<Self>> {
        let options = &settings.tls;
        let certificates = match (settings.ssl_mode, &options.roots) {
            (SslMode::Disable | SslMode::Allow | SslMode::Prefer, _) | (SslMode::Require, None) => {
                return Ok(None);
            }
            (SslMode::Require, Some(Roots::File(path))) if !path.exists() => return Ok(None),
            (_, None) => {
                return Err(Error::invalid_options(
                    "this sslmode needs a root certificate, and ~/.postgresql/root.crt does not \
                     exist. Give sslrootcert=FILE, or sslrootcert=system for the authorities that \
                     this system trusts",
                ));
            }
            (_, Some(Roots::File(path))) => files::certificates("sslrootcert", path)?,
            (_, Some(Roots::System)) => rustls_native_certs::load_native_certs().certs,
        };
        if certificates.is_empty() {
            return Err(Error::invalid_options(
                "sslrootcert=system found no certificates. Install ca-certificates, or give a file",
            ));
        }
        let file = options.revocation_file.as_deref();
        let folder = options.revocation_folder.as_deref();
        let mut trust = Self {
            roots: Vec::new(),
            intermediates: Vec::new(),
            revocation_lists: files::revocation_lists(file, folder)?,
            checks_name: settings.ssl_mode == SslMode::VerifyFull,
        };
        for der in certificates {
            match Root::read(&der) {
                Some(root) => trust.roots.push(root),
                None => trust.intermediates.push(der),
            }
        }
        Ok(Some(trust))
    }

    /// Checks the chain of a server that has presented `original`, and `sent` after it. The error
    /// is a reason.
    pub fn check(
        &self,
        original: &CertificateDer<'_>,
        leaf: &Leaf,
        sent: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), String> {
        if let Some(root) = self.roots.iter().find(|root| root.der == *original) {
            return root.check_dates(now);
        }
        let (current, out_of_date): (Vec<_>, Vec<_>) = (self.roots.iter())
            .filter(|root| root.is_authority())
            .partition(|root| root.check_dates(now).is_ok());
        let Err(error) = self.find_root(&current, leaf, sent, now) else {
            return Ok(());
        };
        if let Ok(root) = self.find_root(&out_of_date, leaf, sent, now) {
            root.check_dates(now)?;
        }
        Err(in_words(&error))
    }

    /// The one of the `roots` that vouches for the leaf.
    fn find_root<'a>(
        &self,
        roots: &[&'a Root],
        leaf: &Leaf,
        sent: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<&'a Root, webpki::Error> {
        let algorithms: Vec<_> = (ALGORITHMS.all.iter())
            .map(|algorithm| leaf.checked_by(*algorithm))
            .collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> =
            algorithms.iter().map(|algorithm| algorithm as _).collect();
        let anchors: Vec<_> = roots.iter().map(|root| root.anchor.clone()).collect();
        let intermediates = [sent, &self.intermediates].concat();
        let lists: Vec<_> = self.revocation_lists.iter().collect();
        let revocation = RevocationOptionsBuilder::new(&lists).ok().map(|options| {
            let options = options.with_expiration_policy(ExpirationPolicy::Enforce);
            options.build()
        });
        let root_of = |path: &VerifiedPath<'_>| {
            let mut fitting = roots.iter().filter(|root| root.anchor == *path.anchor());
            let depth = path.intermediate_certificates().count();
            let root = fitting.find(|root| root.reaches(depth)).copied();
            root.ok_or(webpki::Error::PathLenConstraintViolated)
        };
        let certificate = EndEntityCert::try_from(&leaf.restated)?;
        let path = certificate.verify_for_usage(
            &algorithms,
            &anchors,
            &intermediates,
            now,
            webpki::KeyUsage::server_auth(),
            revocation,
            Some(&|path| root_of(path).map(drop)),
        )?;
        root_of(&path)
    }
}

impl Root {
    /// `None` if another has issued it.
    fn read(der: &CertificateDer<'static>) -> Option<Self> {
        let body = Body::of(der).ok()?;
        if body.subject != body.issuer {
            return None;
        }
        Some(Self {
            der: der.clone(),
            anchor: webpki::anchor_from_trusted_cert(der).ok()?.to_owned(),
            body,
        })
    }

    fn constraints(&self) -> Option<BasicConstraints> {
        self.body.extension(BasicConstraints::OID).ok()?
    }

    fn is_authority(&self) -> bool {
        let usage = self
            .body
            .extension::<KeyUsage>(KeyUsage::OID)
            .ok()
            .flatten();
        match (self.constraints(), usage) {
            (_, Some(usage)) if !usage.key_cert_sign() => false,
            (Some(constraints), _) => constraints.ca,
            (None, usage) => usage.is_some() || self.body.version == Version::V1,
        }
    }

    /// Whether so many intermediates may stand beneath it.
    fn reaches(&self, depth: usize) -> bool {
        let most = self.constraints().and_then(|it| it.path_len_constraint);
        most.is_none_or(|most| depth <= most.into())
    }

    fn check_dates(&self, now: UnixTime) -> Result<(), String> {
        let name = name_in_words(&self.body.subject);
        let first = self.body.validity.not_before;
        let last = self.body.validity.not_after;
        if now.as_secs() < first.to_unix_duration().as_secs() {
            return Err(format!("its root, {name}, is not valid until {first}"));
        }
        if now.as_secs() > last.to_unix_duration().as_secs() {
            return Err(format!("its root, {name}, expired at {last}"));
        }
        Ok(())
    }
}

fn in_words(error: &webpki::Error) -> String {
    use webpki::Error::*;
    let words = match error {
        UnknownIssuer => "its chain leads to no self-signed authority in sslrootcert",
        CertExpired { .. } | InvalidCertValidity => "it, or an issuer's, has expired",
        CertNotValidYet { .. } => "it, or an issuer's, is not valid yet",
        CertRevoked => "it, or an issuer's, has been revoked",
        UnknownRevocationStatus => "one of its issuers has no revocation list",
        CrlExpired { .. } => "a revocation list has expired",
        NameConstraintViolation => "an issuer may not vouch for its names",
        PathLenConstraintViolated => "its chain is longer than an issuer allows",
        EndEntityUsedAsCa => "its issuer is no authority",
        RequiredEkuNotFoundContext(_) => "it is not meant for a server",
        InvalidSignatureForPublicKey => {
            "a signature in its chain is wrong, or by an RSA key of under 2048 bits"
        }
        UnsupportedCriticalExtension => {
            "its chain has a critical extension that pgwright does not support"
        }
        UnsupportedSignatureAlgorithmContext(_)
        | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            "its chain has a signature algorithm that pgwright does not support. It checks RSA, \
             P-256, P-384 and P-521 with SHA-256, SHA-384 or SHA-512, and Ed25519"
        }
        other => return other.to_string(),
    };
    words.to_owned()
}
