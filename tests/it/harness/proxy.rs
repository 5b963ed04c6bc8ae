//! A TCP proxy that reads the protocol's framing. It notes the SQL, and can cut or silence a
//! connection at a chosen message.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::task::JoinHandle;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::transcript::{Prepared, Transcript};

/// What follows the length of a cancel request.
const CANCEL_CODE: [u8; 4] = 80_877_102_u32.to_be_bytes();

pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Request,
    Reply,
}

/// The first message that is lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// The one after so many.
    Message(usize),
    /// The first of a turn, after so many turns. A turn is all that one side says before the other
    /// speaks.
    Turn(usize),
    /// COMMIT, or the reply that says how it has ended.
    Commit,
    /// The first of a COPY's data, after so many bytes of it.
    CopyData(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub direction: Direction,
    pub place: Place,
    /// If not, the server's side stays open, and its transaction with it.
    pub noticed: bool,
    /// Whether new connections are refused afterwards.
    pub lasting: bool,
}

#[derive(Default)]
struct State {
    armed: Option<Cut>,
    /// Whether the cut leaves the client's side open too, and tells it nothing.
    silent: bool,
    copied: usize,
    messages: usize,
    turns: usize,
    speaker: Option<Direction>,
    commit_sent: bool,
    refusing: bool,
    /// Where new connections go instead.
    other_server: Option<Config>,
    unnoticed: Vec<Box<dyn Socket>>,
    transcript: Transcript,
    /// How long the connection of a cancel request stays open.
    cancel_delay: Option<Duration>,
    /// For each such request, whether the client waited that long.
    awaited_cancels: Vec<bool>,
}

impl State {
    /// The cut, if it falls on this message.
    fn cuts(&mut self, direction: Direction, message: &[u8]) -> Option<Cut> {
        self.commit_sent |= direction == Direction::Request && is_commit(message);
        let new_turn = self.speaker.replace(direction) != Some(direction);
        let cut = self.armed.filter(|cut| cut.direction == direction)?;
        let here = match cut.place {
            Place::Message(count) => self.messages == count,
            Place::Turn(count) => new_turn && self.turns == count,
            // Replies to the statements that were sent with it may come before the server commits.
            Place::Commit if direction == Direction::Reply => {
                self.commit_sent && ends_commit(message)
            }
            Place::Commit => self.commit_sent,
            Place::CopyData(bytes) => message[0] == b'd' && self.copied >= bytes,
        };
        self.copied += if message[0] == b'd' { message.len() } else { 0 };
        self.turns += usize::from(new_turn);
        self.messages += 1;
        self.refusing = here && cut.lasting;
        self.armed.take_if(|_| here)
    }
}

fn is_commit(message: &[u8]) -> bool {
    message[0] == b'Q'
        && message[..message.len() - 1]
            .trim_ascii_end()
            .ends_with(b"COMMIT")
}

fn ends_commit(reply: &[u8]) -> bool {
    reply[0] == b'E' || (reply[0] == b'C' && reply.ends_with(b"COMMIT\0"))
}

pub struct Proxy {
    url: String,
    state: Arc<Mutex<State>>,
    listening: JoinHandle<()>,
}

impl Proxy {
    pub async fn to(url: &str) -> Self {
        let config: Config = url.parse().expect("a URL");
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let url = url_through(&listener, &config);
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let listening = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let mut state = shared.lock().unwrap();
                if !state.refusing {
                    let config = state.other_server.as_ref().unwrap_or(&config);
                    tokio::spawn(serve(client, config.clone(), shared.clone()));
                } else if state.silent {
                    state.unnoticed.push(Box::new(client));
                }
            }
        });
        Self {
            url,
            state,
            listening,
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Counts messages from now on. It also closes what earlier cuts left open.
    pub fn arm(&self, cut: Cut) {
        *self.state.lock().unwrap() = State {
            armed: Some(cut),
            ..State::default()
        };
    }

    /// Like [`Proxy::arm`], but from that message on the connection passes nothing and neither side
    /// is told. If it is `lasting`, new connections get no answer either.
    ///
    /// While a COPY waits for data, its server finishes no DROP DATABASE, and dropping a `Db` blocks
    /// its thread. So silence a COPY only on a `PrivateServer`.
    pub fn silence(&self, direction: Direction, place: Place, lasting: bool) {
        let cut = Cut {
            direction,
            place,
            noticed: false,
            lasting,
        };
        *self.state.lock().unwrap() = State {
            armed: Some(cut),
            silent: true,
            ..State::default()
        };
    }

    /// Closes each new connection at once, as a balancer does that is draining.
    pub fn drain(&self) {
        self.state.lock().unwrap().refusing = true;
    }

    /// Sends new connections to the server of this `url`.
    pub fn balance_to(&self, url: &str) {
        self.state.lock().unwrap().other_server = Some(url.parse().expect("a URL"));
    }

    /// Passes each cancel request on at once, but hangs up on its sender only after `delay`.
    pub fn linger_on_cancels(&self, delay: Duration) {
        self.state.lock().unwrap().cancel_delay = Some(delay);
    }

    /// For each cancel request that has lingered, whether its sender waited for the hang-up.
    pub fn awaited_cancels(&self) -> Vec<bool> {
        self.state.lock().unwrap().awaited_cancels.clone()
    }

    /// Waits until the cut has been made.
    pub async fn reached(&self) {
        while self.state.lock().unwrap().armed.is_some() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Lets everything through again, and says whether the cut was made.
    pub fn disarm(&self) -> bool {
        let mut state = self.state.lock().unwrap();
        state.refusing = false;
        state.armed.take().is_none()
    }

    /// The SQL that was sent since the last call, or since `arm`.
    pub fn take_transcript(&self) -> Transcript {
        std::mem::take(&mut self.state.lock().unwrap().transcript)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

/// The connection string for the database of `config`, by way of `listener`.
pub(super) fn url_through(listener: &TcpListener, config: &Config) -> String {
    let mut url = format!(
        "host=127.0.0.1 port={} sslmode=disable",
        listener.local_addr().unwrap().port()
    );
    let password = config.get_password().map(String::from_utf8_lossy);
    let given = [
        ("user", config.get_user()),
        ("dbname", config.get_dbname()),
        ("password", password.as_deref()),
    ];
    for (key, value) in given
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
    {
        url += &format!(
            " {key}='{}'",
            value.replace('\\', "\\\\").replace('\'', "\\'")
        );
    }
    url
}

pub(super) async fn dial(config: &Config) -> io::Result<Box<dyn Socket>> {
    let port = *config.get_ports().first().unwrap_or(&5432);
    Ok(match &config.get_hosts()[0] {
        Host::Unix(folder) => {
            Box::new(UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?)
        }
        Host::Tcp(host) => {
            let stream = TcpStream::connect((host.as_str(), port)).await?;
            stream.set_nodelay(true)?;
            Box::new(stream)
        }
    })
}

async fn serve(mut client: TcpStream, config: Config, state: Arc<Mutex<State>>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut server = dial(&config).await?;
    // Only a connection's first message has no type byte.
    let first = read_message(&mut client, 0).await?;
    server.write_all(&first).await?;
    let cancel_delay = state.lock().unwrap().cancel_delay;
    if let Some(delay) = cancel_delay
        && first[4..].starts_with(&CANCEL_CODE)
    {
        let has_waited = tokio::time::timeout(delay, client.read_u8()).await.is_err();
        state.lock().unwrap().awaited_cancels.push(has_waited);
        return server.read_to_end(&mut Vec::new()).await.map(drop);
    }
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = tokio::io::split(&mut server);
    let cut = tokio::select! {
        cut = relay(from_client, to_server, Direction::Request, &state) => cut?,
        cut = relay(from_server, to_client, Direction::Reply, &state) => cut?,
    };
    let mut state = state.lock().unwrap();
    if !cut.noticed {
        state.unnoticed.push(server);
    }
    if state.silent {
        state.unnoticed.push(Box::new(client));
    }
    Ok(())
}

async fn relay(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    direction: Direction,
    state: &Mutex<State>,
) -> io::Result<Cut> {
    let mut from = BufReader::new(from);
    let mut packet = Vec::new();
    let mut prepared = Prepared::new();
    loop {
        let message = read_message(&mut from, 1).await?;
        if direction == Direction::Request {
            let transcript = &mut state.lock().unwrap().transcript;
            transcript.note(&message, &mut prepared);
        }
        let cut = state.lock().unwrap().cuts(direction, &message);
        if let Some(cut) = cut {
            let _ = to.write_all(&packet).await;
            return Ok(cut);
        }
        packet.extend(message);
        if from.buffer().is_empty() {
            to.write_all(&std::mem::take(&mut packet)).await?;
        }
    }
}

/// A whole message, whose length comes after `tag` bytes.
async fn read_message(from: &mut (impl AsyncRead + Unpin), tag: usize) -> io::Result<Vec<u8>> {
    let mut message = vec![0; tag + 4];
    from.read_exact(&mut message).await?;
    let length = u32::from_be_bytes(message[tag..].try_into().unwrap());
    message.resize(tag + length as usize, 0);
    from.read_exact(&mut message[tag + 4..]).await?;
    Ok(message)
}
