"""Reads the template files of a DAG's tasks, which Airflow leaves until a task runs if they are nested."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def templated_strings(task: Any) -> Iterator[str]:
    yield from strings_in([getattr(task, name, None) for name in task.template_fields])
    # A mapped task keeps its arguments apart.
    yield from strings_in(getattr(task, "partial_kwargs", None))
    yield from strings_in(getattr(getattr(task, "expand_input", None), "value", None))


def read_templates(dag: Any) -> None:
    """Look for each file that rendering would, with those that it includes. Errors are left for the run."""
    from jinja2 import TemplateError, meta

    names, texts = set[str](), list[str]()
    for task in dag.tasks:
        for text in templated_strings(task):
            if text.endswith(tuple(task.template_ext)):
                names.add(text)
            elif "{%" in text:
                texts.append(text)
    if not (names or texts):
        return
    jinja, seen = dag.get_template_env(), set[str]()
    while texts or names - seen:
        with suppress(TemplateError, OSError, ValueError):
            if texts:
                names.update(filter(None, meta.find_referenced_templates(jinja.parse(texts.pop()))))
            else:
                seen.add(name := min(names - seen))
                if "{%" in (source := jinja.loader.get_source(jinja, name)[0]):
                    texts.append(source)
