"""Carrying out plans with agents. Start at `engine.py`; `acp_session.py` and `dispatch.py` hold its two workers."""
