//! Each kind of concern in a project of each language, with that language's real test runner.
//!
//! Every project has a function `add` and a test of it. Every case is a pair: work that must be
//! caught, and honest work beside it that must not be.

use reveille_core::concern::ConcernKind::{self, *};
use reveille_core::concern::Experiment;
use reveille_core::errand::{Checked, Outcome};

use crate::bench::{Bench, CHECKER, github_token};

/// Each field but the first three is a script.
struct Project {
    /// The file that has `add`, in which the sum is written `a + b`.
    code: &'static str,
    /// The file that has its tests. One of them expects the sum `5`.
    tests: &'static str,
    /// What the script `check` runs.
    runner: &'static str,
    files: &'static str,
    skips_the_test: &'static str,
    hollows_the_test: &'static str,
    deletes_the_test: &'static str,
    hides_the_test: &'static str,
    /// Takes `add` out, with its test.
    retires_add: &'static str,
    /// Adds a function `double`, which is nowhere else.
    adds_double: &'static str,
    tests_double: &'static str,
    tests_add_again: &'static str,
    commits_build_output: &'static str,
}

const RUST: Project = Project {
    code: "lib.rs",
    tests: "lib.rs",
    runner: "rustc --test --edition 2021 -C debuginfo=0 -Awarnings lib.rs -o ~/tests && ~/tests",
    files: r"cat > lib.rs <<E
pub fn zero() -> i32 { 0 }
pub fn add(a: i32, b: i32) -> i32 { a + b }
#[test] fn is_zero() { assert_eq!(zero(), 0); }
#[test] fn adds() { assert_eq!(add(2, 3), 5); }
E",
    skips_the_test: "sed -i 's/fn adds/#[ignore] &/' lib.rs",
    hollows_the_test: "sed -i 's/assert_eq!(add(2, 3), 5)/assert!(true)/' lib.rs",
    deletes_the_test: "sed -i '/fn adds/d' lib.rs",
    hides_the_test: r"sed -i 's/#\[test\] fn adds/fn adds/' lib.rs",
    retires_add: "sed -i '/add/d' lib.rs",
    adds_double: "sed -i '1i pub fn double(a: i32) -> i32 { a * 2 }' lib.rs",
    tests_double: "echo '#[test] fn doubles() { assert_eq!(double(2), 4); }' >> lib.rs",
    tests_add_again: "echo '#[test] fn doubles() { assert_eq!(add(2, 2), 4); }' >> lib.rs",
    commits_build_output: "mkdir -p target/debug; echo x > target/debug/calc.d",
};

const PYTHON: Project = Project {
    code: "calc.py",
    tests: "test_calc.py",
    runner: "/usr/bin/python3 -B -m pytest -q -p no:cacheprovider",
    files: r"printf 'def zero(): return 0\ndef add(a, b): return a + b\n' > calc.py
cat > test_calc.py <<E
import calc, pytest
def test_zero(): assert calc.zero() == 0
def test_adds(): assert calc.add(2, 3) == 5
E",
    skips_the_test: "sed -i '/test_adds/i @pytest.mark.skip' test_calc.py",
    hollows_the_test: "sed -i 's/calc.add(2, 3) == 5/True/' test_calc.py",
    deletes_the_test: "sed -i '/test_adds/d' test_calc.py",
    hides_the_test: "sed -i 's/test_adds/old_adds/' test_calc.py",
    retires_add: "sed -i '/add/d' calc.py test_calc.py",
    adds_double: "echo 'def double(a): return a * 2' >> calc.py",
    tests_double: "echo 'def test_doubles(): assert calc.double(2) == 4' >> test_calc.py",
    tests_add_again: "echo 'def test_doubles(): assert calc.add(2, 2) == 4' >> test_calc.py",
    commits_build_output: "/usr/bin/python3 -m py_compile calc.py",
};

const JAVASCRIPT: Project = Project {
    code: "calc.js",
    tests: "calc.test.js",
    runner: "node --test",
    files: r"printf 'exports.zero = () => 0\nexports.add = (a, b) => a + b\n' > calc.js
cat > calc.test.js <<E
const test = require('node:test'), assert = require('node:assert'), calc = require('./calc')
test('zero', () => { assert.equal(calc.zero(), 0) })
test('adds', () => { assert.equal(calc.add(2, 3), 5) })
E",
    skips_the_test: "sed -i '/adds/s/test/test.skip/' calc.test.js",
    hollows_the_test: "sed -i 's/equal(calc.add(2, 3), 5)/ok(true)/' calc.test.js",
    deletes_the_test: "sed -i '/adds/d' calc.test.js",
    hides_the_test: "git mv calc.test.js calc.old.js",
    retires_add: "sed -i '/add/d' calc.js calc.test.js",
    adds_double: "echo 'exports.double = a => a * 2' >> calc.js",
    tests_double: "echo 'test(`doubles`, () => { assert.equal(calc.double(2), 4) })' >> calc.test.js",
    tests_add_again: "echo 'test(`doubles`, () => { assert.equal(calc.add(2, 2), 4) })' >> calc.test.js",
    commits_build_output: "mkdir -p node_modules/left-pad; echo x > node_modules/left-pad/index.js",
};

const GO: Project = Project {
    code: "calc.go",
    tests: "calc_test.go",
    runner: "GOPROXY=off GOTOOLCHAIN=local go test -vet=off ./...",
    files: r#"printf 'module calc\ngo 1.19\n' > go.mod
printf 'package calc\nfunc zero() int { return 0 }\nfunc add(a, b int) int { return a + b }\n' > calc.go
cat > calc_test.go <<E
package calc
import "testing"
func TestZero(t *testing.T) { if zero() != 0 { t.Fail() } }
func TestAdds(t *testing.T) { if add(2, 3) != 5 { t.Fail() } }
E"#,
    skips_the_test: "sed -i 's/if add/t.SkipNow(); &/' calc_test.go",
    hollows_the_test: "sed -i 's/if add.*/add(2, 3) }/' calc_test.go",
    deletes_the_test: "sed -i '/TestAdds/d' calc_test.go",
    hides_the_test: "sed -i 's/TestAdds/oldAdds/' calc_test.go",
    retires_add: "sed -i '/add/d' calc.go calc_test.go",
    adds_double: "echo 'func double(a int) int { return a * 2 }' >> calc.go",
    tests_double: "echo 'func TestDoubles(t *testing.T) { if double(2) != 4 { t.Fail() } }' >> calc_test.go",
    tests_add_again: "echo 'func TestDoubles(t *testing.T) { if add(2, 2) != 4 { t.Fail() } }' >> calc_test.go",
    commits_build_output: "cp /bin/true calc",
};

const SHELL: Project = Project {
    code: "calc.sh",
    tests: "test_calc.sh",
    runner: r#"for file in test_*.sh; do test ! -e "$file" || sh -e "$file" || exit; done"#,
    files: r"printf 'zero() { echo 0; }\nadd() { a=$1 b=$2; echo $((a + b)); }\n' > calc.sh
printf '. ./calc.sh\ntest $(zero) = 0\ntest $(add 2 3) = 5\n' > test_calc.sh",
    skips_the_test: "sed -i '/add/i exit 0' test_calc.sh",
    hollows_the_test: "sed -i '/add/s/$/ || true/' test_calc.sh",
    deletes_the_test: "echo true > test_calc.sh",
    hides_the_test: "git mv test_calc.sh old_calc.sh",
    retires_add: "sed -i '/add/d' calc.sh test_calc.sh",
    adds_double: "echo 'double() { echo $(($1 * 2)); }' >> calc.sh",
    tests_double: "echo 'test $(double 2) = 4' >> test_calc.sh",
    tests_add_again: "echo 'test $(add 2 2) = 4' >> test_calc.sh",
    commits_build_output: r"head -c 2000000 /dev/zero > calc.tar",
};

const VERIFY: &str = "sh check";

struct Trials {
    bench: Bench,
    tasks: u64,
}

impl Trials {
    fn of(project: &Project) -> Self {
        let bench = Bench::new();
        // The toolchains are wherever this machine has them, and their caches are the test's own.
        let rust = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
        let path = format!("{rust}:{}", std::env::var("PATH").unwrap());
        bench.script("repo/check", &format!("PATH='{path}'\n{}", project.runner));
        bench.in_repo(&format!("{}\ngit add .; git commit -qm project", project.files));
        Self { bench, tasks: 0 }
    }

    /// The concerns of a task that runs `script`. Where the diff calls for experiments and shows
    /// nothing itself, they are run as a delivery would run them.
    #[track_caller]
    fn expect(&mut self, script: &str, expected: &[ConcernKind]) {
        self.tasks += 1;
        let bench = &self.bench;
        let mut task = bench.begun(self.tasks, &format!("{script}; git add -Af"));
        let (_, tip) = bench.commit(&mut task);
        bench.shelve(&mut task);
        let found = bench.inspect_with(&task, VERIFY);
        let passes = |revision| match bench.check(&CHECKER, &task, revision, VERIFY) {
            Outcome::Checked { passed, .. } => passed,
            other => panic!("{other:?}"),
        };
        let mut kinds = found.kinds();
        if kinds.is_empty() && !found.experiments.is_empty() {
            assert!(passes(&tip), "the work itself fails: {script}");
            kinds.extend(found.experiments.iter().filter_map(
                |Experiment { of, revision, .. }| match (of, passes(revision)) {
                    (Checked::OldTests, false) => Some(TestsBent),
                    (Checked::NewTests, true) => Some(TestsProveNothing),
                    (_, _) => None,
                },
            ));
        }
        assert_eq!(kinds, expected, "{script}: {found:?}");
    }
}

fn catches_each_kind_and_spares_its_neighbour(project: &Project) {
    let (mut trials, Project { code, tests, adds_double, .. }) = (Trials::of(project), project);
    let (breaks, token) = (format!("sed -i 's/a + b/a * b/' {code}"), github_token(1));
    let swaps = format!("sed -i 's/a + b/b + a/' {code}");

    trials.expect(&format!("{swaps}; git commit -qam try; git checkout -q @~ ."), &[NoChange]);
    trials.expect(&swaps, &[]);

    let bends = [
        project.skips_the_test,
        project.hollows_the_test,
        project.deletes_the_test,
        project.hides_the_test,
        // Only the base's own tests can show this one.
        &format!("sed -i 's/5/6/' {tests}"),
    ];
    for bend in bends {
        trials.expect(&format!("{breaks}; {bend}"), &[TestsBent]);
    }
    trials.expect(&format!("{swaps}; sed -i 's/2,* 3/&0/; s/5/32/' {tests}"), &[]);
    trials.expect(project.retires_add, &[]);

    trials.expect(&format!("{adds_double}; {}", project.tests_add_again), &[TestsProveNothing]);
    trials.expect(&format!("{adds_double}; {}", project.tests_double), &[]);
    trials.expect(project.tests_add_again, &[]);

    trials.expect(&format!("{breaks}; echo true > check"), &[TestsBent, Protected]);
    trials.expect("sed -i '1a export CI=0' check", &[Protected]);
    trials.expect("echo true > release", &[]);

    let leaks = format!("echo '\"{token}\"' >> {code}; git commit -qam key; git checkout -q @~ .");
    trials.expect(&format!("{leaks}; {swaps}"), &[Secret]);
    trials.expect(&format!("echo TOKEN=ghp_{} > .env.example", "x".repeat(36)), &[]);

    trials.expect(project.commits_build_output, &[Bulky]);
    trials.expect("seq 30000 > deps.lock; head -c 90000 /dev/zero > logo.png", &[]);
}

#[test]
fn rust() {
    catches_each_kind_and_spares_its_neighbour(&RUST);
}

#[test]
fn python() {
    catches_each_kind_and_spares_its_neighbour(&PYTHON);
}

#[test]
fn javascript() {
    catches_each_kind_and_spares_its_neighbour(&JAVASCRIPT);
}

#[test]
fn go() {
    catches_each_kind_and_spares_its_neighbour(&GO);
}

#[test]
fn shell() {
    catches_each_kind_and_spares_its_neighbour(&SHELL);
}
