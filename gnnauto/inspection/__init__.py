"""What a fitted model relies on, as DataFrames under the user's own ids and column names."""

from gnnauto.inspection.attention_weights import attention
from gnnauto.inspection.explanations import explain
from gnnauto.inspection.importance import permutation_importance
from gnnauto.inspection.spectrum import frequency_response

__all__ = ["attention", "explain", "frequency_response", "permutation_importance"]
