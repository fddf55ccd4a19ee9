from django.urls import path

from annotation.views.experiments import creation, pages, predictions, results

routes = [
    path("experiments/", pages.show_experiment_list, name="experiments"),
    path("experiments/new/", creation.show_new_experiment_form, name="new-experiment"),
    path("experiments/new/forecast/", creation.show_experiment_estimate, name="experiment-forecast"),
    path("experiments/snapshot.json", results.download_snapshot, name="snapshot"),
    path("experiments/<int:pk>/", pages.show_experiment, name="experiment"),
    path("experiments/<int:pk>/act/", pages.handle_experiment_action, name="act-on-experiment"),
    path("experiments/<int:pk>/changes/", pages.show_data_changes, name="experiment-changes"),
    path("experiments/<int:pk>/mistakes/", results.show_mistakes, name="mistakes"),
    path("experiments/<int:pk>/list/", results.show_item_listing, name="experiment-items"),
    path("experiments/<int:pk>/queue-slips/", results.handle_queue_slips, name="queue-slips"),
    path("experiments/<int:pk>/predictions/", predictions.show_predictions, name="predictions"),
    path(
        "experiments/<int:pk>/predictions/<int:number>/labels.csv",
        predictions.download_labels,
        name="prediction-labels",
    ),
    path(
        "experiments/<int:pk>/predictions/<int:number>/delete/",
        predictions.handle_delete_prediction,
        name="delete-prediction",
    ),
    path("experiments/<int:pk>/files/<str:name>", results.download_result_file, name="experiment-file"),
]
