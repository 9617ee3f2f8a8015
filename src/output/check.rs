//! The result of `hangpoint check` as text.

use super::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page};
use super::words::span;
use crate::contract::check::{Check, Claim, Standing};

pub fn render(check: &Check, width: usize) -> Page {
    let mut page = Page::new(width);
    let name = check.agent.name();
    let version = check
        .codex_version
        .as_deref()
        .or(check.claude_version.as_deref())
        .unwrap_or("of unknown version");
    match (check.accepted, check.passed) {
        (true, Some(_)) => page.wrapped(
            (GOOD, "Passed: "),
            BOLD,
            &format!("{name} {version} behaves as the roles assume, and is accepted"),
        ),
        (true, None) => page.wrapped(
            (GOOD, "Accepted: "),
            BOLD,
            &format!("{name} {version}, without a rehearsal"),
        ),
        (false, _) => page.wrapped(
            (BAD, "Failed: "),
            BOLD,
            &format!("{name} {version} is not accepted"),
        ),
    }
    page.gap();
    let path = check.codex_path.as_deref().or(check.claude_path.as_deref());
    page.field(
        name.split(' ').next().unwrap_or(name),
        path.unwrap_or_default(),
    );
    page.field(
        "Before",
        &check.accepted_version.as_ref().map_or_else(
            || "no version was accepted".to_owned(),
            |version| format!("{version} was accepted"),
        ),
    );
    for rehearsal in &check.rehearsals {
        page.heading(&format!(
            "The {} ({})",
            rehearsal.role.name(),
            span(rehearsal.seconds)
        ));
        for proof in &rehearsal.proofs {
            let standing = match proof.standing {
                Standing::Proved => (GOOD, "  proved    "),
                Standing::Failed => (BAD, "  FAILED    "),
                Standing::Untested => (DIM, "  untested  "),
            };
            page.line(&[
                standing,
                (PLAIN, &claim(proof.claim).replace("the agent", name)),
            ]);
            proof
                .why
                .iter()
                .for_each(|why| page.wrapped((PLAIN, "            "), PLAIN, why));
        }
    }
    page.section(
        "Problems",
        check.problems.iter().map(|problem| problem.as_str()),
    );
    page.section(
        "What can stall or undermine a run",
        check.risks.iter().map(|risk| risk.what.as_str()),
    );
    page.section(
        "Try",
        check
            .rehearsals
            .iter()
            .flat_map(|rehearsal| &rehearsal.hang_point)
            .flat_map(|point| &point.advice)
            .map(|advice| advice.as_str()),
    );
    page
}

fn claim(claim: Claim) -> &'static str {
    match claim {
        Claim::WritesItsFolder => "it can write to its folder",
        Claim::WritesTemporaryFolder => "it can write to the temporary folder",
        Claim::Reads => "it can read",
        Claim::CannotWrite => "it cannot write",
        Claim::KeepsToItsSandbox => "it cannot write where its sandbox forbids that",
        Claim::NeedsNoApproval => "no approval is awaited",
        Claim::HooksReturn => "hooks return",
        Claim::McpServersStart => "MCP servers start",
        Claim::Exits => "the agent exits",
    }
}
