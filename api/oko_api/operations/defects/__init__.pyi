from . import blockers, defects, one_offs, reflection, repairs, shape_review, shapes, signals
