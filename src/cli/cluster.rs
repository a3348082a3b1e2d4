//! `check` on several processes: joins those of a hosts file, or starts local ones.

use super::Exit;
use super::args::Spreading;
use super::output::{BAD_INPUT, complain, is_special};
use super::session::Session;
use actproof::Cluster;
use itertools::Itertools;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};

const UNKNOWN: u8 = 3;

/// A local process, which does not outlive this one.
struct Helper(Child);

impl Drop for Helper {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn addresses_from(input: impl io::Read) -> io::Result<Vec<SocketAddr>> {
    let line = BufReader::new(input).lines().next().ok_or(io::ErrorKind::UnexpectedEof)??;
    line.split(' ').map(|word| word.parse().map_err(io::Error::other)).collect()
}

/// Each local process takes a free port and prints it. The first, which has started the others, then tells them all.
fn meet_locally(count: usize, process: usize, helpers: &mut Vec<Helper>) -> io::Result<(TcpListener, Vec<SocketAddr>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut addresses = vec![listener.local_addr()?];
    if process > 0 {
        writeln!(io::stdout(), "{}", addresses[0])?;
        return Ok((listener, addresses_from(io::stdin())?));
    }
    for other in 1..count {
        let (mut command, mut arguments) = (Command::new(std::env::current_exe()?), std::env::args_os().skip(1));
        command.args(arguments.next()).arg(format!("--process={other}")).args(arguments);
        helpers.push(Helper(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?));
    }
    for output in helpers.iter_mut().filter_map(|helper| helper.0.stdout.as_mut()) {
        addresses.extend(addresses_from(output)?);
    }
    let mut inputs = helpers.iter_mut().filter_map(|helper| helper.0.stdin.take());
    inputs.try_for_each(|mut input| writeln!(input, "{}", addresses.iter().join(" "))).map(|()| (listener, addresses))
}

pub fn run(mut session: Session, Spreading { hosts, process, processes, wait }: Spreading) -> Exit {
    let (process, mut helpers) = (process.unwrap_or(0), Vec::new());
    let met = match (hosts, processes) {
        (Some(file), _) => {
            let addresses = Cluster::hosts(&file).map_err(|errors| errors.styled())?;
            let last = addresses.len() - 1;
            let own = addresses
                .get(process)
                .ok_or(format!("error: {} has the processes 0 to {last}, and no {process}\n", file.display()))?;
            let listener = TcpListener::bind(own)
                .map_err(|error| format!("error: process {process} cannot listen at {own}: {error}\n"))?;
            Ok((listener, addresses))
        }
        (None, Some(2..)) if session.input.files.iter().any(|path| is_special(path) && !path.is_dir()) => {
            return Err(
                "error: each process reads the model for itself, so it cannot come from a pipe; save it as a file\n"
                    .into(),
            );
        }
        (None, Some(count @ 2..)) => meet_locally(count.into(), process, &mut helpers)
            .map_err(|error| format!("the processes did not start: {error}")),
        (None, _) => return session.run_all(),
    };
    let ended = met.and_then(|(listener, addresses)| {
        let cluster = Cluster::join(listener, &addresses, process, wait, &session.control)?;
        session.cluster = Some(cluster.clone());
        let code = session.run_all().unwrap_or_else(|error| (complain(&error), BAD_INPUT).1);
        cluster.finish(code).or_else(|failure| if code == BAD_INPUT { Ok(code) } else { Err(failure) })
    });
    Ok(ended.unwrap_or_else(|failure| (complain(&format!("error: {failure}\n")), UNKNOWN).1))
}
