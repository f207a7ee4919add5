"""The actions that read or write files. Each does its slow work aside."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from maskmime.control.scene.recorder import Data
from maskmime.errors import InputError
from maskmime.studio import downloads
from maskmime.studio.avatar import load_avatar
from maskmime.studio.document import Document, files_of
from maskmime.studio.jobs import Jobs
from maskmime.studio.pages import Page
from maskmime.studio.saves import Saves
from maskmime.studio.selection import Selected, Selection
from maskmime.studio.session import Notice, Session
from maskmime.studio.uploads import SUFFIXES, Uploads
from maskmime.studio.wording import without_flags


class Transfers:
    """Uploads, downloads and earlier takes."""

    def __init__(self, session: Session, jobs: Jobs, saves: Saves, selection: Selection) -> None:
        self.session = session
        self.jobs = jobs
        self.saves = saves
        self.selection = selection
        self.staging = selection.staging
        self.uploads = Uploads(saves.uploads, session)
        self.clip: Path | None = None
        """The last motion file."""
        self.earlier: list[Data] = saves.listed()

    def save_now(self) -> None:
        with self.jobs.reported():
            self.saves.keep_up(now=True)

    def list_saves(self) -> None:
        self.earlier = self.saves.listed()

    def restore(self, name: str) -> None:
        def read() -> Document:
            document = self.saves.read(name)
            for rig in document.rigs.values():
                load_avatar(rig)
            return document

        def begin(document: Document) -> None:
            self._begin(document)
            self.saves.skip()

        self.jobs.aside("Opening the take", read, begin)

    def _begin(self, document: Document) -> None:
        self.save_now()
        self.session.begin(document, "Open")

    def _open(self, document: Document) -> None:
        self._begin(document)
        self.session.opened = document

    def open_empty(self) -> None:
        self._open(Document())

    def upload(self, use: str, files: Mapping[str, bytes], animation: str = "") -> None:
        known = files_of(self.session.document.scene()) | files_of(self.session.opened.scene())
        doing = f"Reading {', '.join(files):.100}"
        self.jobs.aside(doing, lambda: self._receive(use, files, known, animation), lambda finish: finish())

    def _receive(self, asked: str, files: Mapping[str, bytes], known: set[str], animation: str) -> Callable[[], object]:
        """Returns what is left to do with the session."""
        with self.uploads.received(asked, files) as (use, path):
            if use == "skeleton":
                return partial(
                    self.session.notify, Notice(f"{path} is a skeleton. Now upload an .amc that goes with it.")
                )
            if use == "scene":
                return partial(self._open, self.uploads.scene(path, known))
            if use == "clip":
                return partial(self._follow, *self.uploads.clip(path, animation))
            if use == "rig":
                try:
                    return self._read_rig(path)
                except InputError as error:
                    # A GLB that is dropped, and has no skin, is a prop.
                    if asked == use or path.suffix.lower() not in SUFFIXES["mesh"] or b'"skins"' in path.read_bytes():
                        raise error from None
            return self._read_mesh(path)

    def _read_rig(self, path: Path) -> Callable[[], object]:
        if self.session.body.hinge_links.size:
            raise InputError("a robot's motion cannot be put on a character")
        load_avatar(str(path))
        return partial(self.staging.set_rig, str(path))

    def _read_mesh(self, path: Path) -> Callable[[], object]:
        # This takes a while to import.
        from maskmime.world.meshes import read_mesh

        assumed = read_mesh(path)[1]

        def add() -> None:
            if (position := next(self.staging.free_spots(), None)) is None:
                raise InputError(f"there is no room for {path.name} near the character; walk into the open first")
            name = self.staging.add_object(path.stem, {"kind": "mesh", "file": str(path)}, position)
            self.selection.select(Selected("object", name))
            self._tell_assumed(path, assumed)

        return add

    def _tell_assumed(self, path: Path, assumed: str) -> None:
        if assumed:
            self.session.notify(Notice(f"{path.stem}: assumed {without_flags(assumed)}"))

    def _follow(self, clip: Path, assumed: str) -> None:
        self.clip = clip
        self._tell_assumed(clip, assumed)
        self.track("full")

    def clip_path(self) -> str:
        if not self.clip:
            raise InputError("there is no clip yet; upload a motion file under Clip")
        return str(self.clip)

    def track(self, joints: str) -> None:
        self.staging.director.track(self.clip_path(), joints)

    def download(self, page: Page, kind: str, loop: bool = False, in_place: bool = False) -> None:
        session = self.session
        if kind not in downloads.formats(session.body, session.document):
            raise InputError(f"this take cannot be written as {kind}")
        if kind == "Scene":
            work = partial(downloads.scene_file, session.document, self.saves.uploads)
        else:
            work = partial(downloads.take_file, session.document, session.model, kind, loop=loop, in_place=in_place)

        def send(file: downloads.Download) -> None:
            page.send({"download": file.name}, file.content)
            if file.notes:
                session.notify(Notice(f"{file.name}: {file.notes}"))

        self.jobs.aside("Writing the take", work, send)
