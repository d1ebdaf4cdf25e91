"""Usage: train_keras.py convolution|lstm

Trains a Keras model for a few steps, saves it and loads it. Prints the device, the losses and the operations.
"""

import json
import os
import sys
import tempfile

import keras
import numpy
from keras import layers

import theano

MODELS = {
    "convolution": lambda: [
        layers.Reshape((8, 8, 1), input_shape=(8, 8)),
        layers.Conv2D(4, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
    ],
    "lstm": lambda: [layers.LSTM(6, input_shape=(8, 8))],
}

numpy.random.seed(0)
labels = numpy.random.randint(2, size=32)
inputs = (numpy.random.normal(size=(32, 8, 8)) + labels[:, None, None]).astype("float32")
targets = keras.utils.to_categorical(labels)

model = keras.Sequential([*MODELS[sys.argv[1]](), layers.Dense(2, activation="softmax")])
model.compile(keras.optimizers.SGD(0.1), "categorical_crossentropy")
losses = [float(model.train_on_batch(inputs, targets)) for _ in range(10)]
assert losses[-1] < losses[0], losses

with tempfile.TemporaryDirectory() as folder:
    model.save(os.path.join(folder, "model.h5"))
    loaded = keras.models.load_model(os.path.join(folder, "model.h5"), compile=False)
numpy.testing.assert_array_equal(loaded.predict(inputs), model.predict(inputs))

nodes = model.train_function.function.maker.fgraph.toposort()
operations = sorted({type(node.op).__name__ for node in nodes})
print(json.dumps({"device": theano.config.device, "losses": losses, "operations": operations}))
