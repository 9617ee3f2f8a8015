//! The settings in force for a turn.

/// The folder, the model and the policies of a turn. Each is unknown where the log does not say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub cwd: Option<String>,
    pub model: Option<String>,
    /// How hard the model is told to think.
    pub effort: Option<String>,
    pub sandbox: Option<Named<Sandbox>>,
    /// Whether the sandbox forbids more than its name says, such as reading some files.
    pub has_own_limits: bool,
    /// Whether the sandbox lets commands write in some places, but not in the session's own folder.
    pub spares_its_folder: bool,
    /// What else a sandbox allows in which the folder may be written.
    pub bounds: Option<Bounds>,
    pub approval_policy: Option<Named<ApprovalPolicy>>,
    pub approver: Approver,
}

/// What commands may reach besides the session's folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub has_network: bool,
    pub writes_temporary_folders: bool,
    pub more_folders: Vec<String>,
}

/// A policy, with the agent's own name for it. The name is only ever shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named<T> {
    pub meaning: T,
    pub name: String,
}

/// What an agent's commands may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    ReadOnly,
    WorkspaceWrite,
    FullAccess,
    /// One that something else enforces, or that hangpoint does not know.
    Other,
}

/// When an agent asks for an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalPolicy {
    Never,
    /// For what goes beyond the sandbox.
    WhenNeeded,
    /// For everything but known readers.
    Always,
    /// For any change that no rule allows. Nothing in a call shows whether one does.
    ForChanges,
    /// The same, but never for an edit.
    ForCommands,
}

/// Who decides on an approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Approver {
    #[default]
    Person,
    Model,
}

impl Settings {
    pub fn sandbox(&self) -> Option<Sandbox> {
        self.sandbox.as_ref().map(|named| named.meaning)
    }

    pub fn approval_policy(&self) -> Option<ApprovalPolicy> {
        self.approval_policy.as_ref().map(|named| named.meaning)
    }

    /// Whether the agent may ask for approvals. An unknown policy counts as yes.
    pub fn may_ask(&self) -> bool {
        self.approval_policy() != Some(ApprovalPolicy::Never)
    }

    /// Whether any call may have waited for an approval without the log showing it.
    pub fn asks_unannounced(&self) -> bool {
        matches!(
            self.approval_policy(),
            Some(ApprovalPolicy::ForChanges | ApprovalPolicy::ForCommands)
        )
    }

    /// Whether commands run in the agent's own sandbox.
    pub fn is_confined(&self) -> bool {
        matches!(
            self.sandbox(),
            Some(Sandbox::ReadOnly | Sandbox::WorkspaceWrite)
        )
    }
}
