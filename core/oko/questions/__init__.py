"""Everything Oko asks a model. Each question is one file here, and its prose one in prose/."""
