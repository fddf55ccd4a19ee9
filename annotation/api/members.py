"""Listing and inviting members."""

from typing import Any

from django.db.models import QuerySet
from django.urls import reverse
from drf_spectacular.utils import extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import BaseListViewSet, BaseViewSet, document_endpoint
from annotation.models import Member, Role
from annotation.workflow.projects import credentials

ROLES_BY_NAME = {role.label.lower(): role for role in Role}


class MemberSerializer(serializers.ModelSerializer[Member]):
    name = serializers.CharField(source="annotator.name")
    role = serializers.SerializerMethodField()

    class Meta:
        model = Member
        fields = ["name", "role"]

    def get_role(self, member: Member) -> str:
        return Role(member.role).label.lower()


class InvitationBody(serializers.Serializer[Any]):
    name = serializers.CharField(
        max_length=100, help_text="Whom it is for. It replaces a pending invitation of this name."
    )
    role = serializers.ChoiceField(list(ROLES_BY_NAME), default="annotator")


class InvitationReply(InvitationBody):
    url = serializers.CharField(help_text="It works once, for a week.")


@extend_schema_view(list=document_endpoint("Members", MemberSerializer))
class MemberViewSet(BaseListViewSet):
    actions_during_import = ("list",)
    serializer_class = MemberSerializer

    def get_queryset(self) -> QuerySet[Any]:
        return self.project.members.select_related("annotator")


class InvitationViewSet(BaseViewSet):
    minimum_role = Role.ADMIN

    @document_endpoint("Create an invitation link", InvitationReply, status=201, request=InvitationBody)
    def create(self, request: Request, slug: str) -> Response:
        body = self.parse_body(InvitationBody)
        secret = credentials.replace_invitation(
            project=self.project, role=ROLES_BY_NAME[body["role"]], name=body["name"]
        )
        return Response(body | {"url": request.build_absolute_uri(reverse("join", args=[secret]))}, status=201)
