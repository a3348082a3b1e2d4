//! How the processes find each other, and show that they know the secret. Nothing else of a caller's is believed before.

use super::socket::Connection;
use crate::limits::Control;
use hmac::{Hmac, KeyInit, Mac};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

const RETRY: Duration = Duration::from_millis(20);
const GREETING_TIME: Duration = Duration::from_secs(2);

/// A greeting is a line of text that every version can read, and a random challenge.
const LINE: usize = 128;
const CHALLENGE: usize = 32;

/// What the processes of one cluster know, and nobody else. It never crosses the network.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// Any text that is not blank. The space around it does not count.
    pub fn new(text: &str) -> Option<Secret> {
        let text = text.trim_start_matches('\u{feff}').trim();
        (!text.is_empty()).then(|| Secret(text.into()))
    }

    /// The text of a new one, from the system's source of randomness.
    pub fn generate() -> io::Result<String> {
        Ok(random()?.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// What one side must answer, given both greetings.
    fn proof(&self, side: Side, caller: &[u8], callee: &[u8]) -> Hmac<sha2::Sha256> {
        let keyed = Hmac::new_from_slice(self.0.as_bytes()).expect("HMAC takes a key of any length");
        keyed.chain_update([side as u8]).chain_update(caller).chain_update(callee)
    }
}

fn random() -> io::Result<[u8; CHALLENGE]> {
    let mut bytes = [0; CHALLENGE];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Caller,
    Callee,
}

/// Who is at the other end.
enum Greeted {
    /// Its number, and what it runs.
    Peer(usize, String),
    OtherSecret,
}

/// The caller answers first, so that a stranger who calls gets nothing to guess the secret from.
fn greet(mut stream: &TcpStream, side: Side, line: &str, secret: &Secret) -> io::Result<Greeted> {
    let own = [format!("{line:LINE$}").as_bytes(), &random()?].concat();
    let mut theirs = [0; LINE + CHALLENGE];
    stream.write_all(&own)?;
    stream.read_exact(&mut theirs)?;
    let words = str::from_utf8(&theirs[..LINE]).ok().and_then(|line| line.strip_prefix("actproof ")?.split_once(' '));
    let peer = words.and_then(|(number, build)| Some(Greeted::Peer(number.parse().ok()?, build.trim().into())));
    let peer = peer.ok_or(io::ErrorKind::InvalidData)?;

    let (caller, callee) = if side == Side::Caller { (&own[..], &theirs[..]) } else { (&theirs[..], &own[..]) };
    for turn in [Side::Caller, Side::Callee] {
        let proof = secret.proof(turn, caller, callee);
        if turn == side {
            stream.write_all(&proof.finalize().into_bytes())?;
            continue;
        }
        let mut answer = [0; 32];
        stream.read_exact(&mut answer)?;
        if proof.verify_slice(&answer).is_err() {
            // A wrong answer of our own tells the caller why it is turned away.
            _ = stream.write_all(&[0; 32]);
            return Ok(Greeted::OtherSecret);
        }
    }
    Ok(peer)
}

/// A connection to each other process. Each calls those before it, and is then called by those after it.
pub fn connect(
    listener: TcpListener,
    addresses: &[SocketAddr],
    process: usize,
    secret: &Secret,
    wait: Duration,
    control: &Control,
) -> Result<Vec<Option<Arc<Connection>>>, String> {
    let build = format!("version {} on {} processes", env!("CARGO_PKG_VERSION"), addresses.len());
    let name = |peer: usize| format!("process {peer} at {}", addresses[peer]);
    let started = Instant::now();
    let mut connections = vec![None; addresses.len()];
    let mut hint = String::new();
    listener.set_nonblocking(true).map_err(|error| error.to_string())?;
    while let Some(awaited) = (0..addresses.len()).find(|&peer| peer != process && connections[peer].is_none()) {
        let left = wait.saturating_sub(started.elapsed());
        if left.is_zero() || control.is_interrupted() {
            return Err(format!(
                "{} did not arrive within {:.0} s{hint}",
                name(awaited),
                started.elapsed().as_secs_f64()
            ));
        }
        let side = if awaited < process { Side::Caller } else { Side::Callee };
        let (stream, patience) = match side {
            Side::Caller => (TcpStream::connect_timeout(&addresses[awaited], GREETING_TIME), left),
            Side::Callee => (listener.accept().map(|(stream, _)| stream), GREETING_TIME),
        };
        let greeted = stream.and_then(|stream| {
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(patience))?;
            Ok((greet(&stream, side, &format!("actproof {process} {build}"), secret)?, stream))
        });
        match greeted {
            Ok((Greeted::OtherSecret, _)) if side == Side::Caller => {
                return Err(format!("{} has another secret than process {process}", name(awaited)));
            }
            Ok((Greeted::OtherSecret, _)) => hint = "; a caller with another secret was turned away".into(),
            Ok((Greeted::Peer(peer, theirs), _)) if theirs != build => {
                return Err(format!(
                    "process {peer} runs {}, but process {process} runs {build}",
                    theirs.escape_debug()
                ));
            }
            Ok((Greeted::Peer(peer, _), _)) if peer == process || !matches!(connections.get(peer), Some(None)) => {
                return Err(format!("two processes say that they are number {peer}"));
            }
            Ok((Greeted::Peer(peer, _), stream)) => {
                connections[peer] =
                    Some(Connection::new(stream, name(peer), control).map_err(|error| error.to_string())?);
            }
            Err(error) => {
                if side == Side::Caller {
                    hint = format!(" ({error})");
                }
                std::thread::sleep(RETRY);
            }
        }
    }
    Ok(connections)
}
