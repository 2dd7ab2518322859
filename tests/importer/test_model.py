"""Random sequences of import, kill, delete, replace, restore and rerun on one server."""

import signal

import pytest

from engines import IS_THOROUGH, fresh_database
from harness.clickhouse import NEWEST, official
from model import SEEDS, Model

SUMS = ["--key", "day,id", "--sum", "n"]


@pytest.fixture(scope="module", params=["25.8", NEWEST])
def engine(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    with official(folder, request.param, config=f"<backups><allowed_path>{folder}/b</allowed_path></backups>") as it:
        yield it


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shape", ["partitioned", "sums", *["whole"] * IS_THOROUGH])
@pytest.mark.sampled(3)
def test_life_of_a_table(engine, tmp_path, shape, seed):
    Model(
        fresh_database(engine),
        tmp_path,
        f"{shape} {seed}",
        SUMS if shape == "sums" else [],
        is_partitioned=shape != "whole",
        crash=lambda: engine.restart(signal.SIGKILL),
    ).run()
