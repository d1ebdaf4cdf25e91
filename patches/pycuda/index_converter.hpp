// Lets every wrapped function accept an object with __index__, such as a NumPy integer, in place of an int.
// gpubuild adds this header to PyCUDA.
#pragma once

#include <boost/python.hpp>

namespace pycuda
{
  template <class Number>
  struct index_converter
  {
    // Every NumPy array has __index__, but it fails unless the array is a single integer. So the only
    // reliable check is to call __index__.
    static void *convertible(PyObject *object)
    {
      if (PyLong_Check(object) || !PyIndex_Check(object))
        return nullptr;
      boost::python::handle<> integer(boost::python::allow_null(PyNumber_Index(object)));
      if (!integer)
        PyErr_Clear();
      return integer ? object : nullptr;
    }

    // Boost's converter for int does the rest, and raises OverflowError for a value that does not fit.
    static void construct(PyObject *object, boost::python::converter::rvalue_from_python_stage1_data *data)
    {
      typedef boost::python::converter::rvalue_from_python_storage<Number> storage;
      boost::python::handle<> integer(PyNumber_Index(object));
      Number value = boost::python::extract<Number>(integer.get());
      data->convertible = new (reinterpret_cast<storage *>(data)->storage.bytes) Number(value);
    }

    static void add()
    {
      boost::python::converter::registry::push_back(convertible, construct, boost::python::type_id<Number>());
    }
  };

  inline void accept_index_objects()
  {
    index_converter<bool>::add();
    index_converter<unsigned char>::add();
    index_converter<short>::add();
    index_converter<unsigned short>::add();
    index_converter<int>::add();
    index_converter<unsigned int>::add();
    index_converter<long>::add();
    index_converter<unsigned long>::add();
    index_converter<long long>::add();
    index_converter<unsigned long long>::add();
    index_converter<float>::add();
    index_converter<double>::add();
  }
}
