//! A loopback port that stays one test's own, even while nothing listens on it.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
};

use tokio::net::TcpSocket;

/// Bound but never listening. Linux gives such a port to nobody who asks for a free one, yet lets a
/// server that names it listen there, so a broker can restart on it while other tests run.
pub struct Port {
    socket: TcpSocket,
    /// Loopback, unless the broker has a network namespace.
    pub ip: Ipv4Addr,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { socket, ip: Ipv4Addr::LOCALHOST }
    }

    pub fn address(&self) -> SocketAddr {
        (self.ip, self.socket.local_addr().unwrap().port()).into()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}
