"""The journal through crashes, and a campaign's replay of it."""

import pytest

from nas.search.campaign import Campaign, Report
from nas.search.errors import SearchError
from nas.search.journal import Journal
from nas.search.optimizer import Score
from tests.faults.sleeper import fitness, optimizer


def search(path, evaluate=fitness, generations=4):
    """Run or resume a campaign, and give its optimizer and the candidates that it scored."""
    genetic, scored = optimizer(generations), []
    campaign = Campaign({"genes": genetic}, Journal(path))
    while batches := campaign.ask():
        for batch in batches:
            scored += batch.candidates
            campaign.tell(batch, Report(evaluate(batch.candidates)))
    campaign.require_results()
    return genetic, scored


def test_a_journal_cut_anywhere_resumes_to_the_same_bytes(tmp_path):
    whole, scored = search(tmp_path / "whole")
    written = (tmp_path / "whole").read_bytes()
    for cut in range(0, len(written), 97):
        (tmp_path / "cut").write_bytes(written[:cut])
        resumed, again = search(tmp_path / "cut")
        assert resumed.scores == whole.scores
        assert again == scored[written[:cut].count(b"\n") :]
        assert (tmp_path / "cut").read_bytes() == written


@pytest.mark.parametrize("tail", [b'{"event":"tri\n', b"\0" * 64, b"\xff\xfe\n", b"12\n", b"\n"])
def test_a_last_line_of_rubbish_is_dropped(tmp_path, tail):
    (path := tmp_path / "journal").write_bytes(b'{"event":"run"}\n' + tail)
    Journal(path).append("next")
    assert path.read_bytes() == b'{"event":"run"}\n{"event":"next"}\n'


def test_damage_in_the_middle_is_named(tmp_path):
    (path := tmp_path / "journal").write_bytes(b'{"event":"run"}\n{"ev\n{"event":"next"}\n')
    with pytest.raises(SearchError, match=r"line 2 .* is damaged\. Delete that line"):
        Journal(path)


def test_more_generations_score_only_what_is_new(tmp_path):
    _, first = search(tmp_path / "journal", generations=2)
    extended, more = search(tmp_path / "journal")
    assert first + more == search(tmp_path / "whole")[1]
    assert extended.scores == optimizer().run(fitness).scores


def test_a_search_that_failed_wholly_starts_afresh_once_cured(tmp_path):
    with pytest.raises(SearchError, match="out of memory"):
        search(tmp_path / "journal", lambda _: [Score.failure("out of memory")])
    assert search(tmp_path / "journal")[0].scores == optimizer().run(fitness).scores
    assert search(tmp_path / "journal")[1] == []
    names = [trial["id"] for trial in Journal(tmp_path / "journal").events("trial")]
    assert len(set(names)) == len(names)
