/* CUDA's interop headers include GL/gl.h for two types alone, so no GL package need be installed. */
#pragma once
typedef unsigned int GLuint;
typedef unsigned int GLenum;
