"""The `choose-k` command."""

from argparse import Namespace

from kmeans_engine.cli.choosing import check_options, choice_summary, choose
from kmeans_engine.cli.defaults import set_up
from kmeans_engine.cli.loading import loaded
from kmeans_engine.cli.outputs import Outputs
from kmeans_engine.cli.request import Input
from kmeans_engine.plot.scores import scores_against_k


def run(arguments: Namespace) -> None:
    check_options(arguments)
    outputs = Outputs.of(arguments)
    with loaded(Input.of(arguments)) as data:
        setup = set_up(arguments, data)
        choice = choose(arguments, setup)
        outputs.write(
            plot=lambda: scores_against_k(choice), summary=lambda: choice_summary(choice) | setup.data.summary()
        )
    outputs.show(str(choice))
    outputs.say_written()
