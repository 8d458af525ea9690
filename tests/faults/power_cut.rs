//! Power cuts under load. Unlike `kill -9`, they lose whatever was written but not synced.

use std::{cell::RefCell, collections::BTreeSet, fs, time::Duration};

use anyhow::{anyhow, ensure};
use futures_util::future::join_all;
use leaseq_client::{Client, Delivery, ReceiveOptions};
use tokio::time::sleep;

use crate::harness::*;

const QUEUE: &str = "jobs";
const CONFIG: &str = "[queues.jobs]\nvisibility_timeout = '12h'";
const DISK_BYTES: usize = 2048 * MIB;

/// Producers, and a worker that leaves some messages leased for good and acks the rest.
struct Load {
    body_bytes: usize,
    batch: usize,
    told: RefCell<Told>,
}

/// What clients know, by the numbers in the bodies. A call that got no reply promises nothing.
#[derive(Default)]
struct Told {
    tried: u64,
    /// Confirmed, and no ack has been tried.
    stored: BTreeSet<u64>,
    /// Delivered, whatever came next.
    delivered: BTreeSet<u64>,
    acked: BTreeSet<u64>,
}

fn is_kept(number: u64) -> bool {
    number.is_multiple_of(8)
}

fn number_in(body: &[u8]) -> Option<u64> {
    str::from_utf8(body.get(..16)?).ok()?.parse().ok()
}

impl Load {
    fn new(body_bytes: usize, batch: usize) -> Self {
        Self { body_bytes, batch, told: RefCell::default() }
    }

    fn body(&self, number: u64) -> String {
        format!("{number:016}").repeat(self.body_bytes / 16)
    }

    async fn run(&self, client: &Client) {
        tokio::join!(join_all([(); 3].map(|()| self.produce(client))), self.work(client));
    }

    async fn produce(&self, client: &Client) {
        loop {
            let first = self.told.borrow().tried;
            let numbers = first..first + self.batch as u64;
            self.told.borrow_mut().tried = numbers.end;
            let results = client.send_batch(QUEUE, numbers.clone().map(|it| self.body(it))).await;
            let Told { stored, delivered, .. } = &mut *self.told.borrow_mut();
            let confirmed = numbers.zip(results).filter_map(|(it, sent)| sent.ok().and(Some(it)));
            stored.extend(confirmed.filter(|it| is_kept(*it) || !delivered.contains(it)));
        }
    }

    async fn work(&self, client: &Client) {
        let options = ReceiveOptions::new().max(1000).wait(PATIENCE);
        loop {
            let (mut numbers, mut receipts) = (Vec::new(), Vec::new());
            let deliveries = client.receive(QUEUE, options).await.unwrap_or_default();
            for Delivery { message, receipt, .. } in deliveries {
                let number = number_in(&message.body).expect("a body is intact");
                let mut told = self.told.borrow_mut();
                assert!(told.delivered.insert(number), "{number} was delivered under a live lease");
                if !is_kept(number) {
                    told.stored.remove(&number);
                    numbers.push(number);
                    receipts.push(receipt);
                }
            }
            let results = numbers.into_iter().zip(client.ack_batch(QUEUE, receipts).await);
            let acked = results.filter_map(|(number, acked)| acked.ok().and(Some(number)));
            self.told.borrow_mut().acked.extend(acked);
        }
    }

    /// Runs until the broker has saved so many checkpoints and a little longer, and cuts its power.
    async fn run_into_cut(&self, broker: &mut Broker, disk: &Disk, checkpoints: u64) {
        let client = broker.client().await;
        let acked_before = self.told.borrow().acked.len();
        let cut = async {
            until("acks", async || self.told.borrow().acked.len() > acked_before).await;
            until("checkpoints", async || broker.metrics().await.checkpoints() >= checkpoints)
                .await;
            sleep(Duration::from_millis(rand::random_range(0..300))).await;
            disk.cut_power().await;
            broker.kill().await;
        };
        tokio::select! {
            () = self.run(&client) => unreachable!("the load never ends by itself"),
            () = cut => {}
        }
    }

    /// Reboots, and compares what the broker has with what clients were told.
    async fn check_after_reboot(&self, broker: &mut Broker, disk: &Disk) -> Result {
        disk.restore_power().await;
        broker.try_start().await.map_err(|exit| anyhow!("it will not start: {}", exit.stderr))?;
        let client = broker.client().await;
        let contents = client.contents(QUEUE).await;
        let ledger = client.stats(QUEUE).await.ledger;

        let told = self.told.borrow();
        let mut found = BTreeSet::new();
        for message in contents.into_iter().map(|peeked| peeked.message) {
            let number = number_in(&message.body).filter(|&it| message.body == self.body(it));
            let number = number.ok_or_else(|| anyhow!("{} is garbled", message.id))?;
            ensure!(number < told.tried && found.insert(number), "{number} is one too many");
            ensure!(!told.acked.contains(&number), "the ack of {number} was lost");
            let is_counted = message.receive_count > 0 || !told.delivered.contains(&number);
            ensure!(is_counted, "the lease of {number} was lost");
        }
        let missing = told.stored.difference(&found).count();
        ensure!(missing == 0, "{missing} confirmed messages were lost");
        ensure!(ledger.acked >= told.acked.len() as u64, "counts were lost: {ledger:?}");
        let blobs = fs::read_dir(broker.data_dir.join("store/blobs"))?.count();
        ensure!(blobs == 0, "sled made {blobs} blob files, which it never syncs");
        Ok(())
    }
}

/// One cut for each entry, after that many checkpoints.
async fn survive_cuts(load: Load, checkpoints: &[u64]) -> Result {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    let mut broker = disk.broker();
    broker.configure(CONFIG);
    broker.start().await;
    for &checkpoints in checkpoints {
        load.run_into_cut(&mut broker, &disk, checkpoints).await;
        load.check_after_reboot(&mut broker, &disk).await?;
    }
    Ok(())
}

#[tokio::test]
async fn small_messages_and_their_acks_survive_power_cuts() -> Result {
    survive_cuts(Load::new(256, 8), &[0, 1, 0, 2, 0, 1]).await
}

#[tokio::test]
async fn large_messages_and_their_acks_survive_power_cuts() -> Result {
    survive_cuts(Load::new(MIB, 1), &[0, 1, 0, 2, 3, 1]).await
}

#[tokio::test]
async fn messages_survive_a_cut_at_each_step_of_sealing_and_deleting_a_volume() -> Result {
    let steps = [("index.N", "fsync"), ("db", "rename"), ("conf", "unlink"), ("db.N", "unlink")];
    let Some(disk) = Disk::of(DISK_BYTES).await else { return Ok(()) };
    let (mut broker, load) = (disk.broker(), Load::new(MIB, 1));
    broker.configure(CONFIG);
    broker.start().await;
    for (file, call) in steps {
        // The first volume that is still to be sealed, or the first that is sealed.
        let sealed =
            broker.volumes().into_iter().filter_map(|it| it.extension()?.to_str()?.parse().ok());
        let number: u32 = if call == "unlink" {
            sealed.min().unwrap_or(1)
        } else {
            sealed.max().unwrap_or(0) + 1
        };
        let file = broker.data_dir.join("store").join(file.replace('N', &number.to_string()));
        let Some(_strace) =
            Strace::inject(&mut broker, &file, &format!("{call}:signal=KILL")).await
        else {
            return Ok(());
        };
        let client = broker.client().await;
        tokio::select! {
            () = load.run(&client) => unreachable!("the load never ends by itself"),
            exit = broker.exit() => assert_eq!(exit.status, None, "{}", exit.stderr),
        }
        disk.cut_power().await;
        load.check_after_reboot(&mut broker, &disk).await?;
    }
    Ok(())
}

/// The control: it shows that the cuts above are real, and that the store needs its sync fix.
#[tokio::test]
async fn a_store_that_only_pretends_to_sync_does_not_survive_a_power_cut() {
    let Some(disk) = Disk::of(DISK_BYTES).await else { return };
    let mut broker = disk.broker();
    broker.configure(CONFIG);
    broker.start().await;
    let store = broker.data_dir.join("store/db");
    let Some(strace) = Strace::inject(&mut broker, &store, "fdatasync:retval=0").await else {
        return;
    };
    let load = Load::new(MIB, 1);

    // By the second checkpoint, the journal has let go of what the first claimed to have saved.
    load.run_into_cut(&mut broker, &disk, 2).await;
    drop(strace);

    let harm = load.check_after_reboot(&mut broker, &disk).await.unwrap_err().to_string();
    assert!(harm.contains("damaged") || harm.contains("lost"), "{harm}");
}
