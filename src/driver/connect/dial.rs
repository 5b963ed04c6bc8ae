//! Opens one connection: each server in turn, with TLS and without as `sslmode` says.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_postgres::config::{SslMode as Wire, SslNegotiation};
use tokio_postgres::error::DbError;
use tokio_postgres::{AsyncMessage, Client, Config, Connection, NoTls, Socket};

use super::cancel::Request;
use super::settings::{Server, Settings, SslMode};
use super::tls::Tls;
use crate::error::{Error, ErrorKind, Result, message};

type Opened = (Client, JoinHandle<()>);

#[derive(Clone)]
pub(super) struct Dialer {
    settings: Arc<Settings>,
    pub tls: Option<Tls>,
    ringer: watch::Sender<()>,
    /// The connections that are open. The pool has no place for anything beside a client.
    lines: Arc<Mutex<HashMap<Request, Weak<Line>>>>,
}

/// What is known of one connection.
pub(crate) struct Line {
    /// It names one server, and says whether to use TLS.
    pub(super) config: Config,
    /// What the server said when it ended the session while no statement awaited an answer.
    pub last_words: OnceLock<DbError>,
}

impl deadpool_postgres::Connect for Dialer {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<Opened, tokio_postgres::Error>> {
        Box::pin(async {
            match self.any_server().await {
                Ok(opened) => Ok(opened),
                Err(error) => Err(wrap(error).await),
            }
        })
    }
}

impl Dialer {
    pub fn new(settings: Settings, tls: Option<Tls>) -> Self {
        Self {
            settings: Arc::new(settings),
            tls,
            ringer: watch::Sender::new(()),
            lines: Arc::default(),
        }
    }

    pub fn bell(&self) -> watch::Receiver<()> {
        self.ringer.subscribe()
    }

    pub fn line(&self, request: &Request) -> Option<Arc<Line>> {
        let lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.get(request)?.upgrade()
    }

    async fn any_server(&self) -> Result<Opened> {
        let mut servers: Vec<&Server> = self.settings.servers.iter().collect();
        if self.settings.shuffle {
            let random = RandomState::new();
            servers.sort_by_key(|server| random.hash_one(&server.place));
        }
        let mut failure: Option<Error> = None;
        for server in servers {
            let error = match self.in_time(server).await {
                Ok(opened) => return Ok(opened),
                Err(error) => error.at(format_args!("cannot connect to {}", server.place)),
            };
            // As in libpq, a server that refuses the role has answered for all of them.
            let refused = is_refusal(&error);
            failure = Some(after(failure, error));
            if refused {
                break;
            }
        }
        let error = advise(failure.expect("there is always a server"));
        Err(match &self.settings.passfile_problem {
            Some(problem) if error.kind() == ErrorKind::Permission => {
                error.advise(ErrorKind::Permission, problem.as_str())
            }
            _ => error,
        })
    }

    /// Connects within `connect_timeout`. The driver's own timeout ends when the socket opens, so
    /// it would wait for ever on a mute server.
    async fn in_time(&self, server: &Server) -> Result<Opened> {
        let Some(limit) = self.settings.timeout else {
            return self.negotiate(server).await;
        };
        tokio::time::timeout(limit, self.negotiate(server))
            .await
            .unwrap_or_else(|_| {
                let message = format!("timed out after {} s (connect_timeout)", limit.as_secs());
                Err(Error::new(ErrorKind::Connection, message))
            })
    }

    async fn negotiate(&self, server: &Server) -> Result<Opened> {
        if server.is_socket || self.tls.is_none() {
            return self.open_with(server, Wire::Disable).await;
        }
        let (first, second) = match self.settings.ssl_mode {
            SslMode::Disable => (Wire::Disable, None),
            SslMode::Allow => (Wire::Disable, Some(Wire::Prefer)),
            SslMode::Prefer => (Wire::Prefer, Some(Wire::Disable)),
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => (Wire::Require, None),
        };
        match (self.open_with(server, first).await, second) {
            // 28000 is pg_hba.conf's refusal, and 08P01 PgBouncer's. Either may be about encryption
            // alone.
            (Err(error), Some(second))
                if ["28000", "08P01"].contains(&error.code()) || is_tls(&error) =>
            {
                self.open_with(server, second)
                    .await
                    .map_err(|again| after(Some(error), again))
            }
            (result, _) => result,
        }
    }

    async fn open_with(&self, server: &Server, mode: Wire) -> Result<Opened> {
        let mut config = server.config.clone();
        config.ssl_mode(mode);
        if mode == Wire::Disable {
            config.ssl_negotiation(SslNegotiation::Postgres);
        }
        self.open(config).await
    }

    pub async fn open(&self, config: Config) -> Result<Opened> {
        let line = Arc::new(Line {
            config,
            last_words: OnceLock::new(),
        });
        let config = &line.config;
        let (client, task) = match &self.tls {
            Some(tls) if config.get_ssl_mode() != Wire::Disable => {
                self.drive(config.connect(tls.clone()).await?, line.clone())
            }
            _ => self.drive(config.connect(NoTls).await?, line.clone()),
        };
        if let Some(request) = Request::of(&client).await {
            let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
            lines.retain(|_, line| line.strong_count() > 0);
            lines.insert(request, Arc::downgrade(&line));
        }
        Ok((client, task))
    }

    /// Runs a connection in a task of its own, which rings at each notification and at the end.
    fn drive<T>(
        &self,
        (client, mut connection): (Client, Connection<Socket, T>),
        line: Arc<Line>,
    ) -> Opened
    where
        T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let ringer = self.ringer.clone();
        let task = tokio::spawn(async move {
            loop {
                match std::future::poll_fn(|context| connection.poll_message(context)).await {
                    Some(Ok(AsyncMessage::Notification(_))) => ringer.send_replace(()),
                    Some(Ok(_)) => {}
                    Some(Err(error)) => {
                        if let Some(raised) = error.as_db_error() {
                            line.last_words.get_or_init(|| raised.clone());
                        }
                        break tracing::debug!(%error, "a connection ended");
                    }
                    None => break,
                }
            }
            drop(connection);
            ringer.send_replace(());
        });
        (client, task)
    }
}

/// `error`, with the message of the attempt before it in front.
fn after(earlier: Option<Error>, error: Error) -> Error {
    let Some(earlier) = earlier.filter(|earlier| earlier.to_string() != error.to_string()) else {
        return error;
    };
    let kind = error.kind();
    let message = message!("{}; {}", earlier, error);
    error.restated(kind, message)
}

// The driver has no kinds to ask for, so these go by its words.
fn is_tls(error: &Error) -> bool {
    error.to_string().contains("error performing TLS handshake")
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
    } else if is_tls(&error) {
        "Check sslmode, sslrootcert, and the host's name against the server's certificate"
    } else {
        "Check the connection string, and that the server is running"
    };
    error.advise(kind, remedy)
}

/// The pool carries only the driver's error type, which has no public constructor. So ours travels
/// inside one, as the I/O error of a stream that fails at once.
async fn wrap(error: Error) -> tokio_postgres::Error {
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
