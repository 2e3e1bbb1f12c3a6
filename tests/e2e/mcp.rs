//! The tools that `mcp` gives a person's own agent, and those that it gives one of the fleet's.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::json;

use crate::*;

struct Session {
    server: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Session {
    fn of(fleet: &Sandbox) -> Self {
        let mut server =
            fleet.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut session = Self { server, output };
        let client = json!({"name": "test", "version": "1"});
        session.call(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        session
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.server.stdin.as_mut().unwrap(), "{request}").unwrap();
        serde_json::from_str::<Value>(&self.output.next().unwrap().unwrap()).unwrap()["result"]
            .take()
    }

    fn try_tool(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result = self.call("tools/call", json!({"name": name, "arguments": arguments}));
        let said = text(&result["content"][0]["text"]).to_owned();
        if result["isError"] == true { Err(said) } else { Ok(said) }
    }

    #[track_caller]
    fn tool(&mut self, name: &str, arguments: Value) -> String {
        self.try_tool(name, arguments).unwrap()
    }
}

impl Drop for Session {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        self.server.wait().ok();
    }
}

#[test]
fn a_persons_own_agent_adds_and_watches() {
    let fleet = shell("");
    let mut chat = Session::of(&fleet);
    let tools = chat.call("tools/list", json!({}))["tools"].take();
    let names = Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| text(&tool["name"])));
    let expected = "add add_list add_project answer approve cancel edit followup handback inbox list logs \
                    plan projects reject report retry show status takeover tell why";
    assert_eq!(names.join(" "), expected);

    assert_eq!(fleet.done(&chat.tool("add", json!({"text": "echo hello"}))), "hello\n");

    assert_says(&chat.tool("list", json!({"state": "done"})), &["echo hello"]);
    assert_says(&chat.tool("status", json!({})), &["\"name\":\"w\""]);
    assert_says(&chat.tool("why", json!({"subject": "1"})), &["waits for nothing"]);
    assert_says(&chat.tool("logs", json!({"id": "1"})), &["hello"]);
    assert_says(&chat.tool("report", json!({"since": "1h"})), &["echo hello"]);
    let refused = chat.try_tool("add", json!({"text": "x", "queue": "defualt"}));
    assert_says(&refused.unwrap_err(), &["did you mean"]);
}

#[test]
fn the_evenings_queue_is_made_and_steered_in_a_chat() {
    let fleet = with_repo(sandbox());
    fleet.up(&format!("{SHELL}[queue.default]\nrepo = 'repo'\nland = 'merge'\nreview = true"));
    fleet.ok(&["pause", "w"]);
    let mut chat = Session::of(&fleet);
    let list = "1. touch wrong\r\n2. touch two\r\n- touch dropped\r\n";

    assert_says(
        &chat.tool("add_list", json!({"list": list, "dry_run": true})),
        &["\"after_lines\":[1]"],
    );
    assert_eq!(chat.tool("add_list", json!({"list": list})), r#"["1","2","3"]"#);
    chat.tool("edit", json!({"id": "1", "text": "touch one"}));
    chat.tool("cancel", json!({"id": "3"}));
    fleet.ok(&["resume", "w"]);
    fleet.await_task("1", "needs-human");
    assert_says(&chat.tool("inbox", json!({})), &["reveille approve 1"]);
    chat.tool("approve", json!({"id": "1"}));
    fleet.await_task("2", "needs-human");
    let taken: Value = serde_json::from_str(&chat.tool("takeover", json!({"id": "2"}))).unwrap();
    fleet.write(&format!("{}/by-hand", text(&taken["dir"])), "");
    chat.tool("handback", json!({"id": "2"}));
    fleet.await_events("task.needs-human", 3);
    chat.tool("approve", json!({"id": "2"}));

    fleet.done("2");
    assert_eq!(files(&fleet, "repo", "main"), "by-hand one shared two");
    assert_says(&chat.tool("followup", json!({"id": "2", "text": "touch more"})), &["4\nNote:"]);
}

#[test]
fn an_agent_of_the_fleet_cannot_approve_or_steer_by_any_route() {
    let fleet = shell("");
    let messages = [
        json!({"method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "agent", "version": "1"}}}),
        json!({"method": "tools/call", "params": {"name": "approve", "arguments": {"id": "2"}}}),
    ];
    let line = |(id, mut message): (usize, Value)| {
        (message["jsonrpc"], message["id"]) = ("2.0".into(), id.into());
        format!("{message}\n")
    };
    fleet.write("requests", String::from_iter(messages.into_iter().enumerate().map(line)));
    let commands = "'edit 2 --priority 9' 'takeover 2' 'retry 2 note' 'plan goal' 'project add' 'project remove work'";
    let script = format!(
        "reveille propose 'echo mine'; (cat requests; until grep -q error answers; do sleep 0.05; done) | reveille mcp > answers
         for command in {commands}; do reveille $command 2>&1; done; true"
    );

    assert_eq!(fleet.done(&fleet.add(&script)).matches("only a person").count(), 6);

    assert_says(&fleet.read("answers"), &["tool not found"]);
    assert_eq!(fleet.json(&["show", "2"])["state"], "proposed");
}

#[test]
fn a_takeover_does_not_keep_the_chat_waiting_for_a_long_turn() {
    let fleet = shell("");
    let id = fleet.add(WAITS);
    let (tool, mut chat) = (fleet.await_process("tool"), Session::of(&fleet));

    assert_says(
        &chat.try_tool("takeover", json!({"id": id})).unwrap_err(),
        &["once its turn has ended"],
    );

    assert!(tool.is_alive());
    assert_says(&chat.tool("takeover", json!({"id": id, "now": true})), &["\"dir\""]);
}
