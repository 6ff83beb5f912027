import relbox


def test_a_method_leaves_out_the_tasks_that_it_does_not_take(tmp_path, capsys):
    tasks = ["browser-compat/feature-browsers", "browser-compat/feature-wait"]
    records = relbox.bench(["lightgbm", "constant-global"], tasks=tasks, trials=0, runtime="local", results=tmp_path)
    assert [(record.method, record.task) for record in records] == [
        ("lightgbm", tasks[1]),
        *(("constant-global", task) for task in tasks),
    ]
    assert {(record.status, record.data_state, record.sealed) for record in records} == {("ok", "open-1", True)}
    assert f"lightgbm does not take the task type of {tasks[0]}; left out." in capsys.readouterr().err
