import sys

from pipelines.run import progress


def test_off_a_terminal_there_are_only_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_PLAIN_INTERVAL", 0)
    with progress.stage("Searching") as update:
        update(0.1, "generation 1 of 5")
        update(0.5, "generation 3 of 5")
    shown = capsys.readouterr().out
    assert "\x1b" not in shown and "generation 3 of 5, about" in shown


def test_on_a_terminal_one_line_is_redrawn(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with progress.stage("Searching") as update:
        update(0.5, "best [red]class[/red]")
    shown = capsys.readouterr().out
    assert "\x1b[" in shown and "Searching: best [red]class[/red]" in shown


def test_a_file_name_cannot_drive_the_terminal(capsys):
    progress.say("Skipped \x1b[2Jbadem şekeri.jpg")
    assert capsys.readouterr().out == "Skipped \\x1b[2Jbadem şekeri.jpg\n"
