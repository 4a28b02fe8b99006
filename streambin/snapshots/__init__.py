"""A model as bytes: its plain data, the envelope, migrations from earlier versions, and the file.

The format is specified at the top of each module that packs a part of it. Start with `envelope` and
`packing`. Then come `groups`, `cards`, `estimators.text_counts` for naive Bayes, `pipeline.checkpoint`,
`journal`, and `migrations` for earlier versions.
"""
