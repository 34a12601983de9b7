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
    "AgentChecks": "api.agents",
    "AuditResult": "api.results",
    "ComparisonResult": "api.comparing",
    "InputError": "errors",
    "Monitor": "api.monitoring",
    "ProbeResult": "api.probing",
    "RunResult": "api.results",
    "StepDecision": "api.monitoring",
    "TrialsResult": "api.trials",
    "Verification": "api.verifying",
    "audit": "api.auditing",
    "check_agent": "api.agents",
    "compare": "api.comparing",
    "probe": "api.probing",
    "run_trials": "api.trials",
    "verify": "api.verifying",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'collapsescope' has no attribute {name!r}")
        return getattr(import_module(f"collapsescope.app.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
