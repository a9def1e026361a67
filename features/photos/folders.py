"""Reading classes and ready-made splits from the way folders are laid out."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from features.errors import InputError
from features.photos.entries import SPLIT_NAMES, Entry, Listing
from features.photos.listing import as_text, photos_below

# Each photo, with the folders that lie between the level being read and the photo.
Tree = dict[Path, tuple[str, ...]]


def read_folders(root: Path) -> Listing:
    """List `[wrappers/][split/]class/[subfolders/]photo`, or `class/split/photo`."""
    tree = {
        file: tuple(map(as_text, file.relative_to(root).parent.parts))
        for file in photos_below(root)
    }
    if not any(tree.values()):
        found = "photos but no class folders" if tree else "no photos"
        raise InputError(
            f"The data holds {found}. Put each class's photos in a folder named after the class "
            "and give the folder above those, or give a CSV manifest with path and class columns."
        )
    paths = {file: as_text(file.relative_to(root)) for file in tree}
    entries = []
    for given, part in _parts(_unwrap(tree)):
        for file, folders in part.items():
            if folders:
                label, *below = folders
                split = given or (SPLIT_NAMES.get(below[0].casefold()) if below else None)
                subfolders = below[1:] if split and not given else below
                entries.append(Entry(file, paths[file], label, split, "".join(subfolders[:1])))
    placed = {entry.file for entry in entries}
    skipped = {paths[file]: "not in a class folder" for file in tree if file not in placed}
    return Listing(entries, skipped)


def _children(tree: Tree) -> dict[str, Tree]:
    children: dict[str, Tree] = defaultdict(dict)
    for file, folders in tree.items():
        if folders:
            children[folders[0]][file] = folders[1:]
    return children


def _holds_folders(tree: Tree) -> bool:
    # By majority, so that a stray preview picture does not change how a folder is read.
    return 2 * sum(map(bool, tree.values())) > len(tree)


def _is_split(name: str, tree: Tree) -> bool:
    return name.casefold() in SPLIT_NAMES and _holds_folders(tree)


def _unwrap(tree: Tree, classes: Collection[str] = ()) -> Tree:
    """Step down through lone folders that hold only more folders."""
    while len(children := _children(tree)) == 1:
        [(name, child)] = children.items()
        inner = _children(child)
        is_class_of_splits = all(
            folder.casefold() in SPLIT_NAMES and not _holds_folders(inner[folder])
            for folder in inner
        )
        if name in classes or not _holds_folders(child) or is_class_of_splits:
            break
        tree = child
    return tree


def _parts(tree: Tree) -> list[tuple[str | None, Tree]]:
    """The ready-made splits, each with its class folders at the top; or else the whole tree."""
    splits = [(name, child) for name, child in _children(tree).items() if _is_split(name, child)]
    if not splits:
        return [(None, tree)]
    classes = _children(_unwrap(max((child for _, child in splits), key=len)))
    return [(SPLIT_NAMES[name.casefold()], _unwrap(child, classes)) for name, child in splits]
