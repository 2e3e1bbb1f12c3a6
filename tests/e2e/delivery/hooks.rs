//! The repository's hooks and signing hold for the commits and pushes that Reveille makes.

use super::*;

const REFUSES_DUMPS: &str = "if git diff --cached --name-only --diff-filter=A | grep '[.]dump$'; then echo 'Dumps stay out of history.' >&2; exit 1; fi";

#[test]
fn a_file_that_the_pre_commit_hook_refuses_is_feedback_and_is_never_pushed() {
    let fleet = with_origin(project());
    fleet.write_script("repo/.git/hooks/pre-commit", REFUSES_DUMPS);
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}"));

    let leaves_it_out = "touch work core.dump; git add work; git commit -qm work";
    let id = fleet.add(&format!("if test $RUN = 1; then {leaves_it_out}; else rm core.dump; fi"));
    fleet.done(&id);

    assert_eq!(files(&fleet, "origin", "main"), "shared work");
    assert_eq!(fleet.sh("git -C origin log --oneline --all -- core.dump"), "");
    assert_says(&notes(&fleet, &id), &["Dumps stay out of history."]);
    assert_eq!(fleet.events("task.sent-back").len(), 1);
}

#[test]
fn a_message_that_the_commit_msg_hook_refuses_is_feedback() {
    let fleet = project();
    in_repo(&fleet, "mkdir hooks");
    let hook = "grep -qx 'fix: the work' \"$1\" || { echo 'Name the kind of change.'; exit 1; }";
    fleet.write_script("repo/hooks/commit-msg", hook);
    commit(&fleet, "true");
    in_repo(&fleet, "git config core.hooksPath hooks");
    fleet.up(&format!("{WORKER}{MERGE}"));

    let id =
        fleet.add("touch work; test $RUN = 1 || { git add .; git commit -qm 'fix: the work'; }");
    fleet.done(&id);

    assert_eq!(in_repo(&fleet, "git log --format=%s main -- work"), "fix: the work");
    assert_says(&notes(&fleet, &id), &["Name the kind of change."]);
}

#[test]
fn every_landed_commit_is_signed_where_the_repository_signs() {
    let fleet = project();
    in_repo(
        &fleet,
        "ssh-keygen -q -t ed25519 -N '' -f ~/key
        echo \"t@localhost $(cat ~/key.pub)\" > ~/signers
        git config gpg.format ssh
        git config gpg.ssh.allowedSignersFile ~/signers
        git config user.signingKey ~/key
        git config commit.gpgSign true",
    );
    fleet.up(&format!("{WORKER}{MERGE}"));

    fleet.done(&fleet.add("touch ours"));
    let script = "touch agents; git add .; git commit -qm agents; touch copied";
    fleet.done(&add_behind_the_base(&fleet, script));

    assert_eq!(in_repo(&fleet, "git log --format=%G? main -- ours agents copied"), "G\nG\nG");
}

#[test]
fn pre_push_runs_on_the_work_and_not_in_the_users_checkout_and_its_refusal_is_feedback() {
    let fleet = with_origin(project());
    let hook = "grep -q ' refs/heads/main ' || exit 0
        pwd >> ~/pushed-from
        test ! -e untidy || { echo 'Tidy up before you push.'; exit 1; }";
    fleet.write_script("repo/.git/hooks/pre-push", hook);
    fleet.up(&format!("{WORKER}{MERGE}{PUSH}"));

    let id = fleet.add("if test $RUN = 1; then touch work untidy; else rm untidy; fi");
    fleet.done(&id);

    let places = home(&fleet, "pushed-from");
    assert!(places.lines().all(|place| place.contains("/worktrees/_check-")), "{places}");
    assert_says(&notes(&fleet, &id), &["Tidy up before you push."]);
    assert_eq!(files(&fleet, "origin", "main"), "shared work");
}

#[test]
fn claude_code_lands_its_tasks_in_a_project_with_a_submodule_and_a_pre_commit_hook() {
    let fleet = with_submodule(with_repo(with_api_key()));
    let library = resolve(&fleet, "repo", "main:lib");
    fleet.write_script("repo/.git/hooks/pre-commit", REFUSES_DUMPS);
    fleet.up(&format!("{CLAUDE}count = 2\n{MERGE}verify = 'test -s lib/version'"));

    let ids = [
        "[[sh cp lib/version a; touch core.dump]] [[done]] [[sh rm core.dump]] [[done]]",
        "[[sh cp lib/version b; git add b; git commit -qm b]] [[done]]",
        "[[sh cp lib/version c]] [[done]]",
    ]
    .map(|script| fleet.add(script));
    ids.iter().for_each(|id| drop(fleet.done(id)));

    assert_eq!(files(&fleet, "repo", "main"), ".gitmodules a b c lib shared");
    assert_eq!(in_repo(&fleet, "git show main:a main:b main:c"), "1\n1\n1");
    assert_eq!(resolve(&fleet, "repo", "main:lib"), library);
    assert!(fleet.model.heard("Dumps stay out of history."));
    assert_eq!(fleet.events("task.sent-back").len(), 1);
}
