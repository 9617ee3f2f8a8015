//! Collecting the skeleton of a session and of its sub-agents, bounded for giant ones.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem::{Discriminant, discriminant};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::family::Children;
use super::{Inspection, Inspector, Observer, Target, load, output_file};
use crate::agents::SkeletonWriter;
use crate::diagnosis::Log;
use crate::model::{Body, Presence, Record};
use crate::os::parallel;
use crate::session::Session;

/// Of a longer session, only this many of the last records are kept, and the few that they rest on.
const MOST_RECORDS: usize = 20_000;
/// Sub-agents' files up to this size take little memory, and are done side by side.
const SMALL: u64 = 2 << 20;
/// What came of a call is within this many records after it.
const AFTER_A_CALL: usize = 64;

/// One line of a skeleton.
struct Line {
    /// The offset of its record.
    offset: u64,
    milestone: Option<Milestone>,
    text: String,
}

/// A kind of record of which a verdict needs the latest, however old it is.
type Milestone = Discriminant<Body<'static>>;

/// The lines of one session that are kept so far.
#[derive(Default)]
struct Kept {
    header: Option<String>,
    recent: VecDeque<Line>,
    /// Of the older lines, the latest of each milestone.
    milestones: HashMap<Milestone, Line>,
    /// Of the older lines, each call that is still awaited, with what followed it.
    calls: Vec<Vec<Line>>,
    has_settings: bool,
    has_turn_start: bool,
}

struct Collector {
    writer: Box<dyn SkeletonWriter>,
    kept: Kept,
}

impl Observer for Collector {
    fn restart(&mut self) {
        self.kept = Kept::default();
    }

    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        let (kept, text) = (&mut self.kept, self.writer.line(record));
        if matches!(record.body, Body::Header(_))
            && record.mark.line.is_some()
            && kept.header.is_none()
            && !text.is_empty()
        {
            kept.header = Some(text);
            return;
        }
        kept.has_settings |= matches!(record.body, Body::Settings(_));
        kept.has_turn_start |= matches!(record.body, Body::TurnStarted { .. });
        // One line of a log may hold several records, or none that a skeleton needs.
        if text.is_empty() {
            return;
        }
        kept.recent.push_back(Line {
            offset: record.mark.offset,
            milestone: milestone(&record.body),
            text,
        });
        if kept.recent.len() > MOST_RECORDS {
            kept.retire_oldest(session);
        }
    }
}

impl Kept {
    /// Drops the oldest of the recent lines, unless the verdict rests on it.
    fn retire_oldest(&mut self, session: &Session) {
        let Some(line) = self.recent.pop_front() else {
            return;
        };
        if session.awaits(line.offset) {
            self.calls.retain(|lines| session.awaits(lines[0].offset));
            self.calls.push(vec![line]);
        } else if let Some(lines) = self
            .calls
            .last_mut()
            .filter(|lines| lines.len() < AFTER_A_CALL)
        {
            lines.push(line);
        } else if let Some(milestone) = line.milestone {
            self.milestones.insert(milestone, line);
        }
    }
}

fn milestone(body: &Body<'_>) -> Option<Milestone> {
    // A discriminant borrows as its value does, so it is taken of a value that borrows nothing.
    let same_kind = match body {
        Body::Settings(settings) => Body::Settings(settings.clone()),
        Body::TurnStarted { .. } => Body::TurnStarted { id: None },
        Body::TurnCompleted { .. } => Body::TurnCompleted {
            id: None,
            message: None,
            error: None,
            awake: None,
        },
        Body::TurnAborted { reason, .. } => Body::TurnAborted {
            reason: *reason,
            awake: None,
        },
        Body::Error(failure) => Body::Error(failure.clone()),
        Body::ReviewStarted => Body::ReviewStarted,
        Body::Prompt => Body::Prompt,
        _ => return None,
    };
    Some(discriminant(&same_kind))
}

impl Collector {
    fn new(writer: Box<dyn SkeletonWriter>) -> Self {
        Self {
            writer,
            kept: Kept::default(),
        }
    }

    fn write(&mut self, log: &Log, path: &Path) -> Result<()> {
        let kept = std::mem::take(&mut self.kept);
        let session = &log.session;
        let began = log.header().and_then(|header| header.started_at);

        // Stand-ins take the place of what lies before the part that was read.
        let mut lines = Vec::new();
        lines.extend(
            kept.header
                .or_else(|| Some(self.writer.header_line(log.header()?))),
        );
        if let Some(settings) = session.settings.as_ref().filter(|_| !kept.has_settings) {
            lines.push(self.writer.settings_line(settings, began));
        }
        if log.from > 0
            && !kept.has_turn_start
            && session
                .turn
                .as_ref()
                .is_some_and(|turn| turn.info.is_marked())
        {
            let first_at = session.turn.as_ref().and_then(|turn| turn.info.started.at);
            lines.extend(self.writer.turn_start_lines(first_at));
        }

        let mut older: Vec<_> = kept
            .milestones
            .into_values()
            .chain(kept.calls.into_iter().flatten())
            .collect();
        older.sort_by_key(|line| line.offset);
        lines.extend(older.into_iter().chain(kept.recent).map(|line| line.text));
        let turn = session.own_turn();
        let presence = turn.and_then(|turn| {
            Some(Presence {
                state: turn.busy?,
                since: turn.last_at?,
            })
        });
        lines.extend(presence.and_then(|presence| self.writer.presence_line(presence)));
        lines.retain(|line| !line.is_empty());
        output_file::write(path, |file| {
            for line in &lines {
                writeln!(file, "{line}")?;
            }
            Ok(())
        })
    }
}

impl Inspector {
    /// Inspects a target and writes its skeleton to `path`. Also returns the files of its
    /// sub-agents' skeletons, which are written beside it.
    pub fn inspect_with_skeleton(
        &self,
        target: &Target,
        path: &Path,
    ) -> Result<(Inspection, Vec<PathBuf>)> {
        let mut collector = Collector::new(self.agent().skeleton_writer());
        let mut inspection = self.inspect_found(self.find(target)?, &mut collector)?;
        let log = inspection
            .log
            .as_mut()
            .context("the latest run left no log, so it has no skeleton")?;
        output_file::refuse_input(path, log.path.as_deref())?;
        collector.write(log, path)?;

        self.add_children(log, Children::All);
        let mut children = BTreeMap::new();
        for child in log.family().skip(1) {
            if let Some(header) = child.header() {
                children.insert(
                    path.with_file_name(collector.writer.child_file_name(header)),
                    child,
                );
            }
        }
        let write = |(file, child): &(&PathBuf, &&Log)| {
            let mut own = Collector::new(collector.writer.for_child());
            let source = child.path.as_deref().context("a sub-agent has no file")?;
            let child = load(source, &[], self.reading, &mut own)?;
            own.write(&child, file)
        };
        let (small, large): (Vec<_>, Vec<_>) =
            children.iter().partition(|(_, child)| child.end() <= SMALL);
        parallel::map(&small, 2, write)
            .into_iter()
            .chain(large.iter().map(write))
            .collect::<Result<()>>()?;
        let beside = children.into_keys().collect();
        Ok((inspection, beside))
    }
}
