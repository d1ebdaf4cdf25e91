"""Shared by the two texture examples: a tensor on the GPU, a GL texture, and a check that they are equal."""

import hashlib

import moderngl
import torch

WIDTH, HEIGHT, GL_TEXTURE_2D = 640, 360, 0x0DE1


def tensor() -> torch.Tensor:
    """Return an RGBA image, stored row by row, like a network's output after conversion to bytes."""
    y, x = torch.meshgrid(*(torch.arange(n, device="cuda") for n in (HEIGHT, WIDTH)), indexing="ij")
    return (torch.stack([x, y, x * y, x + y], dim=-1) % 256).to(torch.uint8).contiguous()


def texture() -> moderngl.Texture:
    """Return a texture in a context that has no window. A viewer would use its window's context instead."""
    context = moderngl.create_context(
        standalone=True, backend="egl", libgl="libGL.so.1", libegl="libEGL.so.1"
    )
    return context.texture((WIDTH, HEIGHT), 4)


def check(written: moderngl.Texture, source: torch.Tensor) -> None:
    pixels = written.read()
    assert pixels == source.cpu().numpy().tobytes(), "the texture differs from the tensor"
    print(f"the texture holds the tensor: sha256 {hashlib.sha256(pixels).hexdigest()[:16]}")
