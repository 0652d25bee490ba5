"""The sizes at which sparse rows take the sparse route, in the order that the rows meet them.

1. A LIBSVM file, or a sparse matrix given for tuning, becomes an ordinary dense table unless it has
   more than ``MAX_TABLE_COLUMNS`` columns.
2. Rows that are still sparse stand for their own covariance if they have more than
   ``MAX_DENSE_COLUMNS`` columns and are less full than ``DENSE_SHARE``. Otherwise the covariance
   gets a dense factor.
3. A fit to such rows is matrix-free if there are more than ``MAX_GRAM_ROWS`` of them. Otherwise it
   goes through their Gram matrix.
"""

# A dense table has each column described, encoded and checked for drift. That is worth its cost for
# measurements, but not for the thousands of columns of a bag of words.
MAX_TABLE_COLUMNS = 1000

# Up to this many columns, or from this share of non-zeros, dense products are as quick as sparse.
MAX_DENSE_COLUMNS = 500
DENSE_SHARE = 0.25

# Up to this many rows, the Gram matrix is the quicker route, and makes the exact frontier cheap.
MAX_GRAM_ROWS = 300
