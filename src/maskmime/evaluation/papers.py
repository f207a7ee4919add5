"""The figures that MaskedMimic (arXiv 2409.14393) and MaskAdapt (arXiv 2603.29272) report, on other data."""

FIGURES = {
    "tracker": "99.9%, 31.3 mm",
    "full": "99.2%, 35.1 mm",
    "vr": "98.1%, 45.8 mm; whole body 58.1",
    "pelvis": "98.4%, 33.4 mm",
    "head": "97.9%, 45.6 mm",
    "hands": "93.4%, 69.6 mm",
    "feet": "91.8%, 94.3 mm",
    "tracker-terrain": "98.2%, 51.0 mm",
    "full-terrain": "95.4%, 62.9 mm",
    "vr-terrain": "93.6%, 69.4 mm",
    "steering": "97.8%, 8.4 cm/s",
    "steering-terrain": "93.8%, 8.4 cm/s",
    "path-low": "96.3%, 11.2 cm",
    "path-terrain": "96.3%, 12.5 cm",
    "reach": "88.7%, 20.3 cm",
    "reach-terrain": "87.3%, 21.7 cm",
    "sit": "96.9%, 10.5 cm, at any moment",
    "adapt-text": "55 mm; pose 47",
    "entropy": "0.912",
    "entropy-masked": "0.903",
}
"""By the protocol that each is nearest to."""
ENTROPY_WITHOUT_INVARIANCE = "0.745"
SITTING_ABLATIONS = (
    "The paper's sitting falls to 94.9% without history, 93.2% without the VAE, 21.1% without the residual encoder "
    "and 0% without structured masks; those variants are not trained here."
)
DIFFERENCES = (
    "The papers' data, from AMASS and LAFAN1, are broader and harder, and here a planner helps the controller: "
    "the rows marked 'unaided' are without its aids."
)
