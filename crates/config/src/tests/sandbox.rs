//! `sandbox` and `memory`.

use super::*;

fn program(keys: &str) -> crate::Program {
    parse(&format!("{WORKER}{keys}")).unwrap().programs.into_values().next().unwrap()
}

#[test]
fn a_sandbox_is_a_switch_or_a_table_of_paths_from_the_config() {
    assert_eq!([program("").sandbox, program("sandbox = false").sandbox], [None, None]);
    assert_eq!(program("sandbox = true").sandbox, Some(Default::default()));
    let table = program("sandbox = { writable = ['out'], hidden = ['/etc/app'] }").sandbox.unwrap();
    assert_eq!(
        [table.writable, table.hidden],
        [[Path::new("/fleet/out")], [Path::new("/etc/app")]]
    );
}

#[test]
fn a_size_is_in_units_of_1024_however_it_is_spelt() {
    for size in ["1536M", "1.5G", "1.5 GiB", "1536mb"] {
        assert_eq!(program(&format!("memory = {size:?}")).memory, Some(1536 << 20), "{size}");
    }
}

#[test]
fn a_mistake_is_named_with_its_fix() {
    let adopted = "[worker.p]\nagent = 'claude'\ndriver = 'pane'\npane = 'mine'\n";
    for (keys, words) in [
        ("sandbox = 'yes'", ["`sandbox`", "true or false, or a table"]),
        ("sandbox.writeable = []", ["unknown key \"writeable\"", "writable"]),
        ("sandbox.hidden = '~/.x'", ["`hidden`", "a list of strings"]),
        ("sandbox.hidden = ['*.pem']", ["is not a path", "a whole directory"]),
        ("sandbox.writable = ['gone']", ["gone does not exist", "make it"]),
        ("memory = 4096", ["`memory`", "a size in quotes"]),
        ("memory = '4096'", ["`memory`", "like \"4G\""]),
        ("memory = '-4G'", ["is too small", "16M"]),
        (&format!("{adopted}sandbox = true"), ["cannot be given `sandbox`", "remove `pane`"]),
        (&format!("{adopted}memory = '1G'"), ["cannot be given `memory`", "remove `pane`"]),
    ] {
        assert_says(
            &Project::new().load(format!("{WORKER}{keys}")).unwrap_err().to_string(),
            &words,
        );
    }
}

#[test]
fn every_env_file_is_a_secret_and_a_queue_that_is_half_sandboxed_is_warned_of() {
    let others = "[worker.v]\nagent = 'claude'\n[account.unused]\nenv_file = 'unused.env'";
    let config = parse(&format!("{WORKER}sandbox = true\nenv_file = 'own.env'\n{others}")).unwrap();
    for name in ["own.env", "unused.env", "reveille.toml"] {
        assert!(config.secret_files().contains(&Path::new("/fleet").join(name)), "{name}");
    }
    assert_says(&config.warnings.concat(), &["v has no sandbox, and may run what w has written"]);
}
