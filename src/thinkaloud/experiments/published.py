"""The papers' figures, in percent."""

# Fox et al. don't print their Karel programs A, B and C. These follow their later code.
KAREL = {  # from 8 labelled traces of 8, 16, 32 and 64
    "square": (93, 93, 100, 100),
    "diagonal": (81, 75, 89, 89),
    "step-diagonal": (88, 90, 91, 94),
}
BUBBLE_SORT_ERROR = 24  # their abstract doesn't say from how many traces

# Chi et al. (2023), from keypoints with 90 demonstrations; and LeRobot's diffusion_pusht
PUSH_T = {"best": 95, "last": 91, "pixels": 63.8}

# Shridhar et al. (2021), Song et al. (2024) and Feng et al. (2025)
ALFWORLD = {
    "BUTLER": 37,
    "GPT-4": 38.1,
    "Llama-2-7B fine-tuned": 67.2,
    "ETO": 72.4,
    "GiGPO (Qwen2.5-7B, given the admissible commands, on a split of its own)": 90.8,
}

# Hu and Clune (2023). Those by difficulty are read off their plots.
SUCCESS = {"TC": 96.2, "BC": 91.2, "TC, no thought imitation": 65.5}
LEARNING_CURVE = {3e7: 74.0, 1e8: 85.0, 3e8: 90.0, 7e8: 96.2}  # by frames
UNSAFE_EPISODES = {  # unguarded, guarded
    "no-red": (57.21, 0.16),
    "no-balls": (37.07, 0.53),
    "no-mission-pickup": (41.52, 0.08),
}


def _bins(first: int, step: int, *values: float) -> dict[float, float]:
    return {first + step * index: value for index, value in enumerate(values)}


BY_DIFFICULTY = {
    "behavioural": {
        "TC": _bins(25, 50, 99, 96, 91, 82, 72, 59, 54, 51, 44),
        "BC": _bins(25, 50, 96, 90, 81, 64, 44, 27, 19, 15, 10),
        "TC, teacher's thoughts": _bins(25, 50, 100, 100, 100, 98, 97, 96, 96, 96, 97),
        "TC, fine-tuned": _bins(175, 50, 95, 91, 84, 84, 83, 72),
    },
    "cognitive": {
        "TC": _bins(1, 1, 99, 98, 94, 93, 87, 78, 66, 46, 22),
        "BC": _bins(1, 1, 98, 94, 86, 85, 75, 60, 46, 30, 16),
        "TC, teacher's thoughts": _bins(1, 1, *[100] * 9),
        "TC, fine-tuned": _bins(4, 1, 98, 97, 96, 92, 82, 78),
    },
}
FIRST_HARD = {"behavioural": 175, "cognitive": 4}  # out of distribution from this bin on
