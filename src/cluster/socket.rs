//! The socket that timely is given. Timely panics when a plain one fails, so this one ends in good order instead.

use crate::limits::Control;
use std::io::{self, Cursor, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use timely::communication::allocator::zero_copy::stream::Stream;

/// A process that sends no pulse for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(30);

/// Timely's frames start with six big-endian words, of which the fifth is the length. A length of 0 ends the stream.
const HEADER: usize = 48;
const LENGTH: std::ops::Range<usize> = 32..40;

/// The connection to one other process.
#[derive(Debug)]
pub struct Connection {
    stream: TcpStream,
    peer: String,
    control: Control,
    is_closed: AtomicBool,
}

/// One thread's handle on a connection. It hands on only whole frames, so that it can end the stream after any.
pub struct Socket {
    connection: Arc<Connection>,
    frame: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Connection {
    pub fn new(stream: TcpStream, peer: String, control: &Control) -> io::Result<Arc<Connection>> {
        stream.set_read_timeout(Some(SILENCE))?;
        stream.set_write_timeout(Some(SILENCE))?;
        Ok(Arc::new(Connection { stream, peer, control: control.clone(), is_closed: AtomicBool::new(false) }))
    }

    pub fn socket(self: &Arc<Self>) -> Socket {
        Socket { connection: self.clone(), frame: Cursor::default(), has_ended: false }
    }

    /// Wakes the threads that wait on it.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        _ = self.stream.shutdown(Shutdown::Both);
    }

    fn fail(&self, error: &io::Error) {
        let how = match error.kind() {
            io::ErrorKind::UnexpectedEof => "has ended".into(),
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
                format!("has been silent for {} s", SILENCE.as_secs())
            }
            _ => format!("has ended, or cannot be reached ({error})"),
        };
        if !self.is_closed.load(Relaxed) {
            self.control.abort(format!("{} {how}", self.peer));
        }
    }

    fn read_frame(&self, frame: &mut Vec<u8>) -> io::Result<()> {
        frame.resize(HEADER, 0);
        (&self.stream).read_exact(frame)?;
        let length = u64::from_be_bytes(frame[LENGTH].try_into().expect("a word has 8 bytes"));
        let read = (&self.stream).take(length).read_to_end(frame)?;
        if length > 0 && read as u64 == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.frame.position() == self.frame.get_ref().len() as u64 && !self.has_ended {
            self.frame.set_position(0);
            if let Err(error) = self.connection.read_frame(self.frame.get_mut()) {
                self.connection.fail(&error);
                self.frame = Cursor::new(vec![0; HEADER]);
                self.has_ended = true;
            }
        }
        self.frame.read(buffer)
    }
}

impl Write for Socket {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        if !self.has_ended
            && let Err(error) = (&self.connection.stream).write_all(buffer)
        {
            self.connection.fail(&error);
            self.has_ended = true;
        }
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Socket {
    fn try_clone(&self) -> io::Result<Socket> {
        Ok(self.connection.socket())
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.connection.stream.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        _ = self.connection.stream.shutdown(how);
        Ok(())
    }
}
