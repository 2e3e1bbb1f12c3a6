//! However a stream is chunked, no line within the limit is lost or changed.
#![no_main]

#[path = "../crates/holder/src/lines.rs"]
mod lines;

const LIMIT: usize = 16;

libfuzzer_sys::fuzz_target!(|chunks: Vec<Vec<u8>>| {
    let mut lines = lines::Lines::new(LIMIT);
    let mut pieces: Vec<_> = chunks.iter().filter_map(|chunk| lines.push(chunk)).collect();
    pieces.extend(lines.finish());
    let short = |bytes: &[u8]| {
        let lines = bytes.split_inclusive(|byte| *byte == b'\n');
        lines.filter(|line| line.len() <= LIMIT).map(<[u8]>::to_vec).collect::<Vec<_>>()
    };
    let read: Vec<_> =
        pieces.iter().filter(|piece| !piece.cut).flat_map(|piece| short(&piece.bytes)).collect();
    assert_eq!(read, short(&chunks.concat()));
});
