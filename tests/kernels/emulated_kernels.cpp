// Every .cu file under cuda/ as plain C++. This folder's `emulated` comes first on the include path.
#include "kernel_sources.inc"
