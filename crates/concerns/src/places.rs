//! What a file is for, as far as its path says.

use std::sync::LazyLock;

use crate::patterns::Patterns;

pub(crate) static USUAL_TESTS: LazyLock<Patterns> = LazyLock::new(|| {
    patterns(
        "test tests __tests__ __snapshots__ testdata /spec/** e2e \
         test.* tests.* test_*.* test-*.sh test-*.js *_test.* *_tests.* *-test.sh *-test.js \
         *.test.* *.spec.* *_spec.rb *.bats *.snap *Test.java *Test.kt *Test.php *Tests.cs \
         run_tests.* run-tests.* runtests.* \
         conftest.py pytest.ini jest.config.* vitest.config.* .mocharc.*",
    )
});

pub(crate) static CI: LazyLock<Patterns> = LazyLock::new(|| {
    patterns(
        ".github/workflows .github/actions .gitea/workflows .forgejo/workflows .gitlab-ci.yml \
         .gitlab/ci /.ci /.circleci /.buildkite /.woodpecker /.woodpecker.y*ml /.travis.yml \
         /.drone.yml /.cirrus.yml /appveyor.yml /.appveyor.yml /azure-pipelines.y*ml \
         /bitbucket-pipelines.yml Jenkinsfile",
    )
});

pub(crate) static DOCS: LazyLock<Patterns> = LazyLock::new(|| {
    patterns(
        "*.md *.mdx *.markdown *.rst *.adoc /docs /doc README* CHANGE* HISTORY* NEWS* LICEN[CS]E* \
         AUTHORS* .gitignore .gitattributes .editorconfig /.github",
    )
});

pub(crate) static LOCK_FILES: LazyLock<Patterns> = LazyLock::new(|| {
    patterns(
        "*.lock *.lockb *.lockfile *-lock.json *-lock.yaml *.lock.json npm-shrinkwrap.json go.sum",
    )
});

/// A key by which to sort changed files, so that the least telling are the ones left unread.
pub fn reading_order(path: &str) -> impl Ord + use<> {
    (crate::bulky::is_always_generated(path), !USUAL_TESTS.matches(path))
}

fn patterns(list: &str) -> Patterns {
    Patterns::new(&list.split_whitespace().collect::<Vec<_>>())
}
