import shutil

import pytest

from harness.environment import DAGS_FOLDER
from harness.runs import Run
from harness.versions import parse_dags

pytestmark = pytest.mark.both_airflows


def greetings(run):
    assert run.finish().state == "success", run.errors
    return [run.xcom("greet_from_bash"), run.xcom("greet_from_python")]


def test_both_tasks_greet_and_the_name_stays_text(dags):
    run = Run.trigger(dags["hello"])
    expected = ["Hello from Bash, $(whoami) {{ 6 * 7 }}", "Hello from Python, $(whoami) {{ 6 * 7 }}"]
    assert greetings(run) == expected
    assert greetings(run.clear("greet_from_bash")) == expected


def test_a_trigger_can_name_someone_else(dags):
    run = Run.trigger(dags["hello"], {"who": "you"})
    assert greetings(run) == ["Hello from Bash, you", "Hello from Python, you"]


def test_a_copy_stands_alone_under_its_own_name(tmp_path):
    shutil.copy(DAGS_FOLDER / "hello.py", tmp_path / "my_first.py")
    bag = parse_dags(tmp_path)
    assert bag.import_errors == {}
    assert list(bag.dags) == ["my_first"]
    assert bag.dags["my_first"].params["who"] == "world"
