"""Has a feedback-driven system collapsed?

    audit = collapsescope.audit("run.csv")    # or a DataFrame
    audit.verdict

The names in `__all__` are the public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collapsescope.app.api.agents import AgentChecks, check_agent
    from collapsescope.app.api.auditing import audit
    from collapsescope.app.api.comparing import ComparisonResult, compare
    from collapsescope.app.api.monitoring import Monitor, StepDecision
    from collapsescope.app.api.probing import ProbeResult, probe
    from collapsescope.app.api.results import AuditResult, RunResult
    from collapsescope.app.api.trials import TrialsResult, run_trials
    from collapsescope.app.api.verifying import Verification, verify
    from collapsescope.app.errors import InputError

__all__ = [
    "AgentChecks",
    "AuditResult",
    "ComparisonResult",
    "InputError",
    "Monitor",
    "ProbeResult",
    "RunResult",
    "StepDecision",
    "TrialsResult",
    "Verification",
    "audit",
    "check_agent",
    "compare",
    "probe",
    "run_trials",
    "verify",
]

# Each is imported at its first use, so that a training loop that wants `core` waits for no more.
_MODULES = {
    "api.agents": ("AgentChecks", "check_agent"),
    "api.auditing": ("audit",),
    "api.comparing": ("ComparisonResult", "compare"),
    "api.monitoring": ("Monitor", "StepDecision"),
    "api.probing": ("ProbeResult", "probe"),
    "api.results": ("AuditResult", "RunResult"),
    "api.trials": ("TrialsResult", "run_trials"),
    "api.verifying": ("Verification", "verify"),
    "errors": ("InputError",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"collapsescope.app.{module}"), name)
        raise AttributeError(f"module 'collapsescope' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
