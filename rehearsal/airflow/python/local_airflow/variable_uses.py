"""Finds, in the text of a file, the variables that it reads with no default."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

TEMPLATE_SUFFIXES = {".py", ".sql", ".sh", ".json", ".yaml", ".yml", ".j2", ".jinja"}
TEMPLATE = re.compile(r"{{.*?}}|{%.*?%}", re.DOTALL)
# A `get` with a second argument has a default, and needs no variable.
VARIABLE_IN_TEMPLATE = re.compile(
    r"""\bvar\.(?:value|json)(?:\.get\(\s*\\?["']([^"'\\]+)\\?["']\s*\)|\.(?!get\()(\w+))"""
)


def variables_in_templates(text: str) -> Iterator[tuple[str, int]]:
    for template in TEMPLATE.finditer(text):
        for match in VARIABLE_IN_TEMPLATE.finditer(template[0]):
            yield match[1] or match[2], text.count("\n", 0, template.start() + match.start()) + 1


def variables_in_calls(text: str) -> Iterator[tuple[str, int]]:
    """Calls of `Variable.get` that spell out the key and give no default."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if not (isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Variable.get")):
            continue
        named = {keyword.arg: keyword.value for keyword in node.keywords}
        key = node.args[0] if node.args else named.get("key")
        has_default = len(node.args) > 1 or named.keys() & {"default", "default_var"}
        if isinstance(key, ast.Constant) and isinstance(key.value, str) and not has_default:
            yield key.value, node.lineno


def variables_used(file: Path) -> list[tuple[str, int]]:
    """Each key, with its line."""
    if file.suffix not in TEMPLATE_SUFFIXES:
        return []
    text = file.read_text(errors="replace")
    calls = variables_in_calls(text) if file.suffix == ".py" and "Variable" in text else ()
    return [*calls, *variables_in_templates(text)]
