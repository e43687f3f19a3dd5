//! Where the fields are in a `.cbm` file's tables. Each table's comment gives CatBoost's name for it.

macro_rules! table {
    ($table:ident: $($field:ident = $position:literal),*) => {
        pub(crate) mod $table {
            $(pub(crate) const $field: crate::flatbuffer::Field = crate::flatbuffer::Field($position);)*
        }
    };
}

// TModelCore
table!(root: FORMAT = 0, FOREST = 1, METADATA = 2, PARTS = 3);

// TKeyValue
table!(entry: KEY = 0, VALUE = 1);

// TModelTrees
table!(forest: OUTPUTS = 0, SPLITS = 1, DEPTHS = 2, FIRST_SPLITS = 3, CATEGORIES = 4, FLOATS = 5, ONE_HOTS = 6,
    CTRS = 7, LEAVES = 8, NON_SYMMETRIC_NODES = 10, TEXTS = 12, ESTIMATED = 13, SCALE = 14, BIAS = 15, BIASES = 16,
    EMBEDDINGS = 18);

// TFloatFeature
table!(float: HAS_NANS = 0, INDEX = 1, COLUMN = 2, BORDERS = 3, NAME = 4, NAN_TREATMENT = 5);

// TCatFeature
table!(category: INDEX = 0, COLUMN = 1, NAME = 2);

// TOneHotFeature
table!(one_hot: INDEX = 0, VALUES = 1);

// TCtrFeature
table!(ctr_feature: FORMULA = 0, BORDERS = 1);

// TModelCtr
table!(formula: SOURCE = 0, TARGET_CLASS = 1, PRIOR_NUMERATOR = 2, PRIOR_DENOMINATOR = 3, SHIFT = 4, SCALE = 5);

// TModelCtrBase
table!(source: COMBINATION = 0, KIND = 1, TARGET_CLASSIFIER = 2);

// TFeatureCombination
table!(combination: CATEGORIES = 0, FLOAT_SPLITS = 1, ONE_HOT_SPLITS = 2);

// TCtrValueTable
table!(counts: SOURCE = 0, BUCKETS = 1, ROWS = 2, DENOMINATOR = 3, CLASSES = 4);
