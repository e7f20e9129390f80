"""Records what Python code reads of the environment's bucket, and whether it depends on anything else."""

import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import machinery, util
from types import ModuleType
from typing import Any

from local_airflow import mount

UNTRACKABLE_EVENTS = {
    **dict.fromkeys(
        ["subprocess.Popen", "os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"],
        "starts a process",
    ),
    **dict.fromkeys(
        ["socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"], "uses the network"
    ),
}
ALWAYS_PRESENT = {"", "dags", "data", "plugins"}
# By the number of their leading arguments that are paths.
WRITING_EVENTS = {"os.mkdir": 1, "os.remove": 1, "os.rmdir": 1, "os.rename": 2, "os.link": 2, "os.symlink": 2}
# What libraries read of the machine as they load.
SYSTEM_PATHS = [
    *["/dev", "/proc", "/sys", "/usr/lib", "/usr/share", "/System"],
    *["/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/ssl", "/etc/mime.types"],
]
# These list every folder on `sys.path`, for modules and packages' metadata alone.
PATH_SCANNERS = ("importlib.", "_frozen_importlib", "importlib_metadata", "pkg_resources")
LOADERS = [
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
]


def as_prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple({f"{form}/" for folder in folders for form in (folder, os.path.realpath(folder))})


@dataclass
class Record:
    """Names are those of the bucket's objects. A folder that was listed ends in a slash."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    # Why the same files may not give the same result again.
    untracked: str | None = None


class Recorder:
    """Once made, it watches for the rest of the process's life, since an audit hook cannot be removed."""

    def __init__(self, bucket: str) -> None:
        self.bucket = bucket
        self.record = Record()
        self.bucket_prefixes = as_prefixes([bucket])
        ours = os.path.dirname(os.path.dirname(__file__))
        self.fixed_prefixes = as_prefixes(
            [sys.prefix, sys.base_prefix, ours, os.environ["AIRFLOW_HOME"], *SYSTEM_PATHS]
        )
        for entry in [entry for entry in sys.path_importer_cache if self.is_in_bucket(entry)]:
            del sys.path_importer_cache[entry]
        sys.path_hooks.insert(0, self.finder_for)
        mount.lookup_observers.append(self.note)
        sys.addaudithook(self.audit)

    @contextmanager
    def paused(self) -> Iterator[None]:
        kept, self.record = self.record, Record()
        try:
            yield
        finally:
            self.record = kept

    def take(self) -> Record:
        """What was recorded since the last time."""
        record, self.record = self.record, Record()
        with self.paused():
            files = [name for name in record.read if os.path.isfile(os.path.join(self.bucket, name))]
        # That a folder exists follows from any file in it.
        record.read -= {name[:end] for name in files for end, letter in enumerate(name) if letter == "/"}
        record.read -= ALWAYS_PRESENT
        return record

    def is_in_bucket(self, path: str) -> bool:
        return f"{os.path.abspath(path)}/".startswith(self.bucket_prefixes)

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open":
            self.note(args[0], writes=bool(args[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event in ("os.listdir", "os.scandir"):
            caller = sys._getframe(1)
            if caller.f_globals is vars(mount) and caller.f_back:
                caller = caller.f_back
            if not caller.f_globals.get("__name__", "").startswith(PATH_SCANNERS):
                self.note(args[0] or ".", lists=True)
        elif event == "sqlite3.connect":
            self.note(args[0])
        elif event in WRITING_EVENTS:
            for path in args[: WRITING_EVENTS[event]]:
                self.note(path, writes=True)
        elif event in UNTRACKABLE_EVENTS:
            self.note_untracked(UNTRACKABLE_EVENTS[event])

    def note(self, given: Any, *, lists: bool = False, writes: bool = False) -> None:
        if not isinstance(given, str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(given))
        if f"{path}/".startswith(self.fixed_prefixes):
            return
        if "/__pycache__" in path:
            # Python reads a module's bytecode in place of its source.
            if not writes and path.endswith(f".{sys.implementation.cache_tag}.pyc"):
                self.note(util.source_from_cache(path))
            return
        for prefix in self.bucket_prefixes:
            if path.startswith(prefix):
                name = path.removeprefix(prefix)
                self.record.read.add(f"{name}/" if lists else name)
                if writes:
                    self.record.written.add(name)
                    self.record.untracked = f"writes {name}"
                return
        # Resolving a path looks at each folder above it.
        known = (*self.bucket_prefixes, *self.fixed_prefixes, f"{mount.MOUNT_POINT}/")
        if lists or not any(prefix.startswith(path.rstrip("/") + "/") for prefix in known):
            self.note_untracked("uses a file outside the bucket")

    def note_untracked(self, reason: str) -> None:
        """Unless it is Airflow's own doing, or that of a library as it loads: those depend on the install."""
        for frame, _ in traceback.walk_stack(sys._getframe()):
            code = frame.f_code
            if code.co_filename.startswith(self.bucket_prefixes):
                break
            if code.co_name == "<module>" and code.co_filename.startswith(self.fixed_prefixes):
                return
        self.record.untracked = reason

    def finder_for(self, folder: str) -> machinery.FileFinder:
        """An import depends on the names that it looks for, and not on the rest of the folder."""
        note = self.note

        class NotingFinder(machinery.FileFinder):
            def find_spec(self, fullname: str, target: ModuleType | None = None) -> Any:
                stem = os.path.join(self.path, fullname.rpartition(".")[2])
                for ending in ("", ".py", "/__init__.py"):
                    note(stem + ending)
                return super().find_spec(fullname, target)

        if f"{os.path.abspath(folder)}/".startswith((*self.fixed_prefixes, f"{mount.MOUNT_POINT}/")):
            raise ImportError("left to the other finders")
        # Looking is noted too, so a zip or a folder that is missing becomes an input.
        if not os.path.isdir(folder):
            raise ImportError("not a folder")
        return NotingFinder(folder, *LOADERS)
