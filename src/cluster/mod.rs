//! One `check` on several processes.

mod hosts;
mod meet;
mod socket;
mod transport;

pub use meet::Secret;

use crate::explore::{Message, Part, Peers};
use crate::limits::Control;
use crate::load::Loaded;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use transport::{GRACE, Transport};

/// This process's place among those that share a search. Process 0 gets the verdicts. Its threads end with its last clone.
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

    /// Waits, for up to `wait`, until all the processes have arrived. The listener is at this one's address.
    /// If one of them later goes, all work under this `control` ends in `unknown`.
    pub fn join(
        listener: TcpListener,
        addresses: &[SocketAddr],
        process: usize,
        secret: &Secret,
        wait: Duration,
        control: &Control,
    ) -> Result<Cluster, String> {
        let own = addresses.get(process).filter(|_| (2..=Self::MAX_PROCESSES).contains(&addresses.len())).ok_or(
            format!("a cluster has from 2 to {} processes, and this must be one of them", Self::MAX_PROCESSES),
        )?;
        control.share_machine(addresses.iter().filter(|other| other.ip() == own.ip()).count() - 1);
        let connections = meet::connect(listener, addresses, process, secret, wait, control)?;
        Transport::new(connections, process, control).map(|peers| Cluster(Arc::new(peers)))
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
