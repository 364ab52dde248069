from tests.oversized import OVERSIZED, refusals


def test_files_past_a_limit_are_refused_under_a_cap_on_memory(tmp_path):
    for name, (_, message) in refusals(tmp_path).items():
        assert message.startswith(name) and OVERSIZED[name][1] in message
