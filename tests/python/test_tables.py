"""Tables as people save them."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import widemargin as wm
from conftest import PENGUINS, run, summary
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

TEXT = PENGUINS.read_text().replace("Dream", "Drømmeøya på Sørpolen")
HEADER, BODY = TEXT.split("\n", 1)
SEMICOLONS = TEXT.replace(",", ";").replace(".", ",")

SAVED = {
    "semicolons and decimal commas": SEMICOLONS.encode(),
    "tabs": TEXT.replace(",", "\t").encode(),
    "bars": TEXT.replace(",", "|").encode(),
    "windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "byte order mark": TEXT.encode("utf-8-sig"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', TEXT).encode(),
    "title": ("Penguins of 2009,,,,,,,\nby the station\n,,,,,,,\n" + TEXT).encode(),
    "empty rows": TEXT.replace("2008\n", "2008\n\n,,,,,,,\n").encode(),
    "trailing separators": TEXT.replace("\n", ",\n").encode(),
    "shouted header": (HEADER.upper().replace("_", " ").replace(",", " , ") + "\n" + BODY).encode(),
    "thousands": re.sub(r";(\d)(\d\d\d);", r";\1.\2;", SEMICOLONS).encode(),
    "other blanks": TEXT.replace("NA,", "n/a,").encode(),
    "a category typed loosely": TEXT.replace(",Biscoe,", ", biscoe.,", 1).encode(),
}


def scores(model, table):
    return pd.read_csv(io.StringIO(run("predict", model, table, "--scores").stdout))


def assert_reads_like_the_original(name):
    Path("clean.csv").write_text(TEXT)
    for table, model in (("clean.csv", "clean.wm"), (name, "saved.wm")):
        run("train", table, "--label", "species", "-o", model)
    for model, table in (("clean.wm", name), ("saved.wm", name), ("saved.wm", "clean.csv")):
        pd.testing.assert_frame_equal(scores(model, table), scores("clean.wm", "clean.csv"))


@pytest.mark.parametrize("way", SAVED)
def test_a_text_table_reads_the_same_however_it_was_saved(way):
    Path("saved.csv").write_bytes(SAVED[way])
    assert_reads_like_the_original("saved.csv")


def test_workbooks_and_parquet_read_the_same():
    frame = pd.read_csv(io.StringIO(TEXT))
    frame.to_excel("saved.xlsx", index=False, startrow=2)
    frame.to_parquet("saved.parquet")
    assert_reads_like_the_original("saved.xlsx")
    assert_reads_like_the_original("saved.parquet")


def test_dates_read_the_same_in_every_format():
    days = pd.date_range("2021-01-01", periods=60, freq="7D").as_unit("ns")
    frame = pd.DataFrame({"day": days, "y": np.arange(60) ** 0.5})
    frame.to_csv("iso.csv", index=False)
    run("train", "iso.csv", "--label", "y", "-o", "model.wm")
    frame.to_excel("days.xlsx", index=False)
    frame.to_parquet("days.parquet")
    for number, style in enumerate(["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%FT%TZ"]):
        frame.to_csv(f"days.{number}.csv", index=False, date_format=style)
    for path in Path().glob("days.*"):
        pd.testing.assert_frame_equal(scores("model.wm", path), scores("model.wm", "iso.csv"))


def test_a_regression_matches_a_careful_pipeline():
    frame = pd.read_csv(PENGUINS).dropna(subset="body_mass_g").drop(columns="sex")
    frame.to_csv("table.csv", index=False)
    assert summary("train", "table.csv", "--label", "body_mass_g")["task"] == "regression"
    X, y = frame.drop(columns="body_mass_g"), frame["body_mass_g"]
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    steps = make_column_transformer((OneHotEncoder(), ["species", "island"]), remainder=numbers)
    peer = make_pipeline(steps, SVR()).fit(X, (y - y.mean()) / y.std(ddof=0))
    expected = peer.predict(X) * y.std(ddof=0) + y.mean()
    model = wm.load("table.wm")
    for table in ("table.csv", X[X.columns[::-1]], pl.read_csv("table.csv")):
        np.testing.assert_allclose(model.predict(table), expected, atol=3)


@pytest.mark.parametrize(
    "rows, cause",
    [
        ("1,a\n2,b\nthree,a\n4,b", 'line 4, column "x": "three" is not a number'),
        ("1,a\r\n\r\n2,b\r\n3\r\n", "line 5: the row has 1 cells"),
        ("1,a\n2,b,c\n3,a\n4,b\n5,a\n6,b", "line 3: the row has 3 cells"),
        ('"1,234",a\n"2,345",b', 'line 2, column "x": "1,234" is an ambiguous number'),
        ('1.5,a\n"2,5",b', 'line 3, column "x": "2,5" is a number written in another way'),
        ("01/02/2024,a\n03/04/2024,b", '"01/02/2024" is an ambiguous date; give --dates'),
        ("1,a\n2,b\ninf,a", '"inf" is not a number'),
        ('1,"' + "x" * 17_000_000, "limit of 16 MB"),
    ],
    ids=range(8),
)
def test_a_bad_cell_is_named(rows, cause):
    Path("bad.csv").write_text("x,y\n" + rows, newline="")
    assert cause in run("train", "bad.csv", "--label", "y", code=1).stderr


def test_decisions_are_reported_and_can_be_overridden():
    frame = pd.read_csv(PENGUINS).assign(id=range(5000, 5344), site="x")
    frame.to_csv("table.csv", index=False)

    def roles(*options):
        trained = summary("train", "table.csv", "--label", "sex", *options)
        assert trained["unlabelled_rows"] == 11
        return [column["role"] for column in trained["columns"][-3:]]

    assert roles() == ["number", "left out", "left out"]
    assert roles("--categorical", "year", "--numeric", "id") == ["category", "number", "left out"]


def test_prediction_reports_what_it_cannot_match():
    run("train", PENGUINS, "--label", "species", "-o", "model.wm")
    frame = pd.read_csv(PENGUINS).drop(columns="species").replace("Dream", "Nightmare")
    frame.to_csv("new.csv", index=False)
    assert '"island" has 124 rows' in run("predict", "model.wm", "new.csv").stderr
    assert "label column" in run("evaluate", "model.wm", "new.csv", code=1).stderr
    frame.drop(columns="sex").to_csv("new.csv", index=False)
    assert 'column "sex" is missing' in run("predict", "model.wm", "new.csv", code=1).stderr


def test_a_table_without_a_header_goes_by_position():
    Path("table.csv").write_text(BODY)
    assert summary("train", "table.csv", "--label", "1")["rows"] == 344
    Path("new.csv").write_text(re.sub(r"(?m)^\w+,", "", BODY))
    pd.testing.assert_frame_equal(scores("table.wm", "new.csv"), scores("table.wm", "table.csv"))


def test_formulas_stay_text_and_negative_numbers_stay_numbers():
    Path("table.csv").write_text("x,note,y\n1,@a,=1+1\n2,-2.5,=1+1\n8,+b,-3\n9,,-3\n")
    run("train", "table.csv", "--label", "y", "--ignore", "note", "--categorical", "y")
    output = run("predict", "table.wm", "table.csv", "--pass", "note").stdout
    expected = [["'=1+1", "'@a"], ["'=1+1", "-2.5"], ["-3", "'+b"], ["-3", ""]]
    assert list(csv.reader(io.StringIO(output)))[1:] == expected
