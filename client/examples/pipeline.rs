//! A pipeline of two stages: one splits an order into items, and the other ships each.
//!
//! ```sh
//! cargo run --example pipeline -- 'tea, milk' 'bread'
//! ```
//!
//! The first stage acks an order and sends its items in one step, so a crash can neither lose an
//! item nor send it twice. The second queue is small, which makes the first stage wait for it.

use std::env;

use leaseq_client::{Client, Done, Job, JobError, Result, Setting, Worker};
use tokio::sync::oneshot;

#[tokio::main]
async fn main() -> Result<()> {
    let url = env::var("LEASEQ_URL").unwrap_or("leaseq://127.0.0.1:7411".into());
    let client = Client::connect(&url).await?;
    client.create_queue("orders", []).await?;
    client.create_queue("items", [Setting::MaxMessages(Some(100))]).await?;
    for order in env::args().skip(1) {
        client.send("orders", order).await?;
    }

    // A service would run each stage for ever. This ends once both queues are empty.
    let worker = |queue| Worker::new(queue).client(client.clone()).concurrency(8);
    let (orders_done, no_more_orders) = oneshot::channel::<()>();
    let splitting = async {
        let _orders_done = orders_done;
        worker("orders").until_empty().run(split).await
    };
    let shipping = worker("items").run_until(async { _ = no_more_orders.await }, ship);
    tokio::try_join!(splitting, shipping)?;
    worker("items").until_empty().run(ship).await
}

async fn split(order: Job) -> Result<Done, JobError> {
    let text = str::from_utf8(order.body()).map_err(|_| JobError::permanent("not_text"))?;
    if text.trim().is_empty() {
        return Err(JobError::permanent("empty_order"));
    }
    Ok(text.split(',').fold(Done::new(), |done, item| done.send("items", item.trim())))
}

async fn ship(item: Job) -> Result<(), JobError> {
    println!("shipped {}", String::from_utf8_lossy(item.body()));
    Ok(())
}
