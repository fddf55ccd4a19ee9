"""Plain-language text about agreement statistics, for pages and reports."""

from annotation.agreement.intervals import Estimate, get_bounds

# The (title, explanation) of each statistic.
STATISTIC_DESCRIPTIONS = {
    "observed_agreement": ("Observed agreement", "How often two people gave an item the same answer."),
    "near_agreement": ("Near agreement", "How often two ratings were within a quarter of the scale."),
    "swapped_order": ("Same two, other order", "How often two people chose the same two labels, ranked the other way."),
    "fleiss_kappa": ("Fleiss’ kappa", "Agreement beyond chance: 0 is chance and 1 is perfect."),
    "krippendorff_alpha": ("Krippendorff’s alpha", "Like kappa, and made for missing judgments and small samples."),
    "gwet_ac1": ("Gwet’s AC1", "Like kappa, but not pulled down when one label dominates."),
    "alpha_masi": ("Alpha with MASI", "Compares whole answers, with part credit for labels in common."),
    "alpha_ordinal": ("Ordinal alpha", "Agreement beyond chance, with a near miss in rank as a small disagreement."),
    "alpha_interval": ("Interval alpha", "Weighs each disagreement by its squared distance on the scale."),
}
# The (exclusive lower bound, name) of each band of Landis and Koch (1977).
KAPPA_BANDS = ((0.8, "almost perfect"), (0.6, "substantial"), (0.4, "moderate"), (0.2, "fair"), (0, "slight"))
# The (inclusive lower bound, name) of each band of Krippendorff (2004).
ALPHA_BANDS = ((0.8, "reliable"), (0.667, "enough for tentative conclusions"))
# How running text names each headline coefficient.
HEADLINE_NAMES = {"fleiss_kappa": "kappa", "alpha_ordinal": "ordinal alpha"}


def get_alpha_band(alpha: float) -> str:
    for lower_bound, name in ALPHA_BANDS:
        if alpha >= lower_bound:
            return name
    return "too low to rely on single ratings"


def describe_band(headline: str, value: float) -> str:
    """Return the conventional reading of `value`, and its source. `headline` is a key of `HEADLINE_NAMES`."""
    if headline == "alpha_ordinal":
        return f"{get_alpha_band(value)}, by Krippendorff"
    return f"{get_kappa_band(value)}, by Landis and Koch"


def get_kappa_band(kappa: float) -> str:
    for lower_bound, name in KAPPA_BANDS:
        if kappa > lower_bound:
            return name
    return "no better than chance"


def format_estimate(estimate: Estimate) -> str:
    bounds = get_bounds(estimate)
    if bounds is None:
        return "undefined"
    low, value, high = (f"{number:z.2f}".replace("-", "−") for number in bounds)
    return f"{value} (95% CI {low} to {high})"


def describe_kappa_against_target(kappa: Estimate, target: float, headline: str = "fleiss_kappa") -> tuple[str, str]:
    """Return a heading and an explanation of where the interval of `kappa` lies relative to `target`."""
    name = HEADLINE_NAMES[headline].capitalize()
    bounds = get_bounds(kappa)
    if bounds is None:
        return f"{name} is undefined", kappa.get("reason", "")
    if bounds.low >= target:
        return "Good enough", f"{name}’s whole interval lies above the target of {target:.2f}."
    if bounds.high < target:
        return "Below the target", f"{name}’s whole interval lies below the target of {target:.2f}."
    direction = "above" if bounds.value >= target else "below"
    return (
        "Too close to call",
        f"{name} is {direction} the target of {target:.2f}, but its interval holds both sides. More items would tell.",
    )


def describe_kappa_difference(first_name: str, second_name: str, difference: Estimate) -> str:
    """`difference` is the first kappa minus the second."""
    bounds = get_bounds(difference)
    if bounds is None:
        return difference.get("reason", "")
    if bounds.low > 0:
        return f"“{first_name}” agrees more than “{second_name}”, by more than the choice of items can explain."
    if bounds.high < 0:
        return f"“{second_name}” agrees more than “{first_name}”, by more than the choice of items can explain."
    return "The interval holds zero, so the choice of items alone could explain this difference."
