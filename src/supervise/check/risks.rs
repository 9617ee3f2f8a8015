//! What in a configuration can stall or undermine a headless run.

use std::path::Path;
use std::time::Duration;

use crate::agents::Agent;
use crate::agents::launch::Order;
use crate::contract::check::{Risk, RiskKind};
use crate::model::{Hook, Trust};
use crate::say;
use crate::util::sentence::{Private, Sentence};
use crate::util::shell::program_name;

/// A hook that may take longer than this holds up every run that it fails in.
const LONG_TIMEOUT: Duration = Duration::from_secs(60);

pub fn of(agent: &dyn Agent, order: &Order, folder: &Path) -> Vec<Risk> {
    let config = agent.config(&order.home, Some(folder), &[]);
    let mut risks = Vec::new();
    let mut add = |kind, what| risks.push(Risk { kind, what });
    for what in config.hooks.iter().filter_map(|hook| of_hook(agent, hook)) {
        add(RiskKind::Hook, what);
    }
    if let Some(notifier) = &config.notifier {
        add(
            RiskKind::Hook,
            say!(
                "{} runs after each turn, outside any sandbox.",
                Private(program_name(notifier))
            ),
        );
    }
    for server in config.servers.iter().filter(|server| server.is_required) {
        add(
            RiskKind::RequiredMcpServer,
            say!(
                "The MCP server {} is required: no run begins until it has started.",
                Private(&server.name)
            ),
        );
    }
    for problem in config.problems {
        add(RiskKind::UnreadableFile, problem);
    }
    risks.extend(agent.risks(order, folder));
    risks
}

fn of_hook(agent: &dyn Agent, hook: &Hook) -> Option<Sentence> {
    let name = agent.name();
    let wait = match hook.timeout() {
        _ if hook.command.is_none() => {
            return Some(say!("A plugin has {}, whose timeout is unknown.", *hook));
        }
        None => say!(
            "{} waits up to {} for {}, which sets no timeout.",
            name,
            Hook::USUAL_TIMEOUT,
            *hook
        ),
        Some(timeout) if timeout > LONG_TIMEOUT => {
            say!("{} waits up to {} for {}.", name, timeout, *hook)
        }
        Some(_) => return None,
    };
    Some(match hook.trust {
        Trust::Given => wait,
        Trust::Lost | Trust::NeverGiven => say!("{} It will run once it is trusted.", wait),
    })
}
