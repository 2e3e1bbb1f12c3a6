//! Finding a queue's forge.

use std::process::Command;

use reveille_core::project::Projects;

use super::*;

const QUEUE: &str = "[queue.default]\nrepo = '.'\npush = 'origin'\nland = 'pr'\n";

fn cloned_from(address: &str) -> Project {
    let project = Project::new();
    for args in [&["init", "--quiet"][..], &["remote", "add", "origin", address]] {
        assert!(
            Command::new("git")
                .env_clear()
                .args(args)
                .current_dir(&project.0)
                .status()
                .unwrap()
                .success()
        );
    }
    project
}

#[test]
fn a_remote_on_github_needs_no_table_and_its_workers_are_launched_anew_without_the_token() {
    let project = cloned_from("git@github.com:acme/app.git");
    let served = |more: &str| {
        project.load(format!("{WORKER}{more}")).unwrap().serving(Projects::default(), false)
    };
    let (config, without) = (served(QUEUE), served(&QUEUE.replace("'pr'", "'merge'")));

    let forge = &config.forges["default"];
    assert_eq!((&*forge.api, &*forge.repo), ("https://api.github.com", "acme/app"));
    assert_ne!(config.settings.workers["w"].digest, without.settings.workers["w"].digest);
    assert_eq!(without.settings.workers["w"].digest, served("").settings.workers["w"].digest);
}

#[test]
fn each_mistake_is_refused_with_what_to_do() {
    let project = cloned_from("https://git.example.com/acme/app.git");
    for (tables, parts) in [
        (QUEUE.to_owned(), ["not on github.com", "[forge.NAME]"]),
        (QUEUE.replace("push = 'origin'\n", ""), ["needs a remote", "push = \"origin\""]),
        (
            format!("{QUEUE}forge = 'hmoe'\n[forge.home]\nkind = 'github'"),
            ["no [forge.hmoe]", "did you mean \"home\""],
        ),
        (
            format!("{QUEUE}forge = 'home'\n[forge.home]\nkind = 'github'"),
            ["not on github.com", "/api/v3"],
        ),
        ("[forge.home]\nkind = 'gitea'".to_owned(), ["has no `api`", "/api/v1"]),
        (
            "[forge.home]\nkind = 'github'\nrepo = '../app'".to_owned(),
            ["does not name a repository", "owner/name"],
        ),
        (
            "[queue.default]\nrepo = '.'\nauto_merge = true".to_owned(),
            ["`auto_merge` is for a queue that opens", "land = \"pr\""],
        ),
    ] {
        assert_says(&project.load(format!("{WORKER}{tables}\n")).unwrap_err().to_string(), &parts);
    }
}
