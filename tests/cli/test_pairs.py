"""Every pair of options works, or is refused with the reason before the file is read."""

import re
from pathlib import Path

import numpy as np
import pytest
from commands import run

from kmeans_engine.cli import effort, firmness
from kmeans_engine.cli.options import parse
from kmeans_engine.plot.notebook import NotebookFigure

# Options that no other one bears on are tried together.
READING = "--encoding utf-8 --separator , --decimal . --header --skip-rows 0 --sheet s --array a --workers 2"
GAPS = ["--drop-missing", "--weights w"]
COLUMNS = [
    *GAPS,
    "--categories kind",
    "--log b",
    "--missing mean",
    "--standardize",
    "--no-standardize",
    "--metric cosine",
    "--metric manhattan",
    "--metric haversine",
]
LIMITS = ["--min-size 5", "--max-size 20", "--equal-sizes", "--max-weight 40 --weights w"]
ROWS = ["--output out.csv --distance --outlier-score", "-o out.npy"]
SEARCH = ["--policy kmeans||", "--stop max-iterations(2)"]
COMMANDS = {
    "fit in.csv -k 2 --columns a,b": [
        "-k auto --min-k 2 --max-k 3",
        "--start-from m.npz",
        "--names a,b",
        *COLUMNS,
        *SEARCH,
        "--restarts 2",
        "--refine",
        "--no-refine",
        "--bisect",
        *LIMITS,
        "--stability",
        *ROWS,
        "--report r.html --plot p.png --plot-columns b,a",
        f"{READING} --exclude w --seed 3 --no-renumber --no-stability --model new.npz --json s.json",
    ],
    "predict m.npz in.csv": ["--columns a,b", *GAPS, *LIMITS, *ROWS, f"{READING} --json s.json"],
    "choose-k in.csv --columns a,b --max-k 3": [
        *COLUMNS,
        *SEARCH,
        f"{READING} --exclude w --min-k 2 --seed 3 --json s.json --plot p.png",
    ],
    "compare in.csv --columns a,b -k 2 --seeds 1 --stop max-iterations(1)": [
        *COLUMNS,
        "--policy random --policy kmeans++",
        "--stop moving-rate(0.1) --baseline max-iterations(1)",
        f"{READING} --exclude w --truth w --store s.jsonl --json s.json --plot p.png",
    ],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng = np.random.default_rng(0)
    centres = np.repeat([[10, 60], [60, 10]], 15, axis=0)
    rows = (f"{a:.2f},{b:.2f},{'pq'[i % 2]},{1 + i % 3}\n" for i, (a, b) in enumerate(rng.normal(centres)))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("pairs"))
        patch.setattr(firmness, "_RESAMPLES", 1)
        patch.setattr(effort, "RESTARTS", 1)
        patch.setattr(NotebookFigure, "savefig", lambda *_, **__: None)
        Path("in.csv").write_text("a,b,kind,w\n" + "".join(rows))
        run("fit in.csv -k 2 --columns a,b --model m.npz")
        yield


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_tried(command, capsys):
    with pytest.raises(SystemExit):
        parse([command.split()[0], "--help"])
    known = set(re.findall(r"(?m)(?:^  |, )(--[a-z-]+)", capsys.readouterr().out))
    assert known - set(" ".join([command, *COMMANDS[command]]).split()) == {"--help", "--no-header"}


@pytest.mark.parametrize(
    ("command", "first"), [(command, first) for command in COMMANDS for first in COMMANDS[command]]
)
def test_each_pair_works_or_is_refused_at_once(folder, command, first):
    for second in COMMANDS[command][COMMANDS[command].index(first) + 1 :]:
        Path("s.jsonl").unlink(missing_ok=True)
        done = run(f"{command} {first} {second}", status=None)
        if done.status:
            assert done.stderr.startswith("Error: "), (second, done.stderr)
            assert "do not go together" in done.stderr, (second, done.stderr)
            assert "=" not in done.stderr
        elif command.startswith("fit"):
            assert "clusters of 30 rows" in done.stdout, second


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-k 2 --max-k 9", "pass -k auto"),
        ("-k auto --min-k 9 --max-k 3", "exceeds --max-k"),
        ("-k auto --policy given([[0,0],[1,1]])", "no choice of k"),
        ("-k 2 --distance", "pass --output"),
        ("-k 2 --distance -o a.npy", "the labels alone"),
        ("-k 2 --plot-columns a,b", "pass --plot or --report"),
        ("-k 2 --plot-columns a --plot a.png", "takes two columns"),
        ("-k 2 --max-weight 5", "name it with --weights"),
        ("-k 2 --names a,b,c", "3 names, but k is 2"),
        ("-k 2 --min-size 9 --max-size 3", "--min-size 9 exceeds --max-size 3"),
        ("-k 2 --max-size 3,4,5", "--max-size has 3 limits for 2 clusters"),
        ("-k 2 --log max_rows --categories max_rows", "Column 'max_rows' is in both --categories and --log"),
        ("-k 2 --metric chebyshev", "manhattan"),
        ("-k 2 --report a.pdf", "cannot write .pdf"),
    ],
)
def test_a_wrong_option_is_refused_with_no_file_read(folder, options, message):
    assert message in run(f"fit absent.csv {options}", status=1).stderr


def test_k_is_needed_unless_a_model_gives_it(folder):
    with pytest.raises(SystemExit, match="2"):
        run("fit in.csv")
