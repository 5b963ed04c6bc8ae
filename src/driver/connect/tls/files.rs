//! Reads certificates, keys and revocation lists.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::revocation::List;
use crate::error::{Error, Result};

pub(super) const TRUST_SETTINGS: &str =
    "pgwright does not read a TRUSTED CERTIFICATE. openssl x509 -in FILE makes it a plain one";

pub(super) fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let bytes = fs::read(path).map_err(|error| unusable(key, path, error))?;
    match CertificateDer::pem_slice_iter(&bytes).collect::<Result<Vec<_>, _>>() {
        Ok(all) if !all.is_empty() => Ok(all),
        _ if has_trust_settings(path) => Err(unusable(key, path, TRUST_SETTINGS)),
        _ => Err(unusable(key, path, "it must hold certificates in PEM form")),
    }
}

/// Whether it has a certificate in OpenSSL's own form, which [`certificates`] passes over.
pub(super) fn has_trust_settings(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).contains("-----BEGIN TRUSTED CERTIFICATE-----")
}

/// The lists in a file, and in a folder that `openssl rehash` has prepared. As in libpq, either
/// one also brings in the lists of the root file.
pub(super) fn revocation_lists(
    file: Option<&Path>,
    folder: Option<&Path>,
    root_file: Option<&Path>,
) -> Result<Vec<List>> {
    let mut lists = Vec::new();
    if let Some(file) = file {
        lists.extend(lists_in("sslcrl", file)?);
        if lists.is_empty() {
            let why = "it must hold revocation lists in PEM form";
            return Err(unusable("sslcrl", file, why));
        }
    }
    if let Some(folder) = folder {
        let files = hashed_lists(folder).map_err(|error| unusable("sslcrldir", folder, error))?;
        for file in files {
            lists.extend(lists_in("sslcrldir", &file)?);
        }
        if lists.is_empty() {
            let why = "it has no revocation list. Run openssl rehash on it";
            return Err(unusable("sslcrldir", folder, why));
        }
    }
    if let Some(root_file) = root_file.filter(|_| !lists.is_empty()) {
        lists.extend(lists_in("sslrootcert", root_file)?);
    }
    Ok(lists)
}

fn hashed_lists(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let number = extension.strip_prefix('r');
        if number.is_some_and(|number| number.parse::<u32>().is_ok()) {
            files.push(path);
        }
    }
    Ok(files)
}

fn lists_in(key: &str, path: &Path) -> Result<Vec<List>> {
    let bytes = fs::read(path).map_err(|error| unusable(key, path, error))?;
    let mut lists = Vec::new();
    for der in CertificateRevocationListDer::pem_slice_iter(&bytes) {
        let der = der.map_err(|error| unusable(key, path, error))?;
        let list = List::read(&der).map_err(|error| {
            let why = format!("pgwright reads only complete lists of version 2 ({error})");
            unusable(key, path, why)
        })?;
        lists.push(list);
    }
    Ok(lists)
}

/// The client's own certificate, with its key.
pub(super) fn identity(certificate: &Path, key: Option<&Path>) -> Result<CertifiedKey> {
    let chain = certificates("sslcert", certificate)?;
    let Some(key) = key else {
        let why = "it has no key. Give sslkey";
        return Err(unusable("sslcert", certificate, why));
    };
    let bytes = fs::read(key).map_err(|error| unusable("sslkey", key, error))?;
    #[cfg(unix)]
    if let Ok(metadata) = fs::metadata(key) {
        use std::os::unix::fs::MetadataExt;
        // As in libpq, root may share its key with a group.
        let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        if metadata.mode() & forbidden != 0 {
            let why = "others have access to it. Run chmod 600 on it";
            return Err(unusable("sslkey", key, why));
        }
    }
    let pem = PrivateKeyDer::from_pem_slice(&bytes).ok();
    let Some(der) = pem.or_else(|| PrivateKeyDer::try_from(bytes).ok()) else {
        let why = "it must hold a private key with no passphrase. openssl pkey removes one";
        return Err(unusable("sslkey", key, why));
    };
    let signer = rustls::crypto::ring::sign::any_supported_type(&der).map_err(|_| {
        let why = "pgwright signs only with RSA of 2048 to 4096 bits, P-256, P-384 and Ed25519";
        unusable("sslkey", key, why)
    })?;
    // The usual constructor parses the certificate, and refuses version 1.
    Ok(CertifiedKey::new(chain, signer))
}

fn unusable(key: &str, path: &Path, why: impl Display) -> Error {
    Error::invalid_options(format!(
        "cannot use the {key} file {}: {why}",
        path.display()
    ))
}
