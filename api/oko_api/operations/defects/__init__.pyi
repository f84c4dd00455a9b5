from . import (
    blockers,
    defects,
    index_sync,
    listing,
    one_offs,
    reconciliation,
    reflection,
    repairs,
    shape_review,
    shapes,
    signals,
)
