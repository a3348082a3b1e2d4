//! The processes of a cluster, joined by one timely dataflow in which each sends each other a message in turn.

use super::sockets::{self, Address};

use crate::limits::Control;
use std::net::TcpListener;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{AllocatorBuilder, ProcessBuilder};
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Input, Operator};
use timely::{ExchangeData, WorkerConfig};

/// How often a process says that it is still there, however long its search takes.
const PULSE: Duration = Duration::from_secs(1);
/// How long a message may still be on its way once a failure is known.
pub const GRACE: Duration = Duration::from_millis(200);

/// The receiver, the sender, and the message unless it is a pulse.
type Letter<M> = (usize, usize, Option<M>);

#[derive(Debug)]
pub struct Transport<M> {
    pub process: usize,
    pub count: usize,
    /// One that has failed says why here, which also stops the work that it is for.
    pub control: Control,
    outgoing: mpsc::Sender<Letter<M>>,
    /// From each process.
    incoming: Mutex<Vec<mpsc::Receiver<M>>>,
    worker: std::thread::Thread,
}

impl<M: ExchangeData + Clone> Transport<M> {
    /// Waits for all the other processes. Its threads last as long as the process.
    pub fn join(
        listener: TcpListener,
        addresses: &[Address],
        process: usize,
        wait: Duration,
        control: &Control,
    ) -> Result<Transport<M>, String> {
        let (sockets, hooks) =
            (sockets::connect(listener, addresses, process, wait, control)?, timely::communication::Hooks::default());
        let inside = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (builders, network) = initialize_networking_from_sockets(inside, sockets, process, 1, hooks)
            .map_err(|error| error.to_string())?;
        let (builders, count) = (builders.into_iter().map(AllocatorBuilder::Tcp).collect(), addresses.len());
        let (outgoing, to_send) = mpsc::channel::<Letter<M>>();
        let (inboxes, incoming): (Vec<_>, Vec<_>) = addresses.iter().map(|_| mpsc::channel()).unzip();
        let to_send = Mutex::new(to_send);
        let workers =
            timely::execute::execute_from(builders, Box::new(network), WorkerConfig::default(), move |worker| {
                let Ok(to_send) = to_send.lock() else { return };
                let (mut input, inboxes) = (InputHandle::new(), inboxes.clone());
                worker.dataflow::<u64, _, _>(|scope| {
                    let letters = scope.input_from(&mut input).container::<Vec<Letter<M>>>();
                    letters.sink(
                        Exchange::new(|letter: &Letter<M>| letter.0 as u64),
                        "deliver",
                        move |(letters, _)| {
                            letters.for_each(|_, batch| {
                                batch.drain(..).for_each(|(_, from, message)| {
                                    _ = message.map(|message| inboxes[from].send(message))
                                })
                            })
                        },
                    );
                });
                let mut pulsed = Instant::now();
                loop {
                    let due = if pulsed.elapsed() > PULSE { (pulsed = Instant::now(), count).1 } else { 0 };
                    let letters = to_send.try_iter().chain((0..due).map(|to| (to, process, None)));
                    if letters.map(|letter| input.send(letter)).count() > 0 {
                        input.advance_to(input.time() + 1);
                    }
                    worker.step_or_park(Some(PULSE));
                }
            })?;
        // To drop them is to wait for their end.
        let worker = std::mem::ManuallyDrop::new(workers).guards()[0].thread().clone();
        Ok(Transport { process, count, control: control.clone(), outgoing, incoming: Mutex::new(incoming), worker })
    }

    /// Sends each process its message, and gives the one from each, in order. It fails if the transport has.
    pub fn exchange(&self, mut message_for: impl FnMut(usize) -> M) -> Result<Vec<M>, String> {
        self.control.aborted().map_or(Ok(()), Err)?;
        for to in (0..self.count).filter(|&to| to != self.process) {
            _ = self.outgoing.send((to, self.process, Some(message_for(to))));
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
