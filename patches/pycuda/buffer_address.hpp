// Get the address and size of an object's bytes. This replaces the buffer functions that Python 3.13 removed.
// The results stay valid while the caller holds the object and the GIL. Returns 0, or -1 on error.
#pragma once

template <class Byte>
int buffer_address(PyObject *object, Byte **address, Py_ssize_t *size, int flags = PyBUF_SIMPLE) {
  Py_buffer view;
  if (PyObject_GetBuffer(object, &view, flags)) return -1;
  *address = static_cast<Byte *>(view.buf);
  *size = view.len;
  PyBuffer_Release(&view);
  return 0;
}
