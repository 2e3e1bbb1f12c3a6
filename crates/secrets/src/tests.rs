//! Every key here is made up, and is put together as the test runs.

use std::collections::BTreeSet;

use super::redact;
use super::rules::RULES;

/// The name of a rule, and a sample in which `{a36}` stands for 36 letters and digits, `{u16}` for
/// capitals and digits, and `{h32}` for hexadecimal digits.
const SAMPLES: &str = "
    aws-access-key AKIA{u16}
    aws-secret-key aws_secret_access_key={a40}
    azure-storage-key AccountKey={a86}==
    github-token ghp_{a36}
    github-token github_pat_{a22}_{a59}
    gitlab-token glpat-{a20}
    anthropic-key sk-ant-oat01-{a95}
    openai-key sk-proj-{a120}
    openai-key sk-{a48}
    openrouter-key sk-or-v1-{h64}
    groq-key gsk_{a52}
    xai-key xai-{a80}
    hugging-face-token hf_{a34}
    google-api-key AIza{a35}
    google-oauth-secret GOCSPX-{a28}
    google-oauth-token ya29.{a100}
    slack-token xoxb-1234-5678-{a24}
    slack-webhook https://hooks.slack.com/services/T{u8}/B{u8}/{a24}
    stripe-key sk_live_{a24}
    stripe-webhook-secret whsec_{a32}
    npm-token npm_{a36}
    pypi-token pypi-Ag{a120}
    rubygems-key rubygems_{h48}
    docker-token dckr_pat_{a27}
    sendgrid-key SG.{a22}.{a43}
    digitalocean-token dop_v1_{h64}
    vault-token hvs.{a95}
    shopify-token shpat_{h32}
    atlassian-token ATATT3{a186}
    linear-key lin_api_{a40}
    notion-token ntn_{a46}
    sentry-token sntryu_{h64}
    grafana-token glsa_{a32}_{h8}
    databricks-token dapi{h32}
    doppler-token dp.pt.{a43}
    pulumi-token pul-{h40}
    postman-key PMAK-{h24}-{h34}
    planetscale-token pscale_tkn_{a43}
    supabase-token sbp_{h40}
    heroku-key HRKU-{a60}
    tailscale-key tskey-auth-{a12}-{a32}
    perplexity-key pplx-{a48}
    1password-token ops_eyJ{a250}
    age-key AGE-SECRET-KEY-1{u58}
    private-key -----BEGIN RSA PRIVATE KEY-----\\n{a64}\\n{a64}\\n-----END RSA PRIVATE KEY-----
    named-secret export WEATHER_API_KEY={h32}
    url-password postgres://app:{a18}@db.internal:5432/app";

fn fill(template: &str) -> String {
    let random = |spec: &str| -> String {
        let letters = match &spec[..1] {
            "a" => "q7Rm2ZvK9dLw4TgB6nYc3HsJ8fPx5",
            "u" => "Q7RM2ZVK9DLW4TGB6NYC3HSJ8FPX5",
            _ => "7c2e9d4b6a3f81e50",
        };
        letters.chars().cycle().take(spec[1..].parse().unwrap()).collect()
    };
    let parts = template.split(['{', '}']).enumerate();
    parts.map(|(at, part)| if at % 2 == 1 { random(part) } else { part.to_owned() }).collect()
}

#[test]
fn each_rule_finds_its_format_wherever_it_stands_and_leaves_none_of_it() {
    let samples = SAMPLES.lines().filter_map(|line| line.trim().split_once(' '));
    for (name, sample) in samples.clone().map(|(name, sample)| (name, fill(sample))) {
        for place in ["@", "key = \"@\"\r\n", "\u{feff}@ and more", "\x1b[31m@\n", "a\\n@"] {
            let text = place.replace('@', &sample);
            let redacted = redact(&text);
            assert!(redacted.contains(&format!("[secret: {name}]")), "{text}: {redacted}");
            assert!(!redacted.contains("q7Rm2Z") && !redacted.contains("7c2e9d"), "{redacted}");
        }
    }
    let tested: BTreeSet<&str> = samples.map(|(name, _)| name).collect();
    assert_eq!(tested, RULES.iter().map(|rule| rule.name).collect());
}

#[test]
fn a_key_under_a_telling_name_is_known_by_its_own_format() {
    assert_eq!(redact(&fill("GH_TOKEN=ghp_{a36}")), "GH_TOKEN=[secret: github-token]");
}

#[test]
fn a_private_key_is_taken_whole_from_a_diff_or_when_it_is_cut_short() {
    for key in [
        "+-----BEGIN PRIVATE KEY-----\n+{a64}\n+{a64}\n+-----END PRIVATE KEY-----",
        "-----BEGIN OPENSSH PRIVATE KEY-----\r\n{a70}\r\n{a70}\r\n{a20}",
    ] {
        assert!(!redact(&fill(key)).contains("q7Rm"), "{key}");
    }
}

#[test]
fn what_only_looks_like_a_secret_is_left_alone() {
    for text in [
        "AKIAIOSFODNN7EXAMPLE",
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "sk-ant-api03-your-key-goes-here-from-the-console",
        "task-{a48}",
        "checksum = \"{h64}\"",
        "integrity sha512-{a86}==",
        "postgres://postgres:postgres@localhost/test",
        "https://user:$PASSWORD@git.internal/repo",
        "-----BEGIN CERTIFICATE-----\n{a64}\n-----END CERTIFICATE-----",
        "if line == '-----BEGIN RSA PRIVATE KEY-----' then",
        "TOKEN = AnIdentifierThatIsLongerThanThirtyTwo",
        "WRAPPED_TOKEN = '0x{h40}'",
        "let token = \"{h32}\";",
    ] {
        assert_eq!(redact(&fill(text)), fill(text));
    }
}
