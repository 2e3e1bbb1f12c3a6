//! Work that another agent judges before it lands.

use super::*;

const REVIEWED: &str = "reviewer = 'reviews'\nverify = 'test -e work'\n";

#[test]
fn an_objection_reaches_the_author_and_the_mended_work_lands_without_the_reviewers_changes() {
    let fleet = with_scripts(with_repo(with_api_key()));
    let reviewer = CLAUDE.replace("worker.w", "worker.r");
    fleet.up(&format!("{WORKER}{reviewer}queues = ['reviews']\n{MERGE}{REVIEWED}"));
    // The model takes its script from the last line of the diff that has one.
    let meddles = "[[sh touch meddled; git add .; git commit -qm meddle]]";
    fleet.write("../home/work-1", format!("{meddles} [[fail It has no error handling.]]\n"));
    fleet.write("../home/work-2", format!("{meddles} [[done Good.]]\n"));

    let id = fleet.add("cp ~/work-$RUN work");

    fleet.done(&id);
    assert_says(&notes(&fleet, &id), &["It has no error handling."]);
    assert_eq!(files(&fleet, "repo", "main"), "shared work");
    assert_says(&in_repo(&fleet, "git show main:work"), &["Good."]);
    let requests = fleet.model.requests();
    let second = requests.iter().find(|request| request.text.contains("done Good.")).unwrap();
    assert_says(&second.text, &["cp ~/work-$RUN work", "+++ b/work", "test -e work"]);
    assert!(!second.text.contains("[step]"), "the second review was not a fresh conversation");
}

#[test]
fn a_reviewer_that_crashes_every_time_leads_to_a_person_and_never_to_a_landing() {
    let fleet = project();
    fleet.write_script("../bin/reviewer", "echo >> ~/reviews; kill -9 $$");
    let reviewer = WORKER.replace("worker.w", "worker.r").replace("'agent'", "'reviewer'");
    let queue = "queues = ['reviews']\n[queue.reviews]\nbackoff = '0s'\n";
    fleet.up(&format!("{WORKER}{reviewer}{queue}{MERGE}{REVIEWED}"));

    let task = fleet.await_task(&fleet.add("touch work"), "needs-human");

    assert_eq!(task["concerns"][0]["kind"], "unreviewed");
    assert_eq!(home(&fleet, "reviews").lines().count(), 3);
    assert_eq!(files(&fleet, "repo", "main"), "shared");
}
