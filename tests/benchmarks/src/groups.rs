//! What a million groups take of memory, what blocked ones cost a receive, and what it costs to look
//! at one or list them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use leaseq_client::{
    Client, Filter, GroupLimit, GroupsOptions, Nack, NewMessage, PeekOptions, ReceiveOptions,
    Setting,
};
use tokio::time::sleep;

use crate::{
    figures::{Runs, mebibytes, print_head, print_row, ratio, whole},
    flows::{drain, for_each},
    growth::SETTLE,
    systems::leaseq::{Leaseq, Reachable},
};

const QUEUE: &str = "groups";
const BATCH: u64 = 1_000;
/// The messages of the one group that is looked at.
const SMALL: u64 = 100;
/// Receives are timed among so many groups, of which so many are free.
const GROUPS: u64 = 100_000;
const FREE: u64 = GROUPS / 100;
const ROUNDS: u64 = 9;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1_000_000)]
    groups: u64,
}

/// Each is a queue with as many messages.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    Groups,
    RateLimited,
    Paused,
    /// Every message has failed once, as those behind an open breaker have.
    PlainFailed,
    BreakerOpen,
}

pub async fn run(Args { groups }: Args) -> Result<()> {
    time_receives().await?;
    let (plain, failed) =
        (resident(Kind::Plain, groups).await?, resident(Kind::PlainFailed, groups).await?);
    let mut rows = Vec::new();
    for (name, kind, without) in [
        ("with nothing set", Kind::Groups, plain),
        ("at their rate limit", Kind::RateLimited, plain),
        ("paused", Kind::Paused, plain),
        ("with an open breaker", Kind::BreakerOpen, failed),
    ] {
        let with = resident(kind, groups).await?;
        let each = (with as f64 - without as f64) / groups as f64;
        rows.push([name.into(), mebibytes(without), mebibytes(with), whole(each)]);
    }
    print_head(&[
        &format!("{} groups", whole(groups as f64)),
        "Without groups",
        "With",
        "Bytes for each",
    ]);
    rows.iter().for_each(|row| print_row(row));

    print_head(&["Other groups", "Peek at a group of 100", "Purge it", "List the 20 deepest"]);
    for others in [BATCH, groups] {
        let times = look(others).await?.map(|time| format!("{time:.1?}"));
        print_row(&[&whole(others as f64), &times[0], &times[1], &times[2]]);
    }
    Ok(())
}

async fn start(settings: &[(&str, &str)]) -> Result<(Leaseq, Client)> {
    let broker = Leaseq::start().await?;
    let client = broker.client().await?;
    let settings = settings.iter().map(|(name, text)| Setting::parse(name, text));
    client.create_queue(QUEUE, settings.collect::<Result<Vec<_>, _>>()?).await?;
    Ok((broker, client))
}

async fn send(client: &Client, count: u64, group: impl Fn(u64) -> String) -> Result<()> {
    for first in (0..count).step_by(BATCH as usize) {
        let messages =
            (first..count.min(first + BATCH)).map(|n| NewMessage::new("job").group(group(n)));
        client.send_batch(QUEUE, messages).await.into_iter().try_for_each(|sent| sent.map(drop))?;
    }
    Ok(())
}

/// A queue with so many messages, each in a group of its own unless it is a plain one.
async fn fill(kind: Kind, count: u64) -> Result<(Leaseq, Client)> {
    let (broker, client) = start(match kind {
        Kind::RateLimited => &[("rate_limit_per_group", "1/h")],
        Kind::PlainFailed => &[("backoff", "1h")],
        Kind::BreakerOpen => &[
            ("backoff", "1h"),
            ("breaker", "group"),
            ("ordered", "true"),
            ("max_receive_count", "1"),
        ],
        _ => &[],
    })
    .await?;
    let is_plain = matches!(kind, Kind::Plain | Kind::PlainFailed);
    let group = |n: u64| if is_plain { String::new() } else { format!("tenant-{n}") };
    send(&client, count, group).await?;
    match kind {
        Kind::Plain | Kind::Groups => {}
        Kind::RateLimited => {
            drain(&client, QUEUE, drop).await?;
            send(&client, count, group).await?;
        }
        Kind::Paused => {
            for_each(count, async |n| Ok(client.pause_group(QUEUE, &group(n)).await.map(drop)?))
                .await?
        }
        Kind::PlainFailed | Kind::BreakerOpen => fail_all(&client).await?,
    }

    Ok((broker, client))
}

/// A confirmed receive of one message, where a hundredth of the groups have any to give.
async fn time_receives() -> Result<()> {
    let mut cases = Vec::new();
    for (name, kind) in [
        ("none", Kind::Plain),
        ("at their rate limit", Kind::RateLimited),
        ("paused", Kind::Paused),
        ("with an open breaker", Kind::BreakerOpen),
    ] {
        let (broker, client) = fill(kind, GROUPS - FREE).await?;
        let free =
            |n: u64| if kind == Kind::Plain { String::new() } else { format!("free-{}", n % FREE) };
        if kind == Kind::RateLimited {
            let high = [GroupLimit::RateLimit(Some("1000/h".parse()?))];
            for_each(FREE, async |n| {
                Ok(client.set_group(QUEUE, &free(n), high).await.map(drop)?)
            })
            .await?;
        }
        send(&client, ROUNDS * FREE, free).await?;
        cases.push((name, broker, client, Runs::default(), Runs::default()));
    }
    sleep(SETTLE).await;
    for _ in 0..ROUNDS {
        let mut plain = None;
        for (_, _, client, times, ratios) in &mut cases {
            let mut micros = Runs::default();
            for _ in 0..FREE {
                let began = Instant::now();
                let delivery = client.receive(QUEUE, ReceiveOptions::new()).await?.pop();
                micros.add(began.elapsed().as_secs_f64() * 1e6);
                client.ack(QUEUE, &delivery.context("nothing was delivered")?.receipt).await?;
            }
            times.add(micros.median());
            ratios.add(micros.median() / *plain.get_or_insert(micros.median()));
        }
    }
    print_head(&["99% of 100,000 groups", "A receive takes, µs", "÷ no groups"]);
    cases.iter().for_each(|(name, .., times, ratios)| {
        print_row(&[name.to_string(), times.to_string(), ratio(ratios)])
    });
    Ok(())
}

/// The resident bytes after a restart, which empties the caches and buffers.
async fn resident(kind: Kind, count: u64) -> Result<u64> {
    let (broker, _) = fill(kind, count).await?;
    let broker = Leaseq::start_on(broker.stop()?).await?;
    let client = broker.client().await?;
    let stats = client.queue(QUEUE).await?.stats;
    ensure!(stats.ready + stats.delayed == count, "messages were lost: {stats:?}");
    ensure!(stats.groups_breaker_open == if kind == Kind::BreakerOpen { count } else { 0 });
    sleep(SETTLE).await;
    let bytes = broker.server.resident_bytes()?;
    let is_blocked = client.receive(QUEUE, ReceiveOptions::new()).await?.is_empty();
    ensure!(
        is_blocked != matches!(kind, Kind::Plain | Kind::Groups),
        "the groups are not as they were"
    );
    Ok(bytes)
}

async fn fail_all(client: &Client) -> Result<()> {
    loop {
        let deliveries = client.receive(QUEUE, ReceiveOptions::new().max(BATCH as usize)).await?;
        if deliveries.is_empty() {
            return Ok(());
        }
        let receipts = deliveries.into_iter().map(|delivery| delivery.receipt);
        client
            .nack_batch(QUEUE, receipts, Nack::new("down"))
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
    }
}

/// How long a peek, a purge and a list take, beside so many other groups with a message each.
async fn look(others: u64) -> Result<[Duration; 3]> {
    let (_broker, client) = start(&[]).await?;
    send(&client, others, |n| format!("tenant-{n}")).await?;
    send(&client, SMALL, |_| "small".into()).await?;
    sleep(SETTLE).await;
    let small = || Filter::all().group("small");

    let began = Instant::now();
    ensure!(client.groups(QUEUE, GroupsOptions::new()).await?.groups[0].name == "small");
    let list = began.elapsed();
    let page = client.peek(QUEUE, PeekOptions::new().filter(small()).max(BATCH as usize)).await?;
    let peek = began.elapsed() - list;
    let purged = client.purge(QUEUE, small()).await?;
    ensure!(purged == SMALL && page.messages.len() as u64 == SMALL);
    Ok([peek, began.elapsed() - list - peek, list])
}
