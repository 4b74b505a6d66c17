"""What is accepted. docs/conformance.md states these, and a test holds it to them."""

from pydicom import uid

MAX_MATRIX = 2048
MAX_OBJECT_BYTES = 1 << 30
MAX_FRAMES = 20_000
MAX_EXPANSION = 250
"""Of deflated data. CT images reach about 4, and noise-free simulations about 100."""
FREE_EXPANSION_BYTES = 64 << 20
"""Up to this size, any expansion is harmless."""

CT_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)

# A sender that offers several gets the first. Explicit VR keeps the types of private tags, and a lossy
# syntax comes last so that no console compresses on our account.
LOSSLESS_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
)
LOSSY_SYNTAXES = (uid.JPEG2000, uid.JPEGLSNearLossless, uid.JPEGExtended12Bit, uid.JPEGBaseline8Bit)
SYNTAXES = LOSSLESS_SYNTAXES + LOSSY_SYNTAXES


def expansion_limit(packed_bytes: int) -> int:
    """The most that this much deflated data may unpack to."""
    return max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes)
