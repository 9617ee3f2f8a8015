//! Collecting the skeleton of a session and of its sub-agents, bounded for giant ones.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem::{Discriminant, discriminant};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Inspection, Inspector, Observer, Target, load};
use crate::atomic;
use crate::old_diagnosis::Log;
use crate::old_session::{Era, Session};
use crate::rollout::skeleton::{Draft, Skeleton};
use crate::rollout::{Body, Record};
use crate::util::parallel;

/// Of a longer session, only this many of the last records are kept, and the few that they rest on.
const MOST_RECORDS: usize = 20_000;
/// Sub-agents' files up to this size take little memory, and are done side by side.
const SMALL: u64 = 2 << 20;
/// What came of a call is within this many records after it.
const AFTER_A_CALL: usize = 64;

#[derive(Default)]
struct Collector {
    skeleton: Skeleton,
    /// By offset.
    recent: VecDeque<(u64, Option<Milestone>, Draft)>,
    /// Older lines that the verdict needs: the latest of each milestone, and the calls that are still awaited.
    milestones: HashMap<Milestone, (u64, Draft)>,
    calls: Vec<Vec<(u64, Draft)>>,
    header: Option<String>,
    has_context: bool,
    has_turn_start: bool,
}

type Milestone = Discriminant<Body<'static>>;

impl Observer for Collector {
    fn restart(&mut self) {
        *self = Self {
            skeleton: std::mem::take(&mut self.skeleton),
            ..Self::default()
        };
    }

    fn observe(&mut self, record: &Record<'_>, session: &Session) {
        if matches!(record.body, Body::Header(_))
            && record.mark.line.is_some()
            && self.header.is_none()
        {
            self.header = Some(self.skeleton.line(record));
            return;
        }
        self.has_context |= matches!(record.body, Body::Context(_));
        self.has_turn_start |= matches!(record.body, Body::TurnStarted { .. });
        self.recent.push_back((
            record.mark.offset,
            milestone(&record.body),
            self.skeleton.draft(record),
        ));
        if self.recent.len() <= MOST_RECORDS {
            return;
        }
        let Some((offset, milestone, line)) = self.recent.pop_front() else {
            return;
        };
        if session.awaits(offset) {
            self.calls.retain(|lines| session.awaits(lines[0].0));
            self.calls.push(vec![(offset, line)]);
        } else if let Some(lines) = self
            .calls
            .last_mut()
            .filter(|lines| lines.len() < AFTER_A_CALL)
        {
            lines.push((offset, line));
        } else if let Some(milestone) = milestone {
            self.milestones.insert(milestone, (offset, line));
        }
    }
}

fn milestone(body: &Body<'_>) -> Option<Milestone> {
    let same = match body {
        Body::Context(_) => Body::Context(crate::rollout::Context::default()),
        Body::TurnStarted { .. } => Body::TurnStarted { id: None },
        Body::TurnCompleted { .. } => Body::TurnCompleted {
            id: None,
            message: None,
            error: None,
        },
        Body::TurnAborted(reason) => Body::TurnAborted(*reason),
        Body::Error(failure) => Body::Error(failure.clone()),
        Body::ReviewStarted => Body::ReviewStarted,
        Body::Prompt => Body::Prompt,
        _ => return None,
    };
    Some(discriminant(&same))
}

impl Collector {
    fn write(&mut self, log: &Log, path: &Path) -> Result<()> {
        let session = &log.session;
        let in_marked_turn = log.from > 0
            && !self.has_turn_start
            && session
                .turn
                .as_ref()
                .is_some_and(|turn| turn.era == Era::Marked);
        let header = session.header.as_ref().filter(|_| self.header.is_none());
        let opening = self.skeleton.opening(
            header,
            session.context.as_ref().filter(|_| !self.has_context),
            in_marked_turn,
        );
        let milestones = self.milestones.drain().map(|(_, line)| line);
        let older: BTreeMap<_, _> = milestones.chain(self.calls.drain(..).flatten()).collect();
        let drafts = older
            .into_values()
            .chain(self.recent.drain(..).map(|(.., line)| line));
        let mut lines = self
            .header
            .take()
            .into_iter()
            .chain(opening)
            .chain(drafts.map(|draft| self.skeleton.finish(draft)));
        atomic::write(path, |file| {
            Ok(lines.try_for_each(|line| writeln!(file, "{line}"))?)
        })
    }
}

impl Inspector {
    /// Inspects a target and writes its skeleton to `path`. Returns the sub-agents' files beside it too.
    pub fn inspect_with_skeleton(
        &self,
        target: &Target,
        path: &Path,
    ) -> Result<(Inspection, Vec<PathBuf>)> {
        let mut collector = Collector::default();
        let mut inspection = self.inspect_found(self.find(target)?, &mut collector)?;
        let log = inspection
            .log
            .as_mut()
            .context("the latest run left no rollout, so it has no skeleton")?;
        atomic::refuse_input(path, log.path.as_deref())?;
        collector.write(log, path)?;
        self.add_children(log, true);
        let mut name =
            |child: &Log| Some(path.with_file_name(collector.skeleton.file_name(child.header()?)));
        let children: BTreeMap<_, _> = log
            .family()
            .skip(1)
            .filter_map(|child| Some((name(child)?, child)))
            .collect();
        let write = |(file, child): &(&PathBuf, &&Log)| {
            let mut own = Collector {
                skeleton: collector.skeleton.for_relative(),
                ..Collector::default()
            };
            let child = load(
                child.path.as_deref().context("a sub-agent has no file")?,
                self.reading,
                &mut own,
            )?;
            own.write(&child, file)
        };
        let (small, large): (Vec<_>, Vec<_>) = children
            .iter()
            .partition(|(_, child)| child.reader.offset <= SMALL);
        parallel::map(&small, 2, write)
            .into_iter()
            .chain(large.iter().map(write))
            .collect::<Result<()>>()?;
        let beside = children.into_keys().collect();
        Ok((inspection, beside))
    }
}
