"""The first example of docs/python.md, as a reader would type it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[4] / "docs/python.md"


def test_the_first_example_gives_the_result_that_the_page_shows(workers, tmp_path):
    page = PAGE.read_text()
    tasks, script = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]
    (tmp_path / "tasks.py").write_text(tasks)
    app, *flags = shlex.split(re.search(r"python -m leaseq worker (.*)", page)[1], comments=True)

    workers.start(" ".join(flags), app=app, cwd=tmp_path)
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    shown = re.findall(r"^print\(.*# (.*)", script, re.MULTILINE)
    assert shown and printed.splitlines() == shown
