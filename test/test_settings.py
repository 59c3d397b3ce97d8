import pytest

from tandem import settings
from tandem.errors import TandemError
from tandem.follow.task.definition import Task


def read(tmp_path, data):
    (tmp_path / "task.yaml").write_bytes(data)
    return settings.parse(Task, settings.read_yaml(tmp_path / "task.yaml"), "task.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    text = "# période\r\n\r\nPeriod: '1e-1'  \r\ncamera:\r\n  VIEW: Front\r\n  fov-deg: 50\r\n"
    assert read(tmp_path, text.encode(encoding)) == Task(period=0.1, camera={"fov_deg": 50})


def test_aliases_and_special_spaces_where_they_belong():
    text = "a: &a {x: 1}  # 5\u00a0%\nb: {<<: *a, y: '\u00a0'}\nc: 10\u202fAM.png"
    expected = {"a": {"x": 1}, "b": {"x": 1, "y": "\u00a0"}, "c": "10\u202fAM.png"}
    assert settings.parse_yaml(text, "text") == expected


def bomb(level, count):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {level.format(n)}\n" for n in range(count)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("perod: 1", "unknown key 'perod'; did you mean 'period'"),
        ("period: 0,05", "period: found '0,05'"),
        ("period: .nan", "period: found nan"),
        ("period: true", "give a number"),
        ("period: 0.1\nperiod: 0.2", "line 2"),
        ("camera:\n\tview: top", "line 2"),
        ("- 1", "expected lines of 'key: value'"),
        ("#" * 200_000, "over the limit"),
        ("period: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("period:", "period: is empty; give a value"),
        ("camera:\n  view:", "camera.view: is empty; give 'front' or 'top'"),
        ("camera:\n\u00a0\u00a0view: top", "line 2: found a non-breaking"),
        ("period:\u00a00.1", "line 1: found a non-breaking"),
        (bomb("[*a{0}, *a{0}, *a{0}]", 30), "aliases.* over the limit"),
        (bomb("{{<<: [*a{0}, *a{0}, *a{0}]}}", 30), "aliases.* over the limit"),
        (bomb("[*a{0}]", 60), "aliases.* over the limit"),
        ("period: &a [*a]", "aliases.* over the limit"),
    ],
    ids=range(17),
)
def test_faults_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(TandemError, match=rf"task\.yaml.*{message}"):
        read(tmp_path, text.encode())
