//! Every kind of state that the old format stores, and the calls that depend on what no
//! [`View`](crate::view::View) shows: keys, receipts, tickets, limits and a redrive's selection.

use std::time::Duration;

use leaseq_client::{
    Client, Delivery, ErrorCode, Filter, MessageId, Nack, NewMessage, OnExpiry, Overflow, Rate,
    Receipt, ReceiveOptions, RedriveOptions, RedriveState, Setting, Ticket, TicketOptions, Unique,
};
use leaseq_proto::wire::{self, Call, Reply};
use serde_json::{Value, json};

use crate::harness::*;

/// Nothing that lasts this long ends during a test.
const LONG: Duration = Duration::from_secs(12 * 3600);
const HOURLY: Rate = Rate { count: 1, per: HOUR };

/// One set of queues, and what their clients were told.
pub struct State {
    queues: Queues,
    receipts: Receipts,
    keyed_id: MessageId,
    identified_id: u64,
    fifo_id: Value,
    /// One that is served, and one that waits.
    tickets: [Ticket; 2],
    blocked_redrive: u64,
}

/// Those whose names begin with this.
#[derive(Clone, Copy)]
struct Queues(&'static str);

struct Receipts {
    live: Receipt,
    acked: Receipt,
    acked_late: Receipt,
    /// Its lease has run out, and its message has not been delivered again.
    lapsed: Receipt,
    nacked: Receipt,
    group_head: Receipt,
}

impl State {
    /// Makes the state twice: once before a restart, so that a checkpoint has it, and once after,
    /// so that a crash leaves it in the journal.
    pub async fn stored_and_journaled(broker: &mut Broker) -> [Self; 2] {
        let stored = Self::make(broker, "stored").await;
        broker.restart().await;
        [stored, Self::make(broker, "journaled").await]
    }

    /// In a cluster, the broker must be the leader.
    pub async fn make(broker: &Broker, prefix: &'static str) -> Self {
        let (client, queues) = (broker.client().await, Queues(prefix));
        queues.make_settings(&client).await;
        queues.make_messages(&client).await;
        queues.make_timers(&client).await;
        Self {
            queues,
            receipts: queues.make_receipts(&client).await,
            keyed_id: queues.send_keyed(&client).await,
            identified_id: queues.send_identified(broker, None).await,
            fifo_id: queues.make_sqs(broker).await,
            tickets: queues.make_tickets(&client).await,
            blocked_redrive: queues.make_redrives(&client).await,
        }
    }
}

/// Making it.
impl Queues {
    fn name(self, name: &str) -> String {
        format!("{}-{name}", self.0)
    }

    async fn create(self, client: &Client, name: &str, settings: &[Setting]) -> String {
        let settings =
            [&[Setting::VisibilityTimeout(LONG), Setting::IdempotencyWindow(LONG)], settings];
        client.create_queue(&self.name(name), settings.concat()).await.unwrap().name
    }

    /// No two settings of a type are equal, and only `ordered` has its default.
    async fn make_settings(self, client: &Client) {
        let settings = [
            Setting::VisibilityTimeout(41 * SECOND),
            Setting::MaxReceiveCount(Some(7)),
            Setting::DeadLetterQueue(Some(self.name("elsewhere"))),
            Setting::Backoff(3 * SECOND),
            Setting::MaxBackoff(99 * SECOND),
            Setting::MaxMessages(Some(2)),
            Setting::MaxBytes(Some(123_456)),
            Setting::Overflow(Overflow::DropOldest),
            Setting::Ttl(Some(90 * HOUR)),
            Setting::OnExpiry(OnExpiry::Drop),
            Setting::MaxLeased(Some(11)),
            Setting::MaxLeasedPerGroup(Some(4)),
            Setting::RateLimit(Some(Rate { count: 50, per: 2 * SECOND })),
            Setting::IdempotencyWindow(5 * HOUR),
            Setting::AgeTarget(Some(77 * SECOND)),
            Setting::Owner(Some("billing".into())),
            Setting::WorkerCeiling(Some(13)),
        ];
        let queue = client.create_queue(&self.name("settings"), settings).await.unwrap().name;
        client.send(&queue, NewMessage::new("expired").ttl(SECOND / 1000)).await.unwrap();
        until("an expiry", async || client.stats(&queue).await.ledger.expired == 1).await;
        client.send(&queue, "purged").await.unwrap();
        client.purge(&queue, Filter::all()).await.unwrap();
        client.fill(&queue, ["dropped", "kept", "kept too"]).await;
        client.pause_queue(&queue).await.unwrap();

        let deleted = self.create(client, "deleted", &[]).await;
        client.send(&deleted, "gone").await.unwrap();
        client.delete_queue(&deleted).await.unwrap();
    }

    async fn make_messages(self, client: &Client) {
        let queue = self.create(client, "jobs", &[]).await;
        client
            .send(&queue, NewMessage::new("dead").header("tenant", "acme").group("a"))
            .await
            .unwrap();
        let first = Nack::new("busy").detail("try later").delay(Duration::ZERO);
        nack_next(client, &queue, first).await;
        nack_next(client, &queue, Nack::new("bad_address").detail("no user").permanent()).await;
        client.send(&queue, "backing off").await.unwrap();
        nack_next(client, &queue, Nack::new("busy").delay(LONG)).await;
        let messages = [
            NewMessage::new("low").header("näme", "välue").header("empty", ""),
            NewMessage::new("high").priority(9).group("b"),
            NewMessage::new("middle").priority(4).group("a"),
            NewMessage::new("replaced").unique(Unique::new("nightly")).delay(LONG),
            NewMessage::new("unique").unique(Unique::new("nightly").replace()).delay(LONG),
        ];
        client.fill(&queue, messages).await;

        let held = self.create(client, "held", &[Setting::DeadLetterQueue(None)]).await;
        client.send(&held, "held").await.unwrap();
        nack_next(client, &held, Nack::new("poison").permanent()).await;

        // More messages than a page of the index holds, and a body that is larger than a pack.
        let bulk = self.create(client, "bulk", &[]).await;
        let binary = |bytes: usize| Vec::from_iter((0..bytes).map(|at| (at % 251) as u8));
        client.fill(&bulk, (0..300).chain([150_000]).map(binary)).await;

        let limited = self.create(client, "limited", &[Setting::RateLimit(Some(HOURLY))]).await;
        client.fill(&limited, ["this hour", "next hour"]).await;
        client.ack(&limited, &client.lease(&limited).await.receipt).await.unwrap();
    }

    async fn make_timers(self, client: &Client) {
        let queue = self.create(client, "timers", &[]).await;
        let messages = [
            NewMessage::new("due in 1h").delay(HOUR),
            NewMessage::new("due in 3h").delay(3 * HOUR),
            NewMessage::new("expires in 1h").ttl(HOUR),
            NewMessage::new("expires in 3h").ttl(3 * HOUR),
        ];
        client.fill(&queue, messages).await;
    }

    async fn make_receipts(self, client: &Client) -> Receipts {
        let queue = self.create(client, "leases", &[]).await;
        client.fill(&queue, ["live", "acked", "nacked", "acked late", "lapsed"]).await;
        let live = client.lease(&queue).await.receipt;
        client.extend(&queue, &live, LONG / 2).await.unwrap();
        let acked = client.lease(&queue).await.receipt;
        client.ack(&queue, &acked).await.unwrap();
        let nacked = nack_next(client, &queue, Nack::new("poison").permanent()).await;
        let briefly = ReceiveOptions::new().max(2).visibility_timeout(SECOND / 1000);
        let leases = client.receive(&queue, briefly).await.unwrap();
        let [acked_late, lapsed] = <[Delivery; 2]>::try_from(leases).unwrap().map(|it| it.receipt);
        until("the leases to run out", async || client.stats(&queue).await.ready == 2).await;
        client.ack(&queue, &acked_late).await.unwrap();

        let ordered = self.create(client, "ordered", &[Setting::Ordered(true)]).await;
        client.fill(&ordered, ["a1", "a2"].map(|body| NewMessage::new(body).group("a"))).await;
        let group_head = client.lease(&ordered).await.receipt;
        client.send(&ordered, NewMessage::new("b1").group("b")).await.unwrap();
        Receipts { live, acked, acked_late, lapsed, nacked, group_head }
    }

    async fn send_keyed(self, client: &Client) -> MessageId {
        let message = NewMessage::new("keyed").idempotency_key("once");
        client.send(&self.name("bulk"), message).await.unwrap().id
    }

    /// The client crate repeats a send only by itself, so this speaks the wire.
    async fn send_identified(self, broker: &Broker, first_tried_ms_ago: Option<u64>) -> u64 {
        let mut wire = Wire::open(broker).await;
        assert!(matches!(wire.hello(1, 60_000).await, Reply::Welcome(_)));
        let producer = format!("{:16}", self.0).into();
        let identity =
            wire::SendIdentity { producer, number: 1, lowest_unanswered: 1, first_tried_ms_ago };
        let send = wire::Send {
            queue: self.name("bulk"),
            messages: vec![wire::NewMessage::default()],
            identity: Some(identity),
            ..wire::Send::default()
        };
        wire.send(2, Call::Send(send)).await;
        match wire.reply(2).await {
            Reply::Results(results) if results.entries[0].error.is_none() => results.entries[0].id,
            reply => panic!("expected an id, got {reply:?}"),
        }
    }

    async fn make_sqs(self, broker: &Broker) -> Value {
        let attributes = json!({ "DelaySeconds": "900", "MaximumMessageSize": "2048" });
        let tags = json!({ "team": "billing", "empty": "" });
        let standard =
            json!({ "QueueName": self.name("sqs"), "Attributes": attributes, "tags": tags });
        sqs(broker, "CreateQueue", &standard).await;
        let attributes = json!({ "FifoQueue": "true", "ContentBasedDeduplication": "true" });
        let fifo = json!({ "QueueName": self.name("sqs.fifo"), "Attributes": attributes });
        sqs(broker, "CreateQueue", &fifo).await;
        let tag = json!({ "QueueUrl": self.name("sqs.fifo"), "Tags": { "added": "later" } });
        sqs(broker, "TagQueue", &tag).await;
        self.send_fifo(broker).await
    }

    async fn send_fifo(self, broker: &Broker) -> Value {
        let send = json!({
            "QueueUrl": self.name("sqs.fifo"),
            "MessageBody": "in order",
            "MessageGroupId": "a",
            "MessageAttributes": { "count": { "DataType": "Number", "StringValue": "7" } },
        });
        sqs(broker, "SendMessage", &send).await["MessageId"].take()
    }

    async fn make_tickets(self, client: &Client) -> [Ticket; 2] {
        let (queue, tickets) = (self.name("tellers"), [(); 3].map(|()| Ticket::random()));
        for (ticket, job) in tickets.into_iter().zip(["report", "backup", "backup"]) {
            let options = TicketOptions::new(job, LONG).tellers(2).holder("host", "./run --all");
            client.take_ticket(&queue, ticket, options).await.unwrap();
        }
        [tickets[1], tickets[2]]
    }

    /// Leaves one running, one cancelled and one blocked, and gives the id of the last.
    async fn make_redrives(self, client: &Client) -> u64 {
        let source = self.create(client, "failing", &[]).await;
        for reason in ["slow", "slow", "timeout", "other", "timeout", "timeout"] {
            client.send(&source, reason).await.unwrap();
            nack_next(client, &source, Nack::new(reason).permanent()).await;
        }
        let (dlq, small) = (format!("{source}.dlq"), [Setting::MaxMessages(Some(1))]);
        let target = self.create(client, "small", &small).await;
        let start = async |reason: &str, options: RedriveOptions| {
            client.redrive(&dlq, options.filter(Filter::all().reason(reason))).await.unwrap()
        };
        let running = start("slow", RedriveOptions::new().rate(HOURLY)).await;
        let blocked = start("timeout", RedriveOptions::new().to(&target)).await;
        let cancelled = start("other", RedriveOptions::new().to(&target)).await;
        client.cancel_redrive(cancelled.id).await.unwrap();
        assert_eq!([running.state, blocked.state], [RedriveState::Running, RedriveState::Blocked]);
        blocked.id
    }
}

async fn nack_next(client: &Client, queue: &str, nack: Nack) -> Receipt {
    let receipt = client.lease(queue).await.receipt;
    client.nack(queue, &receipt, nack).await.unwrap();
    receipt
}

async fn lease_bodies(client: &Client, queue: &str) -> Vec<String> {
    let text = |it: Delivery| String::from_utf8(it.message.body.into()).unwrap();
    client.lease_ready(queue).await.into_iter().map(text).collect()
}

/// Using it, which changes it.
impl State {
    pub async fn assert_works(&self, broker: &Broker) -> Result {
        self.assert_receipts_work(&broker.client().await).await?;
        self.assert_works_without_receipts(broker).await
    }

    /// A restore ends every receipt.
    pub async fn assert_works_without_receipts(&self, broker: &Broker) -> Result {
        let (client, queues) = (broker.client().await, self.queues);
        assert_eq!(queues.send_keyed(&client).await, self.keyed_id);
        assert_eq!(queues.send_identified(broker, Some(0)).await, self.identified_id);
        assert_eq!(queues.send_fifo(broker).await, self.fifo_id);

        let jobs = queues.name("jobs");
        let copy = client.send(&jobs, NewMessage::new("").unique(Unique::new("nightly"))).await;
        assert_eq!(refusal(copy), ErrorCode::TooManyCopies);
        assert_eq!(lease_bodies(&client, &jobs).await, ["high", "middle", "low"]);
        assert_eq!(lease_bodies(&client, &queues.name("limited")).await, [""; 0]);

        let (tellers, [served, waiting]) = (queues.name("tellers"), self.tickets);
        let teller = async |ticket| client.renew_ticket(&tellers, ticket, Duration::ZERO).await;
        assert_eq!((teller(served).await?.teller, teller(waiting).await?.teller), (Some(2), None));
        client.return_ticket(&tellers, served).await?;
        assert_eq!(teller(waiting).await?.teller, Some(2));

        client.update_queue(&queues.name("small"), [Setting::MaxMessages(None)]).await?;
        until("the blocked redrive to end", async || {
            let redrives = client.redrives().await.unwrap();
            redrives
                .iter()
                .any(|it| (it.id, it.state) == (self.blocked_redrive, RedriveState::Done))
        })
        .await;
        assert_eq!(client.bodies(&queues.name("small")).await, ["timeout"; 3]);
        assert_eq!(client.bodies(&queues.name("failing.dlq")).await, ["slow", "other"]);
        Ok(())
    }

    async fn assert_receipts_work(&self, client: &Client) -> Result {
        let Receipts { live, acked, acked_late, lapsed, nacked, group_head } = &self.receipts;
        let queue = self.queues.name("leases");
        for (receipt, is_repeat) in
            [(live, false), (lapsed, false), (acked, true), (acked_late, true)]
        {
            assert_eq!(client.ack(&queue, receipt).await?.duplicate, is_repeat);
        }
        assert_eq!(refusal(client.ack(&queue, nacked).await), ErrorCode::StaleReceipt);

        let ordered = self.queues.name("ordered");
        assert_eq!(lease_bodies(client, &ordered).await, ["b1"]);
        client.ack(&ordered, group_head).await?;
        assert_eq!(lease_bodies(client, &ordered).await, ["a2"]);
        Ok(())
    }

    /// What must have happened, and no more, two hours after it was made.
    pub async fn assert_two_hours_passed(&self, client: &Client) {
        let name = |name| self.queues.name(name);
        until("the expiry and the running redrive", async || {
            client.bodies(&name("timers.dlq")).await == ["expires in 1h"]
                && client.bodies(&name("failing")).await == ["slow"; 2]
        })
        .await;
        assert_eq!(lease_bodies(client, &name("timers")).await, ["due in 1h", "expires in 3h"]);
        assert_eq!(lease_bodies(client, &name("limited")).await, ["next hour"]);
    }
}
