from django.urls import path

from annotation.views.studies import consent, joining, management, participant_views

project_routes = [
    path("rounds/<int:pk>/study/", management.show_study, name="study"),
    path("rounds/<int:pk>/study/participants.csv", management.download_roster, name="study-roster"),
    path("consent/", consent.show_own_consent, name="own-consent"),
    path("consent/edit/", consent.show_consent_settings, name="consent-settings"),
]
participant_routes = [
    path("study/join/<str:secret>/", joining.show_join_page, name="study-join"),
    path("study/resume/<str:secret>/", joining.resume_enrollment, name="study-resume"),
    path("study/<int:pk>/", participant_views.show_study_screen, name="study-label"),
    path("study/<int:pk>/answers/", participant_views.save_answer_and_claim, name="study-answers"),
    path("study/<int:pk>/participation/", participant_views.show_participation, name="study-participation"),
]
