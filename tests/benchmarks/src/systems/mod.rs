//! The systems under test, each behind the same three steps: a confirmed send, a lease, an ack.

mod beanstalkd;
pub mod ceiling;
pub mod leaseq;
pub mod leaseq_cluster;
mod rabbitmq;
mod valkey;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Kind {
    Leaseq,
    Valkey,
    Rabbitmq,
    Beanstalkd,
    Ceiling,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Leaseq => "leaseq",
            Self::Valkey => "Valkey",
            Self::Rabbitmq => "RabbitMQ",
            Self::Beanstalkd => "beanstalkd",
            Self::Ceiling => "ceiling",
        }
    }

    pub fn is_durable_peer(self) -> bool {
        matches!(self, Self::Valkey | Self::Rabbitmq)
    }

    /// Whether it runs only the plain shapes, to put the others' figures in scale.
    pub fn is_reference(self) -> bool {
        matches!(self, Self::Beanstalkd | Self::Ceiling)
    }

    /// Starts one, with no data.
    pub async fn start(self, is_replicated: bool) -> Result<Box<dyn System>> {
        Ok(match self {
            Self::Leaseq if is_replicated => {
                Box::new(leaseq_cluster::LeaseqCluster::start(3).await?)
            }
            Self::Rabbitmq if is_replicated => Box::new(rabbitmq::Rabbitmq::start(3).await?),
            _ if is_replicated => anyhow::bail!("{} has no durable cluster", self.name()),
            Self::Leaseq => Box::new(leaseq::Leaseq::start().await?),
            Self::Valkey => Box::new(valkey::Valkey::start().await?),
            Self::Rabbitmq => Box::new(rabbitmq::Rabbitmq::start(1).await?),
            Self::Beanstalkd => Box::new(beanstalkd::Beanstalkd::start().await?),
            Self::Ceiling => Box::new(ceiling::Ceiling::default()),
        })
    }
}

pub type Pair = (Box<dyn Producer>, Box<dyn Worker>);

#[async_trait(?Send)]
pub trait System {
    async fn create(&self, queue: &str) -> Result<()>;

    async fn delete(&self, queue: &str) -> Result<()>;

    /// A producer on a connection of its own.
    async fn producer(&self, queue: &str) -> Result<Box<dyn Producer>>;

    /// A worker on a connection of its own, which holds at most `batch` leases.
    async fn worker(&self, queue: &str, batch: usize) -> Result<Box<dyn Worker>>;

    /// Producers, and workers of one lease each, that all share one connection.
    async fn shared(&self, _queue: &str, _pairs: usize) -> Result<Vec<Pair>> {
        anyhow::bail!("its protocol has one call at a time on a connection")
    }
}

#[async_trait(?Send)]
pub trait Producer {
    /// Returns once all are confirmed.
    async fn send(&mut self, bodies: Vec<Bytes>) -> Result<()>;
}

#[async_trait(?Send)]
pub trait Worker {
    /// Acks all that the last turn leased, and leases more, waiting a while if none is ready.
    async fn turn(&mut self) -> Result<Vec<Bytes>>;
}
