"""The settings of `adapt`. `--recipe KEY=VALUE` changes any of them."""

from dataclasses import dataclass, fields

from sim2real_envs.errors import UsageError, check_choice, check_count, check_range

PICTURE_SIZE = (336, 504)
"""What footage and source are resized to, whatever their shape."""
STUDENT_SIZE = (288, 432)
FEWEST_PICTURES = 20
_STUDENTS_KEYS = [
    "riders",
    "student",
    "steps",
    "batch",
    "learning_rate",
    "backbone_pace",
    "rare_classes",
]


@dataclass(frozen=True)
class AdaptRecipe:
    """A teacher learns on the source and labels the footage, and a small student copies it."""

    pictures: int = 400
    """The most that are kept, at random, from the footage."""
    riders: str = "bike"
    """The class of a person on a bike: `bike` as in CamVid, or `person` as in the paper."""

    teacher: str = "vit_small_patch14_dinov2.lvd142m"
    """A vision transformer, by timm's name. It stays frozen, and a head learns on its features."""
    teacher_rows: int = 24
    """Of patches, in the pictures that the head learns on."""
    source_views: int = 400
    target_views: int = 100
    teacher_steps: int = 400
    self_training: bool = False
    """On its own labels for the footage, with half of a source picture's classes pasted in."""
    consistency: bool = False
    """A strongly changed view must get the mean teacher's labels for the plain one."""
    edges: bool = False
    """The head also predicts Canny's edges."""
    quantize: bool = False
    """The teacher sees 16 colours."""
    gray_world: bool = False
    """The teacher's pictures are balanced so that they average to grey."""
    scales: tuple[float, ...] = (1.0, 1.7)
    """The zooms at which the teacher labels the footage. Every other one is mirrored."""
    snap: bool = True
    """Move the labels' outlines onto the picture's, by a guided filter."""

    student: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    steps: int = 4000
    batch: int = 12
    learning_rate: float = 3e-3
    backbone_pace: float = 0.05
    """The student's backbone learns at this share of the rate. Faster, it forgets real pictures."""
    rare_classes: bool = True
    """Many of the student's crops are aimed at a person, a bike or a car."""

    def __post_init__(self) -> None:
        check_count("pictures", self.pictures, FEWEST_PICTURES, 5000)
        check_choice("riders", self.riders, ["bike", "person"])
        check_count("teacher_rows", self.teacher_rows, 4, 64)
        for name in ("source_views", "target_views", "teacher_steps", "steps"):
            check_count(name, getattr(self, name))
        check_count("batch", self.batch, 2, 256)
        if not self.scales:
            raise UsageError("scales needs at least one zoom")
        for scale in self.scales:
            check_range("each of scales", scale, 0.5, 3)

    def idle_keys(self, has_footage: bool) -> dict[str, str]:
        """Why, for each key that would have no effect."""
        if not has_footage:
            unused = (each.name for each in fields(self) if each.name not in _STUDENTS_KEYS)
            return dict.fromkeys(unused, "with --source-only, there is no footage to label")
        if self.self_training or self.consistency:
            return {}
        return {"target_views": "only self_training and consistency learn from them"}
