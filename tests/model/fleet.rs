//! The test's connection to the daemon, which costs far less than running a command for each look.

use std::time::Duration;

use reveille_api::{Caller, Client, Command, Home, Order, Query, Request, Unreachable};
use reveille_core::TaskId;
use reveille_testkit::{PATIENCE, Sandbox};
use serde_json::Value;

pub(crate) struct Fleet {
    requests: Client,
    /// This always has a `Watch` waiting for its reply.
    watch: Client,
    /// The reply to that `Watch`, if it came at once.
    early_reply: Option<Value>,
}

impl Fleet {
    pub(crate) fn up(sandbox: &Sandbox) -> Self {
        sandbox.ok(&["up"]);
        let connect = || Client::connect(&Home::at(&sandbox.state)).unwrap();
        Self { requests: connect(), watch: connect(), early_reply: Some(Value::Null) }
    }

    /// Waits up to `patience` for the store to change, and says whether it has since the last call.
    pub(crate) fn has_changed(&mut self, patience: Duration) -> bool {
        let reply = self.early_reply.take().or_else(|| settled(self.watch.await_reply(patience)));
        let Some(reply) = reply else { return false };
        let again = Request::Watch { seen: reply.as_u64() };
        self.early_reply = settled(self.watch.call(&again, Duration::ZERO));
        true
    }

    pub(crate) fn order(&mut self, command: Command) {
        let caller = Caller::Person { name: "tester".to_owned() };
        self.call(&Request::Command(Order::new(caller, command)));
    }

    /// In the order of their ids.
    pub(crate) fn tasks(&mut self) -> Vec<Value> {
        let query = Query::Tasks { state: None, after: TaskId(0), brief: true };
        self.call(&Request::Query(query)).as_array().unwrap().clone()
    }

    pub(crate) fn workers(&mut self) -> Vec<Value> {
        self.call(&Request::Query(Query::Status))["workers"].as_array().unwrap().clone()
    }

    fn call(&mut self, request: &Request) -> Value {
        self.requests.call(request, PATIENCE).unwrap().unwrap()
    }
}

fn settled(reply: Result<reveille_api::Reply, Unreachable>) -> Option<Value> {
    match reply {
        Ok(reply) => Some(reply.unwrap()),
        Err(Unreachable::Silent) => None,
        Err(Unreachable::Gone) => panic!("the daemon ended by itself"),
    }
}
