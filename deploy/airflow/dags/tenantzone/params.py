"""The parameters that a person may give to a run, and their schemas.

Tasks read them with `read`, and never get them as arguments, which Airflow would render as Jinja templates.
"""

from collections.abc import Mapping

from airflow.exceptions import AirflowFailException
from airflow.sdk import Param, get_current_context

_LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
# In Python, $ alone also matches before a final newline.
_END = r"$(?!\n)"

LABEL = {"type": "string", "pattern": f"^{_LABEL}{_END}"}
NAME = {"type": "string", "maxLength": 254, "pattern": rf"^{_LABEL}(\.{_LABEL})*\.?{_END}"}
_ADDRESS = {"type": "string", "anyOf": [{"format": "ipv4"}, {"format": "ipv6"}]}

# Airflow's form gives null for a list that is left empty.
OPTIONAL_NAMES = {"type": ["array", "null"], "items": NAME, "maxItems": 99}
OPTIONAL_ADDRESSES = {"type": ["array", "null"], "items": _ADDRESS, "maxItems": 100}
ADDRESSES = {"type": "array", "items": _ADDRESS, "minItems": 1, "maxItems": 100}


def read(declared: Mapping[str, Param]) -> Mapping[str, object]:
    """Return the run's parameters, which Airflow has checked against their schemas. It would let a misspelled one pass."""
    given = get_current_context()["params"]
    unknown = sorted(given.keys() - declared.keys())
    if unknown:
        raise AirflowFailException(f"unknown parameters {unknown!r:.200}: this DAG takes {', '.join(declared) or 'none'}")
    return given
