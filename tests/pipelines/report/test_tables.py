import csv

from pipelines.report.tables import write_csv


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    names = ["=1+1", " @SUM(A1)", "-x", "+x", 'a,"b"\nc', "黒星", "bad\udcff"]
    write_csv(tmp_path / "table.csv", ["=name", "value"], [(name, -1.5) for name in names])
    with (tmp_path / "table.csv").open(encoding="utf-8", newline="") as table:
        header, *rows = csv.reader(table)
    assert header == ["'=name", "value"]
    expected = ["'=1+1", "' @SUM(A1)", "'-x", "'+x", 'a,"b"\nc', "黒星", "bad\\udcff"]
    assert rows == [[name, "-1.5"] for name in expected]
