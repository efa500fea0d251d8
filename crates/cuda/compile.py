"""Compiles src/kernels.cu to src/kernels.ptx with NVRTC. Run it through `cargo xtask ptx`.

An old NVRTC and an old architecture give PTX that every later driver and card accepts.
"""

import ctypes
import sys
import zlib
from pathlib import Path

import nvidia.cuda_nvrtc

SOURCE = Path(__file__).parent / "src" / "kernels.cu"


def main() -> None:
    folder = Path(nvidia.cuda_nvrtc.__path__[0]) / "lib"
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so*"))), ctypes.RTLD_GLOBAL)
    nvrtc = ctypes.CDLL(str(next(folder.glob("libnvrtc.so*"))))
    source, program = SOURCE.read_bytes(), ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None)
    options = (ctypes.c_char_p * 2)(b"--gpu-architecture=compute_60", b"--std=c++17")
    failed = nvrtc.nvrtcCompileProgram(program, len(options), options)

    part, size = "ProgramLog" if failed else "PTX", ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{part}")(program, text)
    if failed:
        sys.exit(text.value.decode())
    stamp = f"// Generated from kernels.cu with CRC-32 {zlib.crc32(source):08x}. Do not edit.\n"
    SOURCE.with_suffix(".ptx").write_text(stamp + text.value.decode())


if __name__ == "__main__":
    main()
