"""Makes the admin key, and keeps it on this machine. AWS gets only its hash."""

import hashlib
import os
import secrets
from pathlib import Path

from deployment import Obstacle


def file_of(stack: str, digest: str) -> Path:
    """Named by the hash, so that a replacement that fails never overwrites the key that still works."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "tocsin" / f"{stack}-{digest[:12].lower()}.admin-key"


def make(stack: str) -> tuple[str, str]:
    """Returns a key and its hash once the key is on disk: CloudFormation carries on if this process dies."""
    key = f"tocsin_{secrets.token_hex(20)}"
    digest = hashlib.sha256(key.encode()).hexdigest()
    path = file_of(stack, digest)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            print(key, file=file, flush=True)
            os.fsync(file.fileno())
    except OSError as error:
        problem = f"The admin key cannot be saved in {path.parent}: {error.strerror}."
        raise Obstacle(problem, "set XDG_STATE_HOME to a folder that you can write") from error
    return key, digest
