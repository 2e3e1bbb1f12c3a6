//! The formats of keys and tokens, as their issuers make them.
//!
//! Only a format with a prefix of its own is here. A rule for any long random string would hold
//! honest work for every hash in it. `docs/concerns.md` says why these are not a crate's.

pub(crate) struct Rule {
    pub(crate) name: &'static str,
    /// What a match begins with, in either case. A pattern is compiled once one of these is seen.
    pub(crate) prefixes: &'static [&'static str],
    /// Matched from the prefix on. If it has a group, only that is the secret.
    pub(crate) pattern: &'static str,
    pub(crate) form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Token,
    /// Lines of base64 under a header.
    KeyBlock,
    /// The password in a URL.
    Password,
    /// A value of no known format, under a name that says what it is.
    Setting,
}

const fn token(
    name: &'static str,
    prefixes: &'static [&'static str],
    pattern: &'static str,
) -> Rule {
    Rule { name, prefixes, pattern, form: Form::Token }
}

#[rustfmt::skip]
pub(crate) static RULES: [Rule; 47] = [
    token("aws-access-key", &["AKIA", "ASIA"], r"A[KS]IA[A-Z0-9]{16}\b"),
    token(
        "aws-secret-key",
        &["secret_access_key", "secretAccessKey", "aws_secret_key"],
        r#"\w+[\\"' \t]*[:=][\\"' \t]*([A-Za-z0-9/+]{40})(?:[^A-Za-z0-9/+]|$)"#,
    ),
    token("azure-storage-key", &["AccountKey="], r"\w+=([A-Za-z0-9/+]{86}==)"),
    token("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], r"gh._[A-Za-z0-9]{30,}"),
    token("github-token", &["github_pat_"], r"github_pat_\w{60,}"),
    token(
        "gitlab-token",
        &["glpat-", "gldt-", "glrt-", "glptt-", "gloas-", "glcbt-"],
        r"gl[a-z]+-[\w-]{20,}(?:\.[\w-]+)*",
    ),
    token("anthropic-key", &["sk-ant-"], r"sk-ant-[a-z]+\d\d-[\w-]{20,}"),
    token("openai-key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], r"sk-[a-z]+-[\w-]{32,}"),
    token("openai-key", &["sk-"], r"sk-[A-Za-z0-9]{32,}"),
    token("openrouter-key", &["sk-or-v1-"], r"sk-or-v1-[0-9a-f]{64}"),
    token("groq-key", &["gsk_"], r"gsk_[A-Za-z0-9]{48,}"),
    token("xai-key", &["xai-"], r"xai-[A-Za-z0-9]{70,}"),
    token("hugging-face-token", &["hf_"], r"hf_[A-Za-z0-9]{34,}"),
    token("google-api-key", &["AIza"], r"(AIza[\w-]{35})(?:[^\w+/-]|$)"),
    token("google-oauth-secret", &["GOCSPX-"], r"GOCSPX-[\w-]{28,}"),
    token("google-oauth-token", &["ya29."], r"ya29\.[\w.-]{50,}"),
    token(
        "slack-token",
        &["xoxb-", "xoxp-", "xoxa-", "xoxe-", "xoxr-", "xoxs-", "xapp-"],
        r"x[a-z]{3}-\d+-[A-Za-z0-9-]{20,}",
    ),
    token(
        "slack-webhook",
        &["hooks.slack.com/services/"],
        r"[a-z.]+/services/T\w+/B\w+/([A-Za-z0-9]{20,})",
    ),
    token("stripe-key", &["sk_live_", "rk_live_"], r"[sr]k_live_[A-Za-z0-9]{20,}"),
    token("stripe-webhook-secret", &["whsec_"], r"whsec_[A-Za-z0-9+/]{32,}"),
    token("npm-token", &["npm_"], r"npm_[A-Za-z0-9]{36,}"),
    token("pypi-token", &["pypi-Ag"], r"pypi-Ag[\w-]{50,}"),
    token("rubygems-key", &["rubygems_"], r"rubygems_[0-9a-f]{48}"),
    token("docker-token", &["dckr_pat_"], r"dckr_pat_[\w-]{27,}"),
    token("sendgrid-key", &["SG."], r"SG\.[\w-]{22}\.[\w-]{43}"),
    token("digitalocean-token", &["dop_v1_", "doo_v1_", "dor_v1_"], r"do._v1_[0-9a-f]{64}"),
    token("vault-token", &["hvs."], r"hvs\.[\w-]{90,}"),
    token("shopify-token", &["shpat_", "shpca_", "shppa_", "shpss_"], r"shp.._[0-9a-fA-F]{32}"),
    token("atlassian-token", &["ATATT3"], r"ATATT3[\w=-]{100,}"),
    token("linear-key", &["lin_api_"], r"lin_api_[A-Za-z0-9]{40}"),
    token("notion-token", &["ntn_"], r"ntn_[A-Za-z0-9]{46}"),
    token("sentry-token", &["sntrys_", "sntryu_"], r"sntry._[\w+/=]{64,}"),
    token("grafana-token", &["glsa_", "glc_"], r"gl(?:sa|c)_[\w+/=]{40,}"),
    token("databricks-token", &["dapi"], r"dapi[0-9a-f]{32}\b"),
    token("doppler-token", &["dp.pt.", "dp.st."], r"dp\..t\.[\w.]{40,}"),
    token("pulumi-token", &["pul-"], r"pul-[0-9a-f]{40}"),
    token("postman-key", &["PMAK-"], r"PMAK-[0-9a-f]{24}-[0-9a-f]{34}"),
    token("planetscale-token", &["pscale_"], r"pscale_[a-z]+_[\w=.-]{32,}"),
    token("supabase-token", &["sbp_", "sb_secret_"], r"sb(?:p|_secret)_[\w-]{30,}"),
    token("heroku-key", &["HRKU-"], r"HRKU-[\w-]{36,}"),
    token("tailscale-key", &["tskey-"], r"tskey-[a-z]+-\w+-\w{24,}"),
    token("perplexity-key", &["pplx-"], r"pplx-[A-Za-z0-9]{48}"),
    token("1password-token", &["ops_eyJ"], r"ops_eyJ[\w+/=-]{200,}"),
    token("age-key", &["AGE-SECRET-KEY-1"], r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
    Rule {
        name: "private-key",
        prefixes: &["-----BEGIN "],
        // The lines may be in a string, or have a diff's marks or a log's numbers in front of them.
        // A block that has been cut short ends with its last long run of base64.
        pattern: concat!(
            r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----",
            r"(?:[^A-Za-z]|\\[rn]|[A-Z][\w-]+: [^\n\\]*)*?[A-Za-z0-9+/]{40}",
            r"(?:[\s\S]*?-----END [A-Z0-9 ]+-----|(?:(?:[^A-Za-z]|\\[rn])*[A-Za-z0-9+/=]{16,})*)",
        ),
        form: Form::KeyBlock,
    },
    Rule {
        name: "named-secret",
        prefixes: &["API_KEY", "SECRET_KEY", "SECRET", "TOKEN"],
        // A value with a prefix of its own has a `_` or a `-` in it, and is left to its own rule.
        pattern: r#"[A-Z_]+["']?[ \t]*[:=][ \t]*["']?([A-Za-z0-9+/]{32,}=*)(?:["'\s;,]|$)"#,
        form: Form::Setting,
    },
    Rule {
        name: "url-password",
        prefixes: &["://"],
        pattern: r#"://[^\s:/?#@"'`\[]*:([^\s/?#"'`]+)@[\w.-]+"#,
        form: Form::Password,
    },
];
