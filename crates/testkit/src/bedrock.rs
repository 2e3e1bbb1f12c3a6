//! Amazon Bedrock's two streaming APIs, as far as Claude Code and opencode use them.

use std::io::{self, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::http::respond;
use crate::script::Reply;

/// InvokeModelWithResponseStream, which wraps each event of Anthropic's own API.
pub(crate) fn invoke(stream: &TcpStream, body: &Value, id: usize, reply: &Reply) -> io::Result<()> {
    begin(stream)?;
    crate::anthropic::stream_reply(body, id, reply, |kind, mut data| {
        data["type"] = kind.into();
        send(stream, "chunk", &json!({"bytes": BASE64_STANDARD.encode(data.to_string())}))
    })
}

/// ConverseStream. It gives only the reply's text.
pub(crate) fn converse(stream: &TcpStream, reply: &Reply) -> io::Result<()> {
    begin(stream)?;
    let usage = json!({"inputTokens": 1000, "outputTokens": 10, "totalTokens": 1010});
    let events = [
        ("messageStart", json!({"role": "assistant"})),
        (
            "contentBlockDelta",
            json!({"contentBlockIndex": 0, "delta": {"text": reply.texts.concat()}}),
        ),
        ("contentBlockStop", json!({"contentBlockIndex": 0})),
        ("messageStop", json!({"stopReason": "end_turn"})),
        ("metadata", json!({"usage": usage})),
    ];
    events.iter().try_for_each(|(kind, data)| send(stream, kind, data))
}

fn begin(stream: &TcpStream) -> io::Result<()> {
    respond(stream, 200, "application/vnd.amazon.eventstream", &[])
}

/// One frame: two lengths and their checksum, the headers, the data, and a checksum of all that.
fn send(mut stream: &TcpStream, kind: &str, data: &Value) -> io::Result<()> {
    const STRING: u8 = 7;
    let mut headers = Vec::new();
    for (name, value) in
        [(":event-type", kind), (":content-type", "application/json"), (":message-type", "event")]
    {
        headers.push(name.len() as u8);
        headers.extend(name.bytes().chain([STRING]).chain((value.len() as u16).to_be_bytes()));
        headers.extend(value.bytes());
    }
    let data = data.to_string();
    let lengths = [16 + headers.len() + data.len(), headers.len()];
    let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers.into_iter().chain(data.bytes()));
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    stream.write_all(&frame)
}
