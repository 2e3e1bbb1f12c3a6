//! Files read the same however they were saved.

use std::collections::BTreeMap;

use super::*;

fn variables(env_file: impl AsRef<[u8]>) -> Result<BTreeMap<String, String>> {
    let project = Project::new();
    project.write("e", env_file);
    project.load(format!("{WORKER}env_file = \"e\""))?.programs["w"].variables()
}

fn pairs<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

#[test]
fn a_config_reads_the_same_however_it_is_saved() {
    let project = Project::new();
    let text = format!("\n\n{WORKER}instructions = \"\"\"café\ntwo\"\"\"\n");
    let clean = project.load(&text).unwrap();
    assert_eq!(clean.settings.workers["w"].instructions, "café\ntwo");
    for (form, bytes) in saved_forms(&text) {
        assert_eq!(project.load(bytes).unwrap(), clean, "{form}");
    }
}

#[test]
fn a_mistake_has_the_same_place_however_the_config_is_saved() {
    let project = Project::new();
    for (form, bytes) in saved_forms("host = 5\n") {
        let error = project.load(bytes).unwrap_err().to_string();
        assert!(error.contains("reveille.toml:1:8"), "{form}: {error}");
    }
}

#[test]
fn an_env_file_reads_the_same_however_it_is_saved() {
    for (form, bytes) in saved_forms("A=café\nB=\"one\ntwo\"\n") {
        assert_eq!(variables(bytes).unwrap(), pairs([("A", "café"), ("B", "one\ntwo")]), "{form}");
    }
}

#[test]
fn an_env_file_reads_the_same_however_it_is_written() {
    for written in [
        "A=x y\nB=p$w#d\n",
        "\u{feff}export A=\"x y\"\r\n\r\n# note\r\n  export\tB='p$w#d' # why",
        "A = x y  # why\rB=\"p\\$w#d\"\r",
    ] {
        assert_eq!(variables(written).unwrap(), pairs([("A", "x y"), ("B", "p$w#d")]), "{written}");
    }
}

#[test]
fn a_bad_env_line_is_named_without_being_shown() {
    for bad in ["sk-secret", "K=\"sk-secret", "K='a'sk-secret", "K K=sk-secret", "K=“sk-secret”"]
    {
        let error = variables(format!("A=1\n\n{bad}\n")).unwrap_err().to_string();
        assert!(error.contains("/e:3:1") && !error.contains("sk-secret"), "{error}");
    }
}

#[test]
fn a_password_and_instructions_read_the_same_however_they_are_saved() {
    let project = Project::new();
    let config = format!(
        "{WORKER}instructions_file = 'text'\n[store]\nurl = 'postgres://h/d'\npassword_file = 'text'"
    );
    for (form, bytes) in saved_forms("pä ss\n") {
        project.write("text", bytes);
        let Config { store, settings, .. } = project.load(&config).unwrap();
        assert_eq!(store.unwrap().password().unwrap().unwrap(), "pä ss", "{form}");
        assert_eq!(settings.workers["w"].instructions, "pä ss", "{form}");
    }
}

#[test]
fn a_file_that_is_not_text_is_named_with_its_own_fix() {
    let error = variables(b"A=1\nB=caf\xe9\n").unwrap_err().to_string();
    assert!(error.starts_with("line 2 is not UTF-8; save the file as UTF-8\n"), "{error}");
    assert!(error.ends_with("/e"), "{error}");
}

#[test]
fn a_missing_config_says_how_to_get_one() {
    let error = Config::load(&Project::new().0.path().join(FILE_NAME), Presence::Required);
    assert_says(&error.unwrap_err().to_string(), &["cannot be read", "reveille init"]);
}
