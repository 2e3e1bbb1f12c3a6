//! As much of an HTTP server as a mock needs: one request on each connection, and raw replies.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

pub(crate) struct Incoming {
    pub(crate) method: String,
    pub(crate) path: String,
    /// With their names in lower case.
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Vec<u8>,
}

pub(crate) fn read(stream: impl Read) -> io::Result<Incoming> {
    let (mut reader, mut head) = (BufReader::new(stream), Vec::new());
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut slots = [httparse::EMPTY_HEADER; 96];
    let mut request = httparse::Request::new(&mut slots);
    request.parse(&head).map_err(io::Error::other)?;
    let pair = |header: &httparse::Header| {
        (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned())
    };
    let headers: BTreeMap<String, String> = request.headers.iter().map(pair).collect();
    let mut body =
        vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(Incoming {
        method: request.method.unwrap_or_default().to_owned(),
        path: request.path.unwrap_or_default().to_owned(),
        headers,
        body,
    })
}

/// The body is whatever is written next, up to the close.
pub(crate) fn respond(
    mut stream: impl Write,
    status: u16,
    kind: &str,
    headers: &[(String, String)],
) -> io::Result<()> {
    let headers: String =
        headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.write_all(format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-type: {kind}\r\n{headers}\r\n").as_bytes())
}

/// One server-sent event, whose data repeats its kind as `type`.
pub(crate) fn send_event(
    mut stream: &TcpStream,
    kind: &str,
    mut data: serde_json::Value,
) -> io::Result<()> {
    data["type"] = kind.into();
    stream.write_all(format!("event: {kind}\ndata: {data}\n\n").as_bytes())
}

/// Serves each connection on a thread of its own, for as long as `state` lives.
pub(crate) fn listen<T: Send + Sync + 'static>(
    state: &Arc<T>,
    serve: fn(&TcpStream, &T) -> io::Result<()>,
) -> SocketAddr {
    let (listener, weak) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::downgrade(state));
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for (stream, state) in
            listener.incoming().flatten().map_while(|stream| Some((stream, weak.upgrade()?)))
        {
            // A client that is killed in mid-request is no failure of the mock.
            std::thread::spawn(move || serve(&stream, &state).ok());
        }
    });
    address
}

/// For another program to listen on. It is below the range from which the system gives out ports,
/// so that no connection takes it meanwhile.
pub(crate) fn spare_port() -> u16 {
    static TRIED: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 100) as u16 * 100;
    std::iter::repeat_with(|| first + TRIED.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpStream::connect(("127.0.0.1", *port)).is_err())
        .unwrap()
}
