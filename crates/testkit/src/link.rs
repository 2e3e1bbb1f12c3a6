//! A bad link between a browser and the page's server.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use crate::{Site, http};

pub struct Link {
    /// The page's address by way of it, with the token.
    pub url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    server: String,
    delay: Duration,
    loses_replies: bool,
    is_deaf_to_reads: AtomicBool,
    requests: AtomicUsize,
    orders: AtomicUsize,
}

impl Link {
    pub fn to(site: &Site) -> Self {
        Self::with(site, State::default())
    }

    /// It is slow, and loses the replies to two orders in three, once those have been carried out.
    pub fn bad_to(site: &Site) -> Self {
        Self::with(
            site,
            State { delay: Duration::from_millis(150), loses_replies: true, ..State::default() },
        )
    }

    fn with(site: &Site, state: State) -> Self {
        let state = Arc::new(State { server: site.origin["http://".len()..].to_owned(), ..state });
        Self { url: format!("http://{}/?token={}", http::listen(&state, relay), site.token), state }
    }

    /// While it is silent, orders get through, and nothing else is answered or refused.
    pub fn silence(&self, is_silent: bool) {
        self.state.is_deaf_to_reads.store(is_silent, Ordering::Relaxed);
    }

    pub fn requests(&self) -> usize {
        self.state.requests.load(Ordering::Relaxed)
    }

    /// Those that were sent again count again.
    pub fn orders(&self) -> usize {
        self.state.orders.load(Ordering::Relaxed)
    }
}

fn relay(mut browser: &TcpStream, state: &State) -> io::Result<()> {
    let http::Incoming { method, path, mut headers, body } = http::read(browser)?;
    state.requests.fetch_add(1, Ordering::Relaxed);
    headers.insert("connection".to_owned(), "close".to_owned());
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (mut server, mut reply) = (TcpStream::connect(&state.server)?, Vec::new());
    server.write_all(
        &[format!("{method} {path} HTTP/1.1\r\n{headers}\r\n").as_bytes(), &body].concat(),
    )?;
    server.read_to_end(&mut reply)?;
    std::thread::sleep(state.delay);
    let order = (method == "POST").then(|| state.orders.fetch_add(1, Ordering::Relaxed));
    match order.map(|number| number % 3) {
        Some(0) if state.loses_replies => Ok(()),
        Some(1) if state.loses_replies => http::respond(browser, 502, "text/html", &[]),
        // This ends when the browser gives up.
        None if state.is_deaf_to_reads.load(Ordering::Relaxed) => browser.read(&mut [0]).map(drop),
        Some(_) | None => browser.write_all(&reply),
    }
}
