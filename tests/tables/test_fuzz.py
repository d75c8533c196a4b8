"""Random and damaged files give a right table, or an error with a remedy; and the same whichever way they are read."""

import csv
import io
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from kmeans_engine.cli.copies.labelled import write_labelled
from kmeans_engine.tables import batch, read
from kmeans_engine.tables.formats import arff, delimited, json_records, stretches

REMEDY = re.compile(
    r"(?i)\b(pass|correct|remove|save|name|convert|make them|leave|fill|put|declare|number the|give|unpack|export)\b"
)
SAMPLES = {
    "csv": 'Report\nid,when,x,y,note\n,,mm,kg,\n1,2024-01-02,0.5,"1,200.5",a\n# c\n7,2024-01-03,2,3,"b\nc"\n'
    "3,x,20,2e1,\n9,,22,23,d\n",
    "semicolons": "shop;Order Date;sales;rate\r\na;45292;1.200,50 €;5 %\r\nb;44927;(3,00);7,5%\r\n"
    "Total Wine;45351;12,- €;0\r\nd;45001;-  €;20%\r\n",
    "spaces": '# x y kind\n0 1.5 "a b"\n2  3 c\n\n20\t21 d\n22 23 e\n',
    "tabs": "x\ty\tk\nc\tc\td\n\t\tclass\n0\t1\t5\n2\t3\t9\n20\t\t21\t5\n",
    "vectors": 'n,v\n3,"[0.5, 1, 2]"\n9,"[2, 3e1, 4]"\n4,"tensor([5., 6., 7.])"\n',
    "arff": "% a\n@relation r\n@attribute 'a b' real\n@attribute s string\n@attribute y integer\n"
    "@attribute c {p,'q r'}\n@data\n0.5,'it\\'s',1,p\n2 b 3 'q r' % c\n{0 20, 2 21}\n22,?,23,p\n",
    "libsvm": "# a\n1 1:0.5 3:2\n-1 qid:3 2:1e-3 # b\n0\n1,2 1:7 2:8 3:9\n",
    "records": '{"x": 0.5, "n": 1, "s": "a", "b": true}\n{"x": 2, "n": 7, "s": "é", "b": null}\n'
    '{"n": 3, "x": 20.5, "s": "2024-01-02"}\n{"x": 22.0, "n": 9, "b": false}\n',
    "json vectors": '{"v": [0.5, 1], "s": "a"}\n{"v": [2, 3], "s": null}\n{"v": [4, 5.5]}\n',
    "nested": '[{"a": {"x": 1, "y": 2.5}, "t": ["p"]},\n {"a": {"x": 7, "y": 3}, "t": []}]\n',
    "lists": '[0.5, 1, "a"]\n[2, 3, "b"]\n[20, 21, null]\n',
    "fvecs": b"".join(np.int32(3).tobytes() + row.tobytes() for row in np.arange(12, dtype="f4").reshape(4, 3) ** 2),
}
PIECES = [
    *",;\t |\"'\n\r#%[]{}():.-+eE019$€\\?=@/\0\x0c\x1f\xa0\u2028\ufeff\u2212²٣",
    *["\r\n", "NA", "nan", "inf", "null", "true", "1e999", "1e308", "9" * 20, "9" * 5000, "1,234", "1.234", "1.2K"],
    *["Total", "Mean", "sep=;", "@data", "@attribute z real\n", "\\ud83d", '"z": 1, ', "[]", "{}", "[" * 2000],
]
WAYS = {
    "in stretches": [(stretches, "_STRETCH", 9), (json_records, "_LINES_IN_A_GLANCE", 1)],
    "as a grid": [(batch, "_FEWEST_WIDE_COLUMNS", 1)],
    "without Arrow's parsers": [
        (module, name, lambda *_: None)
        for module, name in [(delimited, "parse_quickly"), (arff, "parse_quickly"), (json_records, "parse_records")]
    ],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def damaged(sample, rng):
    content = sample if isinstance(sample, bytes) else sample.encode()
    for _ in range(rng.choice([1, 1, 2, 3, 6])):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 2, 5, 30])
        other = rng.randrange(len(content) + 1)
        new = rng.choice([b"", content[other : other + rng.randrange(30)], *[rng.choice(PIECES).encode()] * 4])
        content = content[:start] + new + content[end:]
    return content


def outcome(options):
    """The data set, or None if the file is refused as it should be."""
    try:
        data = read("table", **options)
    except ValueError as error:
        refusal = str(error)
    else:
        assert np.isfinite(np.asarray(data)).all()
        return data
    assert REMEDY.search(re.sub("'.*?'", "", refusal)) or "Did you mean" in refusal, refusal
    assert "damaged" not in refusal, refusal  # which is what becomes of a library's error
    return None


def check_damaged(kind, seed):
    rng = random.Random(seed)
    Path("table").write_bytes(damaged(SAMPLES[kind], rng))
    options = rng.choice([{}, {}, {"header": True}, {"header": False}, {"skip_rows": 1}, {"decimal": ","}])
    options = {**options, "drop_missing": rng.random() < 0.7}
    data = outcome(options)
    with pytest.MonkeyPatch.context() as patch:
        for setting in WAYS[rng.choice([way for way in WAYS if (way, kind) != ("as a grid", "vectors")])]:
            patch.setattr(*setting)
        other = outcome(options)
    if data is None or other is None:
        return
    assert (data.names, np.asarray(data).tolist()) == (other.names, np.asarray(other).tolist())
    for suffix in (".csv", ".parquet"):
        write_labelled(io.BytesIO(), [suffix], data, {"cluster": np.zeros(len(data), np.int32)})


def spelled(value, style, decimal):
    text = f"{abs(value):,.2f}" if style in ("grouped", "$", "€", "accounts") else repr(abs(value))
    text = text.translate(str.maketrans(".,", ",.")) if decimal == "," else text
    sign = "-" if value < 0 else ""
    if style == "accounts":
        return f"({text})" if sign else text
    return {"$": f"{sign}${text}", "€": f"{sign}{text} €", "padded": f" {sign}{text} "}.get(style, sign + text)


def check_written(seed):
    """A table in a random style is read as the numbers that were written, or is refused."""
    rng = random.Random(seed)
    height, width = rng.randint(2, 12), rng.randint(1, 4)
    scales = [rng.choice([3, 900, 2e6]) for _ in range(width)]
    values = [[round(rng.uniform(-scale / 3, scale), 2) for scale in scales] for _ in range(height)]
    separator = rng.choice(",;\t|")
    decimal = rng.choice(".,")
    styles = [rng.choice(["plain", "plain", "grouped", "$", "€", "accounts", "padded"]) for _ in range(width)]
    rows = [[spelled(value, style, decimal) for value, style in zip(row, styles, strict=True)] for row in values]
    rows.insert(0, [f"size {'abcd'[place]}" for place in range(width)])
    if rng.random() < 0.5:
        place = rng.randint(0, width)
        for row in rows:
            row.insert(place, rng.choice(["ann", "b, c", "d;e", 'f "g"', "Route 66", "h\ni", "#x", "j|k"]))
    for line in rng.sample([["Sales of 2024"], [], ["# by hand"]], rng.randint(0, 2)):
        rows.insert(0, line)
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    Path("table").write_bytes(text.getvalue().encode())
    data = outcome({})
    assert data is None or data.points.tolist() == values
    return data is not None


def check_records(seed):
    """Whatever the types that a key's values have, a copy keeps them."""
    rng = random.Random(seed)
    kinds = [[1, 7], [0.5, 2], [2**60 + 1, 0.5], [2**70], ["a", "2024-01-02"], [True, False], [3, "b"], [None]]
    choices = [[*rng.choice(kinds), None] for _ in range(3)]
    records = [{"x": row**2 + 0.5, **dict(zip("abc", map(rng.choice, choices), strict=True))} for row in range(9)]
    Path("table").write_text("".join(json.dumps(record) + "\n" for record in records))
    write_labelled(copy := io.BytesIO(), [".csv"], read("table", columns="x"), {"cluster": np.zeros(9, np.int32)})
    wanted = [["" if value is None else json.dumps(value).strip('"') for value in row.values()] for row in records]
    assert [row[:-1] for row in csv.reader(copy.getvalue().decode().splitlines()[1:])] == wanted


@pytest.mark.parametrize("kind", SAMPLES)
def test_damaged_files(kind):
    for seed in range(12):
        check_damaged(kind, seed)


def test_an_arff_index_too_long_for_python_names_its_row():
    Path("table").write_text(SAMPLES["arff"].replace("{0 20, 2 21}", "{0 20, " + "9" * 5000 + " 21}"))
    with pytest.raises(ValueError, match="Row 10 is not pairs of an index below 4"):
        read("table")


def test_tables_in_random_styles():
    assert sum(map(check_written, range(60))) >= 50


def test_records_of_random_types():
    for seed in range(40):
        check_records(seed)
