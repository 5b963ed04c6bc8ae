//! Cancel requests, and what they tell about who is at the other end of a connection.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::{Ready, ok};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_postgres::config::Host;
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_postgres::{Client, Config};

/// A connection's cancel request: its length, a code, a process id and a secret.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Request([u8; 16]);

impl Request {
    /// The request for a client's connection. The driver keeps it private, but will write it to any
    /// stream.
    pub async fn of(client: &Client) -> Option<Self> {
        let mut sent = Vec::new();
        client
            .cancel_token()
            .cancel_query_raw(Tape(&mut sent), Untaped)
            .await
            .ok()?;
        sent.last_chunk().copied().map(Self)
    }

    /// The server process that it names. A pooler makes up an id of its own.
    pub fn pid(&self) -> i32 {
        i32::from_be_bytes([self.0[8], self.0[9], self.0[10], self.0[11]])
    }

    /// Sends it and waits for the other side to hang up. The driver hangs up first, and then
    /// PgBouncer drops the request; 1.18 may even exit.
    pub(super) async fn deliver(&self, server: &Config) -> io::Result<()> {
        let port = server.get_ports().first().copied().unwrap_or(5432);
        match (server.get_hostaddrs().first(), server.get_hosts().first()) {
            (Some(address), _) => {
                self.send(tokio::net::TcpStream::connect((*address, port)).await?)
                    .await
            }
            (_, Some(Host::Tcp(host))) => {
                self.send(tokio::net::TcpStream::connect((&**host, port)).await?)
                    .await
            }
            #[cfg(unix)]
            (_, Some(Host::Unix(folder))) => {
                self.send(
                    tokio::net::UnixStream::connect(folder.join(format!(".s.PGSQL.{port}")))
                        .await?,
                )
                .await
            }
            _ => Ok(()),
        }
    }

    async fn send(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        stream.write_all(&self.0).await?;
        stream.read(&mut [0]).await.map(drop)
    }
}

/// Keeps what is written to it, and agrees to TLS.
struct Tape<'a>(&'a mut Vec<u8>);

/// TLS that encrypts nothing, for a [`Tape`].
struct Untaped;

impl<'a> TlsConnect<Tape<'a>> for Untaped {
    type Stream = Tape<'a>;
    type Error = io::Error;
    type Future = Ready<io::Result<Tape<'a>>>;

    fn connect(self, tape: Tape<'a>) -> Self::Future {
        ok(tape)
    }
}

impl TlsStream for Tape<'_> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl AsyncRead for Tape<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut &b"S"[..]).poll_read(context, buffer)
    }
}

impl AsyncWrite for Tape<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
