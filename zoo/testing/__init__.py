"""Conformance checks for plugin authors. Inherit `PluginTests`, or run `zoo plugins check NAME`.

Each kind has a class of checks. A method named `must_...` or `may_...` returns what is wrong, if
anything.
"""

from dataclasses import dataclass
from pkgutil import resolve_name

from zoo import registry

_SUITES = {  # imported when used, because some need torch
    "rules": "zoo.testing.rules:RuleChecks",
    "encoders": "zoo.testing.relevance:EncoderChecks",
    "heads": "zoo.testing.relevance:HeadChecks",
    "labellers": "zoo.testing.relevance:LabellerChecks",
    "judges": "zoo.testing.judges:JudgeChecks",
    "preferences": "zoo.testing.preferences:PreferenceChecks",
}


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    required: bool  # an axiom is reported, not demanded
    detail: str


class PluginTests:
    """For pytest: `class TestMine(PluginTests): kind, spec = "rules", "mine"`."""

    kind: registry.Kind
    spec: registry.Spec

    def test_keeps_the_contract(self) -> None:
        broken = [c for c in run_checks(self.kind, self.spec) if c.required and not c.passed]
        assert not broken, "\n".join(f"{check.name}: {check.detail}" for check in broken)


def run_checks(kind: registry.Kind, spec: registry.Spec) -> list[Check]:
    """Hold a plugin to its kind's contract.

    Args:
        kind: the entry-point group, without "zoo.".
        spec: the plugin's name, with any options.

    Returns:
        Each check, passed or not.

    Examples:
        >>> all(check.passed for check in run_checks("rules", "stv") if check.required)
        True
    """
    suite = resolve_name(_SUITES[kind])(spec)
    checks = []
    for name in [name for name in vars(type(suite)) if name.startswith(("must_", "may_"))]:
        force, _, title = name.partition("_")
        try:
            problem = getattr(suite, name)()
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
        checks.append(
            Check(title.replace("_", " "), not problem, force == "must", str(problem or ""))
        )
    return checks
