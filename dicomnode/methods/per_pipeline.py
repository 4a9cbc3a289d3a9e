"""One method routes each picture, and others measure in the pipelines that name them."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from dicomnode.analysis.anatomy import Anatomy
from dicomnode.analysis.findings import Algorithm
from dicomnode.analysis.radiograph import Radiograph
from dicomnode.analysis.terms import Kind, Pipeline, View
from dicomnode.methods.method import Method


class PerPipeline:
    def __init__(self, router: Method, chosen: Mapping[Pipeline, Method]) -> None:
        self._router, self._chosen = router, dict(sorted(chosen.items()))
        self.device_name = router.device_name
        names = [f"{pipeline}: {m.algorithm.method}" for pipeline, m in self._chosen.items()]
        digests = [method.algorithm.weights_digest for method in (router, *self._chosen.values())]
        self.algorithm = Algorithm(
            ", ".join([router.algorithm.method, *names]),
            hashlib.sha256(" ".join(digests).encode()).hexdigest(),
            router.algorithm.notice,
        )

    def locate(self, radiograph: Radiograph) -> Anatomy:
        return self._router.locate(radiograph)

    def handed_on(self, radiograph: Radiograph, anatomy: Anatomy, view: View) -> Anatomy:
        """The router's anatomy, with teeth and implants as their pipelines' methods see them."""
        for pipeline, kind in ((Pipeline(view), Kind.TOOTH), (Pipeline.IMPLANT, Kind.IMPLANT)):
            if method := self._chosen.get(pipeline):
                theirs = method.locate(radiograph)
                structures = [s for s in anatomy.structures if s.kind is not kind]
                structures += [s for s in theirs.structures if s.kind is kind]
                bone = theirs.bone if kind is Kind.TOOTH else anatomy.bone
                anatomy = replace(anatomy, structures=tuple(structures), bone=bone)
        return anatomy
