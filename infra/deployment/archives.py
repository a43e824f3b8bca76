"""Builds the functions' archives, or checks some that are already built."""

import re
import shutil
import subprocess
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from deployment import ROOT, Obstacle, template

FOLDER = ROOT / "target/lambda"
TARGETS = {"x86_64": "x86_64-unknown-linux-gnu", "arm64": "aarch64-unknown-linux-gnu"}
ELF_MACHINES = {b"\x3e\x00": "x86_64", b"\xb7\x00": "arm64"}


def names() -> list[str]:
    return sorted(set(template.binaries().values()))


def rustc(*arguments: str) -> str:
    return subprocess.run(["rustc", *arguments], cwd=ROOT, capture_output=True, text=True).stdout.strip()


def missing_tools(architecture: str | None = None) -> Iterator[Obstacle]:
    """What a build lacks. Without an architecture, the build is for this machine."""
    if not shutil.which("cc"):
        yield Obstacle("There is no C compiler.", "apt-get install build-essential, or xcode-select --install")
    if not (shutil.which("cargo") and shutil.which("rustc")):
        yield Obstacle("Rust is not installed.", "install it with rustup, from https://rustup.rs")
        return
    least = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["rust-version"]
    if version(rustc("--version")) < version(least):
        yield Obstacle(f"Rust {least} or later is needed.", "rustup update stable")
    target = TARGETS.get(architecture or "")
    if target and not Path(rustc("--print", "target-libdir", "--target", target)).is_dir():
        yield Obstacle(f"Rust cannot build for {architecture} yet.", f"rustup target add {target}")


def version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:2]]


def build_command(architecture: str) -> list[str]:
    """zig links against a glibc older than Lambda's, whatever this machine has."""
    command = ["cargo-lambda", "lambda", "build", "--profile", "lambda", "--locked", "--compiler", "cargo-zigbuild"]
    command += ["--target", TARGETS[architecture], "--output-format", "zip", "--lambda-dir", str(FOLDER)]
    command += ["--config", 'build.rustflags=["-Clink-arg=-Wl,-T,infra/deployment/no-unwinding.ld"]']
    return command + [word for name in names() for word in ("--package", f"tocsin-{name}", "--bin", name)]


def faults(folder: Path, architecture: str | None) -> Iterator[Obstacle]:
    for name in names():
        path = folder / name / "bootstrap.zip"
        try:
            with zipfile.ZipFile(path) as archive, archive.open("bootstrap") as program:
                built_for = ELF_MACHINES.get(program.read(20)[18:], "another system")
        except (OSError, KeyError, zipfile.BadZipFile):
            yield Obstacle(f"{path} is missing or holds no function.", "leave out --code, so that it is built")
            return
        if architecture and built_for != architecture:
            problem = f"{path} is built for {built_for}, and the stack's Architecture is {architecture}."
            yield Obstacle(problem, "change Architecture, or leave out --code")
            return
