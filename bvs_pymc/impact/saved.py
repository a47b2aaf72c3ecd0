"""A causal impact's section of a saved file. Its keys are those of docs/saving.md."""

from typing import Any

from bvs_pymc.impact.study import MODEL_OPTIONS, Study
from bvs_pymc.support.arguments import check_known

STUDY_FIELDS = {
    "rows": "table",
    "pre_rows": "pre_rows",
    "post_start": "post_start",
    "transform": "transform",
    "ci_prob": "ci_prob",
    "calibrate": "calibrate",
    "arguments": "options",
    "notes": "notes",
}
"""The keys in the file, and the field of a `Study` that holds each."""


def describe_study(study: Study) -> dict[str, Any]:
    """A study's entries in the section."""
    return {key: getattr(study, field) for key, field in STUDY_FIELDS.items()}


def restore_study(section: dict[str, Any]) -> Study:
    """The study that was described."""
    check_known("The study", list(section["arguments"]), MODEL_OPTIONS, "model option")
    if not 0 < section["pre_rows"] <= section["post_start"] < len(section["rows"]):
        raise ValueError("its periods do not lie within its rows.")
    return Study(**{field: section[key] for key, field in STUDY_FIELDS.items()})
