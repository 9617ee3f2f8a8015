//! What the reader of a verdict should know besides it.

use super::{Evidence, Log, Status, Writer};
use crate::old_session::MOST_PAST;
use crate::say;
use crate::util::sentence::{Count, Sentence};

pub fn of(log: &Log, status: Status, evidence: &Evidence) -> Vec<Sentence> {
    let damage = &log.reader.damage;
    let size = |bytes: u64| {
        if bytes < 4 << 20 {
            say!("{} KiB", bytes >> 10)
        } else {
            say!("{} MiB", bytes >> 20)
        }
    };
    let is_open = matches!(status, Status::Running | Status::Unfinished);
    let mut warnings = Vec::new();
    let mut warn = |condition: bool, sentence: &dyn Fn() -> Sentence| {
        warnings.extend(condition.then(sentence))
    };

    let refused = log
        .session
        .turn
        .as_ref()
        .filter(|turn| !turn.ran_a_command)
        .map_or(0, |turn| turn.refused);
    warn(refused > 0, &|| {
        say!(
            "Every command of the turn was refused by policy ({}), so it cannot have done much. On Windows, \
             workspace-write becomes read-only where no sandbox is set up.",
            Count(refused, "command")
        )
    });
    warn(damage.torn > 0, &|| {
        say!("Skipped {}.", Count(damage.torn, "damaged line"))
    });
    warn(damage.invalid_utf8 > 0, &|| {
        say!(
            "Found invalid UTF-8 in {}.",
            Count(damage.invalid_utf8, "line")
        )
    });
    warn(damage.nul_bytes > 0, &|| {
        say!(
            "Skipped {}, as a crash leaves them.",
            Count(damage.nul_bytes, "NUL byte")
        )
    });
    warn(damage.unknown_at_end > 0, &|| {
        say!(
            "The log ends in {} of an unknown type, which the verdict leaves out.",
            Count(damage.unknown_at_end, "record")
        )
    });
    warn(log.header().is_none(), &|| {
        say!("The log has no header, so its session and version are unknown.")
    });
    warn(log.from > 0, &|| {
        let (read, all) = (size(log.reader.offset - log.from), size(log.reader.offset));
        say!(
            "Read the last {} of {}. `--full` also finds older hang points and calls, and line numbers.",
            read,
            all
        )
    });
    warn(log.context_is_distant, &|| {
        say!("The model and policy are those at the start of the log, as its end names none.")
    });
    warn(log.session.past.len() == MOST_PAST, &|| {
        say!("Only the last {} long waits were looked at.", MOST_PAST)
    });
    warn(log.session.has_dropped_calls(), &|| {
        say!(
            "Too many calls have no output to list them all: only the first ones and the last are."
        )
    });
    warn(
        is_open && matches!(evidence.writer, Writer::Unknown),
        &|| {
            say!(
                "A Codex is running that this user has no permission to look into, so the verdict rests on the file alone."
            )
        },
    );
    warnings.extend(
        evidence
            .config
            .iter()
            .filter(|_| status != Status::Completed)
            .flat_map(|config| config.problems.clone()),
    );
    warnings
}
