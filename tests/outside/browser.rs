//! Headless Chromium, driven over WebDriver.

use std::{env, fs, path::Path, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::*;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const RIGHT: &str = "\u{e014}";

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
        let wish = json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": flags } } } });
        until("chromedriver", async || get(&port, "/status").await.is_ok()).await;
        let session = post(&format!("http://{port}/session"), &wish).unwrap();
        let session = format!("http://{port}/session/{}", session["sessionId"].as_str().unwrap());
        let browser = Self { session, _driver: driver, _port: port };
        browser.look_like((1100, 900), "light");
        browser.order("url", json!({ "url": format!("http://{}/", broker.http_port) })).unwrap();
        browser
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

    /// Waits for this text to show.
    pub async fn sees(&self, text: &str) {
        let shows = || self.evaluate("document.body.innerText").as_str().unwrap().contains(text);
        until(&format!("the page to show {text:?}"), async || shows()).await;
    }

    /// Clicks the first link, button or summary that begins with this text, once there is one.
    pub async fn click(&self, text: &str) {
        let value = format!("(//a|//button|//summary)[starts-with(., '{text}')]");
        let click = || {
            let found = self.order("element", json!({ "using": "xpath", "value": value }))?;
            let id = found.as_object().and_then(|it| it.values().next()?.as_str()).unwrap();
            self.order(&format!("element/{id}/click"), json!({}))
        };
        eventually(&format!("{text:?} to click"), async || click().ok()).await;
    }

    pub async fn confirm(&self) {
        eventually("a question", async || self.order("alert/accept", json!({})).ok()).await;
    }

    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let strokes = Vec::from_iter(keys.chars().flat_map(stroke));
        let actions = json!({ "actions": [{ "type": "key", "id": "keys", "actions": strokes }] });
        self.order("actions", actions).unwrap();
    }

    /// Presses Tab until the control with this text, or this label, has the keyboard.
    pub fn tab_to(&self, text: &str) {
        let name = "(document.activeElement.labels?.[0] ?? document.activeElement).innerText";
        let has_it = |_| {
            self.press(TAB);
            self.evaluate(name).as_str().is_some_and(|name| name.starts_with(text))
        };
        assert!((0..40).any(has_it), "the keyboard cannot reach {text:?}");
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
