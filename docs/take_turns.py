"""One agent builds and the other reviews, until the reviewer approves.

Each turn is one `hangpoint run --retries`, which gets past stalls, crashes and usage limits by itself.
Any other option, such as `--codex PATH`, `--claude PATH` or `--timeout 1h`, goes to every run.
"""

import argparse
import io
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

OTHER = {"codex": "claude", "claude": "codex"}
ROUNDS = 3
RETRIES = 5
LONGEST_DIFF = 200_000
REVIEW = "Review the work on this task. If nothing must change, answer only APPROVED."


@dataclass
class Seat:
    """An agent in a role, with its options for `hangpoint run`."""

    role: str
    agent: str
    folder: Path
    options: list[str]

    def ask(self, prompt: str) -> str:
        """The agent's last message, or exit with what went wrong."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "result.json")
            command = ["hangpoint", "run", "--agent", self.agent, "--role", self.role]
            command += ["-C", str(self.folder), "--result", str(path)]
            if not any(option.startswith("--retries") for option in self.options):
                command.append(f"--retries={RETRIES}")
            run = subprocess.run([*command, *self.options], input=prompt.encode(), stdout=subprocess.DEVNULL)
            if not path.exists():
                sys.exit(f"hangpoint exited with code {run.returncode}")
            result = json.loads(path.read_text(encoding="utf-8"))
        # An agent can exit 0 with its turn unfinished, so the status counts too.
        if run.returncode != 0 or result["status"] != "completed":
            cause = result["hang_point"] or result["error"] or {"summary": f"exit code {run.returncode}"}
            sys.exit(f"the {self.role} is {result['status']}: {cause['summary']}")
        for overcome in result["earlier"]:
            print(f"{self.role} got past this: {overcome['summary']}")
        message: str = result["run"]["last_message"] or ""
        print(f"{self.role}: {message}", flush=True)
        return message


class Changes:
    """What has changed in a folder since this was made, be it new, edited or committed.

    It keeps a repository of its own in `store`. So the folder need not be one, its index stays as it
    is, and no program that the builder names in `.git/config` is run.
    """

    def __init__(self, folder: Path, store: Path) -> None:
        self.folder, self.store = folder, store
        self.git("init", "--quiet")
        self.start = self.snapshot()

    def git(self, *arguments: str) -> str:
        command = ["git", f"--git-dir={self.store}", "--work-tree=.", *arguments]
        run = subprocess.run(command, cwd=self.folder, capture_output=True)
        if run.returncode != 0:
            sys.exit(f"git {arguments[0]} failed: {run.stderr.decode(errors='replace').strip()}")
        return run.stdout.decode(errors="replace")

    def snapshot(self) -> str:
        self.git("add", "--all")
        return self.git("write-tree").strip()

    def diff(self) -> str:
        text = self.git("diff-tree", "--stat=200", "--patch", "--find-renames", self.start, self.snapshot())
        if len(text) > LONGEST_DIFF:
            return f"{text[:LONGEST_DIFF]}\n[The diff is cut here. Read the other files that it lists.]"
        return text or "[Nothing has changed.]"


def take_turns(builder: Seat, reviewer: Seat, task: str, changes: Changes) -> None:
    prompt = task
    for _ in range(ROUNDS):
        builder.ask(prompt)
        # Claude Code's reviewer has no shell, so it cannot ask git for itself.
        review = reviewer.ask(f"{REVIEW}\n\n<task>\n{task}\n</task>\n\n<diff>\n{changes.diff()}\n</diff>\n")
        if review.strip() == "APPROVED":
            return
        prompt = f"{task}\n\nA reviewer says:\n{review}"
    sys.exit(f"not approved after {ROUNDS} rounds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path, help="a throwaway folder, as the builder has full access")
    parser.add_argument("task")
    parser.add_argument("--builder", choices=OTHER, default="codex", help="default: codex")
    parser.add_argument("--reviewer", choices=OTHER, help="default: the other one")
    for role in "builder", "reviewer":
        parser.add_argument(
            f"--{role}-options", type=shlex.split, default=[], metavar="WORDS", help=f"for the {role}'s runs alone"
        )
    if "--" in sys.argv:
        parser.error("an agent's own arguments go to one role, as in --builder-options='-- --model NAME'")
    given, shared = parser.parse_known_args()
    if not given.folder.is_dir():
        parser.error(f"{given.folder} is not a folder")
    for program in "hangpoint", "git":
        if not shutil.which(program):
            sys.exit(f"{program} is not on PATH")

    builder = Seat("builder", given.builder, given.folder, shared + given.builder_options)
    reviewer = Seat("reviewer", given.reviewer or OTHER[given.builder], given.folder, shared + given.reviewer_options)
    with tempfile.TemporaryDirectory() as store:
        take_turns(builder, reviewer, given.task, Changes(given.folder, Path(store)))


if __name__ == "__main__":
    # A console or a pipe may have a code page that lacks some of what a model writes.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    main()
