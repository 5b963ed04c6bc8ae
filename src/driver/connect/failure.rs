//! Why no connection was made: what that means for the other hosts, and what to tell the user.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::AsyncWrite;
use tokio_postgres::config::SslMode as Wire;
use tokio_postgres::{Config, NoTls};

use crate::error::{Error, ErrorKind, Result, message};

/// The driver says this also when the server offered it, and the client could not bind.
const UNBOUND: &str = "server did not use channel binding";

/// A failed attempt at one address.
pub(super) struct Miss {
    pub error: Error,
    pub ends_search: bool,
}

impl Miss {
    /// One after which the next address is tried.
    pub fn passing(message: String) -> Self {
        Self {
            error: Error::new(ErrorKind::Connection, message),
            ends_search: false,
        }
    }
}

/// As in libpq, a server that has answered has done so for all of them, unless it says that it is
/// starting or stopping. The next host may be another database altogether.
impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        // The driver keeps its kinds of error private. Nor does the cause tell: a socket that did
        // not open, a failed handshake and a server that hung up all give an `io::Error`.
        let is_unreachable = error.to_string().starts_with("error connecting to server");
        let ends_search = !is_unreachable && error.code() != "57P03";
        Self { error, ends_search }
    }
}

/// `error`, with the message of the attempt before it in front.
pub(super) fn after(earlier: Option<Error>, error: Error) -> Error {
    let Some(earlier) = earlier.filter(|earlier| earlier.to_string() != error.to_string()) else {
        return error;
    };
    let kind = error.kind();
    let message = message!("{}; {}", earlier, error);
    error.restated(kind, message)
}

// The driver has no kinds to ask for, so these go by its words.
fn says(error: &Error, words: &str) -> bool {
    error.to_string().contains(words)
}

fn lacks_password(error: &Error) -> bool {
    error.to_string().ends_with("password missing")
}

fn is_refusal(error: &Error) -> bool {
    error.in_class("28")
        || error.code() == "42501"
        || lacks_password(error)
        || error.code() == "08P01" && error.to_string().ends_with("authentication failed")
}

/// Gives a failure to connect its kind and its remedy.
pub(super) fn advise(error: Error) -> Error {
    let kind = if is_refusal(&error) {
        ErrorKind::Permission
    } else {
        ErrorKind::Connection
    };
    let remedy = if lacks_password(&error) {
        "Give one in the connection string, PGPASSWORD or ~/.pgpass"
    } else if error.code() == "28000" {
        "Check the user and sslmode against the server's pg_hba.conf"
    } else if kind == ErrorKind::Permission {
        "Check the user, its password and its privileges"
    } else if error.code() == "3D000" {
        "Check the database's name, or create it"
    } else if says(&error, "certificate is refused") || says(&error, "does not support TLS") {
        "Check sslmode, sslrootcert, and the host's name against the server's certificate"
    } else if says(&error, UNBOUND) {
        "It needs TLS, a SCRAM password, and a server's certificate that pgwright can bind to: one \
         signed by ECDSA with SHA-256 or SHA-384, or by RSA without PSS, with no serial number of \
         over 20 bytes and no UUID as an identifier. Have the certificate issued so, or give \
         channel_binding=prefer with sslmode=verify-full"
    } else if says(&error, "cannot use the ssl") {
        "Mend the file, or give sslmode=disable to go without encryption"
    } else if says(&error, "error performing TLS handshake") {
        "The server may need a TLS version, cipher, curve or kind of key that pgwright lacks. It \
         speaks TLS 1.2 and 1.3, with keys of RSA from 2048 bits, P-256, P-384, P-521 and Ed25519. \
         Only sslmode=disable goes on without encryption"
    } else {
        "Check the connection string, and that the server is running"
    };
    // rustls puts this in front of the reasons that our verifier gives.
    let message = error.to_string().replace("other error: ", "");
    let message = message.replace(UNBOUND, "channel_binding=require cannot be met");
    error.restated(kind, message).advise(kind, remedy)
}

/// The pool carries only the driver's error type, which has no public constructor. So ours travels
/// inside one, as the I/O error of a stream that fails at once.
pub(super) async fn wrap(error: Error) -> tokio_postgres::Error {
    let stream = tokio::io::join(tokio::io::empty(), Failing(Some(error)));
    let result = Config::new()
        .user("none")
        .ssl_mode(Wire::Disable)
        .connect_raw(stream, NoTls)
        .await;
    result
        .err()
        .expect("nothing connects over a stream that fails")
}

/// What [`wrap`] put in, or else the error as it was.
pub(super) fn unwrap(error: tokio_postgres::Error) -> Result<Error, tokio_postgres::Error> {
    let inner = std::error::Error::source(&error)
        .and_then(|source| source.downcast_ref::<io::Error>()?.get_ref());
    if !inner.is_some_and(|inner| inner.is::<Error>()) {
        return Err(error);
    }
    let ours = error
        .into_source()
        .and_then(|source| source.downcast::<io::Error>().ok()?.downcast().ok());
    Ok(ours.expect("its type was checked"))
}

struct Failing(Option<Error>);

impl AsyncWrite for Failing {
    fn poll_write(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        _: &[u8],
    ) -> Poll<io::Result<usize>> {
        let error = match self.0.take() {
            Some(ours) => io::Error::other(ours),
            None => io::ErrorKind::BrokenPipe.into(),
        };
        Poll::Ready(Err(error))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
