"""Trains a small convolutional network three times, and compares the losses.

The runs use the CPU, the GPU without cuDNN, and the GPU with cuDNN. The network has convolution, batch
normalisation, pooling and softmax layers. Run this script after `gpubuild theano`.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy

STEPS = 30
# The Theano flags for each run, and the convolution operation that the run must use.
RUNS = {
    "CPU": ("device=cpu", "CorrMM"),
    "GPU": ("dnn.enabled=False", "GpuCorrMM"),
    "GPU with cuDNN": ("", "GpuDnnConv"),
}


def stripes(random, count):
    """Return noisy pictures of horizontal or vertical stripes, and their labels."""
    labels = random.integers(2, size=count)
    pictures = random.normal(size=(count, 1, 12, 12))
    pictures[labels == 0, :, ::2, :] += 1
    pictures[labels == 1, :, :, ::2] += 1
    return pictures.astype("float32"), labels


def train():
    from theano.tensor.signal.pool import pool_2d

    import theano
    from theano import tensor

    random = numpy.random.default_rng(0)
    shapes = [(4, 1, 3, 3), (8, 4, 2, 2), (8 * 4 * 4, 2)]
    first, second, dense = (theano.shared(random.normal(0, 0.1, shape).astype("float32")) for shape in shapes)
    scale, shift = (theano.shared(numpy.full(4, value, "float32")) for value in (1, 0))
    weights = [first, second, dense, scale, shift]

    pictures, labels = tensor.ftensor4(), tensor.lvector()
    per_channel = [vector.dimshuffle("x", 0, "x", "x") for vector in (scale, shift)]
    layer = tensor.nnet.conv2d(pictures, first)
    layer = tensor.nnet.bn.batch_normalization_train(layer, *per_channel, axes="spatial")[0]
    layer = pool_2d(tensor.nnet.relu(layer), (2, 2), ignore_border=True)
    layer = tensor.tanh(tensor.nnet.conv2d(layer, second))
    probabilities = tensor.nnet.softmax(layer.flatten(2).dot(dense))
    loss = -tensor.log(probabilities)[tensor.arange(labels.shape[0]), labels].mean()
    updates = [(weight, weight - numpy.float32(0.05) * theano.grad(loss, weight)) for weight in weights]
    step = theano.function([pictures, labels], loss, updates=updates)

    losses = [float(step(*stripes(random, 32))) for _ in range(STEPS)]
    return losses, sorted({type(node.op).__name__ for node in step.maker.fgraph.toposort()})


def train_in_subprocess(name):
    """Train in a separate process with its own compile folder.

    Theano reads its flags only once, and locks its compile folder.
    """
    flags, convolution = RUNS[name]
    flags += f",compiledir_format=convnet-{convolution}-%(python_version)s"
    env = {**os.environ, "THEANO_FLAGS": f"{os.environ.get('THEANO_FLAGS', '')},{flags}"}
    output = subprocess.run(
        [sys.executable, __file__, "--train"], env=env, stdout=subprocess.PIPE, check=True
    )
    losses, operations = json.loads(output.stdout.splitlines()[-1])
    if convolution not in operations:
        sys.exit(f"{name}: Theano used no {convolution}, but {', '.join(operations)}")
    return numpy.array(losses), [operation for operation in operations if "Dnn" in operation]


def main():
    with ThreadPoolExecutor() as pool:
        results = dict(zip(RUNS, pool.map(train_in_subprocess, RUNS)))  # noqa: B905
    reference = results["CPU"][0]
    for name, (losses, cudnn_operations) in results.items():
        difference = abs(losses - reference).max()
        print(
            f"{name}: loss {losses[0]:.4f} to {losses[-1]:.4f}, within {difference:.1e} of the CPU",
            *cudnn_operations,
        )
        numpy.testing.assert_allclose(losses, reference, atol=1e-4)


if __name__ == "__main__":
    if sys.argv[1:] == ["--train"]:
        print(json.dumps(train()))
    else:
        main()
