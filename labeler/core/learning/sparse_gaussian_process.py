"""A Gaussian process with incremental updates, and a sparse approximation of linear cost in the labels."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from labeler.core.arrays import Float32Array, FloatArray, IntArray
from labeler.core.learning.anchor_graph import compute_squared_norms
from labeler.core.learning.feature_encoder import EncodedRows
from labeler.core.learning.sum_kernel import RELATIVE_JITTER, SumKernel
from labeler.core.models.gaussian_process import compute_inverse_cholesky

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The number of random vectors in Hutchinson's trace estimator.
PROBE_VECTOR_COUNT = 2
# Added to the diagonal of the inducing points' covariance matrix.
INDUCING_JITTER = 5e-3
MIN_VARIANCE = 1e-4
MAX_CG_ITERATIONS = 30
# Conjugate gradients (CG) stop when the residuals' sum of squares is this fraction of the targets'.
CG_TOLERANCE = 1e-3


class KernelView(NamedTuple):
    """Encoded rows, with the kernel values that a process needs to predict them."""

    points: EncodedRows
    cross_covariance: Float32Array
    """The covariances between `points` and the first rows of the process's basis."""
    text_offsets: Float32Array
    """The linear text model's contribution to the means."""

    def select_rows(self, indices: IntArray) -> KernelView:
        """Return the view of `points[indices]`."""
        return KernelView(self.points[indices], self.cross_covariance[indices], self.text_offsets[indices])


class LinearTextModel(NamedTuple):
    """A linear model of the TF-IDF features, restricted to the terms that occur in the labelled rows."""

    term_indices: IntArray
    weights: Float32Array


@dataclass(frozen=True)
class SparseGaussianProcess:
    """A posterior, expressed in terms of the rows in `basis`.

    For a row whose covariances with the basis are k, the means are `k @ weights` plus the text model's, and
    the variance is the prior variance minus `k @ precision_matrix @ k`.
    """

    kernel: SumKernel
    basis: tuple[EncodedRows, ...]
    weights: FloatArray
    """Of shape (basis row count, target count)."""
    precision_matrix: FloatArray
    approximate_loo_residuals: FloatArray
    """The leave-one-out residuals of the labels in the sparse approximation."""
    approximate_loo_variances: FloatArray
    """The variances of `approximate_loo_residuals`."""
    exact_label_count: int = 0
    """The number of labels that were conditioned on exactly. They are the last rows of the basis."""
    text_model: LinearTextModel | None = None

    @classmethod
    def from_kernel(cls, kernel: SumKernel) -> SparseGaussianProcess:
        """Return the prior process with `kernel`."""
        return cls(
            kernel,
            basis=(),
            weights=np.zeros((0, 0)),
            precision_matrix=np.zeros((0, 0)),
            approximate_loo_residuals=np.zeros((0, 0)),
            approximate_loo_variances=np.zeros(0),
        )

    def build_view(self, points: EncodedRows, base_view: KernelView | None = None) -> KernelView:
        """Return the view of `points`, reusing the kernel values in `base_view`.

        `base_view` must be a view of the same points, from a process that this one was conditioned from.
        """
        if base_view is None:
            no_columns = np.zeros((len(points), 0), np.float32)
            text_offsets = no_columns
            if self.text_model and points.text_features is not None:
                text_offsets = points.text_features[:, self.text_model.term_indices] @ self.text_model.weights
            base_view = KernelView(points, no_columns, text_offsets)
        block_starts = np.cumsum([0, *map(len, self.basis)])
        new_covariances = [
            self.kernel.compute_covariance(points, block)
            for block, start in zip(self.basis, block_starts, strict=False)
            if start >= base_view.cross_covariance.shape[1]
        ]
        return base_view._replace(cross_covariance=np.hstack([base_view.cross_covariance, *new_covariances]))

    def predict_means(self, view: KernelView) -> FloatArray:
        """Return the posterior means of the rows of `view`, with a column for each target."""
        means: FloatArray = (view.cross_covariance @ self.weights.astype(np.float32)).astype(float)
        means[:, : view.text_offsets.shape[1]] += view.text_offsets
        return means

    def predict_variances(self, view: KernelView) -> FloatArray:
        """Return the predictive variance of a new label of each row of `view`, including the noise."""
        explained_variances = np.einsum(
            "ij,ij->i", view.cross_covariance @ self.precision_matrix, view.cross_covariance
        )
        prior_variances = self.kernel.compute_diagonal(view.points)
        variances: FloatArray = np.maximum(prior_variances - explained_variances, MIN_VARIANCE)
        return variances + self.kernel.noise_variance

    def predict_covariance(self, view: KernelView) -> FloatArray:
        """Return the predictive covariance matrix of new labels of `view`, including the noise."""
        return self._compute_conditional_covariance(view, view.cross_covariance @ self.precision_matrix)

    def with_observations(self, points: EncodedRows, targets: FloatArray) -> SparseGaussianProcess:
        """Return this process, conditioned exactly on `targets` at `points`.

        `targets` may have additional columns, which are taken to be 0 for all earlier labels.
        """
        if not len(points):
            return self
        process = replace(self, weights=_pad_columns(self.weights, targets.shape[1]))
        view = process.build_view(points)
        kriging_weights = view.cross_covariance @ self.precision_matrix
        # The precision matrix grows by block inversion, with the conditional covariance as the Schur
        # complement.
        new_precision = np.linalg.inv(self._compute_conditional_covariance(view, kriging_weights))
        new_weights = new_precision @ (targets - process.predict_means(view))
        cross_block = new_precision @ kriging_weights
        return replace(
            process,
            basis=(*self.basis, points),
            weights=np.vstack([process.weights - kriging_weights.T @ new_weights, new_weights]),
            precision_matrix=np.block(
                [
                    [self.precision_matrix + kriging_weights.T @ cross_block, -cross_block.T],
                    [-cross_block, new_precision],
                ]
            ),
            exact_label_count=self.exact_label_count + len(points),
        )

    def compute_loo_residuals(self, label_indices: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the leave-one-out residuals and their variances at the ascending `label_indices`."""
        approximate_count = len(self.approximate_loo_variances)
        label_count = approximate_count + self.exact_label_count
        approximate_indices = label_indices[label_indices < approximate_count]
        # These indices are negative, because the exact labels are at the end of the basis.
        exact_indices = label_indices[len(approximate_indices) :] - label_count
        exact_variances = 1 / self.precision_matrix.diagonal()[exact_indices]
        exact_residuals = self.weights[exact_indices] * exact_variances[:, np.newaxis]
        approximate_residuals = _pad_columns(
            self.approximate_loo_residuals[approximate_indices], self.weights.shape[1]
        )
        residuals = np.vstack([approximate_residuals, exact_residuals])
        return residuals, np.append(self.approximate_loo_variances[approximate_indices], exact_variances)

    def compute_innovations(self, label_count: int) -> FloatArray:
        """Return the residuals of the last `label_count` labels, each predicted from the labels before it.

        `label_count` must not exceed `exact_label_count`.
        """
        indices = np.arange(-1, -1 - label_count, -1)
        # In reverse order, the precision matrix's Cholesky factor marginalizes the labels one by one.
        precision = self.precision_matrix[np.ix_(indices, indices)]
        # Rounding leaves the matrix asymmetric, and one triangle alone need not be positive definite.
        cholesky = np.linalg.cholesky((precision + precision.T) / 2)
        innovations: FloatArray = (
            np.linalg.solve(cholesky, self.weights[indices]) / cholesky.diagonal()[:, np.newaxis]
        )
        return innovations[::-1]

    def _compute_conditional_covariance(self, view: KernelView, kriging_weights: FloatArray) -> FloatArray:
        """Return the predictive covariance matrix of `view`, given its `kriging_weights` on the basis."""
        prior_covariances = self.kernel.compute_covariance(view.points, view.points)
        covariances: FloatArray = prior_covariances - kriging_weights @ view.cross_covariance.T
        variances = np.maximum(covariances.diagonal(), MIN_VARIANCE) + self.kernel.noise_variance
        np.fill_diagonal(covariances, variances + RELATIVE_JITTER * prior_covariances.diagonal())
        return covariances


def fit_projected_process(
    kernel: SumKernel, points: EncodedRows, targets: FloatArray, inducing_indices: IntArray
) -> SparseGaussianProcess:
    """Return the projected process on `points[inducing_indices]` (Rasmussen and Williams, 8.3.4).

    A few rows cannot span the vocabulary of thousands, so the text kernel is not projected. It is exact in
    the means, and counts as noise in the variances.
    """
    dense_points = replace(points, text_features=None)
    inducing_points = dense_points[inducing_indices]
    inverse_cholesky = compute_inverse_cholesky(
        kernel.compute_covariance(inducing_points, inducing_points).astype(float), INDUCING_JITTER
    )
    features = kernel.compute_covariance(dense_points, inducing_points) @ inverse_cholesky.T.astype(
        np.float32
    )
    unexplained_variance = float(
        (kernel.compute_diagonal(dense_points) - compute_squared_norms(features)).mean()
    )
    noise_variance = kernel.noise_variance + max(unexplained_variance, 0.0)
    system = _LowRankSystem(features, noise_variance, points.text_features, kernel.variances.text)
    dual_weights, loo_precisions, text_model = system.solve_targets(targets)
    identity = np.eye(len(inducing_indices))
    return SparseGaussianProcess(
        kernel,
        basis=(inducing_points,),
        weights=inverse_cholesky.T @ system.compute_feature_weights(targets),
        precision_matrix=inverse_cholesky.T @ (identity - system.weight_covariance) @ inverse_cholesky,
        approximate_loo_residuals=dual_weights / loo_precisions[:, np.newaxis],
        approximate_loo_variances=1 / loo_precisions,
        exact_label_count=0,
        text_model=text_model,
    )


def _pad_columns(matrix: FloatArray, column_count: int) -> FloatArray:
    """Return `matrix` with columns of zeros appended, up to `column_count`."""
    return np.pad(matrix, ((0, 0), (0, column_count - matrix.shape[1])))


class _LowRankSystem:
    """The labels' covariance matrix K: the sum of `features @ features.T`, the text kernel and the noise."""

    def __init__(
        self,
        features: Float32Array,
        noise_variance: float,
        text_features: csr_array | None,
        text_variance: float,
    ) -> None:
        self.features = features
        self.text_features = text_features
        self.text_variance = 0.0 if text_features is None else text_variance
        self.diagonal_variance = noise_variance + self.text_variance
        gram = (features.T @ features).astype(float)
        self.weight_covariance = np.linalg.inv(np.eye(len(gram)) + gram / self.diagonal_variance)
        self._gain_matrix = features @ (self.weight_covariance / self.diagonal_variance).astype(np.float32)
        # The part of the fitted targets that the text kernel's off-diagonal entries contribute.
        self._text_contribution: FloatArray | float = 0.0

    def solve_targets(self, targets: FloatArray) -> tuple[FloatArray, FloatArray, LinearTextModel | None]:
        """Return `inv(K) @ targets`, the diagonal of `inv(K)`, and the text model.

        With text features, the results are approximate.
        """
        leverages = np.einsum("ij,ij->i", self._gain_matrix, self.features)
        precisions = (1 - leverages).clip(1e-3) / self.diagonal_variance
        if self.text_features is None:
            return self._solve_woodbury(targets), precisions.astype(float), None
        term_indices = np.flatnonzero(np.bincount(self.text_features.indices))
        text_features = self.text_features[:, term_indices]
        # Hutchinson's trace estimator gives the factor by which the text raises the diagonal.
        probes = np.random.default_rng(len(targets)).choice([-1.0, 1.0], (len(targets), PROBE_VECTOR_COUNT))
        solutions = self._solve_conjugate_gradients(text_features, np.column_stack([targets, probes]))
        dual_weights = solutions[:, :-PROBE_VECTOR_COUNT]
        probe_solutions = solutions[:, -PROBE_VECTOR_COUNT:]
        trace_ratio = (probes * probe_solutions).sum() / (probes * self._solve_woodbury(probes)).sum()
        term_weights = self.text_variance * (text_features.T @ dual_weights.astype(np.float32))
        self._text_contribution = text_features @ term_weights - self.text_variance * dual_weights
        return (
            dual_weights,
            precisions.astype(float) * trace_ratio,
            LinearTextModel(term_indices, term_weights),
        )

    def compute_feature_weights(self, targets: FloatArray) -> FloatArray:
        """Return the posterior mean weights of `features`. Call `solve_targets(targets)` first.

        `features.T @ dual_weights` is equivalent, but magnifies rounding errors.
        """
        return np.asarray(
            self._gain_matrix.T @ (targets - self._text_contribution).astype(np.float32), dtype=float
        )

    def _solve_woodbury(self, targets: FloatArray) -> FloatArray:
        """Return `inv(K) @ targets` by Woodbury's identity, as if no two rows shared a term."""
        fitted_targets: FloatArray = self.features @ (self._gain_matrix.T @ targets.astype(np.float32))
        return (targets - fitted_targets) / self.diagonal_variance

    def _solve_conjugate_gradients(self, text_features: csr_array, targets: FloatArray) -> FloatArray:
        """Return `inv(K) @ targets` by conjugate gradients, with `_solve_woodbury` as the preconditioner."""
        solution = 0 * targets
        residual = targets
        direction = 0 * targets
        previous_rho = np.ones(targets.shape[1])
        for _ in range(MAX_CG_ITERATIONS):
            preconditioned_residual = self._solve_woodbury(residual)
            rho = (preconditioned_residual * residual).sum(axis=0) + 1e-30
            direction = preconditioned_residual + rho / previous_rho * direction
            previous_rho = rho
            # `product` is `K @ direction`.
            direction32 = direction.astype(np.float32)
            product = self.features @ (self.features.T @ direction32)
            product = product + self.text_variance * (text_features @ (text_features.T @ direction32))
            product = product + (self.diagonal_variance - self.text_variance) * direction
            step_size = rho / ((direction * product).sum(axis=0) + 1e-30)
            solution = solution + step_size * direction
            residual = residual - step_size * product
            if ((residual**2).sum(axis=0) <= CG_TOLERANCE * (targets**2).sum(axis=0)).all():
                break
        return solution
