"""Sparse products in PyTorch, by the quickest of its kernels and with transposes made once."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

# From this many columns on, embedding_bag's kernel is several times quicker than the CSR product.
WIDE = 16


class SparseMatrix:
    """A SciPy CSR matrix as tensors, perhaps with other values. Its products have no gradient."""

    def __init__(self, matrix, values=None):
        self.indptr, self.indices = (
            torch.from_numpy(array.astype(np.int32, copy=False))
            for array in (matrix.indptr, matrix.indices)
        )
        self.values = torch.from_numpy(matrix.data) if values is None else values
        self.csr = torch.sparse_csr_tensor(
            self.indptr, self.indices, self.values, size=matrix.shape, check_invariants=False
        )

    def __matmul__(self, dense):
        dense = dense.detach().contiguous()
        if dense.shape[1] < WIDE:
            return self.csr @ dense
        weighted_sums = {"mode": "sum", "per_sample_weights": self.values}
        return F.embedding_bag(
            self.indices, dense, self.indptr, include_last_offset=True, **weighted_sums
        )

    def next_term_(self, previous, current):
        """Overwrite `previous` with 2 self @ current - previous."""
        if current.shape[1] < WIDE:
            return previous.addmm_(self.csr, current, beta=-1, alpha=2)
        return previous.lerp_(self @ current, 2)


class SparseProduct(torch.autograd.Function):
    """matrix @ dense, given the transpose, which PyTorch would rebuild in each backward pass."""

    @staticmethod
    def forward(context, matrix, transpose, dense):
        context.transpose = transpose
        return matrix @ dense

    @staticmethod
    def backward(context, gradient):
        return None, None, context.transpose @ gradient


class SparseFeatures:
    """Features in CSR form, with dropout on the stored values only."""

    def __init__(self, matrix):
        self.matrix, self.shape = matrix, matrix.shape
        self.values = torch.from_numpy(matrix.data)
        numbered = sparse.csr_array(
            (np.arange(matrix.nnz), matrix.indices, matrix.indptr), shape=matrix.shape
        )
        self.transpose = numbered.T.tocsr()
        self.order = torch.from_numpy(self.transpose.data)

    def dropped(self, dropout):
        """Give the function that multiplies the features, after `dropout`, by a kernel."""
        values = dropout(self.values)
        matrix = SparseMatrix(self.matrix, values)
        if not torch.is_grad_enabled():
            return lambda kernel: matrix @ kernel
        transpose = SparseMatrix(self.transpose, values.index_select(0, self.order))
        return lambda kernel: SparseProduct.apply(matrix, transpose, kernel)
