//! Whom the root file trusts. As in libpq, a chain must end at a self-signed certificate of that
//! file which is in date. The file's other certificates only help to get there.

use std::cell::OnceCell;

use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, RevocationOptionsBuilder, VerifiedPath};

use super::algorithms::ALGORITHMS;
use super::files;
use super::leaf::Leaf;
use super::purpose::{self, Role};
use super::revocation::{self, List};
use super::x509::{Body, name_in_words};
use crate::driver::connect::settings::{Roots, Settings, SslMode};
use crate::error::{Error, Result};

#[derive(Debug)]
pub(super) struct Trust {
    roots: Vec<Root>,
    intermediates: Vec<CertificateDer<'static>>,
    revocation_lists: Vec<List>,
    has_trust_settings: bool,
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
        let root_file = match &options.roots {
            Some(Roots::File(path)) => Some(path.as_path()),
            _ => None,
        };
        let mut trust = Self {
            roots: Vec::new(),
            intermediates: Vec::new(),
            revocation_lists: files::revocation_lists(file, folder, root_file)?,
            has_trust_settings: root_file.is_some_and(files::has_trust_settings),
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
        purpose::check(&leaf.body, Role::Server)?;
        let lists = revocation::current(&self.revocation_lists, now);
        if let Some(root) = self.roots.iter().find(|root| root.der == *original) {
            return self.check_root(root, &lists, now);
        }
        // webpki's errors have no room for a reason of ours.
        let objection = OnceCell::new();
        let judge = |path: &VerifiedPath<'_>| {
            self.check_issuers(path, &lists, now).map_err(|why| {
                objection.get_or_init(|| why);
                webpki::Error::UnknownIssuer
            })
        };
        let Err(error) = self.find_chain(leaf, sent, &lists, now, &judge) else {
            return Ok(());
        };
        if let Some(objection) = objection.into_inner() {
            return Err(objection);
        }
        match (&error, self.why_a_root_is_missed(leaf, sent)) {
            (webpki::Error::UnknownIssuer, Some(why)) => {
                Err(format!("{}: {why}", in_words(&error)))
            }
            _ => Err(in_words(&error)),
        }
    }

    /// Why psql may find a root where webpki has found none.
    fn why_a_root_is_missed(&self, leaf: &Leaf, sent: &[CertificateDer<'_>]) -> Option<&str> {
        let others = sent.iter().chain(&self.intermediates);
        let mut chain: Vec<_> = others.filter_map(|der| Body::of(der).ok()).collect();
        chain.push(leaf.body.clone());
        for root in &self.roots {
            let name = &root.body.subject;
            let reads_alike =
                |other| name_in_words(other).eq_ignore_ascii_case(&name_in_words(name));
            if (chain.iter()).any(|body| body.issuer != *name && reads_alike(&body.issuer)) {
                return Some(
                    "a root has its issuer's name in another string type or case, and pgwright \
                     compares names byte for byte",
                );
            }
        }
        if self.intermediates.iter().any(|der| Body::of(der).is_err()) {
            return Some("that file has a certificate that pgwright cannot read");
        }
        self.has_trust_settings.then_some(files::TRUST_SETTINGS)
    }

    /// Looks for a chain from the leaf to a root that both webpki and `judge` accept.
    fn find_chain(
        &self,
        leaf: &Leaf,
        sent: &[CertificateDer<'_>],
        lists: &[&List],
        now: UnixTime,
        judge: &dyn Fn(&VerifiedPath<'_>) -> Result<(), webpki::Error>,
    ) -> Result<(), webpki::Error> {
        let algorithms: Vec<_> = (ALGORITHMS.all.iter())
            .map(|algorithm| leaf.checked_by(*algorithm))
            .collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> =
            algorithms.iter().map(|algorithm| algorithm as _).collect();
        let anchors: Vec<_> = self.roots.iter().map(|root| root.anchor.clone()).collect();
        let intermediates = [sent, &self.intermediates].concat();
        // If no list is in date webpki checks none, and it is the root that fails for want of one.
        let lists: Vec<_> = lists.iter().map(|list| &list.entries).collect();
        let revocation = RevocationOptionsBuilder::new(&lists).ok();
        EndEntityCert::try_from(&leaf.restated)?.verify_for_usage(
            &algorithms,
            &anchors,
            &intermediates,
            now,
            webpki::KeyUsage::server_auth(),
            revocation.map(RevocationOptionsBuilder::build),
            Some(judge),
        )?;
        Ok(())
    }

    /// What OpenSSL asks of a chain's issuers, and webpki does not.
    fn check_issuers(
        &self,
        path: &VerifiedPath<'_>,
        lists: &[&List],
        now: UnixTime,
    ) -> Result<(), String> {
        let mut depth = 0;
        for issuer in path.intermediate_certificates() {
            let body = Body::of(&issuer.der())
                .map_err(|error| format!("an issuer's cannot be read ({error})"))?;
            purpose::check(&body, Role::Authority(depth))?;
            depth += 1;
        }
        // A root that was renewed with the same key may be in the file twice.
        let mut verdict = Err(in_words(&webpki::Error::UnknownIssuer));
        for root in (self.roots.iter()).filter(|root| root.anchor == *path.anchor()) {
            verdict = verdict.or_else(|_| {
                purpose::check(&root.body, Role::Authority(depth))?;
                self.check_root(root, lists, now)
            });
        }
        verdict
    }

    fn check_root(&self, root: &Root, lists: &[&List], now: UnixTime) -> Result<(), String> {
        root.check_dates(now)?;
        if self.revocation_lists.is_empty() {
            return Ok(());
        }
        revocation::check_root(&root.body, lists).map_err(|error| in_words(&error))?;
        purpose::check(&root.body, Role::Revoker)
    }
}

impl Root {
    /// `None` if another has issued it, or if it cannot be read.
    fn read(der: &CertificateDer<'static>) -> Option<Self> {
        let body = Body::of(der).ok()?;
        if !body.is_self_signed().ok()? {
            return None;
        }
        Some(Self {
            der: der.clone(),
            anchor: webpki::anchor_from_trusted_cert(der).ok()?.to_owned(),
            body,
        })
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
        UnknownRevocationStatus => "one of its issuers has no complete revocation list in date",
        InvalidCrlSignatureForPublicKey => {
            "the signature of a revocation list is wrong, or of a kind that pgwright lacks"
        }
        IssuerNotCrlSigner => "an issuer may not sign revocation lists",
        NameConstraintViolation => {
            "an issuer may not vouch for its names, or limits email addresses or directory names, \
             which pgwright cannot check"
        }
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
             P-256, P-384 and P-521 with SHA-256, SHA-384 or SHA-512, and Ed25519. The salt of \
             RSA-PSS must be as long as the hash (rsa_pss_saltlen:digest)"
        }
        other => return other.to_string(),
    };
    words.to_owned()
}
