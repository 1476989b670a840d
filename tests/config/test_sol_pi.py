from solpi.config.loader import load


def test_both_files_become_one_pipeline(solpi, write):
    reducer = '"evidencePreservingReducerProvider": "openai", "evidencePreservingReducerModel": "m"'
    write(
        ".pi/sol-pi.json",
        f'\ufeff{{"actionFusion": true, "evidencePreservingReducer": true, {reducer}}}',
    )
    write(".pi/solpi-visual.json", '{"version": 1, "magnify": true}')
    assert solpi("init", "--from", ".pi").code == 0
    _, reduce, visual = (slot.bound().stage for slot in load("solpi.yaml").slots)
    assert (reduce.model, visual.magnify_when_unsure, visual.local_edits) == (
        "openai:m",
        True,
        False,
    )


def test_bad_settings_are_named_and_nothing_is_written(solpi, write, project):
    assert "neither" in solpi("init", "--from", ".pi").err
    write(".pi/sol-pi.json", '{"actionFuson": true}')
    assert "did you mean 'actionFusion'?" in solpi("init", "--from", ".pi").err
    assert not (project / "solpi.yaml").exists()
