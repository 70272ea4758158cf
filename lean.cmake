# Builds llama-cpp-python without the two libraries that pytest-rageval never loads.
# The package forces the second one on in CMake's cache, and a plain variable overrules that.
set(LLAVA_BUILD OFF CACHE BOOL "")
set(LLAMA_BUILD_COMMON OFF)
