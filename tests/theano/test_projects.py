"""Projects as Theano's users write them, from `sync --create` to a training step."""

import json
from pathlib import Path

import pytest

from support.commands import gpubuild, sh
from support.environments import Environment, write_tree

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "programs"
FROM_2018 = "Theano==1.0.4\nKeras==2.2.4\nnumpy==1.16.4\nscipy==1.2.1\nh5py==2.9.0\npygpu==0.7.6\n"
POOL_WITH_LASAGNE = """
import numpy
from lasagne import layers
pool = layers.MaxPool2DLayer(layers.InputLayer((1, 1, 4, 4)), 2)
print(layers.get_output(pool, numpy.arange(16.0).reshape(1, 1, 4, 4)).eval().ravel())
"""
ON_THE_CPU = {"THEANO_FLAGS": "device=cpu"}


def synced(folder, requirements):
    result = gpubuild(
        "sync",
        "--create",
        "env",
        "--test",
        "none",
        "--json",
        cwd=write_tree(folder, {"requirements.txt": requirements}),
    )
    assert "requirements-not-installed" not in result.codes
    return Environment(folder / "env")


def train(environment, model, variables):
    return json.loads(
        sh(environment.python, PROGRAMS / "train_keras.py", model, env=variables).splitlines()[-1]
    )


@pytest.fixture(scope="module")
def from_2018(tmp_path_factory):
    return synced(tmp_path_factory.mktemp("paper"), FROM_2018)


@pytest.mark.extended
def test_pip_then_finds_nothing_to_do(from_2018):
    before = from_2018.snapshot()
    sh(from_2018.python, "-m", "pip", "install", "-r", from_2018.root.parent / "requirements.txt")
    assert from_2018.snapshot() == before


@pytest.mark.extended
@pytest.mark.parametrize("model", ["convolution", "lstm"])
def test_a_keras_model_trains_saves_and_loads(from_2018, home, without_driver, model):
    assert train(from_2018, model, home)["device"] == "cpu"


@pytest.mark.extended
def test_keras_takes_theano_unless_the_user_chose_another_back_end(from_2018, home, tmp_path):
    assert from_2018.run("import keras; print(keras.backend.backend())", env=home | ON_THE_CPU) == "theano"
    write_tree(tmp_path, {"keras.json": '{"backend": "cntk"}'})
    look = (
        "import importlib.util, os; importlib.util.find_spec('keras'); print(os.environ.get('KERAS_BACKEND'))"
    )
    assert from_2018.run(look, env={"KERAS_HOME": tmp_path}) == "None"


@pytest.mark.extended
def test_keras_with_no_pin_gets_versions_that_work_together(tmp_path, home):
    environment = synced(tmp_path, "theano\nkeras\n")
    assert environment.versions_listed("Keras")[0] == ["2.3.1"]
    train(environment, "convolution", home | ON_THE_CPU)


@pytest.mark.extended
def test_lasagne_pools_through_the_restored_module(tmp_path, home):
    assert (
        synced(tmp_path, "theano\nlasagne==0.1\n").run(POOL_WITH_LASAGNE, env=home | ON_THE_CPU)
        == "[ 5.  7. 13. 15.]"
    )


@pytest.mark.extended
@pytest.mark.parametrize("python", ["3.7", "3.11"])
@pytest.mark.parametrize("version", ["1.0.0", "1.0.1", "1.0.2", "1.0.3", "1.0.4"])
def test_each_older_release_runs_on_the_oldest_and_the_newest_python(pocl, tmp_path, version, python):
    gpubuild(
        "theano",
        "--version",
        version,
        "--create",
        tmp_path / "env",
        "--python-version",
        python,
        "--test",
        "none",
    )
    variables = {"HOME": tmp_path, "THEANO_FLAGS": "device=opencl0:0"}
    assert sh(tmp_path / "env/bin/python", PROGRAMS / "use_theano.py", env=variables) == "opencl0:0 True"


@pytest.mark.gpu
@pytest.mark.parametrize(("model", "operation"), [("convolution", "GpuDnnConv"), ("lstm", "GpuElemwise")])
def test_keras_on_the_gpu_agrees_with_the_cpu(from_2018, home, model, operation):
    on_gpu = train(from_2018, model, home)
    assert operation in on_gpu["operations"]
    assert on_gpu["losses"] == pytest.approx(train(from_2018, model, home | ON_THE_CPU)["losses"], abs=1e-4)


@pytest.mark.gpu
def test_topk_on_the_gpu_agrees_with_numpy(from_2018, home):
    dtypes = ["float16", "float32", "float64", "int8", "int64"]
    assert sh(from_2018.python, PROGRAMS / "compare_topk.py", *dtypes, env=home) == "GpuTopKOp"
