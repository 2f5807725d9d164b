"""Format 2: the key in a file, as a string, beside the attribute that it holds.

Attributes may be renamed; keys and tags may not. A new key needs a default, which says what older
files mean, and a new class needs a tag. Every other change needs a new format and a migration.
"""

import math

from ..engine import Basis
from ..inference.estimates import Estimates
from ..inputs.dataset import Condensed, Dataset
from ..inputs.design import Design, Input, Smooth
from ..inputs.expression import Expression
from ..inputs.families import Family
from ..inputs.settings import FitOptions, Settings
from ..inputs.variable import Variable
from ..kernels import Kernel, PiecewiseProfile
from ..smoothing.choice import Choice
from ..smoothing.dependence import Clusters, Periods, TwoWayClusters
from ..smoothing.piles import Piles
from ..smoothing.spans import Runs, Spans
from ..smoothing.summed_clusters import SummedClusters
from ..smoothing.transform import Asinh
from ..smoothing.windows import Sparsity, Windows
from ..tables import Report, Table
from .codecs import Codec, Key, Kinds, Record
from .foreign import LABELS, NAMESPACE
from .saved_fit import SavedFit


def _kernel(**attributes: object) -> Kernel:
    kernel = Kernel.__new__(Kernel)  # the constructor wants the user's function, which is not saved
    vars(kernel).update(attributes)
    return kernel


PIECES = Record(
    PiecewiseProfile, knots="breaks", origins="origins", scales="scales", coefs="coefs", tail="tail"
)
KERNEL = Record(
    _kernel,
    name="name",
    order="order",
    radial="radial",
    _pieces=Key("pieces", PIECES, default=None),
    _infinite_from=Key("infinite_from", default=math.inf),
)
FAMILY = Record(Family, name="name", options="options", link="link", link_options="link_options")
SETTINGS = Record(
    Settings,
    kernels=Key("kernels", KERNEL.each()),
    degrees="degrees",
    breaks="breaks",
    bounds="bounds",
    boundary="boundary",
    family=Key("family", FAMILY, default=None),
    cutoff=Key("cutoff", default=None),
)
OPTIONS = Record(
    FitOptions,
    adaptive="adaptive",
    cov_type="cov_type",
    algorithm="algorithm",
    deriv="deriv",
    q=Key("q", default=None),
    use_t="use_t",
    robust=Key("robust", default=0),
)

VARIABLE = Record(
    Variable,
    name="name",
    kind="kind",
    origin="origin",
    zone="zone",
    levels=Key("levels", LABELS),
    positions="positions",
    period=Key("period", default=None),
)
EXPRESSION = Record(
    Expression,
    code="code",
    columns="columns",
    variables=Key("variables", NAMESPACE),
    is_local="is_local",
    learnt="transforms",
)
INPUT = Record(
    Input,
    expression=Key("expression", EXPRESSION),
    variable=Key("variable", VARIABLE),
    coding=Key("coding", EXPRESSION),
)
# A smooth's options have become settings and choices by the time that there are results.
SMOOTH = Record(
    Smooth, keys="keys", by=Key("by", default=()), has_baseline=Key("has_baseline", default=True)
)
DESIGN = Record(
    Design,
    inputs=Key("inputs", INPUT.each()),
    response="response",
    smooths=Key("smooths", SMOOTH.each()),
    linear="linear",
    formula="formula",
    absorbed=Key("absorbed", default=[]),
)
_INNER_DATASET = Codec(lambda rows: DATASET.write(rows), lambda saved: DATASET.read(saved))
CONDENSED = Record(
    Condensed,
    extras="extras",  # the names of these columns are part of the format too
    resolution="resolution",
    examples=Key("examples", _INNER_DATASET),
    n_rows="n_rows",
    totals=Key("totals", default={}),
)
DATASET: Record = Record(
    Dataset,
    design=Key("design", DESIGN),
    values="values",
    weights="weights",
    counts="counts",
    by=Key("by", VARIABLE),
    groups="groups",
    index=Key("index", LABELS),
    source_size="source_size",
    source_rows="source_rows",
    dropped="dropped",
    condensed=Key("condensed", CONDENSED),
    sources=Key("sources", default={}),
    running=Key("running", _INNER_DATASET, default=None),
)

CLUSTERS = Record(Clusters, groups="groups", is_corrected="is_corrected")
TWO_WAY = Record(TwoWayClusters, groups="groups", is_corrected="is_corrected", ways="ways")
SUMMED = Record(
    SummedClusters,
    groups="groups",
    is_corrected="is_corrected",
    count="count",
    basis=Key("basis", Record(Basis, lows="lows", highs="highs")),
    x="x",
    mass="mass",
    sizes="sizes",
    errors="errors",
    terms="terms",
    correction="correction",
    concentration="concentration",
)
PERIODS = Record(Periods, groups="groups", is_corrected="is_corrected", lags="lags")
SPARSITY = Record(Sparsity, centres="centres", radii="radii", period=Key("period", default=None))
WINDOWS = Record(
    Windows,
    sparsity=Key("sparsity", SPARSITY),
    unit="unit",
    power="power",
    widening="widening",
    correction_cap="correction_cap",
)
RUNS = Record(Runs, lows="lows", highs="highs", edges="edges")
SPANS = Record(Spans, share="share", runs=Key("runs", RUNS), unit="unit")
ASINH = Record(Asinh, centre="centre", width="width", gain="gain")
PILES = Record(
    Piles, point_masses="point_masses", heaps="heaps", shares="shares", positions="positions"
)
DEPENDENCE_KINDS = Kinds(
    {"clusters": CLUSTERS, "two_way": TWO_WAY, "periods": PERIODS, "summed": SUMMED}
)
WINDOW_KINDS = Kinds({"sparsity": WINDOWS, "spans": SPANS})
TRANSFORM_KINDS = Kinds({"asinh": ASINH})
CHOICE: Record = Record(
    Choice,
    bandwidths="bandwidths",
    method="method",
    criterion="criterion",
    scores="scores",
    limit="limit",
    degree="degree",
    windows=Key("windows", WINDOW_KINDS),
    widens="widens",
    scales=Key("scales", TRANSFORM_KINDS.each()),
    piles=Key("piles", PILES),
    parts=Key(
        "parts", Codec(lambda part: CHOICE.write(part), lambda s: CHOICE.read(s)).each(), default={}
    ),
)

TABLE = Record(Table, headers="headers", rows="rows")
REPORT = Record(Report, title="title", tables=Key("tables", TABLE.each()), notes="notes")
ESTIMATES = Record(
    Estimates,
    names="names",
    values="values",
    covariance="covariance",
    df="df",
    use_t="use_t",
    shares="shares",
    is_labelled="labelled",
)
FIT: Record = Record(
    SavedFit,
    model="model",
    dataset=Key("dataset", DATASET),
    settings=Key("settings", SETTINGS),
    options=Key("options", OPTIONS),
    dependence=Key("dependence", DEPENDENCE_KINDS),
    choices=Key("choices", CHOICE.each()),
    report=Key("report", REPORT),
    statistics="statistics",
    estimates=Key("estimates", ESTIMATES),
    other_levels=Key("other_levels", default=[]),
    other_choices=Key("other_choices", CHOICE.each().each(), default=[]),
    parts=Key("parts", Codec(lambda fit: FIT.write(fit), lambda saved: FIT.read(saved)).each()),
)
