"""From a radiograph to its findings: route, locate, measure."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Findings
from dicomnode.analysis.pipelines import run_pipelines
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.analysis.routing import decide, refuse_empty, route
from dicomnode.analysis.rules import Rule
from dicomnode.analysis.scaling import scale_of, spacing_from_implant
from dicomnode.analysis.settings import AnalysisSettings
from dicomnode.analysis.terms import View
from dicomnode.analysis.tidying import tidy
from dicomnode.methods.method import Batching, Method
from dicomnode.methods.per_pipeline import PerPipeline

if TYPE_CHECKING:
    from pydicom import Dataset


class Analyser:
    def __init__(
        self, method: Method, settings: AnalysisSettings, rules: Sequence[Rule] = ()
    ) -> None:
        self.method = method
        self.settings = settings
        self.rules = tuple(rules)
        self.batch_size = method.batch_size if isinstance(method, Batching) else 1

    def locate_ahead(self, radiographs: Sequence[Radiograph]) -> Iterator[Anatomy | None]:
        """For each, what `analyse` takes as `located`: one pass for all, where that pays."""
        if len(radiographs) > 1 and isinstance(self.method, Batching):
            return iter(self.method.locate_all(radiographs))
        return itertools.repeat(None)

    def analyse(
        self,
        radiograph: Radiograph,
        header: "Dataset | None" = None,
        calling_ae: str | None = None,
        *,
        view: View | None = None,
        implant_length_mm: float | None = None,
        located: Anatomy | None = None,
    ) -> Findings:
        """Raises OutOfScopeError for what is skipped.

        `view` overrides the rules and the picture. `implant_length_mm` replaces the spacing, and
        raises UnreadableError where the picture shows no one implant that it can apply to.
        """
        decision = decide(self.rules, header, calling_ae, view)
        refuse_empty(radiograph)
        shape, hints, spacing = radiograph.pixels.shape, radiograph.hints, radiograph.spacing
        anatomy = tidy(located or self.method.locate(radiograph), shape)
        taken = route(decision, anatomy, hints)
        if isinstance(self.method, PerPipeline):
            anatomy = tidy(self.method.handed_on(radiograph, anatomy, taken.view), shape)
            taken = route(decision, anatomy, hints)
        if implant_length_mm is not None:
            spacing = spacing_from_implant(
                implant_length_mm, spacing, anatomy.structures, self.settings.least_confidence
            )
        scale = scale_of(spacing, anatomy.structures, shape)
        objects = run_pipelines(taken.view, anatomy.structures, scale, hints, self.settings)
        return Findings(
            view=taken.view,
            pipelines=taken.pipelines,
            routing_reason=taken.reason,
            algorithm=self.method.algorithm,
            spacing=spacing,
            objects=tuple(objects),
            bone=anatomy.bone,
            age_years=hints.age_years,
        )

    def digest(
        self,
        header: "Dataset | None" = None,
        calling_ae: str | None = None,
        *,
        view: View | None = None,
        implant_length_mm: float | None = None,
    ) -> str:
        """For `analysis_key`: the settings, and what rules and user decide for this one image.

        Like `analyse`, it raises OutOfScopeError where a rule skips the image.
        """
        decided = decide(self.rules, header, calling_ae, view).view
        if decided is None and implant_length_mm is None:
            return self.settings.digest()
        shaping = f"{self.settings.digest()} {decided} {float(implant_length_mm or 0)}"
        return hashlib.sha256(shaping.encode()).hexdigest()
