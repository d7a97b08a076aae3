"""Run the study's notebooks. See `python run_all.py --help`."""

from qa_lib.study.command import main

if __name__ == "__main__":
    raise SystemExit(main())
