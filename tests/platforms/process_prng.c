// Stands in for Windows's bcryptprimitives.dll, under a Wine that lacks it.
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID to, ULONG bytes);  // RtlGenRandom

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE to, SIZE_T bytes) {
  return SystemFunction036(to, (ULONG)bytes);
}
