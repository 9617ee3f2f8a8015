//! Telling which system a session ran on.

/// The system that a session ran on. A log does not name it, but the form of its folder tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Windows,
    MacOs,
    Linux,
    /// Linux or macOS.
    Unix,
}

impl Platform {
    pub fn of_folder(cwd: &str) -> Option<Self> {
        let is_under = |roots: &[&str]| roots.iter().any(|root| cwd.starts_with(root));
        Some(match cwd.as_bytes() {
            [b'\\', b'\\', ..] | [_, b':', ..] => Self::Windows,
            _ if is_under(&["/Users/", "/Volumes/", "/private/", "/var/folders/"]) => Self::MacOs,
            _ if is_under(&["/home/", "/root", "/mnt/"]) => Self::Linux,
            [b'/', ..] => Self::Unix,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Windows => "Windows",
            Self::MacOs => "macOS",
            Self::Linux => "Linux",
            Self::Unix => "Linux or macOS",
        }
    }

    /// A folder that shows this platform and nothing else.
    pub fn any_folder(self) -> &'static str {
        match self {
            Self::Windows => r"C:\…",
            Self::MacOs => "/Users/…",
            Self::Linux => "/home/…",
            Self::Unix => "/…",
        }
    }
}
