//! The filters of `peek`, `redrive` and `queue purge`, and counting before a purge.

use std::process::Command;

use leaseq_client::{Client, Nack, NewMessage, Setting};
use leaseq_proto::{frame, wire::Call};
use tokio::{
    io::{AsyncReadExt, copy_bidirectional},
    net::TcpListener,
};
use tokio_util::task::AbortOnDropHandle;

use super::*;

/// Each filter, with the dead letters of [`with_dead_letters`] that it picks.
const FILTERS: [(&str, &[&str]); 9] = [
    ("--reason timeout", &["a", "b", "c", "d"]),
    ("--reason timeout --exact", &["a", "d"]),
    ("--reason time --exact", &[]),
    ("--group acme", &["a", "b", "e"]),
    ("--header region=eu", &["a", "c", "d"]),
    ("--header region=eu --header body=c", &["c"]),
    ("--source sms", &["d", "e"]),
    ("--source nowhere", &[]),
    ("--source emails --group acme --reason timeout --exact", &["a"]),
];

/// Makes `emails` and `sms`, whose dead letters share the queue `dead`.
async fn with_dead_letters() -> (Broker, Client) {
    let (broker, client) = Broker::with_queue("emails", [shared_dlq()]).await;
    client.create_queue("sms", [shared_dlq()]).await.unwrap();
    add_dead_letters(&client).await;
    (broker, client)
}

fn shared_dlq() -> Setting {
    Setting::DeadLetterQueue(Some("dead".into()))
}

async fn add_dead_letters(client: &Client) {
    for (body, queue, group, region, reason, detail) in [
        ("a", "emails", "acme", "eu", "timeout", ""),
        ("b", "emails", "acme", "us", "smtp_timeout", ""),
        ("c", "emails", "zeta", "eu", "bad_address", "after a timeout"),
        ("d", "sms", "", "eu", "timeout", ""),
        ("e", "sms", "acme", "europe", "no\u{1b}[2Jcredit", ""),
    ] {
        let message = NewMessage::new(body).group(group).header("region", region);
        client.fill(queue, [message.header("body", body)]).await;
        let nack = Nack::new(reason).detail(detail).permanent();
        client.nack(queue, &client.lease(queue).await.receipt, nack).await.unwrap();
    }
}

#[tokio::test]
async fn a_peek_its_summary_and_both_dry_runs_agree_on_every_filter() {
    let (broker, client) = with_dead_letters().await;
    let sum = |rows: &[Value]| rows.iter().map(|row| row["count"].as_u64().unwrap()).sum::<u64>();

    for (filter, picked) in FILTERS {
        let run = async |command| broker.cli(&format!("{command} {filter} --json")).await;
        let count = picked.len() as u64;
        assert_eq!(column(&run("peek dead").await.objects(), "body"), picked, "{filter}");
        assert_eq!(sum(&run("peek dead --summary").await.objects()), count, "{filter}");
        assert_eq!(run("redrive dead --dry-run").await.object()["total"], count, "{filter}");
        let counted = run("queue purge dead --dry-run").await.object();
        assert_eq!(counted["matched"], count, "{filter}");
        assert_eq!(sum(counted["reasons"].as_array().unwrap()), count, "{filter}");
    }
    assert_eq!(client.stats("dead").await.ready, 5);
}

#[tokio::test]
async fn a_purge_and_a_redrive_take_only_what_their_filter_picks() -> Result {
    let (broker, client) = with_dead_letters().await;
    client.create_queue("elsewhere", []).await?;

    for command in ["queue purge dead --yes", "redrive dead --to elsewhere"] {
        for (filter, picked) in FILTERS {
            broker.cli(&format!("{command} {filter}")).await.ok();

            let mut left = vec!["a", "b", "c", "d", "e"];
            left.retain(|body| !picked.contains(body));
            assert_eq!(client.bodies("dead").await, left, "{command} {filter}");
            client.purge("dead", leaseq_client::Filter::all()).await?;
            add_dead_letters(&client).await;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_filter_that_is_unclear_is_wrong_usage() {
    let (broker, client) = with_dead_letters().await;
    for command in ["peek dead", "redrive dead", "queue purge dead --yes"] {
        for (filter, cause) in [
            ("--exact", "--reason"),
            ("--group=", "must not be empty"),
            ("--source=", "not a queue name"),
            ("--header region", "then its value"),
            ("--header region=eu --header region=us", "one value"),
        ] {
            broker.cli(&format!("{command} {filter}")).await.misused(cause);
        }
    }
    assert_eq!(client.stats("dead").await.ready, 5);
}

/// Starts a command at a terminal, and gives what it has said by the time that it asks.
async fn until_asked(command: &mut Command) -> (Process, Terminal, String) {
    let terminal = Terminal::open();
    let mut process = Process::spawn(command.stdin(terminal.device()));
    assert!(process.says("[y/N]").await);
    let said = process.stderr();
    (process, terminal, said)
}

/// The words of each row of the table of reasons.
fn counts(text: &str) -> Vec<String> {
    let rows = text.lines().filter(|line| line.starts_with(char::is_numeric));
    let mut rows = Vec::from_iter(rows.map(|row| Vec::from_iter(row.split_whitespace()).join(" ")));
    rows.sort();
    rows
}

#[tokio::test]
async fn a_purge_shows_the_count_for_each_reason_and_needs_a_yes() {
    let (broker, client) = with_dead_letters().await;
    let purge = "queue purge dead --group acme";
    let expected = ["1 emails smtp_timeout", "1 emails timeout", r"1 sms no\u{1b}[2Jcredit"];
    let dry_run = broker.cli(&format!("{purge} --dry-run")).await.ok();
    assert!(dry_run.starts_with("would purge 3 messages from dead\n"), "{dry_run}");
    assert_eq!(counts(&dry_run), expected);

    let (process, terminal, said) = until_asked(&mut broker.command(purge)).await;
    assert_mentions(&said, "Remove 3 messages of dead for good?");
    assert_eq!(counts(&said), expected);
    terminal.type_line("");
    process.exit().await.failed("nothing was removed");
    assert_eq!(client.stats("dead").await.ready, 5);

    let (process, terminal, _) = until_asked(&mut broker.command(purge)).await;
    terminal.type_line("y");
    assert_eq!(process.exit().await.ok(), "purged 3 messages from dead\n");
}

/// A URL at which the broker speaks protocol version 1, since each Hello is made to ask for that.
async fn in_version_1(broker: &Broker) -> (String, AbortOnDropHandle<Result>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("leaseq://{}", listener.local_addr().unwrap());
    let address = broker.port.address();
    let relay = async move {
        loop {
            let (mut client, _) = listener.accept().await?;
            let mut bytes = vec![0; client.read_u32().await? as usize];
            client.read_exact(&mut bytes).await?;
            let (frame, _) = frame::decode_call(bytes.into()).expect("a whole call");
            let Some(Call::Hello(mut hello)) = frame.call else { panic!("{frame:?}") };
            hello.version = 1;
            let mut broker = Wire(tokio::net::TcpStream::connect(address).await?);
            broker.send(frame.id, Call::Hello(hello)).await;
            _ = copy_bidirectional(&mut client, &mut broker.0).await;
        }
    };
    (url, AbortOnDropHandle::new(tokio::spawn(relay)))
}

#[tokio::test]
async fn an_older_broker_is_sent_nothing_new_and_its_purge_asks_without_counts() {
    let (broker, client) = with_dead_letters().await;
    let (url, _relay) = in_version_1(&broker).await;
    let id = client.contents("dead").await[0].message.id;

    for command in [
        "queue purge dead --group acme --yes",
        "queue purge dead --reason timeout --exact --yes",
        "queue purge dead --state acked --yes",
        "queue purge dead --dry-run",
        "redrive dead --source sms",
        "peek dead --header region=eu",
        "peek dead --summary --reason timeout",
        "send dead job --at 2027-01-05T09:00:00Z",
        "send dead job --await 1s",
        "send dead job --unique-key k --debounce 0s",
        &format!("get dead {id} --wait 1h"),
        &format!("cancel dead {id}"),
        &format!("reschedule dead {id} --delay 1m"),
    ] {
        broker.cli(&format!("{command} --url {url}")).await.failed("unsupported");
    }
    assert_eq!(client.bodies("dead").await, ["a", "b", "c", "d", "e"]);
    assert_mentions(&broker.cli(&format!("peek dead --summary --url {url}")).await.ok(), "timeout");

    let mut purge = broker.command(&format!("queue purge dead --reason timeout --url {url}"));
    let (process, terminal, said) = until_asked(&mut purge).await;
    assert_eq!(said, "Remove the matching messages of dead for good? [y/N] ");
    terminal.type_line("yes");
    assert_eq!(process.exit().await.ok(), "purged 4 messages from dead\n");
}
