//! A RabbitMQ quorum queue on one node or on three, through the `amqprs` crate.
//!
//! A batch is published and then confirmed as a whole. Deliveries are pushed, up to a prefetch of
//! one batch, and acked together where one worker has the channel. Acks get no reply.

use std::{cell::RefCell, collections::BTreeMap, fs, net::SocketAddr, process::Command, rc::Rc};

use amqprs::{
    Ack, BasicProperties, Cancel, CloseChannel, FieldTable, Nack, Return,
    callbacks::ChannelCallback,
    channel::{
        BasicAckArguments, BasicConsumeArguments, BasicPublishArguments, BasicQosArguments,
        Channel, ConfirmSelectArguments, ConsumerMessage, QueueDeclareArguments,
        QueueDeleteArguments,
    },
    connection::{Connection, OpenConnectionArguments},
    error::Error,
};
use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use tempfile::TempDir;
use tokio::sync::{Mutex, mpsc::UnboundedReceiver, watch};

use super::{Pair, Producer, System, Worker};
use crate::server::{Server, free_address};

pub struct Rabbitmq {
    _servers: Vec<Server>,
    /// The first node's. It leads the queues that are made through it, so no call takes a detour.
    address: SocketAddr,
    _data: TempDir,
}

impl Rabbitmq {
    pub async fn start(size: usize) -> Result<Self> {
        let data = tempfile::tempdir()?;
        // Left to itself, Erlang starts a name server that listens everywhere and never ends.
        let names = free_address()?.port().to_string();
        let epmd =
            Server::spawn(Command::new("epmd").args(["-address", "127.0.0.1", "-port", &names]))?;
        let command = |program: &str, node: usize| {
            let mut command = Command::new(program);
            command.env("HOME", data.path()).env("ERL_EPMD_PORT", &names);
            command.env("RABBITMQ_NODENAME", format!("node{node}@localhost"));
            command
        };

        let (mut servers, mut addresses) = (Vec::new(), Vec::new());
        for node in 0..size {
            let (address, home) = (free_address()?, data.path().join(node.to_string()));
            let config = format!(
                "listeners.tcp.1 = {address}\ndistribution.listener.interface = 127.0.0.1\n"
            );
            fs::create_dir(&home)?;
            fs::write(home.join("rabbitmq.conf"), config)?;
            let mut serve = command("rabbitmq-server", node);
            serve.env("RABBITMQ_DIST_PORT", free_address()?.port().to_string());
            for (variable, file) in [
                ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
                ("RABBITMQ_ENABLED_PLUGINS_FILE", "plugins"),
                ("RABBITMQ_MNESIA_BASE", "data"),
                ("RABBITMQ_LOG_BASE", "logs"),
            ] {
                serve.env(variable, home.join(file));
            }
            let mut server = Server::spawn(&mut serve)?;
            server.reach(async || Link::open(address).await).await?;
            if node > 0 {
                let joined = command("rabbitmqctl", node)
                    .args(["join_cluster", "node0@localhost"])
                    .output()?;
                ensure!(joined.status.success(), "{}", String::from_utf8_lossy(&joined.stderr));
                server.reach(async || Link::open(address).await).await?;
            }
            servers.push(server);
            addresses.push(address);
        }
        servers.push(epmd);
        Ok(Self { _servers: servers, address: addresses[0], _data: data })
    }
}

#[async_trait(?Send)]
impl System for Rabbitmq {
    async fn create(&self, queue: &str) -> Result<()> {
        let mut arguments = FieldTable::new();
        arguments.insert("x-queue-type".try_into()?, "quorum".into());
        let declare =
            QueueDeclareArguments::durable_client_named(queue).arguments(arguments).finish();
        Ok(Link::open(self.address).await?.channel.queue_declare(declare).await.map(drop)?)
    }

    async fn delete(&self, queue: &str) -> Result<()> {
        let delete = QueueDeleteArguments::new(queue);
        Ok(Link::open(self.address).await?.channel.queue_delete(delete).await.map(drop)?)
    }

    async fn producer(&self, queue: &str) -> Result<Box<dyn Producer>> {
        Ok(Box::new(Publisher::on(Link::open(self.address).await?, queue).await?))
    }

    async fn worker(&self, queue: &str, batch: usize) -> Result<Box<dyn Worker>> {
        Ok(Box::new(Consumer::on(Link::open(self.address).await?, queue, batch).await?))
    }

    async fn shared(&self, queue: &str, pairs: usize) -> Result<Vec<Pair>> {
        let link = Link::open(self.address).await?;
        let consumer =
            Consumer::on(Link::over(link.connection.clone()).await?, queue, pairs).await?;
        let consumer = Consumer { batch: 1, ..consumer };
        let publisher = Publisher::on(link, queue).await?;
        let pair = |_| (Box::new(publisher.clone()) as _, Box::new(consumer.clone()) as _);
        Ok((0..pairs).map(pair).collect())
    }
}

/// A channel, and the connection that must outlive it.
struct Link {
    channel: Channel,
    connection: Rc<Connection>,
}

impl Link {
    async fn open(address: SocketAddr) -> Result<Self> {
        let login = OpenConnectionArguments::new("127.0.0.1", address.port(), "guest", "guest");
        Self::over(Rc::new(Connection::open(&login).await?)).await
    }

    async fn over(connection: Rc<Connection>) -> Result<Self> {
        Ok(Self { channel: connection.open_channel(None).await?, connection })
    }
}

#[derive(Clone)]
struct Publisher {
    link: Rc<Link>,
    to: BasicPublishArguments,
    published: Rc<RefCell<u64>>,
    confirmed: watch::Receiver<u64>,
}

impl Publisher {
    async fn on(link: Link, queue: &str) -> Result<Self> {
        let (through, confirmed) = watch::channel(0);
        link.channel.register_callback(Confirms { through, early: BTreeMap::new() }).await?;
        link.channel.confirm_select(ConfirmSelectArguments::default()).await?;
        let to = BasicPublishArguments::new("", queue);
        Ok(Self { link: Rc::new(link), to, published: Rc::default(), confirmed })
    }
}

#[async_trait(?Send)]
impl Producer for Publisher {
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()> {
        let mut last = 0;
        for body in bodies {
            let persistent = BasicProperties::default().with_persistence(true).finish();
            self.link.channel.basic_publish(persistent, body.into(), self.to.clone()).await?;
            last = self.published.replace_with(|count| *count + 1) + 1;
        }
        self.confirmed.wait_for(|&through| through >= last).await?;
        Ok(())
    }
}

/// Tracks the tag up to which every publish is confirmed.
struct Confirms {
    through: watch::Sender<u64>,
    /// Confirms that came before an earlier one's, and whether each covers all before it.
    early: BTreeMap<u64, bool>,
}

#[async_trait]
impl ChannelCallback for Confirms {
    async fn publish_ack(&mut self, _: &Channel, ack: Ack) {
        self.early.insert(ack.delivery_tag(), ack.mutiple());
        self.through.send_modify(|through| {
            self.early.retain(|&tag, &mut covers_all| {
                if covers_all || tag == *through + 1 {
                    *through = tag.max(*through);
                }
                tag > *through
            });
        });
    }

    async fn publish_nack(&mut self, _: &Channel, _: Nack) {
        panic!("RabbitMQ refused a message");
    }

    async fn publish_return(&mut self, _: &Channel, _: Return, _: BasicProperties, _: Vec<u8>) {}

    async fn close(&mut self, _: &Channel, _: CloseChannel) -> Result<(), Error> {
        Ok(())
    }

    async fn cancel(&mut self, _: &Channel, _: Cancel) -> Result<(), Error> {
        Ok(())
    }

    async fn flow(&mut self, _: &Channel, active: bool) -> Result<bool, Error> {
        Ok(active)
    }
}

#[derive(Clone)]
struct Consumer {
    link: Rc<Link>,
    /// The prefetch bounds it.
    deliveries: Rc<Mutex<UnboundedReceiver<ConsumerMessage>>>,
    batch: usize,
    last_tag: Option<u64>,
}

impl Consumer {
    async fn on(link: Link, queue: &str, batch: usize) -> Result<Self> {
        link.channel.basic_qos(BasicQosArguments::new(0, batch.try_into()?, false)).await?;
        let consume = BasicConsumeArguments::new(queue, "");
        let deliveries = Rc::new(Mutex::new(link.channel.basic_consume_rx(consume).await?.1));
        Ok(Self { link: Rc::new(link), deliveries, batch, last_tag: None })
    }
}

#[async_trait(?Send)]
impl Worker for Consumer {
    async fn turn(&mut self) -> Result<Vec<Bytes>> {
        if let Some(tag) = self.last_tag.take() {
            self.link.channel.basic_ack(BasicAckArguments::new(tag, self.batch > 1)).await?;
        }
        let mut messages = Vec::new();
        self.deliveries.lock().await.recv_many(&mut messages, self.batch).await;
        let last = messages.last().and_then(|message| message.deliver.as_ref());
        self.last_tag = Some(last.context("RabbitMQ ended a consumer")?.delivery_tag());
        Ok(messages.into_iter().filter_map(|it| it.content.map(Bytes::from)).collect())
    }
}
