from binding_cases import bind, written

from bayesmake.data.account import Account
from bayesmake.page.data_section import section
from bayesmake.report.canvas import Canvas


def test_the_report_accounts_for_every_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, "site,age,y\nb,30,1\na,10,2\na,,3\nb,40,\na,50,5\nb,60,6\n")
    block = "int N; int J; vector[N] z; array[N] int<lower=1, upper=J> site"
    account = bind(block, "d.csv", where="age > 18", missing="drop", columns={"z": "log(y)"}).account
    shown = section(Account.model_validate_json(account.model_dump_json()), Canvas(tmp_path))
    assert shown.lead == [
        "The data are from `d.csv`, which has 6 rows.",
        "The condition `age > 18` keeps 4 of them.",
        "For 1 of the others, it lacks a value that it needs.",
        "Dropping 1 row with missing values in `y` leaves 3.",
    ]
    assert shown.attention[0].startswith("25% of the rows were dropped")
    assert "`z = log(y)`" in shown.blocks[0].text
    assert shown.blocks[1].rows == [["a", "1", "1"], ["b", "2", "2"]]


def test_the_report_says_that_summary_rows_were_left_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    account = bind("vector[2] y", written(tmp_path, "g,y\na,1\nb,4\nTotal,5\n").name, summary_rows=1).account
    assert section(account, Canvas(tmp_path)).lead[:2] == [
        "The data are from `d.csv`, which has 2 rows.",
        "That is without 1 summary row at its foot.",
    ]
