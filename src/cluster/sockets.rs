//! The sockets that timely is given. Its own would wait for ever for a process, and panic when one goes.

use crate::limits::Control;
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::time::{Duration, Instant};
use timely::communication::allocator::zero_copy::stream::Stream;

pub type Address = SocketAddr;

const RETRY: Duration = Duration::from_millis(20);
const GREETING_TIME: Duration = Duration::from_secs(2);
/// A process that sends no pulse for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(30);

/// A socket that reports its failure, and then waits for the process to end.
pub struct Socket {
    stream: TcpStream,
    peer: String,
    control: Control,
}

impl Socket {
    fn checked(&self, done: io::Result<usize>) -> io::Result<usize> {
        let how = match done {
            Ok(0) => "has ended".into(),
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                format!("has been silent for {} s", SILENCE.as_secs())
            }
            Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                format!("has ended, or cannot be reached ({error})")
            }
            done => return done,
        };
        self.control.abort(format!("{} {how}", self.peer));
        loop {
            std::thread::park();
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Ok(count) = self.checked((&self.stream).read(buffer)) {
                return Ok(count);
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.checked((&self.stream).write(buffer))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Socket {
    fn try_clone(&self) -> io::Result<Socket> {
        Ok(Socket { stream: self.stream.try_clone()?, peer: self.peer.clone(), control: self.control.clone() })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.stream.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.stream.shutdown(how)
    }
}

/// Tells the other end, in one line that every version can read, who this is. Gives its number, and what it runs.
fn greet(mut stream: &TcpStream, process: usize, build: &str, patience: Duration) -> Option<(usize, String)> {
    let mut line = [0; 128];
    stream.set_nonblocking(false).and(stream.set_nodelay(true)).and(stream.set_read_timeout(Some(patience))).ok()?;
    stream.write_all(format!("{:128}", format!("actproof {process} {build}")).as_bytes()).ok()?;
    stream.read_exact(&mut line).and(stream.set_read_timeout(Some(SILENCE))).ok()?;
    let (number, build) = str::from_utf8(&line).ok()?.strip_prefix("actproof ")?.split_once(' ')?;
    Some((number.parse().ok()?, build.trim().into()))
}

/// A socket to each other process. Each calls those before it, and is then called by those after it.
pub fn connect(
    listener: TcpListener,
    addresses: &[Address],
    process: usize,
    wait: Duration,
    control: &Control,
) -> Result<Vec<Option<Socket>>, String> {
    let build = format!("version {} on {} processes", env!("CARGO_PKG_VERSION"), addresses.len());
    let (mut sockets, started) = (Vec::from_iter(addresses.iter().map(|_| None::<Socket>)), Instant::now());
    let name = |peer: usize| format!("process {peer} at {}", addresses[peer]);
    listener.set_nonblocking(true).map_err(|error| error.to_string())?;
    while let Some(awaited) = (0..addresses.len()).find(|&peer| peer != process && sockets[peer].is_none()) {
        let left = wait.saturating_sub(started.elapsed());
        if left.is_zero() || control.is_interrupted() {
            return Err(format!("{} did not arrive within {:.0} s", name(awaited), started.elapsed().as_secs_f64()));
        }
        let (stream, patience) = match awaited < process {
            true => (TcpStream::connect_timeout(&addresses[awaited], GREETING_TIME), left),
            false => (listener.accept().map(|(stream, _)| stream), GREETING_TIME),
        };
        match stream.ok().and_then(|stream| Some((greet(&stream, process, &build, patience)?, stream))) {
            Some(((peer, theirs), _)) if theirs != build => {
                return Err(format!(
                    "process {peer} runs {}, but process {process} runs {build}",
                    theirs.escape_debug()
                ));
            }
            Some(((peer, _), _)) if peer == process || !matches!(sockets.get(peer), Some(None)) => {
                return Err(format!("two processes say that they are number {peer}"));
            }
            Some(((peer, _), stream)) => {
                sockets[peer] = Some(Socket { stream, peer: name(peer), control: control.clone() })
            }
            None => std::thread::sleep(RETRY),
        }
    }
    Ok(sockets)
}
