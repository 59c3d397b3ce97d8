import pytest

from tandem.errors import TandemError
from tandem.util.user_code import UserCode


def written(folder, text, name="thing"):
    (folder / "mine.py").write_bytes(text.encode())
    return UserCode.named(f"{folder / 'mine.py'}:{name}")


def test_other_names_are_not_code():
    assert UserCode.named("tiger.dpomdp") is None


def test_a_file_without_a_name_says_what_to_add():
    with pytest.raises(TandemError, match=r"give mine\.py:NAME"):
        UserCode.named("mine.py")


def test_a_file_saved_on_windows_loads_with_its_neighbours(tmp_path):
    (tmp_path / "beside_mine.py").write_text("SIZE = 7")
    code = written(tmp_path, "\ufeffimport beside_mine\r\nthing = beside_mine.SIZE\r\n")
    assert code.load() == 7


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("x = 1\nthing = 1 / 0", r"mine\.py, line 2: ZeroDivisionError"),
        ("x = 1\n\nthing = (", r"mine\.py, line 3: SyntaxError"),
        ("import sys\nsys.exit(3)", r"mine\.py, line 2: SystemExit"),
        ("", r"has no 'thing'; there is none to choose from"),
        ("things = 1", r"has no 'thing'; did you mean 'things'"),
    ],
)
def test_a_fault_is_told_by_its_line(tmp_path, text, told):
    with pytest.raises(TandemError, match=told):
        written(tmp_path, text).load()


def test_a_file_loads_whatever_the_case_of_its_ending(tmp_path):
    (tmp_path / "MINE.PY").write_text("thing = __file__")
    assert UserCode.named(f"{tmp_path / 'MINE.PY'}:thing").load() == str(tmp_path / "MINE.PY")


def test_a_later_fault_is_blamed_only_if_it_is_the_users(tmp_path):
    code = written(tmp_path, "def thing():\n    return {}['a']")
    with pytest.raises(TandemError, match="line 2: KeyError"), code.blamed():
        code.load()()
    with pytest.raises(IndexError), code.blamed():
        [].pop()
