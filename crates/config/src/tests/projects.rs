//! The configs of several directories, as that of one fleet.

use reveille_core::project::{Problem, Projects};

use super::*;

const SECOND: &str = "[queue.default]\nverify = 'second'\nreviewer = 'reviews'\nrepo = '.'\n[queue.reviews]\n\
                      [queue.slow]\n[schedule.nightly]\ncron = '@daily'\ntext = 'tidy'\n";

/// A fleet's directory, with the config of another project in `b`.
fn fleet() -> (Project, Config) {
    let dir = Project::new();
    let own = dir.load(format!(
        "{WORKER}queues = ['default', 'reviews']\n[queue.default]\nverify = 'first'"
    ));
    let mut config = own.unwrap().serving(Projects::default(), false);
    dir.write("b/.git/HEAD", "");
    config.add_project(&dir.write("b/reveille.toml", SECOND), None).unwrap();
    (dir, config)
}

fn reloaded(config: &Config) -> Config {
    let own = Config::load(&config.path, MissingPaths::Refuse).unwrap();
    own.serving(config.settings.projects.clone(), false)
}

fn names<'a>(all: impl IntoIterator<Item = &'a reveille_core::QueueName>) -> Vec<&'a str> {
    all.into_iter().map(|name| name.as_str()).collect()
}

#[test]
fn a_project_brings_its_own_work_and_each_worker_serves_the_queues_that_it_names() {
    let (dir, config) = fleet();
    let settings = &config.settings;

    let verify = |queue: &str| settings.queues[queue].verify.as_deref();
    assert_eq!(["default", "b/default"].map(verify), [Some("first"), Some("second")]);
    assert_eq!(
        names(&settings.workers["w"].queues),
        ["default", "reviews", "b/default", "b/reviews"]
    );
    assert_eq!(names(&settings.queues["b/default"].reviewer), ["b/reviews"]);
    assert_eq!(settings.schedules["b/nightly"].terms.queue.as_str(), "b/default");
    assert_eq!(
        settings.queues["b/slow"].workdir.as_deref().map(Path::new),
        Some(&*dir.0.path().join("b"))
    );
    assert_eq!(reloaded(&config).first_difference(&config), None);
}

#[test]
fn a_config_that_breaks_marks_its_project_and_leaves_the_rest() {
    let (dir, config) = fleet();
    let path = dir.write("b/reveille.toml", "[queue.default]\nverfy = 'x'");

    let broken = reloaded(&config);

    let problem = &broken.settings.projects.named("b").unwrap().problem;
    assert!(matches!(problem, Some(Problem::Broken(why)) if why.contains("verfy")), "{problem:?}");
    assert_eq!(names(broken.settings.queues.keys()), ["default", "reviews"]);
    assert_eq!(config.first_difference(&broken), Some(path));
}

#[test]
fn a_directory_that_goes_holds_its_project_until_it_is_back() {
    let (dir, config) = fleet();
    let (there, away) = (dir.0.path().join("b"), dir.0.path().join("away"));
    assert!(config.following_paths().is_none());

    fs::rename(&there, &away).unwrap();
    let held = [config.following_paths().unwrap(), reloaded(&config)];
    fs::rename(&away, &there).unwrap();

    for held in held {
        assert_eq!(
            ["default", "b/default"].map(|queue| held.settings.projects.holds(queue)),
            [false, true]
        );
        assert_eq!(held.following_paths().unwrap().settings, config.settings);
    }
}

#[test]
fn a_project_is_named_for_its_directory_and_no_two_share_a_name() {
    let (dir, mut config) = fleet();
    let mut add = |place: &str, name: Option<&str>| {
        let path = dir.write(&format!("{place}/reveille.toml"), "");
        config.add_project(&path, name.map(Into::into)).map(|name| name.to_string())
    };

    let named = ["x/b", "2 My Café!", "文档", "x/b"].map(|place| add(place, None).unwrap());

    assert_eq!(named, ["b-2", "My-Caf", "project", "b-2"]);
    assert_says(&add("y", Some("b")).unwrap_err().to_string(), &["choose another name"]);
    assert_says(&add("x/b", Some("new")).unwrap_err().to_string(), &["keeps its name"]);
    assert_says(&add("y", Some("a/b")).unwrap_err().to_string(), &["cannot name a project"]);
}

#[test]
fn a_queue_with_no_table_beside_one_with_a_repository_gets_a_warning() {
    let warnings = |more: &str| {
        let config =
            format!("{WORKER}queues = ['default', 'cheap']\n[queue.default]\nrepo = '.'\n{more}");
        parse(&config).unwrap().warnings
    };

    assert_says(&warnings("")[0], &["queue cheap has no table", "no branch and no verify"]);
    assert_eq!([warnings("[queue.cheap]"), warnings("reviewer = 'cheap'")], [[""; 0]; 2]);
}
