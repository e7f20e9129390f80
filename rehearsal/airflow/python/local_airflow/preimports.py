"""Imports installed modules ahead of the processes that would each spend seconds on them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path


def imports_in(statements: list[ast.stmt], package: str) -> Iterator[str]:
    """With each name that is imported from a module, since that may be a module too."""
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            above = package.rsplit(".", statement.level - 1)[0] if statement.level else ""
            module = ".".join(filter(None, [above, statement.module]))
            yield from (f"{module}.{alias.name}" for alias in statement.names)
        elif isinstance(statement, ast.Try):
            yield from imports_in(statement.body, package)


class Preimporter:
    """Follows files' imports through the project's own modules, none of which it runs."""

    def __init__(self, bucket: Path) -> None:
        self.own_folders = [bucket / "dags", bucket / "plugins"]
        self.installed_folders = [entry for entry in sys.path if not Path(entry).is_relative_to(bucket)]
        # A file can put any folder first on `sys.path`, and a module there then wins over an installed one.
        self.own_names = {path.stem for folder in self.own_folders for path in folder.rglob("*")}
        self.seen: set[str] = set()

    def new_imports(self, file: Path, package: str = "") -> Iterator[str]:
        """The modules that are not the project's, each after its package, and each only once."""
        try:
            statements = ast.parse(file.read_bytes()).body
        except (SyntaxError, ValueError, OSError, RecursionError):
            return
        for name in imports_in(statements, package):
            parts = name.split(".")
            for module in (".".join(parts[: length + 1]) for length in range(len(parts))):
                if module not in self.seen:
                    self.seen.add(module)
                    yield from self.follow(module)

    def follow(self, module: str) -> Iterable[str]:
        for folder in self.own_folders:
            stem = folder.joinpath(*module.split("."))
            if (stem / "__init__.py").is_file():
                return self.new_imports(stem / "__init__.py", module)
            if Path(f"{stem}.py").is_file():
                return self.new_imports(Path(f"{stem}.py"), module.rpartition(".")[0])
        return [module]

    def load(self, modules: Iterable[str]) -> None:
        for module in filter(self.is_shareable, modules):
            # The file's own process meets the error again, and reports it.
            with suppress(Exception, SystemExit):
                # As `from parent import name`, which prefers an attribute to a submodule.
                parent, _, name = module.rpartition(".")
                __import__(parent or name, fromlist=[name] if parent else [])

    def is_shareable(self, module: str) -> bool:
        """Airflow's processor shares any `airflow` module among files. Of other packages only the outermost
        is taken, so that a file which forgets to import a submodule does not get it from another file.
        """
        parent = module.rpartition(".")[0]
        if not parent:
            return module not in self.own_names and bool(PathFinder.find_spec(module, self.installed_folders))
        if parent not in sys.modules:
            return False
        is_namespace = getattr(sys.modules[parent], "__file__", None) is None
        return module.startswith("airflow.") or is_namespace
