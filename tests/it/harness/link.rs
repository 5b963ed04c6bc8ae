//! A TCP proxy that counts round trips.
//!
//! It holds each reply back for a moment, so that all which a client sends without waiting arrives
//! first. A request that comes after a reply then begins the next round trip.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use super::proxy::{dial, url_through};

const DELAY: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Counts {
    begun: AtomicUsize,
    answered: AtomicUsize,
}

pub struct Link {
    pub url: String,
    counts: Arc<Counts>,
    listening: JoinHandle<()>,
}

impl Link {
    pub async fn to(url: &str) -> Self {
        let config: tokio_postgres::Config = url.parse().expect("a URL");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let url = url_through(&listener, &config);
        let counts = Arc::<Counts>::default();
        let shared = counts.clone();
        let listening = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, config.clone(), shared.clone()));
            }
        });
        Self {
            url,
            counts,
            listening,
        }
    }

    /// What `work` gives, and the round trips that it takes.
    pub async fn count<T>(&self, work: impl Future<Output = T>) -> (T, usize) {
        let before = self.counts.begun.load(SeqCst);
        let value = work.await;
        (value, self.counts.begun.load(SeqCst) - before)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

async fn serve(
    mut client: TcpStream,
    config: tokio_postgres::Config,
    counts: Arc<Counts>,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    let (mut from_server, mut to_server) = tokio::io::split(dial(&config).await?);
    let (mut from_client, mut to_client) = client.split();
    let requests = async {
        let mut bytes = vec![0; 1 << 20];
        while let read @ 1.. = from_client.read(&mut bytes).await? {
            counts.begun.store(counts.answered.load(SeqCst) + 1, SeqCst);
            to_server.write_all(&bytes[..read]).await?;
        }
        Ok(())
    };
    let replies = async {
        let mut bytes = vec![0; 1 << 20];
        while let read @ 1.. = from_server.read(&mut bytes).await? {
            let round_trip = counts.begun.load(SeqCst);
            tokio::time::sleep(DELAY).await;
            counts.answered.store(round_trip, SeqCst);
            to_client.write_all(&bytes[..read]).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = replies => ended,
    }
}
