"""Usage: use_driver.py CHECK. Runs one check of the patched driver functions, with any driver."""

import gc
import sys
import weakref

import numpy
from pycuda import driver


class Index:
    def __index__(self):
        return 64


def registered_memory():
    array = driver.aligned_zeros(1 << 12, numpy.float64)
    pinned, original = driver.register_host_memory(array), weakref.ref(array)
    pinned[1] = 5
    assert array[1] == 5
    assert isinstance(pinned.base, driver.RegisteredHostMemory)
    del array
    gc.collect()
    assert original() is not None, "the pinned array must keep its memory alive"
    del pinned
    gc.collect()
    assert original() is None, "the memory must be freed with the pinned array"


def integers():
    for size in (
        numpy.int64(64),
        numpy.int32(64),
        numpy.uint64(64),
        numpy.uint8(64),
        numpy.array(64),
        Index(),
    ):
        memory = driver.mem_alloc(size)
        driver.memset_d8(numpy.uint64(int(memory)), numpy.uint8(1), size)
        assert driver.aligned_empty(size, numpy.float32).shape == (64,)
    for wrong, error in (
        (numpy.int64(-1), OverflowError),
        (numpy.float32(64), TypeError),
        (numpy.arange(2), TypeError),
    ):
        try:
            driver.mem_alloc(wrong)
        except error:
            continue
        raise AssertionError(f"{wrong!r} was accepted")


driver.init()
context = driver.Device(0).make_context()
try:
    globals()[sys.argv[1]]()
finally:
    context.pop()
print("passed")
