"""Each agent program's plugin commands, and where they write."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oko.connecting.plugin import ID, NAME
from oko.connecting.settings_files import Keys
from oko.fields import Record


@dataclass(frozen=True)
class Program:
    """Its files and folders are named from its own folder, such as `~/.claude`."""

    title: str
    variable: str
    default_folder: str
    install: str
    """The verb of `plugin VERB ID`."""
    removals: tuple[tuple[str, ...], ...]
    settings: str
    source_at: Keys
    """Where the settings name the marketplace's folder."""
    enabled_at: Keys
    hooks_off: tuple[Keys, bool]
    """The setting, and its value, that turns every hook off."""
    entries: Mapping[str, tuple[Keys, ...]]
    """What the plugin leaves in each file."""
    hook_files: tuple[str, ...]
    """Where a user writes hooks, here and in a project's folder of the same name."""
    blanks: Mapping[str, Record] = field(default_factory=dict)
    """What the program writes in a file that lists nothing, if not an empty object."""
    trust_at: Keys = ()
    """Where the settings record the hooks that the user trusts, if the program asks."""


COPIES = (f"plugins/cache/{NAME}", f"plugins/data/{NAME}-{NAME}")
"""The folders that are the plugin's alone."""
SHARED_FOLDERS = (
    *("plugins/cache", "plugins/data", "plugins/marketplaces", "plugins"),
    *(".tmp/marketplaces", ".tmp", "."),
)
"""The folders that installing can make, each before its parent."""

PROGRAMS = {
    "claude": Program(
        title="Claude Code",
        variable="CLAUDE_CONFIG_DIR",
        default_folder=".claude",
        install="install",
        # This uninstalls the plugin too. `plugin uninstall` would also record it as declined.
        removals=(("marketplace", "remove", NAME),),
        settings="settings.json",
        source_at=("extraKnownMarketplaces", NAME, "source", "path"),
        enabled_at=("enabledPlugins", ID),
        hooks_off=(("disableAllHooks",), True),
        entries={
            "settings.json": (("extraKnownMarketplaces", NAME), ("enabledPlugins", ID)),
            "plugins/known_marketplaces.json": ((NAME,),),
            "plugins/installed_plugins.json": (("plugins", ID),),
        },
        hook_files=("settings.json", "settings.local.json"),
        blanks={"plugins/installed_plugins.json": {"version": 2, "plugins": {}}},
    ),
    "codex": Program(
        title="Codex",
        variable="CODEX_HOME",
        default_folder=".codex",
        install="add",
        removals=(("remove", ID), ("marketplace", "remove", NAME)),
        settings="config.toml",
        source_at=("marketplaces", NAME, "source"),
        enabled_at=("plugins", ID, "enabled"),
        hooks_off=(("features", "hooks"), False),
        entries={
            "config.toml": (("marketplaces", NAME), ("plugins", ID), ("hooks", "state", f"{ID}:*"))
        },
        hook_files=("hooks.json", "config.toml"),
        trust_at=("hooks", "state"),
    ),
}
