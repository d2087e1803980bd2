"""What `dcgmi diag -j` prints, after dcgmi/Diag.cpp in NVIDIA/DCGM at v3.3.9 and v4.6.0."""

import json

# An error's id, category and severity, as dcgm_errors.c pairs them.
PERSISTENCE, GRAPHICS_PROCESSES, NVML_LIB_BAD = (29, 8, 5), (25, 8, 6), (24, 4, 2)
LOW_BANDWIDTH, THERMAL = (30, 13, 4), (40, 9, 1)
FAULTY_MEMORY, REMAP_FAILED, REMAP_PENDING = (52, 10, 2), (80, 10, 6), (85, 10, 6)


def warning(error, key="warning"):
    return {
        key: f"Error {error[0]}.",
        **dict(zip(("error_id", "error_category", "error_severity"), error, strict=True)),
    }


def _result(outcome, key="warning"):
    """An outcome is "Pass", "Skip" or an error."""
    return {"status": outcome} if isinstance(outcome, str) else {"status": "Fail", "warnings": [warning(outcome, key)]}


def version_4(summaries=None, **tests):
    """Each test has one outcome for each GPU."""
    group, listed = {"entity_group": "GPU", "entity_group_id": 1}, []
    for name, outcomes in tests.items():
        results = [{**group, "entity_id": gpu, **_result(each)} for gpu, each in enumerate(outcomes)]
        status = next(each for each in ("Fail", "Pass", "Skip") if any(one["status"] == each for one in results))
        warnings = [each for result in results for each in result.get("warnings", [])]
        summary = (summaries or {}).get(name) or {"status": status, **({"warnings": warnings} if warnings else {})}
        listed.append({"name": name, "results": results, "test_summary": summary})
    entities = [{"entity_id": gpu, "device_id": "2330"} for gpu in range(max(map(len, tests.values())))]
    root = {"test_categories": [{"category": "Hardware", "tests": listed}]}
    return json.dumps({"DCGM Diagnostic": root, "entity_groups": [{**group, "entities": entities}]}, indent="\t")


def version_3(deployment="Pass", **tests):
    """An outcome of None is a test that did not run on that GPU."""
    first = _result(deployment, "warnings") | ({} if isinstance(deployment, str) else {"gpu_id": 2**32 - 1})
    listed = [
        {"name": name, "results": [each and {"gpu_id": str(gpu), **_result(each)} for gpu, each in enumerate(outcomes)]}
        for name, outcomes in tests.items()
    ]
    categories = [
        {"category": "Deployment", "tests": [{"name": "Persistence Mode", "results": [first]}]},
        {"category": "Hardware", "tests": listed},
    ]
    ids = ["2330"] * max(map(len, tests.values()))
    return json.dumps({"DCGM GPU Diagnostic": {"test_categories": categories}, "GPU Device IDs": ids}, indent="\t")
