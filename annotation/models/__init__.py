"""The Django models. Model and field names are also the archive format."""

from annotation.models.access import Invitation, Token
from annotation.models.annotator import Annotator
from annotation.models.audit import AuditEntry
from annotation.models.consent import Consent, ConsentVersion
from annotation.models.erasure import Erasure
from annotation.models.experiment import Experiment, Run
from annotation.models.item import Item
from annotation.models.job import Job, Worker
from annotation.models.judgment import Judgment, Revision
from annotation.models.layer import GuidelineVersion, Layer
from annotation.models.layer_change import LayerChange
from annotation.models.llm_job import LlmJob, LlmRequest
from annotation.models.outcome import Outcome
from annotation.models.prediction import Prediction
from annotation.models.project import Member, Project, Role, User
from annotation.models.referral import Comment, Referral
from annotation.models.resolution import Resolution
from annotation.models.round import Claim, Participant, Round, Slot
from annotation.models.slip import Slip
from annotation.models.study import Assignment, AttentionCheck, Enrollment, StudyLink
from annotation.models.transfer import Transfer
from annotation.models.transfer_job import TransferJob
from annotation.models.undo_record import UndoRecord
from annotation.models.upload import Upload

__all__ = [
    "Annotator",
    "Assignment",
    "AttentionCheck",
    "AuditEntry",
    "Claim",
    "Comment",
    "Consent",
    "ConsentVersion",
    "Enrollment",
    "Erasure",
    "Experiment",
    "GuidelineVersion",
    "Invitation",
    "Item",
    "Job",
    "Judgment",
    "Layer",
    "LayerChange",
    "LlmJob",
    "LlmRequest",
    "Member",
    "Outcome",
    "Participant",
    "Prediction",
    "Project",
    "Referral",
    "Resolution",
    "Revision",
    "Role",
    "Round",
    "Run",
    "Slip",
    "Slot",
    "StudyLink",
    "Token",
    "Transfer",
    "TransferJob",
    "UndoRecord",
    "Upload",
    "User",
    "Worker",
]
