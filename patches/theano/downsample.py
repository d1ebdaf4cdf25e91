"""Provides pooling under its Theano 0.7 names, which Lasagne 0.1 imports. gpubuild adds this module."""

from theano.tensor.signal import pool
from theano.tensor.signal.pool import max_pool_2d_same_size

__all__ = ["DownsampleFactorMax", "max_pool_2d", "max_pool_2d_same_size"]


def max_pool_2d(input, ds, ignore_border=False, st=None, padding=(0, 0), mode="max"):
    return pool.pool_2d(input, ws=ds, ignore_border=ignore_border, stride=st, pad=padding, mode=mode)


class DownsampleFactorMax:
    """Pools a tensor when called. Unlike Theano 1.0's Pool, this class stores the window's shape."""

    def __init__(self, ds, ignore_border=False, st=None, padding=(0, 0), mode="max"):
        self.ds, self.st, self.padding = ds, st or ds, padding
        self.ignore_border, self.mode = ignore_border, mode

    def __call__(self, input):
        return max_pool_2d(input, self.ds, self.ignore_border, self.st, self.padding, self.mode)

    @staticmethod
    def out_shape(imgshape, ds, ignore_border=False, st=None, padding=(0, 0)):
        return pool.Pool.out_shape(imgshape, ws=ds, ignore_border=ignore_border, stride=st, pad=padding)
