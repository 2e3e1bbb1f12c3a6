//! Shortening a text until a service will take it.

/// The largest body that `render` makes of `text` which still `fits`.
///
/// The text is cut before it is rendered, so no escape is split. It loses its middle, because a
/// notification starts with what is wrong and ends with what to do.
pub(crate) fn fit<T>(text: &str, render: impl Fn(&str) -> T, fits: impl Fn(&T) -> bool) -> T {
    let whole = render(text);
    if fits(&whole) {
        return whole;
    }
    let (mut fitting, mut too_many) = (0, text.len());
    while too_many - fitting > 1 {
        let middle = fitting.midpoint(too_many);
        if fits(&render(&cut(text, middle))) { fitting = middle } else { too_many = middle }
    }
    render(&cut(text, fitting))
}

fn cut(text: &str, kept_bytes: usize) -> String {
    let head_ends = text.floor_char_boundary(kept_bytes - kept_bytes / 4);
    let tail_starts = text.ceil_char_boundary(text.len() - kept_bytes / 4);
    let count = text[head_ends..tail_starts].chars().count();
    format!("{}\n(… {count} characters cut …)\n{}", &text[..head_ends], &text[tail_starts..])
}
