"""`--by streambin_topic` on each kind of broker."""

import pytest

import streambin

JOB = {"by": "streambin_topic", "quantiles": [0.5], "names": ["low", "high"], "stop_at_end": True}


def values(level):
    return [level + n * 7 % 10 for n in range(100)]


def check(outputs, model, topics, feature):
    assert sorted(model.groups) == sorted(topics)
    for topic, level in zip(topics, (0, 100), strict=True):
        [cut] = model.group(topic).cut_points[feature]
        assert level + 4 <= cut <= level + 5
        bins = [output[feature] for output in outputs if output["streambin_topic"] == topic]
        assert bins[-30:] == ["low" if value <= cut else "high" for value in values(level)[-30:]]


@pytest.mark.parametrize("broker", ["kafka", "redis", "rabbit", "nats"], indirect=True)
def test_each_of_several_queues_is_a_group(broker, names, state):
    topics, outputs = [f"{names.source}a", f"{names.source}b"], []
    for topic, level in zip(topics, (0, 100), strict=True):
        broker.create(topic)
        broker.put(topic, [{"load": value} for value in values(level)])
    model = streambin.run(broker.url(",".join(topics)), outputs.append, state=state, **JOB).model
    check(outputs, model, topics, "load")


@pytest.fixture
def broker(request):
    return request.getfixturevalue(request.param)


def test_bare_numbers_are_one_feature_and_the_state_remembers_the_topics(mqtt, names, state):
    topics, outputs = [f"{names.source}/{device}/temp" for device in ("7", "007")], []
    url = mqtt.url(f"{names.source}/+/temp")
    streambin.run(url, outputs.append, state=state, **JOB)  # It subscribes.
    for topic, level in zip(topics, (0, 100), strict=True):
        mqtt.put(topic, [b"%d\0" % value for value in values(level)])
    model = streambin.run(url, outputs.append, state=state, stop_at_end=True).model
    assert list(model.cut_points) == ["value"]
    check(outputs, model, topics, "value")


def test_a_misspelt_field_stops_before_any_output_and_can_be_corrected(redis, names):
    redis.put(names.source, [{"device": n % 3, "load": n} for n in range(300)])
    ends = redis.url(names.source), redis.url(names.sink)
    with pytest.raises(streambin.StreambinError, match="for a message's topic, pass by='streambin_topic'"):
        streambin.run(*ends, **JOB | {"by": "topic"})
    assert not redis.read(names.sink)
    assert streambin.run(*ends, **JOB | {"by": "device"}).model.groups == [0, 1, 2]
    assert len(redis.read(names.sink)) == 300
