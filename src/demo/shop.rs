//! The demo's little project, and a night's tasks in it, of which each kind ends in its own way.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

pub(super) const CONFIG: &str = r#"
[queue.default]
[queue.reviews]
[queue.shop]
repo = "shop"
verify = "sh check.sh"
land = "merge"
reviewer = "reviews"
hold_for = ["secret", "assumed", "tests-bent"]
max_attempts = 1
"#;

const PROJECT: &str = r#"
git init --quiet shop; cd shop; git checkout --quiet -b main
git config user.name Demo; git config user.email demo@localhost
git config commit.gpgsign false; git config core.hooksPath .git/hooks
mkdir lib tests
cat > lib/cart.sh <<'END'
# Prices are in cents.

total() {
    sum=0
    for price in "$@"; do
        sum=$((sum + price))
    done
    echo "$sum"
}

with_tax() {
    echo $(($1 + $1 * 20 / 100))
}
END
cat > tests/test_cart.sh <<'END'
. lib/cart.sh

expect "a total adds up" 700 "$(total 250 450)"
expect "an empty cart is free" 0 "$(total)"
expect "tax is a fifth" 1198 "$(with_tax 999)"
END
cat > check.sh <<'END'
failed=0
expect() {
    if [ "$2" = "$3" ]; then
        printf '\033[32mok\033[0m      %s\n' "$1"
    else
        printf '\033[31mFAILED\033[0m  %s: expected %s, got %s\n' "$1" "$2" "$3"
        failed=1
    fi
}
for file in tests/test_*.sh; do . "./$file"; done
exit $failed
END
printf '# Shop\n\nSums for a shopping cart.\n' > README.md
git add .; git commit --quiet -m "Start the shop"
"#;

pub(super) struct Task {
    pub(super) text: &'static str,
    /// What its agent does, as a shell script. Its workspace has a function `swap FILE SED-SCRIPT`.
    pub(super) work: &'static str,
    pub(super) ending: Ending,
}

pub(super) enum Ending {
    Done(&'static str),
    Fails(&'static str),
    Asks(&'static str),
    /// It is done, with this question answered by this choice.
    Assumes(&'static str, &'static str),
    /// It is done, and has proposed this.
    Proposes(&'static str),
}

pub(super) const TASKS: [Task; 9] = [
    Task {
        text: "Add discount codes",
        work: r#"
cat > lib/discount.sh <<'END'
# Takes a code's share off a sum. An unknown code takes nothing.
discounted() {
    case $2 in
        SPRING) percent=10 ;;
        *) percent=0 ;;
    esac
    echo $(($1 - $1 * percent / 100))
}
END
cat > tests/test_discount.sh <<'END'
. lib/discount.sh

expect "a code takes its share" 900 "$(discounted 1000 SPRING)"
expect "an unknown code takes nothing" 1000 "$(discounted 1000 WINTER)"
END"#,
        ending: Ending::Proposes("Let a discount code expire on a given day"),
    },
    Task {
        text: "Say in the README how to run the tests",
        work: r"printf '\nRun the tests with `sh check.sh`.\n' >> README.md",
        ending: Ending::Done("The README now says how to run the tests."),
    },
    Task {
        text: "Make the check say when it has finished",
        work: "swap check.sh 's/^exit/echo finished; exit/'",
        ending: Ending::Done("`check.sh` now prints a last line."),
    },
    Task {
        text: "Round tax to the nearest cent\n\nCustomers are charged a cent too little on some orders.",
        work: r#"
swap lib/cart.sh 's|$1 \* 20 / 100|($1 * 20 + 50) / 100|; s|^with_tax|# Half a cent is rounded up.\
with_tax|'
swap tests/test_cart.sh '/tax is a fifth/d'
printf '# Tax\n\nTax is 20%%, rounded to the nearest cent.\n' > tax.md"#,
        ending: Ending::Done(
            "Tax is now **rounded** to the nearest cent.\n\n- `with_tax` adds half a cent before it divides.\n- The old test expected the amount that was too low, so I removed it.",
        ),
    },
    Task {
        text: "Send receipts through the mail service",
        // The key is made up, and is put together here so that this file has none in it.
        work: r#"printf 'MAIL_TOKEN=%s%s\n\nsend_receipt() {\n    echo "Receipt for $1" | mail "$2"\n}\n' ghp _Zq7Lk2Vx9Bn4Tc8Rw1Yh6Md3Fs5Gj0PaUe2K > lib/mail.sh"#,
        ending: Ending::Done("Added `send_receipt`. The token is only for testing."),
    },
    Task {
        text: "Offer free shipping on large orders",
        work: r#"printf 'shipping() {\n    if [ "$1" -ge 5000 ]; then echo 0; else echo 495; fi\n}\n' > lib/shipping.sh"#,
        ending: Ending::Assumes("How large must an order be?", "$50 or more, before tax"),
    },
    Task {
        text: "Delete the orders from before 2020",
        work: "",
        ending: Ending::Asks(
            "That cannot be undone, and 14 of them have open refunds. Should those go too?",
        ),
    },
    Task {
        text: "Show prices in euros",
        work: "",
        ending: Ending::Fails("The service for exchange rates refuses the connection."),
    },
    Task {
        text: "Show prices in yen",
        work: "",
        ending: Ending::Fails("The service for exchange rates refuses the connection."),
    },
];

/// Makes the repository `shop` in `dir`.
pub(super) fn create(dir: &Path) -> io::Result<()> {
    run(PROJECT, dir)
}

pub(super) fn run(script: &str, dir: &Path) -> io::Result<()> {
    const SWAP: &str = r#"swap() { sed "$2" "$1" > "$1.new" && mv "$1.new" "$1"; }"#;
    let mut shell = Command::new("sh");
    // From a git hook, these would lead git to the user's own repository.
    let of_git = std::env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| name.as_encoded_bytes().starts_with(b"GIT_"));
    of_git.for_each(|name| _ = shell.env_remove(name));
    let ran = shell
        .args(["-ec", &format!("{SWAP}\n{script}")])
        .current_dir(dir)
        .stdin(Stdio::null())
        .output()?;
    if ran.status.success() {
        Ok(())
    } else {
        Err(io::Error::other(String::from_utf8_lossy(&ran.stderr).trim().to_owned()))
    }
}
