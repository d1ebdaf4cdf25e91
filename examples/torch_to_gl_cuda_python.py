"""The same copy as torch_to_gl_pycuda.py, through NVIDIA's cuda-python, which needs no build.

Needs: pip install torch moderngl cuda-bindings
"""

import picture
import torch
from cuda.bindings import runtime


def ok(result: tuple) -> object:
    """Raise if a CUDA call failed, or else return its value. Each call returns a status, then its values."""
    if result[0] != runtime.cudaError_t.cudaSuccess:
        raise RuntimeError(result[0])
    return result[-1]


# The runtime API uses PyTorch's context automatically.
image, texture = picture.tensor(), picture.texture()
stream, row = torch.cuda.current_stream().cuda_stream, 4 * picture.WIDTH

flags = runtime.cudaGraphicsRegisterFlags.cudaGraphicsRegisterFlagsWriteDiscard
registered = ok(runtime.cudaGraphicsGLRegisterImage(texture.glo, picture.GL_TEXTURE_2D, flags))
ok(runtime.cudaGraphicsMapResources(1, registered, stream))
array = ok(runtime.cudaGraphicsSubResourceGetMappedArray(registered, 0, 0))
kind = runtime.cudaMemcpyKind.cudaMemcpyDeviceToDevice
ok(runtime.cudaMemcpy2DToArrayAsync(array, 0, 0, image.data_ptr(), row, row, picture.HEIGHT, kind, stream))
ok(runtime.cudaGraphicsUnmapResources(1, registered, stream))
ok(runtime.cudaGraphicsUnregisterResource(registered))

picture.check(texture, image)
