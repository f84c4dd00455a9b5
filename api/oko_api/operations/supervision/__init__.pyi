from . import charges, digest, harness, instructions, interruptions, roles, scorecards, sending
