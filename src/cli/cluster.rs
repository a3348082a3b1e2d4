//! `check` on several processes: joins those of a hosts file, or starts local ones.

use super::Exit;
use super::args::Spreading;
use super::files::is_special;
use super::output::{BAD_INPUT, complain};
use super::session::Session;
use actproof::{Cluster, Secret};
use itertools::Itertools;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};

const UNKNOWN: u8 = 3;
const SECRET: &str = "ACTPROOF_SECRET";

/// What it takes to join.
struct Meeting {
    listener: TcpListener,
    addresses: Vec<SocketAddr>,
    secret: Secret,
}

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
fn meet_locally(count: usize, process: usize, helpers: &mut Vec<Helper>) -> io::Result<Meeting> {
    let text = if process == 0 { Secret::generate()? } else { std::env::var(SECRET).unwrap_or_default() };
    let secret = Secret::new(&text).ok_or(io::Error::other("only process 0 can be started by hand"))?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut addresses = vec![listener.local_addr()?];
    if process > 0 {
        writeln!(io::stdout(), "{}", addresses[0])?;
        return Ok(Meeting { listener, addresses: addresses_from(io::stdin())?, secret });
    }
    for other in 1..count {
        let mut command = Command::new(std::env::current_exe()?);
        let mut arguments = std::env::args_os().skip(1);
        command.args(arguments.next()).arg(format!("--process={other}")).args(arguments).env(SECRET, &text);
        helpers.push(Helper(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?));
    }
    for output in helpers.iter_mut().filter_map(|helper| helper.0.stdout.as_mut()) {
        addresses.extend(addresses_from(output)?);
    }
    for mut input in helpers.iter_mut().filter_map(|helper| helper.0.stdin.take()) {
        writeln!(input, "{}", addresses.iter().join(" "))?;
    }
    Ok(Meeting { listener, addresses, secret })
}

fn shared_secret(file: Option<&Path>) -> Result<Secret, String> {
    let read = |file: &Path| {
        std::fs::read_to_string(file).map_err(|error| format!("error: cannot read {}: {error}\n", file.display()))
    };
    let text = file.map_or(Ok(std::env::var(SECRET).unwrap_or_default()), read)?;
    Secret::new(&text).ok_or(format!(
        "error: the processes of --hosts need a shared secret, so that nobody else can join them\n\
         help: give each the same long random text, in {SECRET} or with --secret-file\n"
    ))
}

pub fn run(mut session: Session, Spreading { hosts, process, secret_file, processes, wait }: Spreading) -> Exit {
    let process = process.unwrap_or(0);
    session.other_inputs.extend(hosts.iter().chain(&secret_file).cloned());
    let mut helpers = Vec::new();
    let met = match (hosts, processes) {
        (Some(file), _) => {
            let addresses = Cluster::hosts(&file).map_err(|errors| errors.styled())?;
            let last = addresses.len() - 1;
            let own = addresses
                .get(process)
                .ok_or(format!("error: {} has the processes 0 to {last}, and no {process}\n", file.display()))?;
            if last == 0 {
                return session.run_all();
            }
            let secret = shared_secret(secret_file.as_deref())?;
            let listener = Cluster::listen(*own, &addresses)
                .map_err(|error| format!("error: process {process} cannot listen at {own}: {error}\n"))?;
            Ok(Meeting { listener, addresses, secret })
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
    let ended = met.and_then(|Meeting { listener, addresses, secret }| {
        let cluster = Cluster::join(listener, &addresses, process, &secret, wait, &session.control)?;
        session.cluster = Some(cluster.clone());
        let code = session.run_all().unwrap_or_else(super::refuse);
        cluster.finish(code).or_else(|failure| if code == BAD_INPUT { Ok(code) } else { Err(failure) })
    });
    Ok(ended.unwrap_or_else(|failure| {
        complain(&format!("error: {failure}\n"));
        UNKNOWN
    }))
}
