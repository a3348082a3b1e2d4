//! One `check` on several processes.

mod sockets;
mod transport;

use crate::explore::{Message, Part, Peers};
use crate::limits::Control;
use crate::load::{Diagnostics, Loaded};
use crate::source::{self, Diagnostic, Sources, Span};
use sockets::Address;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{TcpListener, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use transport::{GRACE, Transport};

/// This process's place among those that share a search. Process 0 gets the verdicts.
#[derive(Clone, Debug)]
pub struct Cluster(Arc<Transport<Message>>);

impl Peers for Transport<Message> {
    fn part(&self) -> Part {
        Part { process: self.process, count: self.count }
    }

    fn exchange(&self, message_for: &mut dyn FnMut(usize) -> Message) -> Result<Vec<Message>, String> {
        Transport::exchange(self, message_for)
    }

    fn fail(&self, reason: String) -> String {
        Transport::fail(self, reason)
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Cluster {
    /// The most processes. A state keeps 16 bits of its parent, and they must say which process has it.
    pub const MAX_PROCESSES: usize = 512;

    /// Reads a hosts file: `host:port` on each line, and comments after `#`.
    pub fn hosts(path: impl AsRef<Path>) -> Result<Vec<Address>, Diagnostics> {
        let (mut sources, mut addresses, mut list) = (Sources::default(), Vec::new(), Vec::new());
        let file = sources.add(path.as_ref().display().to_string(), &source::read(path.as_ref(), None)?);
        let mut start = 0;
        for line in sources.text(file).split_inclusive('\n') {
            let (host, span) = (
                line.split('#').next().unwrap_or_default().trim(),
                Span { file, start, end: start + line.trim_end().len() as u32 },
            );
            start += line.len() as u32;
            let error = |message: String| {
                Diagnostic::error(span, message).help("give each process its own `host:port`, as in `node1:2101`")
            };
            match Some(host)
                .filter(|host| !host.is_empty())
                .map(|host| host.to_socket_addrs().map(|mut found| found.next()))
            {
                None => {}
                Some(Ok(Some(address))) if addresses.contains(&address) => {
                    list.push(error("this address is given twice".into()))
                }
                Some(Ok(Some(address))) if address.port() != 0 && !address.ip().is_unspecified() => {
                    addresses.push(address)
                }
                Some(Ok(_)) => list.push(error("the other processes cannot call this address".into())),
                Some(Err(why)) => list.push(error(format!("this is no address: {why}"))),
            }
        }
        if list.is_empty() && !(1..=Self::MAX_PROCESSES).contains(&addresses.len()) {
            list.push(Diagnostic::error(
                Span { file, start: 0, end: 0 },
                format!("a hosts file has from 1 to {} addresses", Self::MAX_PROCESSES),
            ));
        }
        if list.is_empty() { Ok(addresses) } else { Err(Diagnostics { list, sources: Arc::new(sources) }) }
    }

    /// Waits, for up to `wait`, until all the processes have arrived. The listener is at this one's address.
    /// If one of them later goes, all work under this `control` ends in `unknown`.
    pub fn join(
        listener: TcpListener,
        addresses: &[Address],
        process: usize,
        wait: Duration,
        control: &Control,
    ) -> Result<Cluster, String> {
        let own = addresses
            .get(process)
            .filter(|_| addresses.len() <= Self::MAX_PROCESSES)
            .ok_or("there is no such process")?;
        control.share_machine(addresses.iter().filter(|other| other.ip() == own.ip()).count() - 1);
        Transport::join(listener, addresses, process, wait, control).map(|peers| Cluster(Arc::new(peers)))
    }

    /// Whether this is process 0.
    pub fn leads(&self) -> bool {
        self.0.process == 0
    }

    /// Waits until all have finished, and gives the exit code that process 0 has passed, or why the cluster has failed.
    pub fn finish(self, code: u8) -> Result<u8, String> {
        let exit = || {
            self.peers().gather(
                |_| Message::Exit(code),
                |message| if let Message::Exit(code) = message { Some(code) } else { None },
            )
        };
        // Once all have sent a second message, all have the first, and this process may end.
        let codes = exit().inspect(|_| _ = exit());
        codes.map(|codes| codes[0]).inspect_err(|_| std::thread::sleep(GRACE))
    }

    pub(crate) fn peers(&self) -> &dyn Peers {
        &*self.0
    }

    /// Ends the cluster unless all its processes are about to do the same.
    pub(crate) fn confirm(&self, model: &Loaded, options: &str) {
        let texts: Vec<&str> = model.sources.files().map(|(_, span)| model.sources.text(span.file)).collect();

        let own = [
            ("other params, bounds or network", digest(format!("{:?}", model.settings()))),
            ("another model", digest(texts)),
            ("other options", digest(options)),
        ];
        let setup = |_| Message::Setup(own.iter().map(|part| part.1).collect());
        let all =
            self.peers().gather(setup, |message| if let Message::Setup(parts) = message { Some(parts) } else { None });
        let differs = |(process, theirs): (usize, Vec<u64>)| {
            let (what, _) = own.iter().zip(theirs).find(|(own, theirs)| own.1 != *theirs)?.0;
            Some(format!("process {process} has {what} than process {}", self.0.process))
        };
        match all.map(|all| all.into_iter().enumerate().find_map(differs)) {
            Ok(None) => {}
            Ok(Some(reason)) | Err(reason) => _ = self.0.fail(reason),
        }
    }
}
