//! The version guard: an upgrade is never silent.

use std::ffi::OsStr;

use semver::{Op, Version, VersionReq};

use super::plan::Request;
use crate::say;
use crate::state::State;
use crate::util::sentence::{Private, Sentence};

/// A refusal, or else perhaps a warning.
pub type Ruling = Result<Option<Sentence>, Sentence>;

/// On the version that the Codex of this name has told. The first one that is seen is accepted.
pub fn on_told(request: &Request, name: &OsStr, told: Option<&Version>) -> Ruling {
    let state = State::of_user();
    match (told, &request.expected_version, state.accepted(name)) {
        (None, Some(_), _) => Err(say!("Codex did not tell its version, so --expect-version cannot be met")),
        (None, None, _) => Ok(Some(say!("Codex did not tell its version, so an upgrade would go unnoticed."))),
        (Some(told), Some(expected), _) => meets(told, expected).map(|()| None),
        (Some(told), None, Some(accepted)) => Ok((accepted != *told).then(|| {
            say!("Codex is {} and the accepted version is {}. `hangpoint check` tests and accepts it.", *told, accepted)
        })),
        (Some(_), None, None) if request.is_dry_run => Ok(None),
        (Some(told), None, None) => {
            let failure = state.accept(name, told).err();
            Ok(failure.map(|error| say!("An upgrade of Codex would go unnoticed: {}.", Private(format!("{error:#}")))))
        }
    }
}

/// On the version in a new rollout. A launcher may answer for one version and start another.
pub fn on_logged(request: &Request, told: &Version, logged: &Version) -> Ruling {
    request
        .expected_version
        .iter()
        .try_for_each(|expected| meets(logged, expected))?;
    Ok((told != logged).then(|| {
        say!(
            "Codex said that it is {}, but its rollout says {}.",
            *told,
            *logged
        )
    }))
}

fn meets(version: &Version, expected: &VersionReq) -> Result<(), Sentence> {
    // semver lets no requirement match a pre-release unless it names one.
    let release = Version::new(version.major, version.minor, version.patch);
    let is_range = expected
        .comparators
        .iter()
        .all(|comparator| comparator.op != Op::Exact);
    let is_met = expected.matches(version) || is_range && expected.matches(&release);
    is_met.then_some(()).ok_or_else(|| {
        say!(
            "Codex is {}, and --expect-version asks for {}",
            *version,
            Private(expected)
        )
    })
}
