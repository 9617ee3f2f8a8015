//! The version guard: an upgrade is never silent.

use std::ffi::OsStr;

use semver::{Op, Version, VersionReq};

use super::Request;
use crate::say;
use crate::state::State;
use crate::util::sentence::{Private, Sentence};

/// A refusal, or else perhaps a warning.
pub type Ruling = Result<Option<Sentence>, Sentence>;

/// The ruling on the version that the program of this name has told. The first one that is seen is accepted.
pub fn on_told(request: &Request, program: &OsStr, told: Option<&Version>) -> Ruling {
    let name = request.agent.name();
    let Some(told) = told else {
        if request.expected_version.is_some() {
            return Err(say!(
                "{} did not tell its version, so --expect-version cannot be met",
                name
            ));
        }
        return Ok(Some(say!(
            "{} did not tell its version, so an upgrade would go unnoticed.",
            name
        )));
    };
    if request.expected_version.is_some() {
        return require_expected(request, told).map(|()| None);
    }
    let state = State::of_user();
    Ok(match state.accepted(program) {
        Some(accepted) if accepted != *told => Some(say!(
            "{} is {} and the accepted version is {}. `hangpoint check` tests and accepts it.",
            name,
            *told,
            accepted
        )),
        Some(_) => None,
        None if request.is_dry_run => None,
        None => state.accept(program, told).err().map(|error| {
            say!(
                "An upgrade of {} would go unnoticed: {}.",
                name,
                Private(format!("{error:#}"))
            )
        }),
    })
}

/// The ruling on the version in a new log. A launcher may answer for one version and start another.
pub fn on_logged(request: &Request, told: &Version, logged: &Version) -> Ruling {
    require_expected(request, logged)?;
    let agent = request.agent;
    Ok((told != logged).then(|| {
        say!(
            "{} said that it is {}, but its {} says {}.",
            agent.name(),
            *told,
            agent.log_name().noun,
            *logged
        )
    }))
}

fn require_expected(request: &Request, version: &Version) -> Result<(), Sentence> {
    match &request.expected_version {
        Some(expected) if !meets(version, expected) => Err(say!(
            "{} is {}, and --expect-version asks for {}",
            request.agent.name(),
            *version,
            Private(expected)
        )),
        _ => Ok(()),
    }
}

/// semver lets no requirement match a pre-release unless it names one. Here a range does.
fn meets(version: &Version, expected: &VersionReq) -> bool {
    let release = Version::new(version.major, version.minor, version.patch);
    let is_a_range = expected
        .comparators
        .iter()
        .all(|comparator| comparator.op != Op::Exact);
    expected.matches(version) || (is_a_range && expected.matches(&release))
}
