//! An export service with no table of its own: the broker keeps each export's owner, progress and
//! result. Each verb but `work` stands for a route of a web application.
//!
//! ```sh
//! alias exports='cargo run --quiet --features json --example exports --'
//! exports work ./exports &
//! id=$(exports request acme 100)    # 202 Accepted
//! exports status acme $id           # leased, page 12 of 100
//! exports result acme $id           # waits, and prints the file's path
//! exports cancel acme $id
//! ```
//!
//! A job may run twice, even at the same time. That is harmless here, since the file's path follows
//! from the job's id and every attempt writes the same bytes to the same places.

use std::{
    env,
    io::SeekFrom,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use leaseq_client::{
    Cancelled, Client, Done, ErrorCode, Job, JobError, MessageHandle, NewMessage, Setting, Worker,
};
use serde::{Deserialize, Serialize};
use tokio::{
    fs,
    io::{AsyncSeekExt, AsyncWriteExt},
};

const QUEUE: &str = "exports";
const OWNER: &str = "owner";
const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
struct Export {
    customer: String,
    pages: u32,
}

/// What the customer is shown, and where the next attempt goes on.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    page: u32,
    pages: u32,
    bytes: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = env::var("LEASEQ_URL").unwrap_or("leaseq://127.0.0.1:7411".into());
    let client = Client::connect(&url).await?;
    match client.create_queue(QUEUE, [Setting::Retention(Some(7 * DAY))]).await {
        // An operator has given it other settings.
        Err(error) if error.code() == ErrorCode::QueueExists => {}
        created => _ = created?,
    }
    let arguments = Vec::from_iter(env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["request", customer, pages] => {
            let export = Export { customer: customer.into(), pages: pages.parse()? };
            let message = NewMessage::json(&export)?.header(OWNER, customer).awaited();
            println!("{}", client.send(QUEUE, message).await?.id);
        }
        ["status", customer, id] => {
            let found = owned(&client, customer, id).await?.status().await?;
            match found.message.progress.as_deref().map(serde_json::from_str).transpose()? {
                Some(Progress { page, pages, .. }) => {
                    println!("{}, page {page} of {pages}", found.state);
                }
                None => println!("{}", found.state),
            }
        }
        ["result", customer, id] => {
            let path = owned(&client, customer, id).await?.result(DAY).await?;
            println!("{}", String::from_utf8_lossy(&path));
        }
        ["cancel", customer, id] => _ = owned(&client, customer, id).await?.cancel().await?,
        ["work", folder] => {
            fs::create_dir_all(folder).await?;
            let (folder, worker) = (PathBuf::from(folder), Worker::new(QUEUE).client(client));
            worker.concurrency(4).run(move |job| handle(job, folder.clone())).await?;
        }
        _ => bail!("usage: request CUSTOMER PAGES, status|result|cancel CUSTOMER ID, work FOLDER"),
    }
    Ok(())
}

/// Ids can be guessed, so another customer's export gets the same answer as one that never was.
async fn owned(client: &Client, customer: &str, id: &str) -> Result<MessageHandle> {
    let export = client.handle(QUEUE, id.parse()?);
    match export.status().await {
        Ok(found) if found.message.headers.get(OWNER).is_some_and(|it| it == customer) => {
            Ok(export)
        }
        Err(error) if error.code() != ErrorCode::MessageNotFound => Err(error.into()),
        _ => bail!("no such export"),
    }
}

async fn handle(job: Job, folder: PathBuf) -> Result<Done, JobError> {
    let path = folder.join(format!("{}.csv", job.id()));
    write_pages(&job, &path).await?;
    // After any other interruption, the next attempt needs what has been written.
    if job.cancellation() == Some(Cancelled::Requested) {
        fs::remove_file(&path).await?;
    }
    Ok(Done::new().result(path.display().to_string()))
}

/// Stops early if the job is cancelled, and the worker then does not ack it.
async fn write_pages(job: &Job, path: &Path) -> Result<(), JobError> {
    let Export { customer, pages } = job.json()?;
    let mut done = Progress { pages, ..Progress::default() };
    if let Some(checkpoint) = job.last_progress() {
        done = serde_json::from_str(checkpoint)?;
        eprintln!("export {} goes on after page {}", job.id(), done.page);
    }
    let mut file = fs::File::options().write(true).create(done.page == 0).open(path).await?;
    file.seek(SeekFrom::Start(done.bytes)).await?;
    while done.page < pages && job.cancellation().is_none() {
        let rows = query(&customer, done.page + 1).await;
        file.write_all(rows.as_bytes()).await?;
        // A checkpoint must never be ahead of the disk.
        file.flush().await?;
        file.sync_data().await?;
        done = Progress { page: done.page + 1, pages, bytes: done.bytes + rows.len() as u64 };
        job.progress(serde_json::to_string(&done)?).await;
    }
    Ok(())
}

/// Stands for a slow database.
async fn query(customer: &str, page: u32) -> String {
    tokio::time::sleep(Duration::from_millis(100)).await;
    format!("{customer},{page}\n")
}
