"""A builder and a reviewer take turns: take_turns.py FOLDER TASK [RUN_OPTIONS...]

Each turn is one `hangpoint run --retries`, which gets past stalls, crashes and usage limits by itself.
"""

import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 3
RETRIES = 5
REVIEW = "Review the work on this task. If nothing must change, answer only APPROVED.\n\n"


def ask(role: str, folder: str, prompt: str, options: list[str]) -> str:
    """The agent's last message, or exit with what went wrong."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "result.json")
        command = ["hangpoint", "run", "--role", role, "-C", folder, "--result", str(path)]
        if not any(option.startswith("--retries") for option in options):
            command.append(f"--retries={RETRIES}")
        code = subprocess.run([*command, *options], input=prompt.encode(), stdout=subprocess.DEVNULL).returncode
        if not path.exists():
            sys.exit(f"hangpoint exited with code {code}")
        result = json.loads(path.read_text(encoding="utf-8"))
    if code != 0 or result["status"] != "completed":
        cause = result["hang_point"] or result["error"] or {"summary": f"exit code {code}"}
        sys.exit(f"the {role} is {result['status']}: {cause['summary']}")
    for overcome in result["earlier"]:
        print(f"{role} got past this: {overcome['summary']}")
    return result["run"]["last_message"] or ""


def main(folder: str, task: str, *options: str) -> None:
    prompt = task
    for _ in range(ROUNDS):
        print("builder:", ask("builder", folder, prompt, list(options)))
        review = ask("reviewer", folder, REVIEW + task, list(options))
        print("reviewer:", review)
        if review.strip() == "APPROVED":
            return
        prompt = f"{task}\n\nA reviewer says:\n{review}"
    sys.exit(f"not approved after {ROUNDS} rounds")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    # A console or a pipe may have a code page that lacks some of what a model writes.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    main(*sys.argv[1:])
