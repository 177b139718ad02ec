import subprocess

import pytest

from sythoria_tui.config.templates import Values, filled, for_shell, inline_commands


@pytest.mark.parametrize(
    "body",
    [
        "Use =C4*$B$6 and $A$1:$A$2.",
        "Run `awk '{print $1}'`, or\n```bash\nps | awk -F: '$2 > 0'\nperl -pe 's/(a)/$1/'\n```",
        "It costs $5 a month, $1.50 a day or $1M in all.",
        "```sql\nSELECT * FROM a WHERE id = $1\n```",
        '~~~sh\ndeploy() {\n  echo "$1"\n}\n~~~',
        'name.replace(/(a)/, "$1")',
    ],
)
def test_a_dollar_of_another_language_stays(body):
    assert filled(body, Values("a b c d e f g"), []) == f"{body}\n\nARGUMENTS: a b c d e f g"


def test_numbered_arguments_are_filled_in_prose_and_commands():
    body = "Move $0 to `$1/src` for $2.\n```bash\ngh issue view $0\n```\n\\$1"
    assert (
        filled(body, Values("12 'new place' me"), [])
        == "Move 12 to `new place/src` for me.\n```bash\ngh issue view 12\n```\n$1"
    )


def test_examples_of_inline_shell_are_no_commands():
    body = """!`one`
````markdown
```!
example
```
````
- Like this:

      ~~~
      A !`example`
      ~~~
> ```
> A !`example`
> ```

Write `` !`example` `` or run !`two`
```!
three
```
```
never closed !`example`"""
    assert inline_commands(body) == ["one", "two", "three"]
    text = filled(body, Values(), ["1", "2", "3"])
    assert text == body.replace("!`one`", "1").replace("!`two`", "2").replace("```!\nthree\n```", "3")


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("printf '<%s>' $ARGUMENTS", "<-t><é; $(id) *><a.py>"),
        ("printf '<%s>' é$1 $title", "<éé; $(id) *><é; $(id) *>"),
        ('x=$ARGUMENTS; printf %s "$x"', '-t "é; $(id) *" *.py'),
        ('printf %s "$(printf "<%s>" $ARGUMENTS[1])" | awk \'{print $1}\'', "<é;\n"),
    ],
)
def test_inline_shell_gets_each_argument_whole_and_never_as_code(tmp_path, command, printed):
    (tmp_path / "a.py").touch()
    values = Values('-t "é; $(id) *" *.py', ("flag", "title"))
    program = ["/bin/sh", "-c", for_shell(command, values), *values.words]
    environment = {**values.named, "PATH": "/usr/bin:/bin"}
    assert subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True).stdout.decode() == printed
