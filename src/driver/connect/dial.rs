//! Opens one connection: each server in turn, with TLS and without as `sslmode` says.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_postgres::config::{SslMode as Wire, SslNegotiation};
use tokio_postgres::error::DbError;
use tokio_postgres::{AsyncMessage, Client, Config, Connection, NoTls, Socket};

use super::cancel::Request;
use super::failure::{Miss, advise, after, wrap};
use super::hosts;
use super::settings::{Server, Settings, SslMode, Wanted};
use super::tls::Tls;
use crate::error::{Error, ErrorKind, Result};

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
        let mut failure: Option<Error> = None;
        'search: for wanted in self.settings.wanted.passes() {
            for server in hosts::in_order(&self.settings) {
                let miss = match self.any_address(server, wanted).await {
                    Ok(opened) => return Ok(opened),
                    Err(miss) => miss,
                };
                let place = format!("cannot connect to {}", server.place);
                failure = Some(after(failure, miss.error.at(place)));
                if miss.ends_search {
                    break 'search;
                }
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

    /// Keeps to `connect_timeout`. The driver's own timeout ends when the socket opens, so it would
    /// wait for ever on a mute server.
    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Miss>>) -> Result<T, Miss> {
        let Some(limit) = self.settings.timeout else {
            return work.await;
        };
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let message = format!("timed out after {} s (connect_timeout)", limit.as_secs());
            Err(Miss::passing(message))
        })
    }

    async fn any_address(&self, server: &Server, wanted: Wanted) -> Result<Opened, Miss> {
        let addresses = hosts::addresses(server, self.settings.shuffle);
        let mut last = Miss::passing("the host has no address".to_owned());
        for config in self.in_time(addresses).await? {
            let attempt = async {
                let opened = self.negotiate(server, &config).await?;
                hosts::check(&opened.0, wanted).await?;
                Ok(opened)
            };
            match self.in_time(attempt).await {
                Err(miss) if !miss.ends_search => last = miss,
                ended => return ended,
            }
        }
        Err(last)
    }

    async fn negotiate(&self, server: &Server, config: &Config) -> Result<Opened> {
        if server.is_socket || self.tls.is_none() {
            return self.open_with(config, Wire::Disable).await;
        }
        let (first, second) = match self.settings.ssl_mode {
            SslMode::Disable => (Wire::Disable, None),
            SslMode::Allow => (Wire::Disable, Some(Wire::Prefer)),
            SslMode::Prefer => (Wire::Prefer, Some(Wire::Disable)),
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => (Wire::Require, None),
        };
        match (self.open_with(config, first).await, second) {
            // 28000 is pg_hba.conf's refusal, and 08P01 PgBouncer's. Either may be about encryption
            // alone. A failed handshake is no reason to go on in plain text, since libpq's might
            // have succeeded.
            (Err(error), Some(second)) if ["28000", "08P01"].contains(&error.code()) => self
                .open_with(config, second)
                .await
                .map_err(|again| after(Some(error), again)),
            (result, _) => result,
        }
    }

    async fn open_with(&self, config: &Config, mode: Wire) -> Result<Opened> {
        let mut config = config.clone();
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
