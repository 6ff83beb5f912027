"""Running a recorded result again, from a results folder or from one exported file."""
