"""`python -m monofold`."""

from monofold._cli import run

if __name__ == "__main__":
    run()
