//! The console, as an operator uses it.

use leaseq_client::{Client, Nack, NewMessage, Setting};

use crate::{
    browser::{Browser, ENTER, RIGHT},
    harness::*,
};

async fn dead_letter(client: &Client, message: NewMessage, nack: Nack) {
    client.send("jobs", message).await.unwrap();
    client.nack("jobs", &client.lease("jobs").await.receipt, nack.permanent()).await.unwrap();
}

#[tokio::test]
async fn dead_letters_are_shown_by_reason_and_redriven() {
    let (broker, client) = Broker::with_queue("jobs", []).await;
    for reason in ["timeout", "bad_address", "timeout"] {
        dead_letter(&client, "mail".into(), Nack::new(reason).detail("the particulars")).await;
    }
    let browser = Browser::open(&broker).await;

    browser.click("jobs.dlq").await;
    browser.sees("2\ntimeout").await;
    browser.click(&client.contents("jobs.dlq").await[0].message.id.to_string()).await;
    browser.sees("Attempt 1 failed: timeout").await;
    browser.sees("the particulars").await;
    browser.photograph("dead-letters");
    browser.click("Redrive").await;
    browser.confirm().await;

    browser.sees("2 of 2 moved").await;
    assert_eq!((client.stats("jobs").await.ready, client.stats("jobs.dlq").await.ready), (2, 1));
}

#[tokio::test]
async fn markup_stays_text_and_fits_a_phone() {
    let markup =
        |place: &str| format!("<img src=x onerror=alert(1)><b>{place}</b>{}", "w".repeat(90));
    let (broker, client) =
        Broker::with_queue("jobs", [Setting::Owner(Some(markup("owner")))]).await;
    let message = NewMessage::new(markup("body")).header(markup("name"), markup("value"));
    let nack = Nack::new(markup("reason")).detail(markup("detail"));
    dead_letter(&client, message.group(markup("group")), nack).await;
    let browser = Browser::open(&broker).await;
    browser.look_like((360, 1400), "dark");

    browser.click("jobs.dlq").await;
    browser.click(&client.contents("jobs.dlq").await[0].message.id.to_string()).await;

    for place in ["owner", "body", "name", "value", "group", "reason", "detail"] {
        browser.sees(&markup(place)).await;
    }
    browser.photograph("phone");
    assert_eq!(browser.evaluate("document.querySelectorAll('img, b').length"), 0);
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360);
    let foreign =
        "performance.getEntriesByType('resource').filter(it => !it.name.startsWith(origin))";
    assert_eq!(browser.evaluate(&format!("{foreign}.length")), 0);
}

#[tokio::test]
async fn the_keyboard_alone_signs_in_pauses_a_queue_and_plans() {
    let mut broker = Broker::stopped();
    broker.file("tokens.toml", "[tokens.root]\nsecret = 'hunter2-hunter2-root'\nadmin = '*'");
    broker.configure("tokens_file = 'tokens.toml'\n[queues.jobs]");
    broker.start().await;
    let browser = Browser::open(&broker).await;

    browser.sees("needs a token").await;
    browser.press(&format!("hunter2-hunter2-root{ENTER}"));
    browser.sees("keeping up").await;
    browser.tab_to("jobs");
    browser.press(ENTER);
    browser.sees("No message matches").await;
    browser.tab_to("Pause");
    browser.press(ENTER);
    browser.sees("Nothing is delivered until").await;
    assert_eq!(browser.evaluate("document.activeElement.innerText"), "Resume");
    assert_mentions(&broker.process().stderr(), r#""who":"root""#);

    browser.tab_to("Planner");
    browser.press(ENTER);
    browser.sees("Peak backlog\n2,280").await;
    browser.photograph("planner");
    browser.tab_to("Workers");
    browser.press(RIGHT);
    browser.sees("Peak backlog\n2,040").await;

    broker.kill().await;
    browser.click("Queues").await;
    browser.sees("The broker does not answer").await;
}
