"""The window: menus, the status bar, and the page that suits the project's state."""

from pathlib import Path

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget

from engine.project.project import is_project
from local_gui.common.actions import Action, Actions
from local_gui.common.theme import apply_theme
from local_gui.common.widgets import text
from local_gui.dialogs.keys import KeysDialog
from local_gui.dialogs.messages import APP_NAME, ask_to_reopen, tell
from local_gui.jobs.model_jobs import ModelJobs
from local_gui.jobs.project_files import ProjectFiles, recent_projects, remember_project
from local_gui.pages.start_page import StartPage
from local_gui.state.job_runner import Job, JobRunner
from local_gui.state.preferences import GEOMETRY, LIGHT_THEME
from local_gui.state.workspace import Workspace
from local_gui.window.workbench import Workbench

MENUS = ("File", "Edit", "Box", "View", "Tile", "Model", "Help")
PREFERRED_SIZE = (1440, 900)
MESSAGE_MILLISECONDS = 15_000
WELCOME = (
    "Box objects in airborne lidar and SAR point clouds. Label a few tiles, retrain, and the "
    "detector leads you to the tiles that teach it most.\n\nDrop clouds or a project here to begin."
)
NO_POINTS = "This project has no points yet. Import point clouds, or drop them here."


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.space: Workspace | None = None
        self.model: ModelJobs | None = None
        self.bench: Workbench | None = None
        # Two, so that labels can be exported while a round runs.
        self.jobs, self.files_job = JobRunner(self), JobRunner(self)
        self.files = ProjectFiles(self, self)
        self.commands = Actions(self, self._own_actions())
        self.menus = {name: self.menuBar().addMenu(f"&{name}") for name in MENUS}
        for runner in (self.jobs, self.files_job):
            runner.started.connect(self.commands.refresh)
            runner.ended.connect(self.commands.refresh)
            runner.failed.connect(self.report)
            runner.warned.connect(self.report)
            runner.stopped.connect(self._stopped)
        self.coordinates = text(role="hint")
        self.coordinates.setContentsMargins(0, 0, 8, 0)
        self.statusBar().addPermanentWidget(self.coordinates)
        self.statusBar().setSizeGripEnabled(False)
        self.setAcceptDrops(True)
        if not self.restoreGeometry(GEOMETRY.get()):
            screen, (width, height) = self.screen().availableSize(), PREFERRED_SIZE
            self.resize(min(width, screen.width()), min(height, screen.height() - 40))
        self._show_page()

    def open_project(self, folder: Path) -> None:
        space = Workspace(folder)
        self._close_project()
        self.space, self.model = space, ModelJobs(self, space, self.jobs)
        space.message.connect(self.say)
        space.failed.connect(self.report)
        # Queued, since it closes the widgets whose event may have led to it.
        space.displaced.connect(self._displaced, Qt.ConnectionType.QueuedConnection)
        space.round_changed.connect(self.commands.refresh)
        remember_project(folder)
        self._show_page()
        self.files.upgrade_terrain()

    def reload(self) -> None:
        if self.space:
            self.space.reload_if_stale()
            if self.space.tiles and not self.bench:
                self._show_page()

    def say(self, message: str) -> None:
        self.statusBar().showMessage(message, MESSAGE_MILLISECONDS)
        self.commands.refresh()

    def report(self, message: str) -> None:
        tell(self, message)

    def changeEvent(self, event: QEvent) -> None:
        # The analyst may have been away running a command on the project.
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.reload()
        super().changeEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        if self._idle():
            # Later, or the program that the files came from would hang on our dialogs.
            QTimer.singleShot(0, self, lambda: self.files.take(paths))
        else:
            self.say("Wait for the round to end, or stop it, and drop the files again.")

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.bench:
            self.bench.setFocus()  # takes in a number that was still being typed
        GEOMETRY.set(self.saveGeometry())
        self.hide()
        self._close_project()
        super().closeEvent(event)

    def _idle(self) -> bool:
        return not (self.jobs.job or self.files_job.job)

    def _stopped(self, job: Job) -> None:
        if self._idle():
            kept = "The new model is in use as far as it got, and some tiles may have no score."
            self.say(f"Stopped. {kept if job.has_published else 'Nothing was changed.'}")
            self.reload()

    def _displaced(self, message: str) -> None:
        """No more edits can be stored, so the project closes at once."""
        if self.space:
            folder = self.space.project.folder
            self._close_project()
            self._show_page()
            if ask_to_reopen(self, message, still_there := is_project(folder)):
                self.open_project(folder) if still_there else self.files.open_project()

    def _close_project(self) -> None:
        self.files_job.abandon()
        if self.model:
            self.model.close()
        self._close_bench()
        if self.space:
            self.space.close()
        self.space = self.model = None

    def _close_bench(self) -> None:
        if self.bench:
            self.bench.release()
        self.bench = None

    def _toggle_theme(self) -> None:
        LIGHT_THEME.set(not LIGHT_THEME.get())
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        self._close_bench()
        apply_theme(app)
        self._show_page()

    def _show_page(self) -> None:
        page: QWidget
        name = [self.space.project.folder.resolve().name] if self.space else []
        if not (self.space and self.model):
            steps = [self.commands[name] for name in ("new", "new_from_model", "open", "demo")]
            page = StartPage(APP_NAME, WELCOME, steps, list(map(self._recent, recent_projects())))
        elif not self.space.tiles:
            steps = [self.commands[name] for name in ("import_clouds", "import_folder")]
            page = StartPage(name[0], NO_POINTS, steps)
        else:
            page = self.bench = Workbench(self.space, self.model)
            self.bench.pointed.connect(self.coordinates.setText)
        self.setCentralWidget(page)
        page.setFocus()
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
            for actions in self._groups()[:: -1 if name == "File" else 1]:
                for record in (record for record in actions.records if record.menu == name):
                    if record.starts_group:
                        menu.addSeparator()
                    menu.addAction(actions[record.id])
            if name == "File":
                menu.addSeparator()
                menu.addAction(self.commands["quit"])
            menu.menuAction().setVisible(not menu.isEmpty())
        self.commands.refresh()

    # fmt: off
    def _own_actions(self) -> list[Action]:
        files, idle = self.files, self._idle

        def can_import() -> bool:
            return self.space is not None and idle()

        return [
            Action("new", "File", "New Project…", files.new_project, ("Ctrl+N",), idle),
            Action("new_from_model", "File", "New Project from a Model…", files.new_from_model,
                   enabled=idle),
            Action("open", "File", "Open Project…", files.open_project, ("Ctrl+O",), idle),
            Action("demo", "File", "Open the Demo", files.open_demo, enabled=idle),
            Action("import_clouds", "File", "Import Point Clouds…", files.import_clouds,
                   ("Ctrl+I",), can_import, starts_group=True),
            Action("import_folder", "File", "Import a Folder of Clouds…", files.import_folder,
                   enabled=can_import),
            Action("notes", "File", "Notes from the Import", files.show_notes,
                   enabled=lambda: files.notes),
            Action("import_labels", "File", "Import Labels…", files.import_labels, ("Ctrl+L",),
                   lambda: self.bench and not self.files_job.job),
            Action("set_crs", "File", "Set the Coordinate System…", files.set_crs,
                   enabled=lambda: self.bench and idle()),
            Action("export", "File", "Export Labels…", files.export_labels, ("Ctrl+E",),
                   lambda: self.bench and not self.files_job.job, starts_group=True),
            Action("export_detections", "File", "Export Detections…", files.export_detections,
                   ("Ctrl+Shift+E",), lambda: self.space and self.space.latest and idle()),
            Action("backups", "File", "Restore Labels from a Backup…", files.restore_backup,
                   enabled=lambda: self.bench and idle()),
            Action("quit", "", "Quit", self.close, ("Ctrl+Q",)),
            Action("light", "View", "Light Theme", self._toggle_theme, checked=LIGHT_THEME.get,
                   starts_group=True),
            Action("keys", "Help", "Keys and Mouse", lambda: KeysDialog(self, self._groups()),
                   ("?", "F1")),
        ]
    # fmt: on
