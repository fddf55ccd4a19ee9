from datetime import timedelta
from pathlib import Path

import environ

from annotation.site import environment
from annotation.site.data_directory import get_data_directory, get_or_create_secret

# NAME_FILE may name a file that holds the value of NAME, as Compose's secrets need.
env = environ.FileAwareEnv()

DISSENSUS_HOME = get_data_directory()
DEMO = env.bool("DISSENSUS_DEMO", default=False)
# A wheel carries the templates and static files beside this module; a checkout keeps them at its root.
ASSETS_DIRECTORY = next(
    directory for directory in Path(__file__).resolve().parents if (directory / "templates").is_dir()
)

SECRET_KEY = get_or_create_secret("key")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *env.list("DISSENSUS_HOSTS", default=[])]
PUBLIC_URL = environment.parse_public_url(env.str("DISSENSUS_URL", default=""))
if PUBLIC_URL.hostname:
    ALLOWED_HOSTS.append(PUBLIC_URL.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL.geturl()]
# gunicorn does not terminate TLS here, so an https URL implies a reverse proxy.
BEHIND_PROXY = SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.scheme == "https"
if BEHIND_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = PUBLIC_URL.netloc
    SECURE_REDIRECT_EXEMPT = ["^health/$"]
    # One hour: a misconfiguration expires soon, and preload lists, which require a year, reject the domain.
    SECURE_HSTS_SECONDS = 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
ROOT_URLCONF = "annotation.site.urls"
USE_I18N = False
TIME_ZONE = "UTC"

INSTALLED_APPS = [
    "annotation",
    "axes",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "annotation.site.compression.StaticGZipMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "annotation.site.middleware.create_headers_middleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "annotation.site.middleware.LargeFormMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "annotation.site.middleware.SignInRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "annotation.site.resubmission.ResubmissionMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIRECTORY / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "annotation.views.navigation.build_navigation_context",
            ],
            "builtins": [
                "annotation.templatetags.display",
                "annotation.templatetags.tables",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
            ],
        },
    }
]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": environment.build_database_settings(env.str("DATABASE_URL", default=""), DISSENSUS_HOME)}

BUCKET_URL = env.str("DISSENSUS_BUCKET_URL", default="")
STORAGES = {
    "default": environment.build_storage_settings(BUCKET_URL),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MEDIA_ROOT = DISSENSUS_HOME / "files"
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "annotation.site.upload_handler.UnnamedFileUploadHandler",
]
ENCODERS_DIRECTORY = DISSENSUS_HOME / "encoders"
# Temporary files of running jobs.
SCRATCH_DIRECTORY = DISSENSUS_HOME / "scratch"
# A cache: see workflow/tally_files.py.
TALLIES_DIRECTORY = DISSENSUS_HOME / "tallies"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIRECTORY / "static"]
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "annotation.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "annotation.site.authentication.PreparedModelBackend"]
PASSWORD_RESET_TIMEOUT = 24 * 3600
# Lock by username and IP together: a lab shares one IP, and failures from another IP must not lock a user out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_CLIENT_IP_CALLABLE = "annotation.site.middleware.get_client_ip"
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = AXES_ENABLE_ADMIN = AXES_VERBOSE = False
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "sign-in"
# Cookies ignore the port, so the demo would otherwise sign users out of a real installation on the same host.
SESSION_COOKIE_NAME = "demo-sessionid" if DEMO else "sessionid"
SESSION_ENGINE = "annotation.site.sessions"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["annotation.api.authentication.BearerTokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["annotation.api.authentication.ProjectTokenPermission"],
    "DEFAULT_THROTTLE_CLASSES": ["annotation.api.authentication.TokenRateThrottle"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_SCHEMA_CLASS": "annotation.api.list_downloads.ListDownloadSchema",
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "annotation.api.authentication.JsonOnlyNegotiation",
    "EXCEPTION_HANDLER": "annotation.api.errors.handle_api_exception",
}
API_REQUESTS_PER_MINUTE = env.int("DISSENSUS_API_RATE", default=1200)
SPECTACULAR_SETTINGS = {
    "TITLE": "Dissensus",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1/projects/{slug}",
    "SORT_OPERATIONS": False,
    "POSTPROCESSING_HOOKS": [],
    # Serve Swagger UI from static files, and disable its online validator, so that it contacts no other host.
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None, "syntaxHighlight": False, "defaultModelsExpandDepth": -1},
}

# Without a URL, no item is ever sent to a language model.
LLM_URL = environment.validate_llm_url(env.str("DISSENSUS_LLM_URL", default=""))
LLM_KEY = environment.validate_llm_key(env.str("DISSENSUS_LLM_KEY", default=""))
LLM_TIMEOUT_SECONDS = env.float("DISSENSUS_LLM_TIMEOUT", default=300)

CELERY_BROKER_URL = env.str("REDIS_URL", default="") or f"sqla+sqlite:///{DISSENSUS_HOME / 'broker.sqlite3'}"
CELERY_TASK_IGNORE_RESULT = True
# A worker reconnects to its broker indefinitely. The default is 100 retries.
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# A publisher does not retry. By default it reconnects indefinitely, regardless of the publish retry policy.
CELERY_BROKER_TRANSPORT_OPTIONS = (
    {"max_retries": 0, "socket_connect_timeout": 3, "socket_timeout": 10, "socket_keepalive": True}
    if CELERY_BROKER_URL.startswith("redis")
    else {"connect_args": {"timeout": 30}}
)
# A busy worker must not prefetch a job that an idle one could run.
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler", "level": "ERROR"}},
    "root": {"handlers": ["stderr"]},
}
