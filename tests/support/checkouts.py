"""The least of a checkout that Oko reads, made without git."""


def checkout(folder):
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    return folder


def worktree(folder, of):
    own = of / ".git/worktrees" / folder.name
    own.mkdir(parents=True)
    folder.mkdir()
    (folder / ".git").write_text(f"gitdir: {own}")
    return folder
