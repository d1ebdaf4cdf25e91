# An image with PyCUDA and OpenGL interop. Building the image needs no GPU, and the tests run when the
# container starts. Run these commands from the root of the repository:
#   docker build -f docker/Dockerfile --build-arg CUDA=12.4 -t pycuda-gl .
#   docker run --rm --gpus all -v "$PWD/results:/results" pycuda-gl

FROM python:3.12-slim-bookworm AS base
# g++ stays in the final image, because nvcc needs a host compiler to compile your kernels at run time.
# PyCUDA's own kernels use NVRTC, which does not need g++.
RUN apt-get update && apt-get install -y --no-install-recommends g++ make libegl1 libopengl0 && rm -rf /var/lib/apt/lists/*

FROM base AS build
ARG CUDA=12.9
ARG GL=1
COPY . /opt/gpubuild
WORKDIR /opt/gpubuild
RUN python -m venv /opt/venv
RUN make pycuda PYTHON=/opt/venv TEST=none
# Install the test tools now, so that testing needs no network.
RUN /opt/venv/bin/python -m pip install pytest pytest-xdist pytest-timeout

FROM base
# gpubuild installed the CUDA toolkit inside the venv. The venv and the checkout must keep their paths,
# because a venv's scripts and an editable install contain absolute paths.
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/gpubuild /opt/gpubuild
ENV VIRTUAL_ENV=/opt/venv
# The NVIDIA Container Toolkit mounts the EGL driver only if this list includes "graphics".
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /opt/gpubuild
CMD ["make", "test-gpu", "SELF_TESTS=0", "JUNIT=/results/junit.xml"]
