import os

from pipelines.run.environment import variables


def test_variables_are_undone_without_touching_the_others(monkeypatch):
    monkeypatch.setenv("ORCHARD_KEPT", "old")
    before, touched = dict(os.environ), set()
    with monkeypatch.context() as patch:
        for name in ("putenv", "unsetenv"):
            patch.setattr(os, name, lambda key, *_: touched.add(os.fsdecode(key)))
        with variables(ORCHARD_KEPT="new", ORCHARD_ADDED="1"):
            assert (os.environ["ORCHARD_KEPT"], os.environ["ORCHARD_ADDED"]) == ("new", "1")
    assert dict(os.environ) == before
    assert touched == {"ORCHARD_KEPT", "ORCHARD_ADDED"}
