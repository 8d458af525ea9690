//! The handle, and how one is made. Its calls are in the modules named for them.

use std::{env, fmt, process, time::Duration};

use leaseq_proto::{Error, Result, VERSION, limits, millis, wire};

use crate::{
    connection::{Connection, Dialer},
    tls::{Tls, TlsOptions},
    url,
};

/// A connection to a broker, which reconnects by itself.
///
/// Clones are cheap and share one socket. It closes when the last of them is dropped.
#[derive(Clone)]
pub struct Client {
    pub(crate) connection: Connection,
}

impl Client {
    /// Connects to `leaseq://host[:port][,host…]`, or with TLS to `leaseqs://…`.
    ///
    /// For a cluster, list every node; the client finds the leader and follows it. If no broker
    /// answers, this fails at once with `unavailable`. One that is still starting, or an election,
    /// is waited for, up to the timeout.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime that has I/O and time enabled.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::builder().connect(url).await
    }

    /// Sets options before connecting.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// The longest body that the broker takes.
    pub fn max_body_bytes(&self) -> usize {
        self.connection.max_body_bytes()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// The options of a [`Client`].
///
/// ```no_run
/// # use std::time::Duration;
/// # async fn example() -> leaseq_client::Result<()> {
/// let client = leaseq_client::Client::builder()
///     .name("thumbnailer-3")
///     .timeout(Duration::from_secs(5))
///     .connect("leaseq://queue.internal")
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ClientBuilder {
    name: Option<String>,
    timeout: Duration,
    /// Holds the token, which its `Debug` leaves out.
    hello: wire::Hello,
    tls: TlsOptions,
}

impl Default for ClientBuilder {
    fn default() -> Self {
        let (name, hello, tls) = Default::default();
        Self { name, timeout: Duration::from_secs(30), hello, tls }
    }
}

impl ClientBuilder {
    /// The worker's name in the failures of the messages that this client leases. By default, the
    /// program's name and process id.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// How long a call may take, beyond any wait that it asks for. By default, 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The heartbeat interval to ask for; the broker may choose another. After three silent
    /// intervals, each end takes the other for gone.
    pub fn heartbeat(mut self, interval: Duration) -> Self {
        self.hello.heartbeat_ms = millis(interval);
        self
    }

    /// The secret of a token, for a broker that has tokens. Only `leaseqs://` hides it in transit.
    pub fn token(mut self, secret: impl Into<String>) -> Self {
        self.hello.token = secret.into();
        self
    }

    /// For `leaseqs://`, the certificate authorities to trust, in PEM form. By default, the system's.
    pub fn ca_certificates(mut self, pem: impl Into<String>) -> Self {
        self.tls.authorities = Some(pem.into());
        self
    }

    /// For `leaseqs://`, a certificate chain to show the broker and its private key, in PEM form.
    pub fn identity(mut self, chain: impl Into<String>, key: impl Into<String>) -> Self {
        self.tls.identity = Some((chain.into(), key.into()));
        self
    }

    /// Settles for a cluster's node that does not lead, which answers only [`Client::cluster`].
    pub fn any_node(mut self) -> Self {
        self.hello.any_node = true;
        self
    }

    /// Connects, as [`Client::connect`] does.
    pub async fn connect(self, url: &str) -> Result<Client> {
        limits::check_duration("timeout", self.timeout, Duration::from_millis(1), limits::DELAY)?;
        let name = self.name.unwrap_or_else(process_name);
        if name.len() > limits::KEY_BYTES {
            let most = limits::KEY_BYTES;
            return Err(Error::invalid(format!("a client's name may have at most {most} bytes")));
        }
        let hello = wire::Hello { version: VERSION, name, ..self.hello };
        let url = url::parse(url)?;
        let tls = url.has_tls.then(|| Tls::new(self.tls)).transpose()?;
        let dialer = Dialer::new(url.addresses, tls, hello, self.timeout);
        Ok(Client { connection: Connection::open(dialer, self.timeout).await? })
    }
}

fn process_name() -> String {
    let path = env::current_exe().unwrap_or_default();
    format!("{}[{}]", path.file_name().unwrap_or_default().display(), process::id())
}
