"""The instruction file that each of the user's agents reads in every folder."""

from pathlib import Path

from oko.refusals import NotFound
from oko.rule_files import AGENTS, CLAUDE, RuleFile
from oko.settings import Settings


def user_files(settings: Settings) -> list[RuleFile]:
    """Reads the file of each agent that the user has. Files linked to each other count once."""
    paths = user_paths(settings)
    # OpenCode reads Claude Code's file unless it has its own, so making one would hide the other.
    shared = settings.user_home / ".claude" / CLAUDE
    if "opencode" in paths and not paths["opencode"].exists() and shared.exists():
        paths["opencode"] = shared
    found: dict[str, RuleFile] = {}
    for file in map(RuleFile.read, paths.values()):
        found.setdefault(file.digest, file)
    if not found:
        raise NotFound(
            f"no agent has a folder in {settings.user_home}, such as .claude or .codex; "
            "start one once, or name its instruction file with --file"
        )
    return [*found.values()]


def user_paths(settings: Settings) -> dict[str, Path]:
    """Names each file by its runtime, for the agents whose folder exists."""
    codex = settings.folder("CODEX_HOME", ".codex")
    override = codex / "AGENTS.override.md"
    paths = {
        "claude": settings.folder("CLAUDE_CONFIG_DIR", ".claude") / CLAUDE,
        "codex": override if RuleFile.read(override).text.strip() else codex / AGENTS,
        "gemini": settings.folder("GEMINI_CLI_HOME", ".") / ".gemini" / "GEMINI.md",
        "opencode": settings.folder("XDG_CONFIG_HOME", ".config") / "opencode" / AGENTS,
        "copilot": settings.folder("COPILOT_HOME", ".copilot") / "copilot-instructions.md",
        "droid": settings.folder("FACTORY_HOME_OVERRIDE", ".") / ".factory" / AGENTS,
        "pi": settings.folder("PI_CODING_AGENT_DIR", ".pi/agent") / AGENTS,
        "omp": settings.user_home
        / (settings.environment.get("PI_CONFIG_DIR") or ".omp")
        / "agent"
        / AGENTS,
    }
    return {runtime: path for runtime, path in paths.items() if path.parent.is_dir()}
