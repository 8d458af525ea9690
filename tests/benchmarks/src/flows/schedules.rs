//! Many schedules: what they take while idle, and how soon all go out when they are due together.

use std::{
    collections::BTreeSet,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use leaseq_client::ScheduleSettings;
use tokio::time::sleep;

use super::{QUEUE, broker_with_queues, drain, for_each};
use crate::{
    figures::{print_head, print_row, whole},
    growth::SETTLE,
    systems::leaseq::Reachable,
};

const WATCH: Duration = Duration::from_secs(10);
/// The time allowed for making them all.
const SET_UP: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(5);
const GIVE_UP: Duration = Duration::from_secs(30);

pub async fn run(count: u64) -> Result<()> {
    let broker = broker_with_queues().await?;
    let (server, client) = (&broker.server, broker.client().await?);
    let second =
        (SystemTime::now() + SET_UP + SETTLE + WATCH).duration_since(UNIX_EPOCH)?.as_secs() + 1;
    let due = UNIX_EPOCH + Duration::from_secs(second);
    let daily = format!("{} {} {} * * *", second % 60, second / 60 % 60, second / 3600 % 24);
    for_each(count, async |at| {
        let name = format!("schedule-{at}");
        let settings = ScheduleSettings::new().queue(QUEUE).cron(&daily).body(name.clone());
        Ok(client.create_schedule(&name, settings).await.map(drop)?)
    })
    .await?;

    sleep(SETTLE).await;
    let before = server.cpu_time()?;
    sleep(WATCH).await;
    let share = (server.cpu_time()? - before).div_duration_f64(WATCH);

    sleep(due.duration_since(SystemTime::now()).context("making the schedules took too long")?)
        .await;
    // A reply leaves after the sync of all that it shows.
    while client.queue(QUEUE).await?.stats.ready < count {
        ensure!(SystemTime::now() < due + GIVE_UP, "not every schedule has sent");
        sleep(POLL).await;
    }
    let late = due.elapsed().context("they were sent early")?;
    let mut bodies = Vec::new();
    drain(&client, QUEUE, |message| bodies.push(message.body)).await?;
    let counts = [bodies.len(), BTreeSet::from_iter(&bodies).len()];
    ensure!(counts == [count as usize; 2], "not one message from each schedule: {counts:?}");

    print_head(&["Schedules", "Share of a core while idle", "All sent, when due together"]);
    print_row(&[
        whole(count as f64),
        format!("{:.1}%", 100.0 * share),
        format!("{} ms", late.as_millis()),
    ]);
    Ok(())
}
