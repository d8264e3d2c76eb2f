// The OpenCL library, opened at run time so that Heddle loads on machines that lack it.

#pragma once

#include <string>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace heddle::opencl {

#define HEDDLE_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram)                \
  X(clCreateBuffer)                \
  X(clCreateCommandQueue)          \
  X(clCreateContext)               \
  X(clCreateKernel)                \
  X(clCreateProgramWithSource)     \
  X(clEnqueueCopyBuffer)           \
  X(clEnqueueNDRangeKernel)        \
  X(clEnqueueReadBuffer)           \
  X(clEnqueueWriteBuffer)          \
  X(clFinish)                      \
  X(clFlush)                       \
  X(clGetDeviceIDs)                \
  X(clGetDeviceInfo)               \
  X(clGetPlatformIDs)              \
  X(clGetProgramBuildInfo)         \
  X(clReleaseCommandQueue)         \
  X(clReleaseEvent)                \
  X(clReleaseKernel)               \
  X(clReleaseMemObject)            \
  X(clReleaseProgram)              \
  X(clSetKernelArg)                \
  X(clWaitForEvents)

struct Library {
  // Why the library cannot be used, and what to do about it. Empty if it can.
  std::string problem;

#define HEDDLE_DECLARE(name) decltype(&::name) name = nullptr;
  HEDDLE_OPENCL_FUNCTIONS(HEDDLE_DECLARE)
#undef HEDDLE_DECLARE
};

// The first call opens the file that HEDDLE_OPENCL_LIBRARY names, or else the system's ICD loader.
const Library& OpenCl();

// Spells an error code as the specification does, such as "CL_OUT_OF_RESOURCES".
std::string ErrorName(cl_int code);

}  // namespace heddle::opencl
