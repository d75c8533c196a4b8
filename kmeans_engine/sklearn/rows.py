"""scikit-learn's checks of `X`, which are left out where they would find nothing and take longer than the work."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from kmeans_engine.rows.frames import is_dataset, is_frame, plain_numbers
from kmeans_engine.rows.narrow import is_narrow

ROW_FORMAT = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C", "ensure_all_finite": False}
"""The checks need not look for NaN and infinity, which the engine refuses as it reads."""


def checked_rows(estimator: Any, X: Any, *, reset: bool) -> Any:
    """What `validate_data` returns, raises and notes on the estimator. But rows of a narrow type keep that."""
    rows, names = (plain_numbers(X) if is_frame(X) and not is_dataset(X) else None) or (X, None)
    if not _needs_no_conversion(rows):
        return validate_data(estimator, X, reset=reset, **ROW_FORMAT)
    known_names = estimator.feature_names_in_.tolist() if hasattr(estimator, "feature_names_in_") else None
    if reset or names != known_names or rows.shape[1] != getattr(estimator, "n_features_in_", None):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return rows


def _needs_no_conversion(rows: Any) -> bool:
    if is_narrow(rows):
        return True
    in_order = rows.flags.c_contiguous if type(rows) is np.ndarray else issparse(rows) and rows.format == "csr"
    return bool(in_order and rows.dtype in (np.float64, np.float32) and rows.ndim == 2 and 0 not in rows.shape)


def result_type(X: Any) -> np.dtype:
    """That in which scikit-learn would give centres and distances for these checked rows."""
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)
