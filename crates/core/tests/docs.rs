//! The manual's remedy table is the code's.

use std::{env, fs};

#[test]
fn the_remedy_table_in_the_docs_is_current() -> std::io::Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/remedies.md");
    let page = fs::read_to_string(path)?;
    let (before, rest) =
        page.split_once("<!-- remedies -->\n").expect("the table's start is marked");
    let (_, after) = rest.split_once("<!-- /remedies -->").expect("the table's end is marked");
    let current = format!(
        "{before}<!-- remedies -->\n{}<!-- /remedies -->{after}",
        reveille_core::remedy::table()
    );
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, current);
    }
    assert!(page == current, "run UPDATE_DOCS=1 cargo test -p reveille-core --test docs");
    Ok(())
}
