//! The hosts file, and where a process listens.

use super::Cluster;
use crate::load::Diagnostics;
use crate::source::{self, Diagnostic, Sources, Span};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;

const UNREACHABLE: &str = "the other processes cannot call this address";

fn resolve(host: &str, known: &[SocketAddr]) -> Result<SocketAddr, String> {
    match host.to_socket_addrs().map(|mut found| found.next()) {
        Ok(Some(address)) if known.contains(&address) => Err("this address is given twice".into()),
        Ok(Some(address)) if address.port() != 0 && !address.ip().is_unspecified() => Ok(address),
        Ok(_) => Err(UNREACHABLE.into()),
        Err(why) => Err(format!("this is no address: {why}")),
    }
}

fn is_spread(addresses: &[SocketAddr]) -> bool {
    addresses.iter().any(|address| !address.ip().is_loopback())
}

impl Cluster {
    /// Reads a hosts file: `host:port` on each line, and comments after `#`.
    pub fn hosts(path: impl AsRef<Path>) -> Result<Vec<SocketAddr>, Diagnostics> {
        let mut sources = Sources::default();
        let file = sources.add(path.as_ref().display().to_string(), &source::read(path.as_ref(), None)?);
        let mut addresses = Vec::new();
        let mut faults = Vec::new();
        // The lines that mean loopback on every machine.
        let mut local = Vec::new();
        let mut start = 0;
        for line in sources.text(file).split_inclusive('\n') {
            let host = line.split('#').next().unwrap_or_default().trim();
            let span = Span { file, start, end: start + line.trim_end().len() as u32 };
            start += line.len() as u32;
            if host.is_empty() {
                continue;
            }
            match resolve(host, &addresses) {
                Ok(address) => addresses.push(address),
                Err(why) => faults.push((span, why)),
            }
            if host.starts_with("localhost:") || host.parse().is_ok_and(|own: SocketAddr| own.ip().is_loopback()) {
                local.push((span, UNREACHABLE.into()));
            }
        }
        if is_spread(&addresses) {
            faults.extend(local);
        }
        if faults.is_empty() && !(1..=Self::MAX_PROCESSES).contains(&addresses.len()) {
            let why = format!("a hosts file has from 1 to {} addresses", Self::MAX_PROCESSES);
            faults.push((Span { file, start: 0, end: 0 }, why));
        }
        if faults.is_empty() {
            return Ok(addresses);
        }
        let error = |(span, why)| {
            Diagnostic::error(span, why).help("give each process its own `host:port`, as in `node1:2101`")
        };
        Err(Diagnostics { list: faults.into_iter().map(error).collect(), sources: Arc::new(sources) })
    }

    /// Listens at `own`, which is one of the `addresses`. Many machines take their own name for a loopback address,
    /// which the others cannot call, so in that case it listens at that port on every interface.
    pub fn listen(own: SocketAddr, addresses: &[SocketAddr]) -> std::io::Result<TcpListener> {
        let ip = match own.ip() {
            ip if !ip.is_loopback() || !is_spread(addresses) => ip,
            _ if addresses.iter().all(|other| other.is_ipv4() || other.ip().is_loopback()) => {
                Ipv4Addr::UNSPECIFIED.into()
            }
            _ => IpAddr::from(Ipv6Addr::UNSPECIFIED),
        };
        TcpListener::bind((ip, own.port()))
    }
}
