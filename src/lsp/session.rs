//! The protocol's life cycle, on standard input and output. No message, however wrong, ends it but `exit`.

use super::server::{Server, capabilities};
use lsp_server::{ErrorCode, Message, Request, Response};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// How often the files that open ones import are looked at on disk.
const POLL: Duration = Duration::from_millis(500);

enum Phase {
    Starting,
    Serving(Server),
    ShutDown,
}

fn send(message: impl Into<Message>) -> io::Result<()> {
    message.into().write(&mut io::stdout().lock())
}

/// A response with no id, which `Response` cannot be.
fn send_parse_error(error: &io::Error) -> io::Result<()> {
    let error = json!({"code": ErrorCode::ParseError as i32, "message": error.to_string()});
    let body = json!({"jsonrpc": "2.0", "id": null, "error": error}).to_string();
    write!(io::stdout(), "Content-Length: {}\r\n\r\n{body}", body.len())?;
    io::stdout().flush()
}

fn incoming() -> mpsc::Receiver<io::Result<Message>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        while let Some(read) = Message::read(&mut io::stdin().lock()).transpose() {
            let is_broken = read.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::InvalidData);
            if is_broken || sender.send(read).is_err() {
                break;
            }
        }
    });
    receiver
}

impl Phase {
    fn answer(&mut self, Request { method, params, .. }: &Request) -> Result<Value, (ErrorCode, String)> {
        match (&*self, method.as_str()) {
            (Phase::Starting, "initialize") => {
                *self = Phase::Serving(Server::new(params));
                Ok(json!({"capabilities": capabilities()}))
            }
            (Phase::Starting, _) => Err((ErrorCode::ServerNotInitialized, "`initialize` comes first".into())),
            (Phase::Serving(_), "shutdown") => {
                *self = Phase::ShutDown;
                Ok(Value::Null)
            }
            (Phase::Serving(server), _) => server.answer(method, params),
            (Phase::ShutDown, _) => Err((ErrorCode::InvalidRequest, "the server has been shut down".into())),
        }
    }
}

/// Serves an editor over standard input and output, until it says `exit`. Says whether it had asked to shut down first.
pub fn language_server() -> io::Result<bool> {
    let incoming = incoming();
    let mut phase = Phase::Starting;
    let mut is_stale = false;
    loop {
        // While keys still come in, only the last text is worth checking.
        match incoming.recv_timeout(if is_stale { Duration::ZERO } else { POLL }) {
            Ok(Ok(Message::Request(request))) => send(match phase.answer(&request) {
                Ok(answer) => Response::new_ok(request.id, answer),
                Err((code, message)) => Response::new_err(request.id, code as i32, message),
            })?,
            Ok(Ok(Message::Notification(notice))) if notice.method == "exit" => break,
            Ok(Ok(Message::Notification(notice))) => {
                let Phase::Serving(server) = &mut phase else { continue };
                server.note(&notice).map(send).transpose()?;
                is_stale = true;
            }
            Ok(Ok(Message::Response(_))) => {}
            Ok(Err(error)) => send_parse_error(&error)?,
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                let was_stale = std::mem::take(&mut is_stale);
                if let Phase::Serving(server) = &mut phase
                    && (was_stale || server.has_changed_on_disk())
                {
                    server.diagnostics().into_iter().try_for_each(send)?;
                }
            }
        }
    }
    Ok(matches!(phase, Phase::ShutDown))
}
