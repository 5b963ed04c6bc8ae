//! Stands in for TLS in a build without it.

use super::settings::{Settings, SslMode};
use crate::error::{Error, Result};

pub(super) type Tls = tokio_postgres::NoTls;

pub(super) fn for_settings(settings: &Settings) -> Result<Option<Tls>> {
    if settings.may_use_tls() && settings.ssl_mode >= SslMode::Require {
        return Err(Error::invalid_options(
            "this sslmode needs TLS, and pgwright was built without it. Turn on the crate's \
             `tls` feature",
        ));
    }
    Ok(None)
}

pub(super) fn unverified() -> Option<Tls> {
    None
}
