//! Whole commands, with known forms of secrets and the home folder masked.
//!
//! Unlike the rest of the allow-list this can miss, so it is used only on request.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::Shared;
use crate::util::sentence::excerpt;

/// In characters. With this, the longest report stays under GitHub's limit.
const LONGEST: usize = 1000;
/// A secret is masked before the cut, so that no cut can hide its form. Beyond this, nothing is shown anyway.
const SEARCHED: usize = 16 << 10;

/// Parts of the names of flags and variables whose values are secrets.
const SENSITIVE: &str = "pass|pwd|secret|token|key|auth|cred|cookie|session|signature";
const VALUE: &str = r#"(?:"[^"]*"?|'[^']*'?|[^\s"';&|]+)+"#;

static MASKS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let masks = [
        (
            r"(?s)-----BEGIN [A-Z ]*KEY.*?(?:-----END [A-Z ]*-----|$)".to_owned(),
            "***",
        ),
        (
            r#"(?i)(\b(?:authorization|cookie|x-[\w-]*(?:key|token)[\w-]*)\s*:\s*)[^"'\n]+"#
                .to_owned(),
            "$1***",
        ),
        (
            r"(?i)(\b(?:bearer|basic)\s+)[\w.~+/=-]{6,}".to_owned(),
            "$1***",
        ),
        (r"(://)(?:[^\s/]+|[^\s/:]+:[^\s@]+)@".to_owned(), "$1***@"),
        (
            format!(r#"(?i)((?:{SENSITIVE})[\w-]*\\?["']?\s*[=:]\s*){VALUE}"#),
            "$1***",
        ),
        (
            format!(r"(?i)(\s--?[\w-]*(?:{SENSITIVE})[\w-]*\s+){VALUE}"),
            "$1***",
        ),
        (
            format!(r"(?i)(\bsetx?\s+\S*(?:{SENSITIVE})\S*\s+){VALUE}"),
            "$1***",
        ),
        (
            format!(r"(\b(?:mysql\w*|mariadb|sshpass|login|7z)\b[^\n|;&]*?\s-p\s?){VALUE}"),
            "$1***",
        ),
        (format!(r"(\bredis-cli\b[^\n|;&]*?\s-a\s*){VALUE}"), "$1***"),
        (
            format!(r#"(\s(?:-u|--user)[\s=]*["']?[^\s:]+:){VALUE}"#),
            "$1***",
        ),
        (
            r"\b(?:sk|pk|rk|xox[a-z]|glpat|gh[pousr]|github_pat|npm|hf|pypi)[-_][\w-]{12,}"
                .to_owned(),
            "***",
        ),
        (r"\b(?:AKIA|ASIA|AIza|eyJ)[\w.-]{12,}".to_owned(), "***"),
        (r"(hooks\.slack\.com/|/webhooks/)\S+".to_owned(), "$1***"),
        (r"[A-Za-z0-9+]{32,}=*".to_owned(), "***"),
    ];
    masks
        .into_iter()
        .map(|(pattern, mask)| (Regex::new(&pattern).expect("the patterns are valid"), mask))
        .collect()
});

/// The session may be from another machine, so a home folder is known by its form.
static HOME: LazyLock<Regex> = LazyLock::new(|| {
    // A Windows user's name may hold spaces, but then no flag and no other command.
    let windows = r#"[a-z]:[\\/]+users[\\/]+[^\\/\s"';|&]+(?: [^-\\/\s"';|&]+[\\/]+)?"#;
    let unix = r#"(?:/mnt/[a-z]|/[a-z])?/(?:home|users)/[^/\s"';|&:]+|/root\b"#;
    Regex::new(&format!(r"(?i)(^|[^\w.]|\s-\w)(?:{windows}|{unix})")).expect("the pattern is valid")
});

pub(super) fn secrets(text: &str) -> String {
    // No form of secret is this short and this plain, which spares compiling the patterns.
    if text.len() < 16 && !text.contains([' ', ':', '=']) {
        return text.to_owned();
    }
    MASKS.iter().fold(text.to_owned(), |text, (pattern, mask)| {
        pattern.replace_all(&text, *mask).into_owned()
    })
}

pub fn whole_command(command: &str) -> Shared {
    let mut masked = secrets(&command[..command.floor_char_boundary(SEARCHED)]);
    if let Some(home) = std::env::home_dir()
        .and_then(|home| home.into_os_string().into_string().ok())
        .filter(|home| home.len() > 5)
    {
        masked = masked.replace(&home, "~");
    }
    let masked = HOME.replace_all(&masked, "$1~");
    Shared(excerpt(&crate::util::inert::inert(&masked), LONGEST).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_forms_of_secrets_are_masked() {
        let commands = [
            "curl -H 'Authorization: Bearer hunter2hunter2' https://x.test",
            "git clone https://ann:hunter2@x.test/r.git",
            "API_KEY=hunter2 make; export DB_PASSWORD=\"hunter2 x\"",
            "mysql -u root -phunter2; tool --token hunter2; curl -u ann:hunter2 x",
            r#"curl -d '{"password": "hunter2"}'; echo ghp_hunter2hunter2hunter2"#,
            "aws configure set aws_secret_access_key hunter2; psql postgres://a:p/hunter2@h/db",
            r"cat /home/hunter2/.netrc /Users/hunter2 'C:\Users\Ann hunter2\x'",
        ];
        for command in commands {
            assert!(
                !whole_command(command).as_str().contains("hunter2"),
                "{}",
                whole_command(command)
            );
        }
        assert_eq!(
            whole_command(r"ls src/users/a.py C:\Users\ann -a; dir x\y").as_str(),
            r"ls src/users/a.py ~ -a; dir x\y"
        );
        assert_eq!(
            whole_command("pytest -q /home/ann/app/tests -k slow").as_str(),
            "pytest -q ~/app/tests -k slow"
        );
    }
}
