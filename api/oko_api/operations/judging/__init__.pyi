from . import coverage, estimate, evaluation, gateway, judgments, model_service
