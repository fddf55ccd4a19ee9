"""Django's model backend, with a prepared query, because every saved answer loads its user."""

from django.contrib.auth.backends import ModelBackend
from django.db.models import QuerySet

from annotation.db.prepared import prepare_query
from annotation.models import User


class PreparedModelBackend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return next((user for user in _fetch_users(user_id) if self.user_can_authenticate(user)), None)


@prepare_query
def _fetch_users(user_id: int) -> QuerySet[User]:
    return User.objects.filter(pk=user_id)
