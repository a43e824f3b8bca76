"""Writes the licence notices that must travel with the tocsin binary into a folder."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
NOTICE_FILE = re.compile(r"(licen[cs]e|unlicense|copying|copyright|notice)(?!.*\.(rs|py|sh|toml)$)", re.I)
# How each bare text begins. A crate that names a licence but ships no copy is given another crate's.
OPENINGS = {
    "Apache-2.0": "Apache License Version 2.0",
    "MIT": "Permission is hereby granted, free of charge",
    "MPL-2.0": "Mozilla Public License Version 2.0",
}
# Data that a crate compiles in without crediting it.
CREDITS = {
    "octofhir-ucum": "Its table of units is UCUM's, copyright Regenstrief Institute, Inc. and the UCUM Organization.\n"
    "The table's terms of use, with their disclaimer of warranties, are at https://ucum.org/license.",
}
RULE = "\n\n" + "=" * 100 + "\n"

Crate = dict[str, Any]


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


def linked_crates() -> list[Crate]:
    # `cargo metadata` alone would add what the workspace's other binaries use.
    selection = ("--package=tocsin", "--edges=normal,no-proc-macro")
    tree = output("cargo", "tree", "--locked", *selection, "--prefix=none")
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.M))
    platform = output("rustc", "--print", "host-tuple")
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", platform))
    return [crate for crate in metadata["packages"] if crate["source"] and (crate["name"], crate["version"]) in linked]


def shipped_texts(crate: Crate) -> list[str]:
    """Subfolders count: bundled C libraries and data have licences of their own."""
    files = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
    notices = [file for file in files if file.is_file() and NOTICE_FILE.match(file.name)]
    return [file.read_text("utf-8", "replace").strip("\n") for file in notices]


def standard_text(crate: Crate, known: list[str]) -> str:
    licence = crate["license"] or ""
    for choice in [] if " AND " in licence else re.split(r" OR |/", licence):
        for text in known:
            if choice in OPENINGS and " ".join(text.split()).startswith(OPENINGS[choice]):
                return text
    sys.exit(f"{crate['name']} ships no licence file, and no standard text of {licence!r} is at hand")


def describe(crate: Crate) -> str:
    authors = ", ".join(crate["authors"]) or f"the authors of {crate['name']}"
    source = crate["repository"] or f"the published crate {crate['name']}"
    return f"{crate['name']} {crate['version']} ({crate['license']})\n  By {authors}\n  Source: {source}"


def crate_notices() -> str:
    crates = [(crate, shipped_texts(crate)) for crate in linked_crates()]
    known = [(ROOT / "LICENSE").read_text().strip("\n"), *(text for _, texts in crates for text in texts)]
    users = defaultdict(list)
    for crate, texts in crates:
        credit = [CREDITS[crate["name"]]] if crate["name"] in CREDITS else []
        for text in dict.fromkeys((texts or [standard_text(crate, known)]) + credit):
            users[text].append(f"{crate['name']} {crate['version']}")
    heading = "The tocsin binary contains these crates, unchanged. Their licence texts follow the list.\n\n"
    sections = [f"For {', '.join(names)}:\n\n{text}" for text, names in users.items()]
    return RULE.join([heading + "\n".join(describe(crate) for crate, _ in crates), *sections]) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "crates.txt").write_text(crate_notices(), "utf-8")
    library = Path(output("rustc", "--print", "sysroot"), "share/doc/rust/COPYRIGHT-library.html")
    if not library.exists():
        sys.exit(f"the standard library's notices are not at {library}; use a toolchain from rustup")
    shutil.copyfile(library, folder / "rust-standard-library.html")


if __name__ == "__main__":
    main()
