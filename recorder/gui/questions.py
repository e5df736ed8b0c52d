"""Message boxes that leave the window drawing and its alarms sounding."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


class Answer(NamedTuple):
    name: str
    text: str
    then: Callable[[], object] = lambda: None


def ask(parent: QWidget | None, text: str, safe: Answer, *others: Answer) -> QMessageBox:
    """Enter and Esc give the `safe` answer."""
    box = QMessageBox(parent)
    box.setObjectName("question")
    box.setWindowTitle("m3pd")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    answers = {answer.name: answer for answer in (*others, safe)}
    for answer in answers.values():
        button = box.addButton(answer.text, QMessageBox.ButtonRole.ActionRole)
        button.setObjectName(answer.name)
    box.setDefaultButton(button)
    box.setEscapeButton(button)

    def obey() -> None:
        clicked = box.clickedButton()
        (answers[clicked.objectName()] if clicked else safe).then()

    box.finished.connect(obey)
    box.open()
    return box


def tell(parent: QWidget | None, text: str) -> QMessageBox:
    return ask(parent, text, Answer("ok", "OK"))


def open_question(widget: QWidget) -> QMessageBox | None:
    boxes = widget.window().findChildren(QMessageBox, "question")
    return next((box for box in boxes if box.isVisible()), None)
