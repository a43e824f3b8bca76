#!/usr/bin/env python3
"""Shows that the simulation catches bugs: plants each in a copy of the engine, and prints the first seed that fails.

All are compiled in at once, each behind its own switch, so that one build serves. Arguments choose among them.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "target/planted"
ENGINE = COPY / "source/shared/engine/src"
SEEDS = os.environ.get("SIMULATION_SEEDS", "0..3000")
SWITCH = """
fn is_planted(bug: &str) -> bool {
    std::env::var("PLANTED_BUG").is_ok_and(|planted| planted == bug)
}
"""


class Bug(NamedTuple):
    name: str
    file: str
    # Text that occurs once in the file, and what takes its place. There, BUG is true while the bug is switched on.
    sound: str
    planted: str


BUGS = [
    Bug(
        "unknown-taken-as-success",
        "mechanisms/commit.rs",
        "if !self.took_effect(writes).await? =>",
        "if !BUG && !self.took_effect(writes).await? =>",
    ),
    Bug(
        "claim-without-version-check",
        "mechanisms/job.rs",
        "commit.put(&record, Expect::Version(version));",
        "commit.put(&record, if BUG { Expect::Anything } else { Expect::Version(version) });",
    ),
    Bug(
        "sweep-wakes-nothing",
        "tick.rs",
        "self.wake(overdue).await;",
        "self.wake(if BUG { Vec::new() } else { overdue }).await;",
    ),
    Bug(
        "case-released-by-a-failure",
        "delivery.rs",
        "self.order.as_mut().filter(|_| is_done)",
        "self.order.as_mut().filter(|_| is_done || (BUG && has_failed))",
    ),
    Bug(
        "failed-delivery-expires",
        "delivery.rs",
        "self.expires = is_done.then(",
        "self.expires = (is_done || (BUG && has_failed)).then(",
    ),
    Bug(
        "body-retired-too-soon",
        "retention.rs",
        "if let Some(until) = needed_until {",
        "if let Some(until) = needed_until.filter(|_| !BUG) {",
    ),
    Bug(
        "step-ignores-a-reply",
        "follow_up/escalate.rs",
        ".is_some_and(|job| job.work.ending.is_some()))",
        ".is_some_and(|job| !BUG && job.work.ending.is_some()))",
    ),
    Bug(
        "seq-reused",
        "mechanisms/log/mod.rs",
        "commit.put(&self.head, unchanged(self.version))",
        "commit.put(&self.head, if BUG { Expect::Anything } else { unchanged(self.version) })",
    ),
    Bug(
        "queue-entry-in-two-hands",
        "topics/leases.rs",
        "commit.put(&leases, unchanged(version));",
        "commit.put(&leases, if BUG { Expect::Anything } else { unchanged(version) });",
    ),
    Bug(
        "all-clear-overtakes",
        "sas/all_clear.rs",
        "if self.is_expanding(message).await? {",
        "if !BUG && self.is_expanding(message).await? {",
    ),
]


def plant() -> None:
    """Copies keep their times, so cargo rebuilds only what has changed."""
    shutil.rmtree(COPY / "source", ignore_errors=True)
    shutil.copytree(ROOT, COPY / "source", ignore=shutil.ignore_patterns("target", ".git", ".venv"))
    for bug in BUGS:
        text = (ENGINE / bug.file).read_text()
        if text.count(bug.sound) != 1:
            sys.exit(f"{bug.name}: {bug.file} has changed; it must hold this once: {bug.sound}")
        planted = bug.planted.replace("BUG", f'crate::is_planted("{bug.name}")')
        (ENGINE / bug.file).write_text(text.replace(bug.sound, planted))
    with (ENGINE / "lib.rs").open("a") as root:
        root.write(SWITCH)


def build() -> str:
    command = ["cargo", "test", "-p", "tocsin-engine", "--test", "simulation", "--no-run"]
    options = ["--target-dir", str(COPY), "--message-format", "json-render-diagnostics"]
    messages = subprocess.check_output(command + options, cwd=COPY / "source", text=True)
    return next(path for line in messages.splitlines() if (path := json.loads(line).get("executable")))


def first_failure(simulation: str, bug: str, seeds: str) -> tuple[int, str] | None:
    """The seed, and the check that failed."""
    settings = {**os.environ, "PLANTED_BUG": bug, "SIMULATION_SEEDS": seeds, "RUST_BACKTRACE": "0"}
    run = subprocess.run([simulation, "the_invariants_hold"], env=settings, capture_output=True, text=True)
    if run.returncode == 0:
        return None
    seed, check = re.search(r"seed (\d+) fails", run.stdout), re.search(r"panicked at .*\n(.{0,90})", run.stdout)
    if not seed or not check:
        sys.exit(run.stdout + run.stderr)
    return int(seed[1]), check[1]


def verdict(simulation: str, bug: str) -> tuple[bool, str]:
    failure = first_failure(simulation, bug, SEEDS)
    if not failure:
        return False, f"not caught by the seeds {SEEDS}"
    seed = str(failure[0])
    if first_failure(simulation, "", seed):
        return False, f"seed {seed} fails without it too"
    # Seeds run side by side, so only a run of this one alone says which check is its own.
    _, check = first_failure(simulation, bug, seed) or failure
    return True, f"seed {seed}: {check}"


def main() -> int:
    names = [bug.name for bug in BUGS]
    if unknown := set(sys.argv[1:]) - set(names):
        sys.exit(f"no such bug: {', '.join(unknown)}; there are {', '.join(names)}")
    plant()
    simulation, missed = build(), 0
    for name in sys.argv[1:] or names:
        is_caught, words = verdict(simulation, name)
        print(f"{name:30} {words}", flush=True)
        missed += not is_caught
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
