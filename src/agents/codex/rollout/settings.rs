//! Reading a `session_meta` and a `turn_context`.

use super::envelope::{type_of, variant};
use crate::model::{
    ApprovalPolicy, Approver, Bounds, Client, Header, Named, Sandbox, Settings, Source,
};
use crate::util::json::Json;
use crate::util::time::Time;

/// The last version that writes a call only together with its output.
const LAST_WITH_LATE_CALLS: (u64, u64) = (0, 65);

pub fn header(payload: Json<'_>, written_at: Option<Time>) -> Header {
    let [
        id,
        time,
        cwd,
        originator,
        version,
        provider,
        source,
        parent,
        forked_from,
        own_from,
        skeleton,
    ] = payload.pick([
        "id",
        "timestamp",
        "cwd",
        "originator",
        "cli_version",
        "model_provider",
        "source",
        "parent_thread_id",
        "forked_from_id",
        "subagent_history_start_ordinal",
        "skeleton",
    ]);
    let spawner = source
        .get("subagent")
        .get("thread_spawn")
        .get("parent_thread_id");
    let version = version.string();
    let parsed_version = version
        .as_deref()
        .and_then(|version| semver::Version::parse(version).ok());
    Header {
        id: id.string(),
        started_at: time.escaped().and_then(Time::parse).or(written_at),
        cwd: cwd.string(),
        originator: originator.string(),
        client: client(source, originator),
        version,
        provider: provider.string(),
        source: source_of(source),
        parent: [spawner, parent, forked_from]
            .into_iter()
            .find_map(Json::string),
        own_history_from: own_from.number(),
        writes_calls_late: parsed_version
            .is_some_and(|version| (version.major, version.minor) <= LAST_WITH_LATE_CALLS),
        is_partial: false,
        is_skeleton: skeleton.is_true(),
    }
}

fn client(source: Json<'_>, originator: Json<'_>) -> Client {
    match (source.escaped(), originator.escaped()) {
        (Some(b"exec"), _) | (_, Some(b"codex_exec")) => Client::Headless,
        // The oldest rollouts name neither, and come from a terminal.
        (Some(b"cli"), _) | (_, Some(b"codex-tui" | b"codex_cli_rs") | None) => Client::Terminal,
        _ => Client::Application,
    }
}

fn source_of(source: Json<'_>) -> Source {
    let [subagent, internal] = source.pick(["subagent", "internal"]);
    let is_guardian = [subagent.get("other"), subagent, internal]
        .iter()
        .any(|name| name.escaped() == Some(b"guardian"));
    match variant(subagent).as_deref() {
        _ if is_guardian => Source::ApprovalReview,
        Some("thread_spawn") => Source::Spawned,
        Some("review") => Source::Review,
        None if internal.is_null() => Source::User,
        _ => Source::Internal,
    }
}

pub fn of_turn(payload: Json<'_>) -> Settings {
    let [cwd, model, effort, approval, reviewer, policy, profile] = payload.pick([
        "cwd",
        "model",
        "effort",
        "approval_policy",
        "approvals_reviewer",
        "sandbox_policy",
        "permission_profile",
    ]);
    let [kind, mode] = policy.pick(["type", "mode"]);
    let stated = [kind, mode, policy].into_iter().find_map(Json::text);
    let is_the_folder = |entry: &Json<'_>| {
        let [path, special] = entry.get("path").pick(["path", "value"]);
        path.raw() == cwd.raw() || special.get("kind").escaped() == Some(b"project_roots")
    };
    let sandbox = stated
        .as_deref()
        .or_else(|| sandbox_of_profile(profile))
        .map(sandbox_named);
    let writes_its_folder = sandbox
        .as_ref()
        .is_some_and(|named| named.meaning == Sandbox::WorkspaceWrite);
    Settings {
        bounds: writes_its_folder.then(|| bounds(policy, profile, cwd)),
        spares_its_folder: stated.is_none()
            && writable(profile).next().is_some()
            && !writable(profile).any(|entry| is_the_folder(&entry)),
        cwd: cwd.string(),
        model: model.string(),
        effort: effort.string(),
        has_own_limits: has_own_limits(profile),
        sandbox,
        approval_policy: variant(approval).as_deref().map(approval_policy_named),
        approver: match reviewer.escaped() {
            None | Some(b"user") => Approver::Person,
            Some(_) => Approver::Model,
        },
    }
}

/// What a sandbox allows besides its folder: as its policy says, or else as its profile does.
fn bounds(policy: Json<'_>, profile: Json<'_>, cwd: Json<'_>) -> Bounds {
    if !policy.is_null() {
        let [network, roots, spares_tmpdir, spares_tmp] = policy.pick([
            "network_access",
            "writable_roots",
            "exclude_tmpdir_env_var",
            "exclude_slash_tmp",
        ]);
        return Bounds {
            has_network: network.is_true(),
            writes_temporary_folders: !spares_tmpdir.is_true() && !spares_tmp.is_true(),
            more_folders: roots.items().filter_map(Json::string).collect(),
        };
    }
    let places = || writable(profile).map(|entry| entry.get("path"));
    let paths = places().map(|place| place.get("path"));
    Bounds {
        has_network: profile.get("network").escaped() == Some(b"enabled"),
        writes_temporary_folders: places()
            .any(|place| place.get("value").get("kind").escaped() == Some(b"tmpdir")),
        more_folders: paths
            .filter(|path| path.raw() != cwd.raw())
            .filter_map(Json::string)
            .collect(),
    }
}

/// Whether a profile hides a place, or spares one that Codex does not spare by itself as it does `.git`.
fn has_own_limits(profile: Json<'_>) -> bool {
    let mut reads_everything = false;
    let mut has_entries = false;
    for entry in profile.get("file_system").get("entries").items() {
        let [place, access] = entry.pick(["path", "access"]);
        let [path, special] = place.pick(["path", "value"]);
        let is_usual = |path: String| path.contains("/.") || path.contains(r"\.");
        match access.escaped() {
            Some(b"write") => {}
            Some(b"read") if path.string().is_none_or(is_usual) => {}
            _ => return true,
        }
        has_entries = true;
        reads_everything |= special.get("kind").escaped() == Some(b"root");
    }
    has_entries && !reads_everything
}

/// The entries of a permission profile that allow writing.
fn writable(profile: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let entries = profile.get("file_system").get("entries").items();
    entries.filter(|entry| entry.get("access").escaped() == Some(b"write"))
}

/// The name of a sandbox, derived from what may be written. The newest schema states none.
fn sandbox_of_profile(profile: Json<'_>) -> Option<&'static str> {
    let files = profile.get("file_system");
    Some(sandbox_name(match (type_of(profile), type_of(files)) {
        (b"disabled", _) | (b"managed", b"unrestricted") => Sandbox::FullAccess,
        (b"external", _) => Sandbox::Other,
        (b"managed", b"restricted") if writable(profile).next().is_some() => {
            Sandbox::WorkspaceWrite
        }
        (b"managed", b"restricted") => Sandbox::ReadOnly,
        _ => return None,
    }))
}

/// Codex's name for a sandbox.
pub fn sandbox_name(sandbox: Sandbox) -> &'static str {
    match sandbox {
        Sandbox::ReadOnly => "read-only",
        Sandbox::WorkspaceWrite => "workspace-write",
        Sandbox::FullAccess => "danger-full-access",
        Sandbox::Other => "external-sandbox",
    }
}

pub fn sandbox_named(name: &str) -> Named<Sandbox> {
    let known = [
        Sandbox::ReadOnly,
        Sandbox::WorkspaceWrite,
        Sandbox::FullAccess,
    ];
    let meaning = known
        .into_iter()
        .find(|sandbox| sandbox_name(*sandbox) == name);
    Named {
        meaning: meaning.unwrap_or(Sandbox::Other),
        name: name.to_owned(),
    }
}

pub fn approval_policy_named(name: &str) -> Named<ApprovalPolicy> {
    let meaning = match name {
        "never" => ApprovalPolicy::Never,
        "untrusted" => ApprovalPolicy::Always,
        _ => ApprovalPolicy::WhenNeeded,
    };
    Named {
        meaning,
        name: name.to_owned(),
    }
}
