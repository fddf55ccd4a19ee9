from django.urls import path

from annotation.views.exporting import pages, release

routes = [
    path("export/", pages.show_export_page, name="export"),
    path("export/release/", release.show_release_form, name="release"),
    path("export/archive.zip", pages.download_archive, name="archive"),
    path("export/<slug:layer>/<slug:content>.<slug:file_format>", pages.download_export, name="download"),
]
