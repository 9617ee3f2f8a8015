//! Linux: what a process writes and receives, seen without disturbing it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use super::system::numbered;
use super::{Connection, OpenFile, Outputs, Process, Written};

/// How many descriptors, and how many threads, of one process are looked at.
const MOST_ENTRIES: usize = 256;

/// `None` where this user may not look into the process.
pub fn outputs(process: &Process) -> Option<Outputs> {
    let folder = PathBuf::from(format!("/proc/{}", process.pid));
    let [with_children, to_disk] = counters(&folder, ["wchar", "write_bytes"])?;
    let mut outputs = Outputs {
        written: Written {
            with_children,
            to_disk,
            ..Written::default()
        },
        ..Outputs::default()
    };
    // A thread's counters leave out the children that have ended.
    for (_, task) in numbered(folder.join("task")).take(MOST_ENTRIES) {
        let [bytes, calls] = counters(&task, ["wchar", "syscw"]).unwrap_or_default();
        outputs.written.own += bytes;
        outputs.written.own_calls += calls;
    }
    for (descriptor, file) in open_files(&folder) {
        let is_stream = !file.path.is_absolute() || file.path.starts_with("/dev/pts");
        // The link's own permissions are the mode in which the file was opened.
        let is_for_writing =
            || fs::symlink_metadata(&file.reachable_at).is_ok_and(|link| link.mode() & 0o200 != 0);
        if is_stream && matches!(descriptor, 1 | 2) {
            outputs.streams.push(file);
        } else if !is_stream && is_for_writing() && file.reachable_at.is_file() {
            outputs.files.push(file);
        }
    }
    Some(outputs)
}

fn counters<const N: usize>(folder: &Path, names: [&str; N]) -> Option<[u64; N]> {
    let text = fs::read_to_string(folder.join("io")).ok()?;
    let value_of = |name| {
        text.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")?.parse().ok())
    };
    Some(names.map(|name| value_of(name).unwrap_or(0)))
}

fn open_files(folder: &Path) -> impl Iterator<Item = (u32, OpenFile)> {
    numbered(folder.join("fd"))
        .take(MOST_ENTRIES)
        .filter_map(|(descriptor, reachable_at)| {
            Some((
                descriptor,
                OpenFile {
                    path: fs::read_link(&reachable_at).ok()?,
                    reachable_at,
                },
            ))
        })
}

/// Tells which streams were written to. inotify says so even of a pipe, and takes nothing from it.
#[derive(Debug)]
pub struct StreamWatch {
    inotify: OwnedFd,
    /// The name of each stream that is watched, by its watch.
    watched: HashMap<i32, PathBuf>,
}

impl StreamWatch {
    pub fn new() -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        Some(Self {
            inotify,
            watched: HashMap::new(),
        })
    }

    /// The names of the streams that were written to since the last call. From now on it watches these.
    pub fn renew<'a>(&mut self, streams: impl Iterator<Item = &'a OpenFile>) -> HashSet<PathBuf> {
        let mut written = HashSet::new();
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = events.next() {
            if event.events().contains(ReadFlags::MODIFY) {
                written.extend(self.watched.remove(&event.wd()));
            }
        }
        let before = std::mem::take(&mut self.watched);
        for stream in streams {
            if let Ok(watch) = inotify::add_watch(
                &self.inotify,
                &stream.reachable_at,
                WatchFlags::MODIFY | WatchFlags::ONESHOT,
            ) {
                self.watched.insert(watch, stream.path.clone());
            }
        }
        for watch in before
            .into_keys()
            .filter(|watch| !self.watched.contains_key(watch))
        {
            // It fails only for a watch that has gone by itself.
            let _ = inotify::remove_watch(&self.inotify, watch);
        }
        written
    }
}

/// The TCP connections of a process. `None` where they cannot be seen from here.
pub fn connections(pid: u32) -> Option<Vec<Connection>> {
    let folder = PathBuf::from(format!("/proc/{pid}"));
    if fs::read_link(folder.join("ns/net")).ok()? != fs::read_link("/proc/self/ns/net").ok()? {
        return None;
    }
    let inode_of = |file: OpenFile| {
        file.path
            .to_str()?
            .strip_prefix("socket:[")?
            .strip_suffix(']')?
            .parse()
            .ok()
    };
    let own: HashSet<u64> = open_files(&folder)
        .filter_map(|(_, file)| inode_of(file))
        .collect();
    let mut all = established(AddressFamily::INET)?;
    // A kernel may lack IPv6.
    all.extend(established(AddressFamily::INET6).unwrap_or_default());
    all.retain(|connection| own.contains(&connection.id));
    Some(all)
}

/// Every established connection of a family, as sock_diag(7) lists them.
fn established(family: AddressFamily) -> Option<Vec<Connection>> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const INET_DIAG_INFO: u16 = 2;
    const HEADER: usize = 16;
    const MESSAGE: usize = 72;

    // A `nlmsghdr` and an `inet_diag_req_v2`, which asks for the state ESTABLISHED.
    let mut request = [0; HEADER + 56];
    request[..4].copy_from_slice(&(HEADER as u32 + 56).to_ne_bytes());
    request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request[16..19].copy_from_slice(&[
        family.as_raw() as u8,
        libc::IPPROTO_TCP as u8,
        1 << (INET_DIAG_INFO - 1),
    ]);
    request[20..24].copy_from_slice(&(1_u32 << 1).to_ne_bytes());
    let socket = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )
    .ok()?;
    net::send(&socket, &request, SendFlags::empty()).ok()?;

    let mut connections = Vec::new();
    let mut buffer = vec![0; 32 << 10];
    loop {
        let (length, _) = net::recv(&socket, &mut buffer[..], RecvFlags::empty()).ok()?;
        let mut rest = &buffer[..length];
        while let Some(length) = field(rest, 0).map(u32::from_ne_bytes) {
            let kind = u16::from_ne_bytes(field(rest, 4)?);
            if kind != SOCK_DIAG_BY_FAMILY {
                return (i32::from(kind) == libc::NLMSG_DONE).then_some(connections);
            }
            // An `inet_diag_msg`, which ends in the inode, and then attributes, one of them a `tcp_info`.
            let message = rest.get(HEADER..length as usize)?;
            if let Some(info) = attribute(message.get(MESSAGE..)?, INET_DIAG_INFO) {
                connections.push(Connection {
                    id: u32::from_ne_bytes(field(message, MESSAGE - 4)?).into(),
                    silent_for: Duration::from_millis(u32::from_ne_bytes(field(info, 52)?).into()),
                    sent: u64::from_ne_bytes(field(info, 120)?),
                    received: u64::from_ne_bytes(field(info, 128)?),
                });
            }
            rest = rest
                .get((length as usize).next_multiple_of(4)..)
                .unwrap_or_default();
        }
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// The content of the netlink attribute of this kind.
fn attribute(mut attributes: &[u8], kind: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(field(attributes, 0)?));
        let content = attributes.get(4..length)?;
        if u16::from_ne_bytes(field(attributes, 2)?) == kind {
            return Some(content);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}
