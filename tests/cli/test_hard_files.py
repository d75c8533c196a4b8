"""Files on which the command once clustered the wrong numbers, or stopped."""

import json
from pathlib import Path

import pytest
from commands import cells, run

RIGHT = [[1, 2], [21, 22]]
FILES = {
    "keys": "Sl_No,Customer Key,visits,calls / 1,91007,0,1 / 2,12450,2,3 / 3,88213,20,21 / 4,15992,22,23",
    "money": 'income,spend / US$ -,$1 / US$2.00,$3 / "US$20.00",$21 / US$22,$23',
    "tabs": "0.25\t1.25 / 1.75\t2.75 / 20\t\t21 / 22\t23",
    "comments": "#### / ## Groups: 2 / 0 1 left / 2 3 left / ## Size: 2 / 20 21 right / 22 23 right",
    "orange": "x\ty\tkind / c\tc\td / \t\tclass / 0\t1\ta / 2\t3\ta / 20\t21\tb / 22\t23\tb",
    "arff": "@relation demo / @attribute x real / @attribute y real / @attribute class {0,100} / @data / "
    "0,1,0 / 2,3,100 / 20,21,0 / 22,23,100",
    "vectors": 'n_tokens,embedding / 900,"[0, 1]" / 5,"[2, 3]" / 800,"[20, 21]" / 7,"[22, 23]"',
}


@pytest.mark.parametrize("kind", FILES)
def test_fit_finds_the_centres_and_predict_agrees(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table").write_text(FILES[kind].replace(" / ", "\n"))

    summary = json.loads(run("fit table -k 2 --json - --model model.npz -o fitted.csv").stdout)
    run("predict model.npz table -o predicted.csv")

    assert sorted(summary["centroids"]) == RIGHT
    assert cells(Path("predicted.csv").read_text()) == cells(Path("fitted.csv").read_text())
