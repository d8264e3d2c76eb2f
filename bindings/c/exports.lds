/* The C API, and Heddle's own C++ for its other libraries and its plugins. Instances of the
   standard library's and abseil's templates stay private. */
{
  global: heddle_*; _ZN6heddle*; _ZNK6heddle*; _ZNO6heddle*;
  local: *;
};
