"""Copies a PyTorch tensor into a GL texture through pycuda.gl, without going through host memory.

Needs: gpubuild pycuda --gl; pip install torch moderngl
"""

import picture
import pycuda.driver as cuda
import pycuda.gl
import torch

image, texture = picture.tensor(), picture.texture()

# PyTorch works in the device's primary context. pycuda.autoinit and pycuda.gl.autoinit would make a second
# context, in which PyTorch's pointers are not valid.
cuda.init()
context = cuda.Device(image.device.index).retain_primary_context()
context.push()
try:
    # Register once; map, copy and unmap for each frame.
    flags = pycuda.gl.graphics_map_flags.WRITE_DISCARD
    registered = pycuda.gl.RegisteredImage(texture.glo, picture.GL_TEXTURE_2D, flags)
    torch.cuda.current_stream().synchronize()
    mapping = registered.map()
    copy = cuda.Memcpy2D()
    copy.set_src_device(image.data_ptr())
    copy.set_dst_array(mapping.array(0, 0))
    copy.width_in_bytes = copy.src_pitch = 4 * picture.WIDTH
    copy.height = picture.HEIGHT
    copy(aligned=False)
    mapping.unmap()
    registered.unregister()
finally:
    context.pop()

picture.check(texture, image)
