"""`python -m prm_gym.cli` is `prm-gym`."""

from prm_gym.cli import main

if __name__ == "__main__":
    main()
