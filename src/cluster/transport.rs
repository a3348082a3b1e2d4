//! The processes of a cluster, joined by one timely dataflow in which each sends each other a message in turn.

use super::socket::Connection;
use crate::limits::Control;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::Thread;
use std::time::{Duration, Instant};
use timely::communication::WorkerGuards;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Input, Operator};
use timely::worker::Worker;
use timely::{ExchangeData, WorkerConfig};

/// How often a process says that it is still there, however long its search takes.
const PULSE: Duration = Duration::from_secs(1);
/// How long a message may still be on its way once a failure is known.
pub const GRACE: Duration = Duration::from_millis(200);

/// The receiver, the sender, and the message unless it is a pulse.
type Letter<M> = (usize, usize, Option<M>);

pub struct Transport<M> {
    pub process: usize,
    pub count: usize,
    /// One that has failed says why here, which also stops the work that it is for.
    pub control: Control,
    /// `None` ends the worker.
    outgoing: mpsc::Sender<Option<Letter<M>>>,
    /// From each process.
    incoming: Mutex<Vec<mpsc::Receiver<M>>>,
    connections: Vec<Arc<Connection>>,
    worker: Thread,
    /// To drop them is to wait for timely's threads.
    _guards: Mutex<WorkerGuards<()>>,
}

impl<M> std::fmt::Debug for Transport<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "process {} of {}", self.process, self.count)
    }
}

impl<M> Drop for Transport<M> {
    fn drop(&mut self) {
        for connection in &self.connections {
            connection.close();
        }
        _ = self.outgoing.send(None);
        self.worker.unpark();
    }
}

/// The life of the one worker: it feeds the dataflow with letters and pulses, and hands on what arrives.
fn carry<M: ExchangeData + Clone>(
    worker: &mut Worker,
    outgoing: &mpsc::Receiver<Option<Letter<M>>>,
    inboxes: Vec<mpsc::Sender<M>>,
) {
    let mut input = InputHandle::new();
    worker.dataflow::<u64, _, _>(|scope| {
        let letters = scope.input_from(&mut input).container::<Vec<Letter<M>>>();
        letters.sink(Exchange::new(|letter: &Letter<M>| letter.0 as u64), "deliver", move |(letters, _)| {
            letters.for_each(|_, batch| {
                for (_, from, message) in batch.drain(..) {
                    _ = message.map(|message| inboxes[from].send(message));
                }
            })
        });
    });
    let mut pulsed = Instant::now();
    while let Some(mut letters) = outgoing.try_iter().collect::<Option<Vec<_>>>() {
        if pulsed.elapsed() > PULSE {
            pulsed = Instant::now();
            letters.extend((0..worker.peers()).map(|to| (to, worker.index(), None)));
        }
        if !letters.is_empty() {
            input.send_batch(&mut letters);
            input.advance_to(input.time() + 1);
        }
        worker.step_or_park(Some(PULSE));
    }
    // The dataflow would otherwise wait for the other processes, which may be gone.
    drop(input);
    for dataflow in worker.installed_dataflows() {
        worker.drop_dataflow(dataflow);
    }
}

impl<M: ExchangeData + Clone> Transport<M> {
    /// There is a connection for each process but this one.
    pub fn new(connections: Vec<Option<Arc<Connection>>>, process: usize, control: &Control) -> Result<Self, String> {
        let sockets = connections.iter().map(|connection| connection.as_ref().map(Connection::socket)).collect();
        let hooks = timely::communication::Hooks::default();
        let inside = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (builders, network) = initialize_networking_from_sockets(inside, sockets, process, 1, hooks)
            .map_err(|error| error.to_string())?;
        let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
        let (outgoing, to_send) = mpsc::channel();
        let (inboxes, incoming): (Vec<_>, Vec<_>) = connections.iter().map(|_| mpsc::channel()).unzip();
        let to_send = Mutex::new(to_send);
        let guards =
            timely::execute::execute_from(builders, Box::new(network), WorkerConfig::default(), move |worker| {
                let Ok(to_send) = to_send.lock() else { return };
                carry(worker, &to_send, inboxes.clone());
            })?;
        Ok(Transport {
            process,
            count: connections.len(),
            control: control.clone(),
            outgoing,
            incoming: Mutex::new(incoming),
            connections: connections.into_iter().flatten().collect(),
            worker: guards.guards()[0].thread().clone(),
            _guards: Mutex::new(guards),
        })
    }

    /// Sends each process its message, and gives the one from each, in order. It fails if the transport has.
    pub fn exchange(&self, mut message_for: impl FnMut(usize) -> M) -> Result<Vec<M>, String> {
        self.control.aborted().map_or(Ok(()), Err)?;
        for to in (0..self.count).filter(|&to| to != self.process) {
            _ = self.outgoing.send(Some((to, self.process, Some(message_for(to)))));
        }
        self.worker.unpark();
        let incoming = self.incoming.lock().map_err(|error| error.to_string())?;
        let receive = |from: usize| loop {
            let failure = self.control.aborted();
            match (incoming[from].recv_timeout(GRACE), failure) {
                (Ok(message), _) => return Ok(message),
                (Err(_), Some(failure)) => return Err(failure),
                (Err(mpsc::RecvTimeoutError::Disconnected), None) => {
                    return Err(self.fail("the dataflow has ended".into()));
                }
                (Err(mpsc::RecvTimeoutError::Timeout), None) => {}
            }
        };
        (0..self.count).map(|from| if from == self.process { Ok(message_for(from)) } else { receive(from) }).collect()
    }

    /// Ends it for good.
    pub fn fail(&self, reason: String) -> String {
        self.control.abort(reason.clone());
        reason
    }
}
