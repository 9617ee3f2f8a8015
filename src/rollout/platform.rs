//! Telling which system a session ran on.

/// The system that a session ran on. A rollout does not name it, but the form of its folder tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Windows,
    MacOs,
    Linux,
    Unix,
}

impl Platform {
    pub fn of_folder(cwd: &str) -> Option<Self> {
        let under = |roots: &[&str]| roots.iter().any(|root| cwd.starts_with(root));
        Some(match cwd.as_bytes() {
            [b'\\', b'\\', ..] | [_, b':', ..] => Self::Windows,
            _ if under(&["/Users/", "/Volumes/", "/private/", "/var/folders/"]) => Self::MacOs,
            _ if under(&["/home/", "/root", "/mnt/"]) => Self::Linux,
            [b'/', ..] => Self::Unix,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        ["Windows", "macOS", "Linux", "Linux or macOS"][self as usize]
    }

    /// A folder that shows this platform and nothing else.
    pub fn any_folder(self) -> &'static str {
        [r"C:\…", "/Users/…", "/home/…", "/…"][self as usize]
    }
}
