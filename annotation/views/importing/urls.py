from django.urls import path

from annotation.views.importing import pages

routes = [
    path("import/", pages.show_import_page, name="import"),
    path("import/progress/", pages.show_import_progress, name="import-progress"),
    path("import/uploads/<int:pk>/", pages.show_import_preview, name="preview-import"),
    path("import/uploads/<int:pk>/run/", pages.handle_import, name="run-import"),
    path("import/uploads/<int:pk>/discard/", pages.handle_discard_upload, name="discard-upload"),
    path("import/<int:pk>/undo/", pages.handle_undo_import, name="undo-import"),
]
