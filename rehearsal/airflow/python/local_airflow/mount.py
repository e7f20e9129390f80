"""Plays Composer's mount of the environment's bucket, with no root and for many Airflows at once.

Paths are rewritten where Python hands them to the system. Native code that opens a file by itself is missed.
"""

import builtins
import functools
import io
import os
import pkgutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

MOUNT_POINT = "/home/airflow/gcs"

TAKE_ONE_PATH = "access chdir chmod listdir lstat mkdir open remove rmdir scandir stat unlink utime".split()  # noqa: SIM905
TAKE_TWO_PATHS = ["rename", "replace"]
CAPABILITY_SETS = [os.supports_dir_fd, os.supports_effective_ids, os.supports_fd, os.supports_follow_symlinks]

# Each is told of the paths that are looked for, since Python raises no audit event for these calls.
lookup_observers: list[Callable[[Any], None]] = []
LOOKUPS = {os.access, os.lstat, os.stat}


def mount(folder: str) -> None:
    """Make paths under the mount point lead to `folder`."""

    def resolve(path: Any) -> Any:
        text = os.fspath(path) if isinstance(path, os.PathLike) else path
        if isinstance(text, str) and f"{text}/".startswith(f"{MOUNT_POINT}/"):
            return folder + text.removeprefix(MOUNT_POINT)
        return path

    def call(original: Callable[..., Any], paths: int, /, *args: Any, **kwargs: Any) -> Any:
        for name in kwargs.keys() & {"file", "path", "src", "dst"}:
            kwargs[name] = resolve(kwargs[name])
        if original in LOOKUPS:
            for observe in lookup_observers:
                observe(resolve(args[0]) if args else kwargs.get("path"))
        return original(*map(resolve, args[:paths]), *args[paths:], **kwargs)

    def redirect(original: Callable[..., Any], paths: int) -> Any:
        # Like a built-in and unlike a function, a partial does not become a method when a class holds it.
        redirected = functools.update_wrapper(functools.partial(call, original, paths), original)
        for capable in CAPABILITY_SETS:
            if original in capable:
                capable.add(redirected)
        return redirected

    builtins.open = io.open = redirect(io.open, 1)
    for name in TAKE_ONE_PATH + TAKE_TWO_PATHS:
        setattr(os, name, redirect(getattr(os, name), 2 if name in TAKE_TWO_PATHS else 1))

    def finder_for(entry: str) -> Any:
        """The import system has its own way to the disk."""
        if resolve(entry) is entry or not (finder := pkgutil.get_importer(resolve(entry))):
            raise ImportError("not a folder of the bucket")
        return finder

    sys.path_hooks.insert(0, finder_for)
    start = subprocess.Popen.__init__

    def rewrite(word: Any) -> Any:
        return word.replace(MOUNT_POINT, folder) if isinstance(word, str) else resolve(word)

    def start_redirected(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        if "cwd" in options:
            options["cwd"] = resolve(options["cwd"])
        # Programs such as dbt are told of their folder in a variable.
        if (env := options.get("env")) is not None:
            options["env"] = {name: rewrite(value) for name, value in env.items()}
        command = [rewrite(word) for word in args] if isinstance(args, list | tuple) else rewrite(args)
        start(self, command, *rest, **options)

    subprocess.Popen.__init__ = start_redirected  # type: ignore[method-assign]
