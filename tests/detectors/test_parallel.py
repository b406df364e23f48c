"""Work that is done ahead, in threads."""

import threading

from gx_label_noise.detectors.parallel import ahead


def test_the_next_results_are_made_while_one_is_used_and_no_more():
    started = [threading.Event() for _ in range(6)]

    def squared(number):
        started[number].set()
        return number**2

    results = ahead(squared, range(6), 2)
    assert next(results) == 0
    assert started[2].wait(30)
    assert not started[3].is_set()
    assert list(results) == [1, 4, 9, 16, 25]
