#!/bin/sh
# This script runs when a build rule calls plain `python`.
exec "$GPUBUILD_PYTHON" -B "$@"
