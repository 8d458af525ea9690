//! Headless Chromium, driven over WebDriver.

use std::{
    env, fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::harness::*;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const RIGHT: &str = "\u{e014}";
const SELECT_ALL: &str = "\u{e009}a\u{e000}";
const LOOK_INTERVAL: Duration = Duration::from_millis(40);

pub struct Browser {
    session: String,
    _driver: Process,
    _port: Port,
}

fn post(url: &str, body: &Value) -> Result<Value> {
    let request = ureq::post(url).config().proxy(None).http_status_as_error(false).build();
    let reply: Value = request.send(body.to_string())?.body_mut().read_to_string()?.parse()?;
    anyhow::ensure!(reply["value"]["error"].is_null(), "{}", reply["value"]["message"]);
    Ok(reply["value"].clone())
}

impl Browser {
    pub async fn open(broker: &Broker) -> Self {
        let port = Port::reserve();
        let mut driver = Command::new("chromedriver");
        let driver = Process::spawn(driver.arg(format!("--port={}", port.address().port())));
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        // The certificates are those of the test's own authority.
        let wish = json!({ "acceptInsecureCerts": true, "goog:chromeOptions": { "args": flags } });
        let wish = json!({ "capabilities": { "alwaysMatch": wish } });
        until("chromedriver", async || get(&port, "/status").await.is_ok()).await;
        let session = post(&format!("http://{port}/session"), &wish).unwrap();
        let session = format!("http://{port}/session/{}", session["sessionId"].as_str().unwrap());
        let browser = Self { session, _driver: driver, _port: port };
        browser.look_like((1366, 900), "light");
        browser.visit(&format!("http://{}/", broker.http_port));
        browser
    }

    pub fn visit(&self, url: &str) {
        self.order("url", json!({ "url": url })).unwrap();
    }

    pub fn back(&self) {
        self.order("back", json!({})).unwrap();
    }

    pub fn reload(&self) {
        self.order("refresh", json!({})).unwrap();
    }

    fn order(&self, path: &str, body: Value) -> Result<Value> {
        post(&format!("{}/{path}", self.session), &body)
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.order("goog/cdp/execute", json!({ "cmd": command, "params": params })).unwrap()
    }

    pub fn look_like(&self, (width, height): (u32, u32), scheme: &str) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500 });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        let features = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.devtools("Emulation.setEmulatedMedia", features);
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.order("execute/sync", script).unwrap()
    }

    /// Waits for this expression to have this value.
    pub async fn until(&self, expression: &str, value: impl Into<Value>) {
        let value = value.into();
        self.wait(&format!("{expression} to be {value}"), || self.evaluate(expression) == value)
            .await;
    }

    async fn wait(&self, what: &str, holds: impl Fn() -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds() {
            assert!(Instant::now() < deadline, "gave up waiting for {what} in: {}", self.text());
            sleep(LOOK_INTERVAL).await;
        }
    }

    /// What is on show, with a space for each run of white space.
    pub fn text(&self) -> String {
        let text = self.evaluate("document.body.innerText");
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    pub async fn sees(&self, text: &str) {
        self.wait(&format!("{text:?} to show"), || self.text().contains(text)).await;
    }

    pub async fn stops_seeing(&self, text: &str) {
        self.wait(&format!("{text:?} to go"), || !self.text().contains(text)).await;
    }

    /// Gives an order to the first element on this path, once it can take it. While a dialog is
    /// open, only that counts.
    async fn tell(&self, path: &str, order: &str, body: Value) {
        let value = format!("//dialog[@open]{path} | /html[not(//dialog[@open])]{path}");
        let tell = || {
            let found = self.order("element", json!({ "using": "xpath", "value": value }))?;
            let id = found.as_object().and_then(|it| it.values().next()?.as_str()).unwrap();
            self.order(&format!("element/{id}/{order}"), body.clone())
        };
        self.wait(&format!("{path} to take a {order}"), || tell().is_ok()).await;
    }

    /// Clicks the first link, button or summary with this text.
    pub async fn click(&self, text: &str) {
        self.click_within("", text).await;
    }

    /// Likewise, in the first row of a table that has all these cells.
    pub async fn click_in_row(&self, cells: &[&str], text: &str) {
        let cells = String::from_iter(cells.iter().map(|cell| format!("[td = '{cell}']")));
        self.click_within(&format!("//tr{cells}"), text).await;
    }

    async fn click_within(&self, path: &str, text: &str) {
        let path =
            format!("{path}//*[self::a[@href] or self::button or self::summary][. = '{text}']");
        self.tell(&path, "click", json!({})).await;
    }

    /// Replaces the text of the field with this label.
    pub async fn fill(&self, label: &str, text: &str) {
        let path = format!(
            "//*[@aria-label = '{label}' or preceding-sibling::span = '{label}'][self::input or self::textarea]"
        );
        self.tell(&path, "value", json!({ "text": format!("{SELECT_ALL}{text}") })).await;
    }

    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let strokes = Vec::from_iter(keys.chars().flat_map(stroke));
        let actions = json!({ "actions": [{ "type": "key", "id": "keys", "actions": strokes }] });
        self.order("actions", actions).unwrap();
    }

    /// Presses the mouse's button on the element that a selector picks.
    pub fn hold_down(&self, selector: &str) {
        let origin = self.evaluate(&format!("document.querySelector('{selector}')"));
        let aim = json!({ "type": "pointerMove", "origin": origin, "x": 0, "y": 0 });
        self.use_mouse(json!([aim, { "type": "pointerDown", "button": 0 }]));
    }

    pub fn let_go(&self) {
        self.use_mouse(json!([{ "type": "pointerUp", "button": 0 }]));
    }

    fn use_mouse(&self, steps: Value) {
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": steps });
        self.order("actions", json!({ "actions": [mouse] })).unwrap();
    }

    /// Presses Tab until the control with this text, or this label, has the keyboard.
    pub fn tab_to(&self, text: &str) {
        let name =
            "(it => it.ariaLabel ?? (it.labels?.[0] ?? it).innerText)(document.activeElement)";
        let has_it = |_| {
            self.press(TAB);
            self.evaluate(name).as_str().is_some_and(|name| name.starts_with(text))
        };
        assert!((0..60).any(has_it), "the keyboard cannot reach {text:?}");
    }

    /// Saves what is on show, if `LEASEQ_SCREENSHOTS` names a folder.
    pub fn photograph(&self, name: &str) {
        if let Some(folder) = env::var_os("LEASEQ_SCREENSHOTS") {
            let picture = self.devtools("Page.captureScreenshot", json!({}));
            let picture = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
            fs::write(Path::new(&folder).join(format!("{name}.png")), picture).unwrap();
        }
    }
}

/// Ends Chromium, which would outlive its driver.
impl Drop for Browser {
    fn drop(&mut self) {
        _ = ureq::delete(&self.session).config().proxy(None).build().call();
    }
}
