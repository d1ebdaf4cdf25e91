"""Theano's options."""

from dataclasses import dataclass

from gpubuild.recipe import Options, option


@dataclass(frozen=True)
class TheanoOptions(Options):
    cudnn: bool = option(True, sticky=True, shapes_wheel=False, help="Install and use cuDNN.")

    def describe(self) -> str:
        return "" if self.cudnn else "without cuDNN"

    def local_version(self) -> tuple[str, ...]:
        return () if self.cudnn else ("nocudnn",)
