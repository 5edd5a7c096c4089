import copy
import math
import pickle

import torch
from prelude import gradients, raises, sample
from torch import distributions as D
from torch.distributions import constraints

HALF = 0.5


def positive(*shape, seed=0):
    return sample(*shape, seed=seed).abs() + 0.5


def unit(*shape, seed=0):
    return sample(*shape, seed=seed).sigmoid()


def answer(question):
    try:
        return question()
    except NotImplementedError as error:
        if "migrate" in str(error):
            raise
        return "not defined"


def facts(make, value, *parameters):
    """All that a family computes exactly, with the gradients of the density."""
    made, other = make(*parameters), make(*(parameter * 0.9 for parameter in parameters))
    wide = made.expand((2, *made.batch_shape))
    return {
        "log_prob": gradients(lambda *leaves: make(*leaves).log_prob(value), *parameters),
        "shapes": (made.batch_shape, made.event_shape, made.sample((5,)).shape, wide.sample().shape),
        "draws": (made.sample().dtype, made.has_rsample, bool(made.support.check(made.sample((9,))).all())),
        "expanded": wide.log_prob(value),
        "mean": answer(lambda: made.mean),
        "variance": answer(lambda: made.variance),
        "entropy": answer(made.entropy),
        "cdf": answer(lambda: made.cdf(value)),
        "kl": D.kl_divergence(made, other) if type(made) in WITH_KL else None,
    }


WITH_KL = (D.Normal, D.Laplace, D.Cauchy, D.Gumbel, D.Gamma, D.Exponential, D.Beta, D.Dirichlet, D.Bernoulli)
WITH_KL += (D.Geometric, D.Poisson, D.Binomial, D.Categorical, D.OneHotCategorical, D.LogNormal, D.HalfNormal)
WITH_KL += (D.Independent, D.MultivariateNormal, D.LowRankMultivariateNormal)


def case_location_families():
    families = (D.Normal, D.Laplace, D.Cauchy, D.Gumbel, D.VonMises, lambda *both: D.StudentT(4.5, *both))
    return [facts(family, sample(3, seed=2), sample(2, 3), positive(3) + 1) for family in families]


def case_positive_families():
    families = (D.Gamma, D.LogNormal, D.Weibull, D.InverseGamma, D.FisherSnedecor)
    pairs = [facts(family, positive(3, seed=2), positive(2, 3) + 2, positive(3)) for family in families]
    singles = (D.Exponential, D.Chi2, D.HalfNormal, D.HalfCauchy)
    return pairs, [facts(family, positive(3, seed=2), positive(3)) for family in singles]


def case_bounded_families():
    results = [facts(family, unit(3), positive(2, 3), positive(3)) for family in (D.Beta, D.Kumaraswamy)]
    results.append(facts(D.Uniform, unit(3), -positive(3), positive(3) + 1))
    results.append(facts(D.Pareto, positive(3) + 1, unit(3), positive(3) + 2))
    return results, facts(D.Dirichlet, sample(3).softmax(0), positive(2, 3))


def case_counting_families():
    counts = torch.tensor([0.0, 1.0, 1.0])
    families = (
        D.Bernoulli,
        D.Geometric,
        D.Poisson,
        lambda p: D.Bernoulli(logits=p),
        lambda p: D.Binomial(4, p),
        lambda p: D.NegativeBinomial(3, logits=p),
    )
    return [facts(family, counts, unit(2, 3)) for family in families]


def case_class_families():
    return (
        facts(D.Categorical, torch.tensor([[[2]], [[0]], [[1]]]), unit(2, 3)),
        facts(lambda logits: D.Categorical(logits=logits), torch.tensor(1), sample(3)),
        facts(D.OneHotCategorical, torch.eye(3)[:2], unit(2, 3)),
        facts(lambda p: D.Multinomial(4, p), torch.tensor([3.0, 0.0, 1.0]), unit(2, 3)),
        facts(lambda p: D.RelaxedBernoulli(torch.tensor(HALF), p), unit(3), unit(2, 3)),
        facts(lambda p: D.RelaxedOneHotCategorical(torch.tensor(HALF), p), sample(3).softmax(0), unit(2, 3)),
    )


def case_vector_families():
    def covariance(root):
        return root @ root.transpose(-1, -2) + torch.eye(3)

    def mixture(logits, loc):
        return D.MixtureSameFamily(D.Categorical(logits=logits), D.Independent(D.Normal(loc, 0.7), 1))

    value = sample(2, 3, seed=5)
    return (
        facts(
            lambda loc, root: D.MultivariateNormal(loc, covariance(root)), value, sample(2, 3), sample(3, 3)
        ),
        facts(lambda root: D.MultivariateNormal(value[0], None, covariance(root)), value, sample(2, 3, 3)),
        facts(D.LowRankMultivariateNormal, value, sample(3), sample(3, 2), positive(3)),
        facts(lambda loc: D.Independent(D.Normal(loc, 2.0), 1), value, sample(2, 3)),
        facts(mixture, value, sample(2, 4), sample(2, 4, 3)),
    )


def case_masked_logits():
    logits = sample(2, 4).masked_fill(torch.tensor([True, False, False, True]), -math.inf)
    policy, uniform = D.Categorical(logits=logits), D.Categorical(torch.ones(4))
    drawn = policy.sample((50,))
    return policy.entropy(), D.kl_divergence(policy, uniform), sorted(set(drawn.flatten().tolist()))


def case_divergences_between_families():
    normal, laplace = D.Normal(sample(3), positive(3)), D.Laplace(sample(3, seed=1), 2.0)
    gamma, exponential = D.Gamma(positive(3), 2.0), D.Exponential(positive(3))
    pairs = [
        (normal, laplace),
        (laplace, normal),
        (gamma, exponential),
        (exponential, gamma),
        (gamma, normal),
    ]
    pairs += [(D.Uniform(0.0, 1.0), normal), (D.Uniform(0.0, 1.0), D.Uniform(-1.0, 2.0))]
    return [D.kl_divergence(p, q) for p, q in pairs]


def case_draws_have_the_right_moments():
    families = [
        D.Normal(1.0, 2.0),
        D.Laplace(1.0, 2.0),
        D.Gumbel(1.0, 2.0),
        D.StudentT(9.0),
        D.Gamma(0.6, 2.0),
        D.Gamma(30.0, 2.0),
        D.Beta(0.5, 2.0),
        D.Exponential(2.0),
        D.Weibull(2.0, 3.0),
        D.Geometric(0.3),
        D.Poisson(3.0),
        D.Binomial(9, 0.3),
        D.NegativeBinomial(3, 0.4),
        D.Multinomial(5, unit(3)),
        D.MultivariateNormal(sample(2), torch.tensor([[2.0, 1.0], [1.0, 3.0]])),
        D.MixtureSameFamily(D.Categorical(unit(3)), D.Normal(sample(3) * 3, 1.0)),
    ]
    verdicts = []
    for family in families:
        z = (family.sample((8000,)) - family.mean) / family.stddev
        verdicts.append((z.mean(0).abs().max().item() < 0.06, (z.std(0) - 1).abs().max().item() < 0.1))
    circular = D.VonMises(1.0, 2.0)
    return verdicts, abs((1 - (circular.sample((8000,)) - 1).cos().mean() - circular.variance).item()) < 0.03


def case_reparameterised_draws_have_the_gradient_of_the_mean():
    verdicts = []
    for family in (D.Normal, D.Gamma, D.Beta, D.Laplace):
        first = torch.tensor([0.7, 3.0], requires_grad=True)
        made = family(first, 2.0)
        (drawn,) = torch.autograd.grad(made.rsample((4000,)).mean(0).sum(), first, retain_graph=True)
        (exact,) = torch.autograd.grad(made.mean.sum(), first)
        verdicts.append(((drawn / exact - 1).abs().max().item() < 0.08, made.sample().requires_grad))
    return verdicts


class Squash(D.Transform):
    domain, codomain, bijective, sign = constraints.real, constraints.interval(-1.0, 1.0), True, 1

    def __init__(self):
        super().__init__(cache_size=1)

    def _call(self, x):
        return x.tanh()

    def _inverse(self, y):
        return y.atanh()

    def log_abs_det_jacobian(self, x, y):
        return 2 * (math.log(2) - x - torch.nn.functional.softplus(-2 * x))


class SquashedNormal(D.TransformedDistribution):
    def __init__(self, loc, scale):
        self.loc, self.scale = loc, scale
        super().__init__(D.Normal(loc, scale), [Squash()])

    @property
    def mean(self):
        return self.transforms[0](self.loc)


def case_users_transform_keeps_saturated_draws_finite():
    policy = SquashedNormal(sample(3) * 20, positive(3))
    drawn = policy.log_prob(policy.rsample())
    return policy.mean, drawn.isfinite(), SquashedNormal(sample(3), 1.0).log_prob(unit(3))


class Ramp(D.Distribution):
    arg_constraints = {"top": constraints.positive}
    support = constraints.nonnegative
    has_rsample = True

    def __init__(self, top, validate_args=None):
        (self.top,) = D.utils.broadcast_all(top)
        super().__init__(self.top.size(), validate_args=validate_args)

    def expand(self, batch_shape, _instance=None):
        new = self._get_checked_instance(Ramp, _instance)
        new.top = self.top.expand(batch_shape)
        super(Ramp, new).__init__(torch.Size(batch_shape), validate_args=False)
        return new

    def rsample(self, sample_shape=()):
        return torch.rand(self._extended_shape(torch.Size(sample_shape))).sqrt() * self.top

    def log_prob(self, value):
        self._validate_sample(value)
        return (2 * value / self.top**2).log()


def case_users_distribution():
    ramp = D.Independent(Ramp(positive(3)).expand((2, 3)), 1)
    errors = (
        raises(lambda: Ramp(-1.0)),
        raises(lambda: ramp.log_prob(-unit(3))),
        raises(lambda: Ramp(1.0).mean),
    )
    return ramp.log_prob(unit(3)), ramp.sample((4,)).shape, errors


def case_bad_arguments():
    return [
        raises(lambda: D.Normal(0.0, -1.0)),
        raises(lambda: D.Normal(0.0, -1.0, validate_args=False)),
        raises(lambda: D.Categorical(logits=torch.tensor([math.nan, 0.0]))),
        raises(lambda: D.Categorical(unit(3)).log_prob(torch.tensor(3))),
        raises(lambda: D.Bernoulli(unit(3), unit(3))),
        raises(lambda: D.Normal(sample(3), 1.0).log_prob(sample(4))),
        raises(lambda: D.Uniform(1.0, 0.0)),
    ]


def case_copies_and_enumeration():
    made = D.OneHotCategorical(unit(2, 3))
    copies = pickle.loads(pickle.dumps(made)), copy.deepcopy(made)
    return [one.probs for one in copies], made.enumerate_support(), made.mode


def case_a_number_as_the_value_without_validation():
    normal = torch.distributions.Normal(0.0, 2.0, validate_args=False)
    return normal.cdf(1.0), normal.log_prob(1)
