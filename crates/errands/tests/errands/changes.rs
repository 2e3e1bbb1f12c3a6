//! Reading a task's change, and telling whether what is kept of it has landed.

use reveille_core::errand::{Change, Landing};
use reveille_errands::{ChangeReader, Found, How, KeptRefs, OnBase};

use crate::assert_says;
use crate::bench::{Bench, Task};
use crate::reverts::land;

fn reader(bench: &Bench) -> ChangeReader {
    ChangeReader::open(&bench.repo, &bench.path("worktrees")).unwrap()
}

fn find(bench: &Bench, task: &Task, is_final: bool) -> Found {
    let (site, commit) = (task.site.clone(), task.brief.commit.clone());
    let change =
        Change { queue: Default::default(), start: site.start.clone(), site, commit, is_final };
    reader(bench).find(&change, &Default::default()).unwrap().unwrap()
}

fn names(bench: &Bench, commits: &Landing) -> String {
    let files = reader(bench).files(commits).unwrap();
    Vec::from_iter(files.iter().map(|file| file.path.display().to_string())).join(" ")
}

#[test]
fn a_running_task_shows_all_of_its_own_work_and_its_agent_is_not_disturbed() {
    let bench = Bench::new();
    let mut task = bench.begun(
        1,
        "c committed; echo x >> shared; touch untracked; mkdir target; touch target/built",
    );
    bench.in_repo("c newer");
    let state = || bench.agent(&task, "git status --short; git log --format=%s");
    bench.agent(&task, &format!("git rebase -q --autostash {}", bench.id("main")));
    let before = state();
    // As if the agent's own git were running.
    bench.agent(&task, "touch .git/index.lock");

    let found = find(&bench, &task, false);

    assert_eq!(
        (names(&bench, &found.commits), found.has_uncommitted),
        ("committed shared untracked".into(), true)
    );
    assert_eq!(find(&bench, &task, false), found);
    bench.agent(&task, "rm .git/index.lock");
    assert_eq!(state(), before);
    bench.shelve(&mut task);
    assert_eq!(names(&bench, &find(&bench, &task, false).commits), "committed shared untracked");
}

#[test]
fn half_way_through_a_rebase_a_task_shows_all_its_commits_and_nothing_of_the_base() {
    let bench = Bench::new();
    let mut task = bench.begun(1, "c one; c shared mine; c three");
    bench.in_repo("c shared theirs; c other");
    bench.agent(&task, &format!("! git rebase -q {}", bench.id("main")));

    assert_eq!(names(&bench, &find(&bench, &task, false).commits), "one shared three");
    bench.shelve(&mut task);
    assert_eq!(names(&bench, &find(&bench, &task, false).commits), "one shared three");
}

#[test]
fn landed_work_whose_start_was_never_recorded_does_not_pass_for_none() {
    let bench = Bench::new();
    let Task { site, brief, .. } = bench.done(1, "c one");
    bench.in_repo(&format!("git merge -q {}; git for-each-ref --format='delete %(refname)' refs/reveille | git update-ref --stdin", site.branch.name()));
    let change = Change {
        queue: Default::default(),
        start: None,
        site,
        commit: brief.commit,
        is_final: true,
    };

    let error = reader(&bench).find(&change, &Default::default()).unwrap_err();

    assert_says(error.to_string(), &["its first commit was not recorded"]);
}

#[test]
fn a_copy_that_is_indented_otherwise_is_no_copy() {
    let bench = Bench::new();
    bench.done(1, r"printf 'if x:\n  a()\n  b()\n' > p.py");
    bench.in_repo(r"printf 'if x:\n  a()\nb()\n' > p.py; git add p.py; git commit -qm by-hand");
    let kept = KeptRefs::open(&bench.repo, &bench.path("worktrees")).unwrap();

    assert_eq!(kept.on_base(&kept.list().unwrap()[0], None).unwrap(), OnBase::NotAll);
}

#[test]
fn work_that_waits_is_shown_as_it_would_land_whatever_is_added_to_its_branch() {
    let bench = Bench::new();
    let task = bench.done(1, "c one");
    bench.in_repo(&format!("c newer; git checkout -q {}; c added", task.branch()));

    assert_eq!(names(&bench, &find(&bench, &task, true).commits), "one");
}

#[test]
fn what_has_changed_since_an_earlier_version_leaves_out_what_the_base_did() {
    let bench = Bench::new();
    let mut task = bench.done(1, "c one; c two");
    let earlier = find(&bench, &task, true).commits;
    bench.in_repo("c newer");
    bench.prepare(&mut task);
    bench.agent(&task, &format!("git rebase -q {}; c two mended", bench.id("main")));
    bench.commit(&mut task);

    let since = reader(&bench).between(&earlier, &find(&bench, &task, true).commits).unwrap();

    assert_eq!(names(&bench, &since.unwrap()), "two");
}

#[test]
fn each_file_is_read_by_itself_whatever_its_name() {
    let bench = Bench::new();
    let script = r"git mv shared 'a*'; printf '\0' > b; echo x > ':(c)'; echo y > $(printf 'd\377'); chmod +x .gitignore";
    let (commits, reader) = (land(&bench, 1, script), reader(&bench));

    let files = reader.files(&commits).unwrap();

    let [mode, magic, renamed, binary, not_text] = &files[..] else { panic!("{files:?}") };
    assert_eq!(mode.modes, Some(("100644".into(), "100755".into())));
    assert_eq!((&renamed.how, binary.lines), (&How::RenamedFrom("shared".into()), None));
    for (file, line) in [(magic, "+x\n"), (not_text, "+y\n")] {
        assert!(reader.patch(&commits, &file.paths(), false).unwrap().unwrap().ends_with(line));
    }
}

#[test]
fn a_text_that_is_cut_names_the_files_that_it_lacks() {
    let bench = Bench::new();
    let commits = land(&bench, 1, "echo whole > a; seq 300000 > b; echo unseen > c");

    let text = reader(&bench).text(&commits).unwrap();

    assert_says(&text[..200], &["+whole"]);
    assert!(text.ends_with("It is in these files:\n  b\n  c]"), "{}", &text[text.len() - 200..]);
}

#[test]
fn later_work_shares_only_the_files_that_both_changed() {
    let bench = Bench::new();
    let [first, apart, over] = [(1, "c one; c two"), (2, "c three"), (3, "c two again; c four")]
        .map(|(id, script)| land(&bench, id, script));
    let gone = Landing { old: bench.id("main"), new: "1".repeat(40).as_str().into() };

    let shared = reader(&bench).shared_files(&first, &[apart, gone, over]).unwrap();

    assert_eq!(shared, [vec![], vec![], vec![std::path::PathBuf::from("two")]]);
}

#[test]
fn a_branch_has_landed_only_if_the_base_has_all_of_it_however_that_got_there() {
    let bench = Bench::new();
    let scripts =
        ["c a; c b", "c c; c d", "c e; c f", "c g; c h", "c i; git rm -q i; git commit -qm undo"];
    let [merged, picked, squashed, partly, _] =
        std::array::from_fn(|n| bench.done(n as u64 + 1, scripts[n]).branch());
    bench.shelve(&mut bench.begun(6, "true"));
    bench.in_repo(&format!(
        "c newer; git merge -q --no-edit {merged}; git cherry-pick {picked}~ {picked} {partly}~
         git merge -q --squash {squashed}; git commit -qm squash; git branch reveille/notes"
    ));
    let kept = KeptRefs::open(&bench.repo, &bench.path("worktrees")).unwrap();

    let all = kept.list().unwrap();

    let expected =
        [OnBase::All, OnBase::All, OnBase::All, OnBase::NotAll, OnBase::NotAll, OnBase::Empty];
    assert_eq!(Vec::from_iter(all.iter().map(|its| kept.on_base(its, None).unwrap())), expected);
    assert!(all[0].bytes == 0 && all[3].bytes > 0);
    bench.in_repo(&format!("git branch -f {merged} {partly}"));
    assert!(kept.delete(&all[0]).is_err() && kept.delete(&all[1]).is_ok());
    assert_eq!(bench.in_repo("git for-each-ref | grep -c /2-0000 || true"), "0");
}
