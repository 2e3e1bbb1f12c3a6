//! Cutting a stream of bytes at its newlines, in bounded memory.

#[derive(Debug)]
pub(crate) struct Lines {
    limit: usize,
    /// The start of a line whose end has not come.
    partial: Vec<u8>,
    /// Whether the line now arriving has been cut, so that its rest is discarded.
    skipping: bool,
}

/// One or more whole lines, or the start of one that was too long.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub(crate) bytes: Vec<u8>,
    pub(crate) cut: bool,
}

impl Lines {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, partial: Vec::new(), skipping: false }
    }

    /// A line may pass the limit by less than one `chunk` without being cut.
    pub(crate) fn push(&mut self, mut chunk: &[u8]) -> Option<Piece> {
        if self.skipping {
            chunk = &chunk[chunk.iter().position(|byte| *byte == b'\n')? + 1..];
            self.skipping = false;
        }
        let whole = chunk.iter().rposition(|byte| *byte == b'\n').map(|last| last + 1);
        self.partial.extend(&chunk[..whole.unwrap_or(chunk.len())]);
        if whole.is_none() && self.partial.len() <= self.limit {
            return None;
        }
        self.skipping = whole.is_none();
        let rest = whole.map(|end| chunk[end..].to_vec()).unwrap_or_default();
        Some(Piece { bytes: std::mem::replace(&mut self.partial, rest), cut: self.skipping })
    }

    pub(crate) fn finish(&mut self) -> Option<Piece> {
        Some(Piece { bytes: std::mem::take(&mut self.partial), cut: false })
            .filter(|piece| !piece.bytes.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_line_over_the_limit_is_cut_and_the_next_is_whole() {
        let mut lines = Lines::new(4);
        assert_eq!(lines.push(b"abc"), None);
        assert_eq!(lines.push(b"def"), Some(Piece { bytes: b"abcdef".to_vec(), cut: true }));
        assert_eq!(lines.push(b"ghi"), None);
        assert_eq!(lines.push(b"j\nok\nx"), Some(Piece { bytes: b"ok\n".to_vec(), cut: false }));
        assert_eq!(lines.finish(), Some(Piece { bytes: b"x".to_vec(), cut: false }));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_byte_is_lost_however_the_stream_is_chunked(chunks in prop::collection::vec("[a\n]{0,9}", 0..20)) {
            let mut lines = Lines::new(1000);
            let pieces: Vec<Piece> = chunks.iter().filter_map(|chunk| lines.push(chunk.as_bytes())).collect();
            prop_assert!(pieces.iter().all(|piece| piece.bytes.ends_with(b"\n")));
            let read: Vec<u8> = pieces.into_iter().chain(lines.finish()).flat_map(|piece| piece.bytes).collect();
            prop_assert_eq!(read, chunks.concat().into_bytes());
        }
    }
}
