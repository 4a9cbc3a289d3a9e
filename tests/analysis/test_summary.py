from dicomnode.analysis.radiograph import Hints
from dicomnode.analysis.settings import BandLimits
from dicomnode.analysis.summary import Outcome, StudyImage, summarise
from dicomnode.analysis.terms import Band, Side, View
from tests.analysis.scripted import findings_of, implant, tooth


def image(*structures, teeth=(), age=None, **options):
    findings = findings_of(*structures, hints=Hints(teeth=teeth, age_years=age), **options)
    return StudyImage("1.2", Outcome.ANALYSED, findings)


def molar(level, root=150, **changes):
    return tooth(level=level, root=root, mesial=Side.LEFT, **changes)


def summary_of(*images):
    return summarise(images, BandLimits())


def test_images_that_gave_nothing_are_counted_and_keep_their_reason():
    summary = summary_of(
        image(molar(15)),
        StudyImage("1.3", Outcome.FAILED, reason="truncated"),
        StudyImage("1.4", Outcome.SKIPPED, reason="blank"),
        StudyImage("1.5", Outcome.SKIPPED, reason="blank"),
    )
    assert (summary.received, summary.analysed, summary.failed, summary.skipped) == (4, 1, 1, 2)
    assert summary.images[1].reason == "truncated"


def test_a_study_without_numbers_has_no_worst_site():
    summary = summary_of(image(molar(None)), image(molar(30, None), spacing=None))
    assert (summary.sites, summary.worst, summary.loss_over_age) == ((), None, None)
    assert [site.not_measurable for site in summary.not_measurable[::2]] == [
        "the bone margin is not seen",
        "no pixel spacing, and the apex is not seen",
    ]


def test_a_confirmed_tooth_takes_millimetres_from_the_bitewing_and_percent_from_the_periapical():
    summary = summary_of(
        image(molar(19, 100, confidence=0.5), teeth=(36,), view=View.BITEWING),
        image(molar(30, confidence=0.9), teeth=(36,)),
        image(molar(35, confidence=0.6), teeth=(36,)),
        image(molar(None), teeth=(36,), view=View.BITEWING),
    )
    assert [site.name for site in summary.sites] == ["tooth 36, distal", "tooth 36, mesial"]
    site = summary.sites[0]
    assert (site.level_mm, site.loss_percent, site.band) == (1.9, 20.0, Band.NORMAL)
    assert (site.images, summary.not_measurable) == ((1, 2, 3, 4), ())


def test_merging_never_hides_a_much_worse_reading():
    for options in ({}, {"spacing": None}):
        summary = summary_of(
            image(molar(15, confidence=0.9), teeth=(36,), **options),
            image(molar(57, confidence=0.6), teeth=(36,), **options),
        )
        assert [site.loss_percent for site in summary.sites] == [10.0, 38.0] * 2
        assert summary.worst.name == "tooth 36, distal, conflicting reading"
        assert summary.worst.images == (2,)


def test_teeth_that_the_header_does_not_confirm_are_listed_by_image():
    summary = summary_of(image(molar(30)), image(molar(45)))
    listed = [(site.images, site.level_mm) for site in summary.sites]
    assert listed == [((1,), 3.0), ((1,), 3.0), ((2,), 4.5), ((2,), 4.5)]


def test_the_worst_tooth_gives_loss_over_age_and_implants_stand_apart():
    summary = summary_of(
        image(molar(42, None), age=50, view=View.BITEWING),
        image(molar(60), implant(x=300, level=80), age=50),
        image(molar(30)),
    )
    assert (summary.worst.images, summary.worst.loss_percent) == ((2,), 40.0)
    assert (summary.loss_over_age, summary.worst_implant.level_mm) == (0.8, 8.0)


def test_a_healthy_short_root_is_not_worse_than_a_site_with_loss():
    assert summary_of(image(molar(20, 80)), image(molar(25, 200))).worst.level_mm == 2.5


def test_a_site_without_a_band_is_ranked_by_its_numbers():
    summary = summary_of(image(molar(25, 200)), image(molar(70), age=16))
    assert summary.worst.level_mm == 7.0


def test_there_is_no_loss_over_age_for_health_a_child_or_an_unknown_age():
    assert summary_of(image(molar(20, 100), age=30)).loss_over_age is None
    assert summary_of(image(molar(60))).loss_over_age is None
    child = summary_of(*[image(molar(60), teeth=(36,), age=15)] * 2)
    assert (child.worst.band, child.loss_over_age) == (None, None)
