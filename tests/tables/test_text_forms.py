"""Money, percentages, comments, extra header rows and runs of tabs; and the remedies for what stops a run."""

import ast
import re
from pathlib import Path

import pytest
from saved import POINTS, read_saved

from kmeans_engine.tables import batch
from kmeans_engine.tables.formats import stretches


@pytest.fixture(autouse=True, params=["whole", "in stretches", "as a grid"])
def folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if request.param == "in stretches":
        monkeypatch.setattr(stretches, "_STRETCH", 12)
    if request.param == "as a grid":
        monkeypatch.setattr(batch, "_FEWEST_WIDE_COLUMNS", 1)


def column_of(cells, separator=",", **options):
    rows = [f'"{cell}"{separator}{place * place}' for place, cell in enumerate(cells.split("|"))]
    return read_saved("\n".join([f"amount{separator}n", *rows]), **options)


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        ("$1,000|$3,000|$20,000|$950", ",", [1000, 3000, 20000, 950]),
        ("$1,000|$3,000", ";", [1000, 3000]),
        ("US$1,000|US$ 3|USD $2.5|4 usd", ",", [1000, 3, 2.5, 4]),
        ("$5.25|$1,000|$1,234,567.5|7", ",", [5.25, 1000, 1234567.5, 7]),
        ("(12.50)|($3)|$ (4.00)| $ -   |-$5|$-6|7.25-", ",", [-12.5, -3, -4, 0, -5, -6, -7.25]),
        ("2,000.5|(1,000)|(3)", ",", [2000.5, -1000, -3]),
        ("1.234,50 €|2,5\u00a0€|-   €|12,- €|3 EUR|(12,50)", ";", [1234.5, 2.5, 0, 12, 3, -12.5]),
        ("1.000 €|20.000 €", ";", [1000, 20000]),
        ("€1,000|€20,000", ",", [1000, 20000]),
        ("₹1,00,000|₹950", ",", [100000, 950]),
        ("Rs. 500|Rs 1,500", ",", [500, 1500]),
        ("R$ 1.500,00|R$ 3", ";", [1500, 3]),
        ("CHF 1'250.50|CHF 3.\u2013", ";", [1250.5, 3]),
        ("CHF 1'000.-|2'500.- CHF|CHF 30.-", ",", [1000, 2500, 30]),
        ("1 200 kr|15 kr.", ";", [1200, 15]),
        ("20%|12.3 %|-5%|(2%)|0|0.3", ",", [0.2, 0.123, -0.05, -0.02, 0, 0.3]),
        ("20,5%|7 %", ";", [0.205, 0.07]),
        ("$1|$2|$3|$4|$5|$6", ",", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_amounts(cells, separator, values):
    assert column_of(cells, separator).points[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("$1|€2|$3", r"Row 3, column 'amount': '€2' stands among amounts in \$"),
        ("1 USD|2 USD|3 CAD", "'3 CAD' stands among amounts in USD"),
        ("20%|$3", "stands among percentages"),
        ("20%|35", "'35' stands among percentages"),
        ("$1.2M|$15k", "'.1.2M' is not a finite number"),
        ("XOF 1,000|XOF 2,500", "'XOF 1,000' is not a finite number"),
        ("$1.000|$3.000", "may be 1.000 or 1000"),
        ("1,459 €|1,529 €", "may be 1.459 or 1459"),
        ("2|#DIV/0!|#VALUE!|#WERT!|#NAME?|Err:502", "missing: 5 in 'amount'"),
    ],
)
def test_amounts_that_stop_a_run(cells, message):
    with pytest.raises(ValueError, match=message):
        column_of(cells)


@pytest.mark.parametrize("cells", ["CAD001|CAD002", "TOP 10|TOP 20", "$10-$20|$20-$30", "R1|R2", "12B|14B", "[1]|[2]"])
def test_text_that_is_no_amount(cells):
    assert column_of(cells).left_out == {"amount": "text"}


@pytest.mark.parametrize(
    ("content", "names", "note"),
    [
        ("0\t1 / 2\t3 / 20\t\t21 / 22\t23", None, "each run of tabs"),
        ("0\t\t1 / 2\t3 / 20\t21 / \t22\t23", None, "each run of tabs"),
        ("x\ty / 0\t\t1 / 2\t\t3 / 20\t\t21 / 22\t\t23", "xy", "each run of tabs"),
        (
            "#### / ## Groups: 2 / 0 1 left / 2 3 left / ## Size: 2 / 20 21 right / 22 23 right",
            None,
            "3 rows of comments",
        ),
        (
            'x,y / 0,1 / # a 5" disk, and more / 2,3 / #no gap / # 7,7 / 20,21 / 22,23 / # end',
            "xy",
            "4 rows of comments",
        ),
        ("% made by hand / 0 1 / 2 3 / // part two / 20 21 / 22 23", None, "2 rows of comments"),
        ("# note / " * 300 + "x;y / 0;1 / 2;3 / 20;21 / 22;23", "xy", "300 rows of comments"),
        ("colour,x,y / #ff0000,0,1 / # in red, / #1,2,3 / ####,20,21 / # 4,22,23", "xy", "Skipped row 3, a comment"),
        (
            "x\ty\tkind / c\tc\td / \t\tclass / 0\t1\t5 / 2\t3\t9 / 20\t21\t5 / 22\t23\t9",
            "xy",
            "row 3, below the header",
        ),
        ("x,y / mm,kg/m2 / 0,1 / 2,3 / 20,21 / 22,23", "xy", r"row 2, below the header: 'mm | kg/m2'"),
        (",x,y / unit,(cm),% / a,0,1 / b,2,3 / c,20,21 / d,22,23", "xy", "row 2, below the header"),
        ("name,x,y / ,,furlongs / a,0,1 / b,2,3 / c,20,21 / d,22,23", "xy", "row 2, below the header"),
    ],
)
def test_rows_that_are_not_data_are_skipped_and_reported(content, names, note):
    data = read_saved(content)
    assert (data.names, data.points.tolist()) == (list(names or ["column1", "column2"]), POINTS)
    assert note in " ".join(data.notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\ty\tz / 0\t\t1 / 2\t3\t4", "missing: 1 in 'y'"),
        ("x\ty\tz / 0\t\t1 / 2\t3\t4 / 5\t6 / 7\t8\t9", "Row 4 has 2 cells"),
        ("x,y / NA,g / 0,1 / 2,3", "Row 2, column 'y'"),
        ("x,y / mm,5 / 0,1 / 2,3", "Row 2, column 'x'"),
        ("name,x,y / ann,, / bob,0,1 / cy,2,3", "missing: 1 in 'x', 1 in 'y'. Row 2 is the first"),
        ("name,x,y / ann,n.d.,n.d. / bob,0,1 / cy,2,3", "Row 2, column 'x'"),
        ("x,y / 0,1 / ####,3 / 4,5", "Row 3, column 'x': '####'"),
        ("price / 0,55 € / -1,60 €", "Row 1 has 1 cell,"),
        ("price / $1,569,133.90 / $1,346,232.46", "Row 1 has 1 cell,"),
        ("(1,2,3) / (4,5,6)", r"'\(1' is not a finite number"),
    ],
)
def test_a_row_that_may_be_data_is_never_skipped(content, message):
    with pytest.raises(ValueError, match=message):
        read_saved(content)


@pytest.mark.parametrize("name", ["average", "Total", "Sum", "Mean"])
def test_a_last_row_may_be_named_like_a_summary(name):
    assert read_saved(f"rating,x,y / good,0,1 / poor,2,3 / bad,20,21 / {name},22,23").points.tolist() == POINTS


@pytest.mark.parametrize(
    "ending", ["Total,44,48", "Average,11,12", "Summe,44,12", "All,88,96", "Total,44,48 / Mean,11,12"]
)
def test_a_row_that_sums_up_is_refused(ending):
    with pytest.raises(ValueError, match="sum up the others"):
        read_saved(f"name,x,y / a,0,1 / b,2,3 / c,20,21 / d,22,23 / {ending}")


def test_one_run_lists_every_column_that_needs_attention():
    with pytest.raises(ValueError, match=r"(?s)'a': 'oops'.*'b': '€2'.*'c': '1,234' may be.*missing: 1 in 'd'"):
        read_saved('a,b,c,d,e / 1,$1,"1,234",,1 / oops,€2,7,4,9 / 3,$3,8,5,4')


@pytest.mark.parametrize(
    ("content", "options", "column"),
    [
        ("x,y / 1,2 / ,3 / 7,9", {}, "x"),
        ("x / 1 / NA / 7", {}, "x"),
        ("x,y / 1, / ,3 / 7,", {}, "x"),
        ("x,w / 1,2 / 3, / 7,9", {"weights": "w"}, "w"),
        ("x,y / a,2 / b,3 / c,9", {"columns": "x,y"}, "x"),
        ('x,y / 2.5,1 / "1,234",3 / 7.5,9', {}, "x"),
        ("x;y / 2.5;1 / 1,5;3 / 7.5;9", {}, "x"),
        ("x;y / 1.234;1 / 950;3 / 7;9", {}, "x"),
        ("rows,2 / x,y,z / 1,2,3 / 4,5,9", {}, "x"),
        ("Sales / land,2019,2020 / a,1.5,2 / b,3,4", {}, "2019"),
        ("id,zip / 1,90210 / 2,10001", {}, "zip"),
        ("x,y / 1,2 / 3,9".replace(" / ", "\n").encode("utf-16"), {}, "x"),
    ],
)
def test_every_remedy_works_in_the_library(content, options, column):
    with pytest.raises(ValueError, match="=") as refusal:
        read_saved(content, **options)
    message = str(refusal.value).replace("Preparation(missing='mean')", "")
    remedies = [
        {key: ast.literal_eval(value) if value else column} for key, value in re.findall(r"(\w+)=('.+?'|\w*)", message)
    ]
    always = next((remedy for remedy in remedies if "skip_rows" in remedy), {})
    assert "--" not in message
    for remedy in remedies:
        if remedy != {"encoding": "cp1252"} and (remedy != always or len(remedies) == 1):
            assert read_saved(Path("table").read_bytes(), **options | always | remedy).rows > 1, remedy
