//! `reveille web`, and a real Chromium that is driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::{Sandbox, eventually, http};

/// Ended when it is dropped.
struct Server(Child);

impl Server {
    /// With the first line of its output that has `words` in it.
    fn start(mut command: std::process::Command, words: &str) -> (Self, String) {
        let mut server = Self(
            command.stdout(Stdio::piped()).spawn().expect("it is not installed; run scripts/test"),
        );
        let line = BufReader::new(server.0.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap)
            .find(|line| line.contains(words));
        (server, line.unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
    let agent: ureq::Agent =
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
    let request = headers
        .iter()
        .fold(ureq::http::Request::builder().method(method).uri(url), |request, (name, value)| {
            request.header(*name, *value)
        });
    let mut response = agent.run(request.body(body).unwrap()).unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

pub struct Site {
    /// As it is printed, and its two parts.
    pub url: String,
    pub origin: String,
    pub token: String,
    _server: Server,
}

impl Site {
    pub fn serve(sandbox: &Sandbox) -> Self {
        let (_server, url) =
            Server::start(sandbox.command(&["web", "--listen", "127.0.0.1:0"]), "");
        let (origin, token) = url
            .split_once("/?token=")
            .map(|(origin, token)| (origin.to_owned(), token.to_owned()))
            .unwrap();
        Self { url, origin, token, _server }
    }

    /// With no headers but these.
    pub fn bare(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, String) {
        request(method, &format!("{}{path}", self.origin), headers, body)
    }

    pub fn call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, String) {
        self.bare(
            method,
            path,
            &[headers, &[("authorization", &format!("Bearer {}", self.token))]].concat(),
            body,
        )
    }
}

pub struct Browser {
    session: String,
    _driver: Server,
}

impl Browser {
    /// WebDriver's names for these keys.
    pub const CONTROL: &str = "\u{e009}";
    pub const ENTER: &str = "\u{e007}";
    pub const ESCAPE: &str = "\u{e00c}";

    pub fn start(sandbox: &Sandbox, width: u32) -> Self {
        // Left to choose, it finds a port that is free for IPv6, and exits if IPv4 has that in use.
        let (mut command, port) = (sandbox.program_command("chromedriver"), http::spare_port());
        command.arg(format!("--port={port}"));
        let (_driver, _) = Server::start(command, "started successfully");
        // Its sandbox cannot be set up by root. It is shown nothing but our own page.
        let is_root =
            std::os::unix::fs::MetadataExt::uid(&sandbox.path("").metadata().unwrap()) == 0;
        let args: Vec<&str> = ["--headless", "--disable-gpu", "--disable-background-networking"]
            .into_iter()
            .chain(is_root.then_some("--no-sandbox"))
            .collect();
        let options = json!({"args": args, "mobileEmulation": {"deviceMetrics": {"width": width, "height": 900, "touch": false}}});
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), _driver };
        let opened = browser
            .post("", json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": options}}}));
        browser.session +=
            &format!("/{}", opened["sessionId"].as_str().unwrap_or_else(|| panic!("{opened}")));
        browser
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    /// A command of Chromium's own protocol.
    pub fn emulate(&self, command: &str, params: Value) {
        let answer = self.post(
            "/goog/cdp/execute",
            json!({"cmd": format!("Emulation.{command}"), "params": params}),
        );
        assert!(answer["error"].is_null(), "{answer}");
    }

    /// What axe-core finds wrong with the page as it is, in the light and in the dark.
    pub fn accessibility_faults(&self) -> Vec<String> {
        const AXE: &str = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../target/linters/node_modules/axe-core/axe.min.js"
        );
        if self.evaluate("typeof axe") == "undefined" {
            let axe =
                std::fs::read_to_string(AXE).expect("axe-core is not installed; run scripts/test");
            self.post("/execute/sync", json!({"script": axe, "args": []}));
        }
        let faults_in = |(scheme, options)| {
            self.emulate(
                "setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            let each =
                "fault.nodes.map((node) => `${fault.id}: ${node.html} ${node.failureSummary}`)";
            let run = format!(
                "axe.run({options}).then((found) => found.violations.flatMap((fault) => {each}))"
            );
            serde_json::from_value::<Vec<String>>(self.evaluate(&run)).unwrap()
        };
        [("dark", "{runOnly: ['color-contrast']}"), ("light", "{}")]
            .into_iter()
            .flat_map(faults_in)
            .collect()
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Returns all the text of the element.
    #[track_caller]
    pub fn await_text(&self, selector: &str, words: &str) -> String {
        eventually(&format!("{selector} shows {words:?}"), || {
            self.evaluate(&format!("document.querySelector({selector:?})?.innerText"))
                .as_str()
                .filter(|text| text.contains(words))
                .map(str::to_owned)
        })
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({}));
    }

    /// Two clicks on one spot, whatever is there by the second.
    #[track_caller]
    pub fn double_click(&self, selector: &str) {
        let (down, up) = (
            json!({"type": "pointerDown", "button": 0}),
            json!({"type": "pointerUp", "button": 0}),
        );
        let pause = json!({"type": "pause", "duration": 120});
        self.point_at(selector, [down.clone(), up.clone(), pause, down, up]);
    }

    /// One click, with `meanwhile` between its press and its release.
    #[track_caller]
    pub fn click_slowly(&self, selector: &str, meanwhile: impl FnOnce()) {
        self.point_at(selector, [json!({"type": "pointerDown", "button": 0})]);
        meanwhile();
        self.perform("pointer", vec![json!({"type": "pointerUp", "button": 0})]);
    }

    /// Types wherever the focus is. Each of `held`, such as Control, is down throughout.
    pub fn press(&self, held: &str, keys: &str) {
        let key = |kind: &str, key: char| json!({"type": kind, "value": key});
        let strokes = keys.chars().flat_map(|each| [key("keyDown", each), key("keyUp", each)]);
        let [down, up] =
            ["keyDown", "keyUp"].map(|kind| held.chars().map(move |each| key(kind, each)));
        self.perform("key", down.chain(strokes).chain(up).collect());
    }

    #[track_caller]
    fn point_at(&self, selector: &str, then: impl IntoIterator<Item = Value>) {
        let [x, y] = eventually(&format!("{selector} is on the page"), || {
            let middle = "(it) => it && (it.scrollIntoView({block: 'nearest'}), it = it.getBoundingClientRect(), [it.x + it.width / 2, it.y + it.height / 2].map(Math.round))";
            serde_json::from_value::<[u32; 2]>(
                self.evaluate(&format!("({middle})(document.querySelector({selector:?}))")),
            )
            .ok()
        });
        self.perform(
            "pointer",
            [json!({"type": "pointerMove", "x": x, "y": y})].into_iter().chain(then).collect(),
        );
    }

    fn perform(&self, device: &str, actions: Vec<Value>) {
        let answer = self.post(
            "/actions",
            json!({"actions": [{"type": device, "id": device, "actions": actions}]}),
        );
        assert!(answer.is_null(), "{answer}");
    }

    /// Waits until an expression is true.
    #[track_caller]
    pub fn until(&self, expression: &str) {
        crate::until(expression, || self.evaluate(&format!("Boolean({expression})")) == true);
    }

    /// A newline is the Enter key.
    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", json!({"text": text}));
    }

    /// A redraw may replace an element between its being found and used.
    #[track_caller]
    fn act_on(&self, selector: &str, action: &str, body: Value) {
        eventually(&format!("{selector} takes a {action}"), || {
            let found = self.post("/element", json!({"using": "css selector", "value": selector}));
            let id = found["element-6066-11e4-a52e-4f735466cecf"].as_str()?;
            self.post(&format!("/element/{id}/{action}"), body.clone()).as_null()
        })
    }

    fn post(&self, path: &str, body: Value) -> Value {
        serde_json::from_str::<Value>(
            &request("POST", &format!("{}{path}", self.session), &[], &body.to_string()).1,
        )
        .unwrap()["value"]
            .take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "the page: {:.4000}",
                self.evaluate("location.hash + '\\n' + document.body.innerText")
                    .as_str()
                    .unwrap_or_default()
            );
        }
        request("DELETE", &self.session, &[], "");
    }
}
