//! Signing in, and what each token is offered.

use super::*;

const TOKENS: &str = "
    tokens.root = { secret = 'hunter2-hunter2-root', admin = 'jobs' , observe = '*' }
    tokens.viewer = { secret = 'hunter2-hunter2-viewer', observe = '*' }
    tokens.sender = { secret = 'hunter2-hunter2-sender', send = '*' }";

async fn sign_in(browser: &Browser, token: &str) {
    browser.until("document.activeElement.type", "password").await;
    browser.press(&format!("hunter2-hunter2-{token}{ENTER}"));
}

#[tokio::test]
async fn the_keyboard_alone_signs_in_over_tls_and_is_offered_only_what_the_token_may_do() {
    let mut broker = Broker::stopped();
    Authority::new().equip(&broker, "127.0.0.1");
    broker.file("tokens.toml", TOKENS);
    broker.configure(
        "tls_cert = 'cert.pem'\ntls_key = 'key.pem'\ntokens_file = 'tokens.toml'\n[queues.jobs]",
    );
    broker.start().await;
    let browser = Browser::open(&broker).await;
    let press = |control| {
        browser.tab_to(control);
        browser.press(ENTER);
    };

    browser.sees("needs TLS").await;
    browser.visit(&format!("https://{}/#/queue/jobs/settings", broker.http_port));
    browser.sees("needs a token").await;
    browser.photograph("sign-in");
    sign_in(&browser, "stranger").await;
    browser.sees("does not know that token").await;
    sign_in(&browser, "sender").await;
    browser.sees("“sender” has the observe right on no queue").await;
    press("Use another token");

    sign_in(&browser, "viewer").await;
    browser.sees("Visibility timeout").await;
    assert_eq!(browser.texts("button"), json!(["Sign out"]));
    browser.click("Sign out").await;
    browser.sees("needs a token").await;
    assert_eq!(browser.evaluate("sessionStorage.length"), 0);

    sign_in(&browser, "root").await;
    browser.sees("Review changes").await;
    press("Pause");
    browser.sees("Pause jobs").await;
    browser.press(ESCAPE);
    browser.stops_seeing("Pause jobs").await;
    browser.press(ENTER);
    browser.sees("Pause jobs").await;
    browser.press(ENTER);
    browser.until("document.activeElement.innerText", "Resume").await;
    assert_mentions(&broker.process().stderr(), r#""who":"root""#);

    browser.go("queue/jobs.dlq/settings");
    browser.reload();
    browser.sees("Changing these needs the admin right").await;
    assert_eq!(browser.texts("button"), json!(["Sign out"]));
}
