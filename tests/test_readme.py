"""The README's example and the manual's sessions run, and do what their text says."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = {*ROOT.glob("doc/*.rst"), *ROOT.glob("doc/jobs/*.rst")}
SESSIONS = sorted(
    page
    for page in {*PAGES, *ROOT.glob("doc/appendix/*.rst")}
    if ">>>" in page.read_text(encoding="utf-8")
)
VARIES = doctest.register_optionflag("VARIES")
NUMBER = re.compile(r"\d+(?:\.\d+)?")


class Checker(doctest.OutputChecker):
    """Allows for other platforms and versions in the lines that are marked `# varies`."""

    def check_output(self, want, got, optionflags):
        if not optionflags & VARIES:
            return super().check_output(want, got, optionflags)
        return NUMBER.split(want) == NUMBER.split(got) and all(
            float(found) == pytest.approx(float(shown), abs=0.02)
            if "." in shown
            else int(found) == pytest.approx(int(shown), rel=0.3)
            for shown, found in zip(NUMBER.findall(want), NUMBER.findall(got), strict=True)
        )


def test_the_example_labels_the_pool_from_few_answers(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, asked = {}, []
    first, second = re.findall(r"```python\n(.*?)```", README, flags=re.DOTALL)
    exec(first, names)
    n_asked, accuracy = map(float, capsys.readouterr().out.split())
    stated = re.search(r"about (\d+) of 1,797 labels, and ([\d.]+) right", first)
    assert n_asked == pytest.approx(int(stated[1]), rel=0.2)
    assert accuracy > float(stated[2]) - 0.01

    ask = names["ask"]
    names["ask"] = lambda rows: asked.extend(map(bytes, rows)) or ask(rows)
    exec(second, names)
    assert len(set(asked)) == len(asked) < 770
    assert names["search"].score(names["X"], names["truth"]) > 0.975


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    linked = {ROOT / target for target in re.findall(r"\]\(([^)]+)\)", README)}
    assert {page.stem for page in PAGES - linked} <= {"index", "sg_execution_times"}
    assert [path for path in linked if not path.exists()] == []


@pytest.mark.parametrize("path", SESSIONS, ids=lambda path: path.stem)
def test_the_sessions_in_the_manual(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = path.read_text(encoding="utf-8").replace("# varies", "# doctest: +VARIES")
    session = doctest.DocTestParser().get_doctest(text, {}, path.name, str(path), 0)
    result = doctest.DocTestRunner(Checker(), verbose=False).run(session)
    assert result.attempted
    assert not result.failed
