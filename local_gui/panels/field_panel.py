"""The fields of the selected boxes. It shows only while they have some."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QScrollArea, QSizePolicy, QWidget

from engine.formats.labels.attributes import FLAGS, Field, FieldType
from engine.project.label_fields import fields_of, value_of
from engine.project.records import NOTE_COLUMN, REVIEW_COLUMN, Label
from local_gui.common.widgets import Panel, TextField, choice, text
from local_gui.state.workspace import Workspace

VARIOUS = "(various)"
ROWS_IN_SIGHT = 4


class FieldPanel(Panel):
    left = Signal()

    def __init__(self, space: Workspace) -> None:
        super().__init__("Fields")
        self.space, self.verdict = space, text(role="hint", wrap=True)
        self.editors: dict[Field, QComboBox | TextField] = {}
        self._shown: list[Label] = []
        self._keyed: Field | None = None  # the list of choices that was used last
        self.sheet = QScrollArea(widgetResizable=True)
        self.sheet.setFrameShape(QScrollArea.Shape.NoFrame)
        self.sheet.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.body.addWidget(self.verdict)
        self.body.addWidget(self.sheet)
        space.boxes_changed.connect(self._refresh)
        self.hide()

    @property
    def keyed_field(self) -> Field | None:
        """The one whose choices the keys give."""
        lists = [field for field in self.editors if field.type is FieldType.CHOICE]
        return self._keyed if self._keyed in lists else next(iter(lists), None)

    def choose(self, index: int) -> None:
        if (field := self.keyed_field) and index < len(field.choices):
            self._set(field, field.choices[index])

    def _refresh(self) -> None:
        labels = [item for item in self.space.selection if isinstance(item, Label)]
        before, self._shown = self._shown, labels
        if [k.id for k in labels] != [k.id for k in before]:
            self._take_typed(before)
        if labels is not self._shown:
            return  # taking that in has refreshed the panel already
        kinds = (self.space.classes[key] for key in dict.fromkeys(k.class_id for k in labels))
        own = [
            fields_of(self.space.project, k, [b for b in labels if b.class_id == k.id])
            for k in kinds
        ]
        fields = [field for field in own[0] if all(field in other for other in own)] if own else []
        if fields != list(self.editors):
            self._build(fields)
        for field, editor in self.editors.items():
            self._fill(field, editor, {value_of(label, field.name) for label in labels})
        words = (
            value_of(k, name)
            for k in labels[: len(labels) == 1]
            for name in (REVIEW_COLUMN, NOTE_COLUMN)
        )
        self.verdict.setText(verdict := ": ".join(filter(None, words)))
        self.verdict.setVisible(bool(verdict))
        self.title.setText("Fields" if fields else "Review")
        self.sheet.setVisible(bool(fields))
        self.setVisible(bool(fields or verdict))

    def _take_typed(self, labels: list[Label]) -> None:
        """What was being typed belongs to the boxes that were selected then."""
        for field, editor in list(self.editors.items()):
            if isinstance(editor, TextField) and editor.isModified():
                editor.setModified(False)
                chosen, typed = self.space.selection, editor.text()
                stored = self.space.project.work.labels_with_ids([k.label_id for k in labels])
                self._store(stored, field, typed)
                self.space.select(chosen)

    def _build(self, fields: list[Field]) -> None:
        layout, self.editors = QFormLayout(form := QWidget()), {}
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(4)
        for field in fields:
            editor: QComboBox | TextField
            if field.type in (FieldType.TEXT, FieldType.NUMBER):
                editor = TextField()
                editor.editingFinished.connect(partial(self._typed, field))
                editor.left.connect(self.left)
            else:
                editor = choice()
                editor.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
                editor.activated.connect(partial(self._chosen, field))
            self.editors[field] = editor
            layout.addRow(text(field.name[:16], "hint"), editor)
        if old := self.sheet.takeWidget():
            old.deleteLater()  # one of its editors may be why we are here
        self.sheet.setWidget(form)
        rows = max(len(fields), 1)
        self.sheet.setFixedHeight(form.sizeHint().height() * min(rows, ROWS_IN_SIGHT) // rows)

    def _fill(self, field: Field, editor: QComboBox | TextField, values: set[str]) -> None:
        value, various = min(values), len(values) > 1
        if isinstance(editor, TextField):
            if not editor.isModified():
                editor.setText("" if various else value)
                editor.setPlaceholderText(VARIOUS * various)
            return
        if field.type is FieldType.YES_NO and value and value.lower() in FLAGS:
            value = "yes" if FLAGS[value.lower()] else "no"
        options, keyed = field.choices or ("yes", "no"), field == self.keyed_field
        editor.clear()
        editor.addItem("–", "")
        for number, option in enumerate(options, 1):
            editor.addItem(f"{number}  {option}" if keyed and number < 10 else option, option)
        if various or editor.findData(value) < 0:
            editor.addItem(VARIOUS if various else value, None)
        editor.setCurrentIndex(
            editor.count() - 1 if various else editor.findData(value) % editor.count()
        )
        editor.setToolTip("Ctrl and a number choose" if keyed else "")

    def _typed(self, field: Field) -> None:
        if isinstance(editor := self.editors.get(field), TextField) and editor.isModified():
            editor.setModified(False)
            self._set(field, editor.text())

    def _chosen(self, field: Field, _: int) -> None:
        editor = self.editors[field]
        if isinstance(editor, QComboBox) and (value := editor.currentData()) is not None:
            self._keyed = field if field.choices else self._keyed
            self._set(field, value)

    def _set(self, field: Field, value: str) -> None:
        self._store(self._shown, field, value)

    def _store(self, labels: list[Label], field: Field, value: str) -> None:
        if labels:
            self.space.commit(f"set {field.name}", lambda k: k.set_value(labels, field.name, value))
