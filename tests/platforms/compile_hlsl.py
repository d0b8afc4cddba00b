"""Compiles HLSL with DXC, and prints what it refuses. For Windows: compile_hlsl.py DLL FOLDER"""

import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import (
    WINFUNCTYPE,
    Structure,
    WinDLL,
    byref,
    c_char_p,
    c_int,
    c_size_t,
    c_uint,
    c_void_p,
    c_wchar_p,
)
from pathlib import Path
from uuid import UUID

# From DXC's dxcapi.h: a class, two interfaces, and places in their tables.
COMPILER = UUID("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0").bytes_le
COMPILER3 = UUID("228b4687-5a6a-4730-900c-9702b2203f54").bytes_le
RESULT = UUID("58346cda-dde7-4497-9461-6f87af5e0659").bytes_le
COMPILE, GET_STATUS, GET_ERROR_BUFFER, GET_BUFFER_POINTER = 3, 3, 5, 3
UTF8 = 65001
# As wgpu passes them.
WORDS = ["-E", "main", "-T", "cs_6_2", "-HV", "2018", "-no-warnings", "-Ges"]

library = WinDLL(str(Path(sys.argv[1]).resolve()))


class Buffer(Structure):
    _fields_ = (("text", c_char_p), ("size", c_size_t), ("encoding", c_uint))


def call(this, place, *arguments, gives=c_int):
    table = c_void_p.from_address(this.value).value
    method = c_void_p.from_address(table + 8 * place).value
    return WINFUNCTYPE(gives, *[c_void_p] * (1 + len(arguments)))(method)(this, *arguments)


def refusal_of(file):
    compiler, result, errors, status = c_void_p(), c_void_p(), c_void_p(), c_int()
    assert library.DxcCreateInstance(COMPILER, COMPILER3, byref(compiler)) == 0
    text = file.read_bytes()
    source, words = Buffer(text, len(text), UTF8), (c_wchar_p * len(WORDS))(*WORDS)
    assert (
        call(compiler, COMPILE, byref(source), words, len(WORDS), None, RESULT, byref(result)) == 0
    )
    call(result, GET_STATUS, byref(status))
    if status.value == 0:
        return ""
    call(result, GET_ERROR_BUFFER, byref(errors))
    return f"{file.name}: {call(errors, GET_BUFFER_POINTER, gives=c_char_p).decode()}\n"


files = sorted(Path(sys.argv[2]).glob("*.hlsl"))
with ThreadPoolExecutor() as pool:
    refusals = [each for each in pool.map(refusal_of, files) if each]
print(*refusals[:10], f"{len(files) - len(refusals)} of {len(files)} compile", sep="")
sys.exit(bool(refusals) or not files)
