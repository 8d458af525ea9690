//! The socket task: serves one connection after another, for as long as there is a client.
//!
//! Callers and deadlines are attended to whether or not there is a connection. Each turn takes all
//! the calls that are waiting and then writes once, which batches them without delaying any.

use std::{
    pin::{Pin, pin},
    sync::Arc,
};

use leaseq_proto::{Result, wire::Reply};
use tokio::{
    select,
    sync::mpsc,
    time::{Instant, MissedTickBehavior, Sleep, interval_at, sleep_until},
};

use super::{Dialer, Shared, dispatcher::Dispatcher, exchange::Exchange, pauses, socket::Socket};

pub async fn run(
    mut socket: Socket,
    mut dialer: Dialer,
    inbox: mpsc::Receiver<Exchange>,
    shared: Arc<Shared>,
) {
    let timer = Box::pin(sleep_until(Instant::now()));
    let mut task = Task { dispatcher: Dispatcher::default(), inbox: Some(inbox), shared, timer };
    while let Err(cause) = task.serve(socket).await {
        tracing::warn!(cause = cause.message(), "reconnecting to the broker");
        task.dispatcher.disconnected(cause);
        let Some(next) = task.reconnect(&mut dialer).await else { return };
        tracing::info!("reconnected to the broker");
        socket = next;
    }
}

struct Task {
    dispatcher: Dispatcher,
    /// `None` once every handle has been dropped.
    inbox: Option<mpsc::Receiver<Exchange>>,
    shared: Arc<Shared>,
    timer: Pin<Box<Sleep>>,
}

impl Task {
    /// Runs until the connection fails, or the client is gone and its last releases are made.
    async fn serve(&mut self, mut socket: Socket) -> Result<()> {
        self.shared.welcomed(socket.welcome());
        self.dispatcher.connected(socket.welcome());
        let interval = socket.heartbeat_interval();
        let mut heartbeat = interval_at(Instant::now() + interval, interval);
        // If this process was suspended, the silence was its own.
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);

        while !self.is_finished() {
            self.write(&mut socket)?;
            select! {
                () = self.attend() => {}
                moved = socket.transfer() => {
                    moved?;
                    let now = Instant::now();
                    while let Some((id, reply)) = socket.next_reply()? {
                        if let (0, Ok(Reply::Done(_))) = (id, &reply) {
                            self.dispatcher.none_was_read();
                            return Err(socket.lost("it is stopping, or no longer takes this client's calls"));
                        }
                        self.dispatcher.on_reply(id, reply, now);
                    }
                }
                _ = heartbeat.tick() => {
                    socket.count_heartbeat()?;
                    self.dispatcher.write_ping(&mut socket.output);
                }
            }
        }
        Ok(())
    }

    /// Writes until the socket is full or nothing more may go.
    fn write(&mut self, socket: &mut Socket) -> Result<()> {
        while let Some(Ok(exchange)) = self.inbox.as_mut().map(mpsc::Receiver::try_recv) {
            self.dispatcher.submit(exchange);
        }
        loop {
            self.dispatcher.write(Instant::now(), &mut socket.output);
            if socket.output.is_empty() {
                return Ok(());
            }
            socket.flush()?;
            if !socket.output.is_empty() {
                return Ok(());
            }
        }
    }

    /// Dials until a broker answers, or there is no more need of one.
    async fn reconnect(&mut self, dialer: &mut Dialer) -> Option<Socket> {
        for pause in pauses() {
            let mut dialling = pin!(dialer.dial_after(pause));
            let dialled = loop {
                if self.is_finished() {
                    return None;
                }
                select! {
                    () = self.attend() => {}
                    dialled = &mut dialling => break dialled,
                }
            };
            match dialled {
                Ok(socket) => return Some(socket),
                Err(cause) => self.dispatcher.disconnected(cause),
            }
        }
        None
    }

    /// Handles the next new call, abandoned call or deadline. Safe to cancel.
    async fn attend(&mut self) {
        let due = self.dispatcher.next_sweep();
        if let Some(due) = due.filter(|&due| due != self.timer.deadline()) {
            self.timer.as_mut().reset(due);
        }
        let is_open = self.inbox.is_some();
        select! {
            next = async { self.inbox.as_mut()?.recv().await }, if is_open => match next {
                Some(exchange) => self.dispatcher.submit(exchange),
                None => self.inbox = None,
            },
            () = self.shared.abandoned.notified() => self.dispatcher.sweep(Instant::now()),
            () = &mut self.timer, if due.is_some() => self.dispatcher.sweep(Instant::now()),
        }
    }

    fn is_finished(&self) -> bool {
        self.inbox.is_none() && !self.dispatcher.is_busy(Instant::now())
    }
}
