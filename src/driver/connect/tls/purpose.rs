//! Whether a certificate may play its part in a server's chain, by OpenSSL's rules. webpki checks
//! none of this for a root, and only some of it for the others.

use der::asn1::{Any, BitString, ObjectIdentifier};
use der::oid::AssociatedOid;
use der::oid::db::rfc5280 as id;
use x509_cert::Version;
use x509_cert::ext::pkix::{BasicConstraints, KeyUsage};

use super::x509::{Body, name_in_words};

const NS_CERT_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");
/// The extensions that may be critical. libpq asks for no policy, so those on policies are met.
const KNOWN: [ObjectIdentifier; 11] = [
    NS_CERT_TYPE,
    id::ID_CE_BASIC_CONSTRAINTS,
    id::ID_CE_CERTIFICATE_POLICIES,
    id::ID_CE_CRL_DISTRIBUTION_POINTS,
    id::ID_CE_EXT_KEY_USAGE,
    id::ID_CE_INHIBIT_ANY_POLICY,
    id::ID_CE_KEY_USAGE,
    id::ID_CE_NAME_CONSTRAINTS,
    id::ID_CE_POLICY_CONSTRAINTS,
    id::ID_CE_POLICY_MAPPINGS,
    id::ID_CE_SUBJECT_ALT_NAME,
];

#[derive(Clone, Copy)]
pub(super) enum Role {
    Server,
    /// An issuer, with so many intermediates beneath it.
    Authority(usize),
    /// The signer of a revocation list.
    Revoker,
}

/// The error is a reason.
pub(super) fn check(body: &Body, role: Role) -> Result<(), String> {
    let fault = fault(body, role).unwrap_or(Some("has an extension that cannot be read"));
    match fault {
        Some(fault) => Err(format!("{} {fault}", name_in_words(&body.subject))),
        None => Ok(()),
    }
}

fn fault(body: &Body, role: Role) -> der::Result<Option<&'static str>> {
    for extension in body.extensions.iter().flatten() {
        if extension.critical && !KNOWN.iter().any(|id| extension.is(*id)) {
            return Ok(Some(
                "has a critical extension that pgwright does not support",
            ));
        }
    }
    let purposes: Option<Vec<Any>> = body.extension(id::ID_CE_EXT_KEY_USAGE)?;
    let is_serving = |purpose: &Any| purpose.value() == id::ID_KP_SERVER_AUTH.as_bytes();
    if purposes.is_some_and(|purposes| !purposes.iter().any(is_serving)) {
        return Ok(Some("is not meant for a server (extendedKeyUsage)"));
    }
    let usage: Option<KeyUsage> = body.extension(KeyUsage::OID)?;
    match role {
        Role::Server => servers_fault(body, usage),
        Role::Authority(depth) => authoritys_fault(body, usage, depth),
        Role::Revoker if usage.is_some_and(|usage| !usage.crl_sign()) => {
            Ok(Some("may not sign revocation lists (keyUsage)"))
        }
        Role::Revoker => Ok(None),
    }
}

fn servers_fault(body: &Body, usage: Option<KeyUsage>) -> der::Result<Option<&'static str>> {
    let serves =
        |it: KeyUsage| it.digital_signature() || it.key_encipherment() || it.key_agreement();
    if !usage.is_none_or(serves) {
        return Ok(Some("is not meant for a server (keyUsage)"));
    }
    // The first bit stands for a client, and the second for a server.
    let kinds: Option<BitString> = body.extension(NS_CERT_TYPE)?;
    if kinds.is_some_and(|kinds| kinds.bits().nth(1) != Some(true)) {
        return Ok(Some("is not meant for a server (nsCertType)"));
    }
    Ok(None)
}

fn authoritys_fault(
    body: &Body,
    usage: Option<KeyUsage>,
    depth: usize,
) -> der::Result<Option<&'static str>> {
    if usage.is_some_and(|usage| !usage.key_cert_sign()) {
        return Ok(Some("is no authority (keyUsage)"));
    }
    let constraints: Option<BasicConstraints> = body.extension(BasicConstraints::OID)?;
    let is_authority = match &constraints {
        Some(constraints) => constraints.ca,
        None => usage.is_some() || body.version == Version::V1,
    };
    if !is_authority {
        return Ok(Some("is no authority (basicConstraints)"));
    }
    let most = constraints.and_then(|constraints| constraints.path_len_constraint);
    if most.is_some_and(|most| depth > most.into()) {
        return Ok(Some("heads a chain that is longer than it allows"));
    }
    Ok(None)
}
