"""Compiles a CUDA extension for PyTorch, and checks its result.

Run it with: gpubuild run -- python FILE
"""

import torch
from torch.utils.cpp_extension import CUDA_HOME, load_inline

# This uses PyTorch's smallest interface, which compiles in seconds.
SOURCE = """
#include <ATen/core/Tensor.h>
#include <torch/library.h>

__global__ void square_kernel(float *values) { values[threadIdx.x] *= values[threadIdx.x]; }

void square(at::Tensor values) { square_kernel<<<1, values.numel()>>>(values.data_ptr<float>()); }

TORCH_LIBRARY(example, module) { module.def("square(Tensor(a!) values) -> ()", square); }
"""

load_inline("example", "", SOURCE, is_python_module=False, no_implicit_headers=True)
values = torch.arange(8.0, device="cuda")
torch.ops.example.square(values)
assert values.tolist() == [number * number for number in range(8)]
print(f"the extension gives correct values, compiled with {CUDA_HOME}")
