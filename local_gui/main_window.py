"""The window: menus, the status bar, and the page that suits the project's state."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent
from PySide6.QtGui import QAction, QCloseEvent
from PySide6.QtWidgets import QMainWindow, QWidget

from engine.errors import LabelerError, describe
from local_gui import dialogs
from local_gui.actions import Action, Actions
from local_gui.dialogs import APP_NAME
from local_gui.jobs import JobRunner
from local_gui.panels.start_page import StartPage
from local_gui.project_files import ProjectFiles, recent_projects, remember_project
from local_gui.workbench import Workbench
from local_gui.workspace import Workspace

MENUS = ("File", "Edit", "View", "Tile", "Model", "Help")
PREFERRED_SIZE = (1440, 900)
MESSAGE_MILLISECONDS = 15_000


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.space: Workspace | None = None
        self.bench: Workbench | None = None
        self.jobs, self.files = JobRunner(self), ProjectFiles(self)
        self.commands = Actions(self, self._file_actions())
        self.menus = {name: self.menuBar().addMenu(f"&{name}") for name in MENUS}
        self.jobs.started.connect(self.commands.refresh)
        self.jobs.ended.connect(self.commands.refresh)
        self.jobs.failed.connect(self.report)
        self.jobs.stopped.connect(partial(self.say, "Stopped. Nothing was changed."))
        self.statusBar().setSizeGripEnabled(False)
        screen = self.screen().availableSize()
        self.resize(
            min(PREFERRED_SIZE[0], screen.width()), min(PREFERRED_SIZE[1], screen.height() - 40)
        )
        self._show_page()

    def open_project(self, folder: Path) -> None:
        try:
            space = Workspace(folder)
        except (LabelerError, OSError) as error:
            return self.report(describe(error))
        self._close_project()
        self.space = space
        space.message.connect(self.say)
        space.failed.connect(self.report)
        remember_project(folder)
        self._show_page()

    def reload(self) -> None:
        if self.space:
            self.space.reload_if_stale()
            if self.space.tiles and not self.bench:
                self._show_page()

    def say(self, message: str) -> None:
        self.statusBar().showMessage(message, MESSAGE_MILLISECONDS)

    def report(self, message: str) -> None:
        dialogs.tell(self, message)

    def changeEvent(self, event: QEvent) -> None:
        # The analyst may have been away running a command on the project.
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.reload()
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.bench:
            self.bench.setFocus()  # takes in a number that was still being typed
        self.hide()
        self.jobs.abandon()
        self._close_project()
        super().closeEvent(event)

    def _close_project(self) -> None:
        if self.bench:
            self.bench.view.release()
        if self.space:
            self.space.project.close()
        self.space = self.bench = None

    def _show_page(self) -> None:
        page: QWidget
        if self.space is None:
            advice = (
                "Box objects in airborne lidar and SAR point clouds. Label a few tiles, retrain, "
                "and the detector leads you to the tiles that it is least sure of."
            )
            steps = [self.commands[name] for name in ("new", "open", "demo")]
            page = StartPage(APP_NAME, advice, steps, list(map(self._recent, recent_projects())))
        elif not self.space.tiles:
            advice = (
                "This project has no points yet. Import LAS or LAZ files to cut them into tiles."
            )
            steps = [self.commands[name] for name in ("import_clouds", "import_folder")]
            page = StartPage(self.space.project.folder.resolve().name, advice, steps)
        else:
            page = self.bench = Workbench(self.space, self.jobs)
        self.setCentralWidget(page)
        page.setFocus()
        name = [self.space.project.folder.resolve().name] if self.space else []
        self.setWindowTitle(" – ".join([*name, APP_NAME]))
        self._fill_menus()

    def _recent(self, folder: Path) -> QAction:
        action = QAction(self)
        action.setIconText(folder.name)
        action.setStatusTip(str(folder))
        action.triggered.connect(lambda: self.open_project(folder))
        return action

    def _groups(self) -> list[Actions]:
        return [*([self.bench.commands] if self.bench else []), self.commands]

    def _fill_menus(self) -> None:
        for name, menu in self.menus.items():
            menu.clear()
            for actions in self._groups():
                for record in (record for record in actions.records if record.menu == name):
                    if record.starts_group:
                        menu.addSeparator()
                    menu.addAction(actions[record.id])
            menu.menuAction().setVisible(not menu.isEmpty())
        self.commands.refresh()

    # fmt: off
    def _file_actions(self) -> list[Action]:
        files = self.files

        def idle() -> bool:
            return not self.jobs.kind

        def can_import() -> bool:
            return self.space is not None and idle()

        return [
            Action("new", "File", "New Project…", files.new_project, ("Ctrl+N",), idle),
            Action("open", "File", "Open Project…", files.open_project, ("Ctrl+O",), idle),
            Action("demo", "File", "Open the Demo", files.open_demo, enabled=idle),
            Action("import_clouds", "File", "Import Point Clouds…", files.import_clouds,
                   ("Ctrl+I",), can_import, starts_group=True),
            Action("import_folder", "File", "Import a Folder of Clouds…", files.import_folder,
                   enabled=can_import),
            Action("import_labels", "File", "Import Labels…", files.import_labels, ("Ctrl+L",),
                   lambda: self.bench and idle()),
            Action("export", "File", "Export Labels…", files.export_labels, ("Ctrl+E",),
                   lambda: self.bench),
            Action("quit", "File", "Quit", self.close, ("Ctrl+Q",), starts_group=True),
            Action("keys", "Help", "Keys and Mouse",
                   lambda: dialogs.show_keys(self, self._groups()), ("?", "F1")),
        ]
    # fmt: on
