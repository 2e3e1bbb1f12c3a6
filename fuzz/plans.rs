//! A list of tasks is read or refused, and each line that is named is one that it has.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = reveille_config::text_file::read_from(bytes) else { return };
    let lines = 1..=text.split('\n').count();
    match reveille_lists::parse(&text) {
        Ok(list) => {
            assert!(list.entries.is_sorted_by_key(|entry| entry.line));
            assert!(list.entries.iter().all(|entry| lines.contains(&entry.line)));
            assert!(list.doubtful.iter().all(|line| lines.contains(line)));
        }
        Err(error) => assert!(lines.contains(&error.line), "{error}"),
    }
});
