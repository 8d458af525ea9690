//! A TCP proxy in front of a broker, whose connections a test can break.

use std::{io, net::SocketAddr, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, copy, copy_bidirectional, sink},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, oneshot},
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

use super::{Broker, patiently};

#[derive(Clone, Copy)]
pub enum Fault {
    /// Forwards nothing more and closes nothing. It has played out when both ends have hung up.
    Freeze,
    /// Forwards calls, but closes the connection in place of the next reply.
    LoseReply,
    /// Closes the connection, wherever in a frame it is.
    Cut,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    _accepting: AbortOnDropHandle<()>,
}

struct Shared {
    /// The way to break each healthy connection.
    links: Mutex<Vec<oneshot::Sender<Fault>>>,
    played_out: Semaphore,
}

impl Proxy {
    pub async fn to(broker: &Broker) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("leaseq://{}", listener.local_addr().unwrap());
        let shared = Arc::new(Shared { links: Mutex::default(), played_out: Semaphore::new(0) });
        let accepting = tokio::spawn(accept(listener, broker.port.address(), shared.clone()));
        Self { url, shared, _accepting: AbortOnDropHandle::new(accepting) }
    }

    /// Breaks the connections that are open now. Later ones work.
    pub fn cause(&self, fault: Fault) {
        for link in self.shared.links.lock().drain(..) {
            _ = link.send(fault);
        }
    }

    /// Makes a call whose first reply is lost.
    pub async fn losing_reply<T>(&self, call: impl Future<Output = T>) -> T {
        self.cause(Fault::LoseReply);
        tokio::join!(call, self.played_out()).0
    }

    /// Waits until a fault has run its course on one more connection.
    pub async fn played_out(&self) {
        patiently("the fault", self.shared.played_out.acquire()).await.unwrap().forget();
    }
}

async fn accept(listener: TcpListener, broker: SocketAddr, shared: Arc<Shared>) {
    let mut links = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while links.try_join_next().is_some() {}
        links.spawn(link(client, broker, shared.clone()));
    }
}

async fn link(mut client: TcpStream, broker: SocketAddr, shared: Arc<Shared>) -> io::Result<()> {
    let mut broker = TcpStream::connect(broker).await?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let (cause, caused) = oneshot::channel();
    shared.links.lock().push(cause);
    let fault = tokio::select! {
        biased;
        Ok(fault) = caused => fault,
        ended = copy_bidirectional(&mut client, &mut broker) => return ended.map(drop),
    };
    match fault {
        Fault::Cut => {}
        Fault::Freeze => {
            let hang_up = async |end| _ = copy(end, &mut sink()).await;
            tokio::join!(hang_up(&mut client), hang_up(&mut broker));
        }
        Fault::LoseReply => {
            let (mut replies, mut calls) = broker.split();
            tokio::select! {
                ended = copy(&mut client, &mut calls) => return ended.map(drop),
                reply = replies.read_u8() => reply?,
            };
        }
    }
    shared.played_out.add_permits(1);
    Ok(())
}
