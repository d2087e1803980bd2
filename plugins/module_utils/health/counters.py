"""A GPU's lifetime error counts in nvidia-smi's report. They are kept in its infoROM, so they outlast a reset."""

from __future__ import annotations

from .smi_xml import Reading

ECC = "ecc_errors/aggregate"
# Each is the sum of those of its elements that the GPU's generation and the driver have.
ELEMENTS = {
    "ecc_corrected": [f"{ECC}/{each}" for each in ("single_bit/total", "dram_correctable", "sram_correctable")],
    "dram_uncorrectable": [f"{ECC}/dram_uncorrectable", f"{ECC}/double_bit/total"],
    "sram_uncorrectable": [f"{ECC}/sram_uncorrectable{each}" for each in ("", "_parity", "_secded")],
    "rows_remapped_correctable": ["remapped_rows/remapped_row_corr"],
    "rows_remapped_uncorrectable": ["remapped_rows/remapped_row_unc"],
    "pages_retired": [
        f"retired_pages/{each}_retirement/retired_count" for each in ("multiple_single_bit", "double_bit")
    ],
}


def of(gpu: Reading) -> dict[str, int]:
    sums = {name: sum(gpu.number(path) or 0 for path in paths) for name, paths in ELEMENTS.items()}
    return {name: count for name, count in sums.items() if count}
