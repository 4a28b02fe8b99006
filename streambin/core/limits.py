"""Every stated limit of a model. Together they keep any model's snapshot under the size limit."""

MAX_CLASSES = 1024
MAX_FEATURES = 32_768
MAX_NAME_BYTES = 1024
MAX_CATEGORIES = 32_768
USUAL_CATEGORIES = 4096  # of a feature, unless a rule says otherwise
# In the counts of a feature's categories, so many classes leave room for fewer.
MAX_CATEGORY_NUMBERS = 1 << 19
MAX_BINS = 1024
MAX_CENTROIDS = 4096
MAX_SPECIAL = 256
MAX_RULES = 32_768
MAX_NUMBERS = 1 << 24
MAX_ROWS = 1 << 62
MAX_SNAPSHOT_BYTES = 768 << 20

MAX_BY = 16  # fields
USUAL_GROUPS, MAX_GROUPS = 10_000, 1_000_000
MAX_GROUP_NUMBERS = 1 << 26  # in all the groups together
GROUP_NUMBERS = 128  # the room that a group takes beside its features and its key

# Within these bounds no product of two counts overflows or underflows. A lighter row is ignored.
MIN_WEIGHT = 1e-100
MAX_WEIGHT = 1e100
MAX_TARGET = 1e50
MAX_COUNT = 1e150
MAX_SUM = 1e300  # of targets, or of their squares

# Forgetting tidies up every eight half-lives: often enough to free what has faded, seldom enough to cost
# nothing. It drops what holds less than a FADED share of the weight, and counts below NEGLIGIBLE.
MAX_SCALE = 256.0
MAX_STEP = 2.0**64  # of a scale in one row; and the limit of a block with a short half-life of its own
FADED = 2.0**-24
NEGLIGIBLE = 1e-150
LEAST_PROBABILITY = 1e-15  # a log loss counts no label as less likely than this, as in river and scikit-learn
