//! An export service whose worker is safe to run twice.
//!
//! ```sh
//! cargo run --features json --example exports -- request ./exports acme
//! cargo run --features json --example exports -- work ./exports
//! ```
//!
//! A worker can die between finishing a job and acking it, and the job then runs again. Two habits
//! make that harmless: the output's path follows from the job's id, so a second run replaces the
//! file and adds none; and the status changes only if it is still "pending", so the customer is told
//! once. Here a status is a file's name. In SQL it would be `UPDATE … WHERE status = 'pending'`.

use std::{env, error::Error, io, path::PathBuf};

use leaseq_client::{Client, Job, JobError, NewMessage, Worker};
use serde::{Deserialize, Serialize};
use tokio::fs;

const QUEUE: &str = "exports";

#[derive(Serialize, Deserialize)]
struct Export {
    id: u64,
    customer: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let url = env::var("LEASEQ_URL").unwrap_or("leaseq://127.0.0.1:7411".into());
    let client = Client::connect(&url).await?;
    client.create_queue(QUEUE, []).await?;
    match &Vec::from_iter(env::args().skip(1))[..] {
        [verb, folder, customer] if verb == "request" => {
            request(&client, folder.into(), customer).await
        }
        [verb, folder] if verb == "work" => {
            let folder = PathBuf::from(folder);
            let worker = Worker::new(QUEUE).client(client).concurrency(4).until_empty();
            Ok(worker.run(move |job| export(job, folder.clone())).await?)
        }
        _ => Err("usage: exports request FOLDER CUSTOMER, or exports work FOLDER".into()),
    }
}

async fn request(client: &Client, folder: PathBuf, customer: &str) -> Result<(), Box<dyn Error>> {
    let export = Export { id: rand::random(), customer: customer.into() };
    fs::create_dir_all(&folder).await?;
    fs::write(folder.join(format!("{}.pending", export.id)), "").await?;
    let message = NewMessage::json(&export)?.idempotency_key(export.id.to_string());
    client.send(QUEUE, message).await?;
    println!("{}", export.id);
    Ok(())
}

async fn export(job: Job, folder: PathBuf) -> Result<(), JobError> {
    let Export { id, customer } = job.json()?;
    let path = |ending: &str| folder.join(format!("{id}.{ending}"));

    // Renamed into place, so that nobody ever reads half a file.
    let draft = path(&format!("{}-{}.draft", job.id(), job.attempt()));
    fs::write(&draft, format!("customer,total\n{customer},42\n")).await?;
    fs::File::open(&draft).await?.sync_all().await?;
    fs::rename(&draft, path("csv")).await?;

    match fs::rename(path("pending"), path("done")).await {
        Ok(()) => println!("told {customer} that export {id} is ready"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
