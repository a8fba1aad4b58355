"""What no command can show: the arithmetic, and what each kind of ground teaches."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional

from engine.detector.coder import decode, encode
from engine.detector.crops import CROP_CELLS, Crop
from engine.detector.encoder import _GroupMax
from engine.detector.examples import UNSURE
from engine.detector.loss import detection_loss
from engine.detector.network import Detector
from engine.detector.pasting import vary
from engine.detector.spec import Anchor, Spec, Symmetry
from engine.detector.targets import assign
from engine.geometry.box import wrap
from engine.geometry.overlap import overlaps
from tests.samples import random_boxes

SIDE = CROP_CELLS // 2
SPEC = Spec(
    0.25, 3.0, (Anchor(4, 2, 1.5, Symmetry.OBLONG),), (0, 0), (0, 1), "head-dropout", "pillar"
)


@pytest.mark.parametrize("threads", [1, 2, 4])
@pytest.mark.parametrize(("kernel", "stride"), [((3, 3, 3), (1, 1, 1)), ((2, 2, 3), (2, 2, 3))])
def test_sparse_convolution_equals_dense_in_outputs_and_gradients(request, threads, kernel, stride):
    pytest.importorskip("spconv")
    from engine.detector.sparse import Sites, SparseConvolution, find_rules

    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    indices = (torch.rand(2, 48, 40, 9) < 0.4).nonzero()
    rows = torch.randn(len(indices), 8, dtype=torch.double, requires_grad=True)
    layer = SparseConvolution(8, 16, kernel).double()
    torch.nn.init.normal_(layer.weight)
    padding = (1, 1, 1) if stride == (1, 1, 1) else (0, 0, 0)
    sites = Sites(indices.int().contiguous(), 2, [48, 40, 9])
    rules = find_rules(sites, kernel, stride, padding, rows.device)

    grid = rows.new_zeros(2, 48, 40, 9, 8).index_put(tuple(indices.T), rows)
    dense = functional.conv3d(grid.movedim(4, 1), layer.weight, None, stride, padding)
    expected = dense.movedim(1, 4)[tuple(rules.outputs.indices.long().T)]
    found, upstream = layer(rows, rules), torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, (rows, layer.weight), upstream) for out in (found, expected))
    )


@pytest.mark.parametrize("symmetry", list(Symmetry))
def test_a_box_comes_back_from_its_code(symmetry):
    rng = np.random.default_rng(0)
    boxes = random_boxes(rng, 100, spread=900)
    boxes[:, 3:6] = -np.sort(-boxes[:, 3:6].clip(min=1))
    boxes[:, 6] *= symmetry != Symmetry.UNTURNED
    positions = boxes[:, :2] + rng.normal(0, 1, (100, 2))
    anchors = np.tile([4, 2, 1.5, symmetry], (100, 1))
    decoded = decode(encode(boxes, positions, anchors), positions, anchors)
    pairs = overlaps(boxes, decoded)
    np.testing.assert_allclose(pairs.iou[pairs.a == pairs.b], np.ones(100), atol=1e-6)
    if symmetry == Symmetry.OBLONG:
        np.testing.assert_allclose(wrap(decoded[:, 6] - boxes[:, 6]), 0, atol=1e-9)


def lesson(known, boxes=(), classes=()):
    """The loss's gradient on the class biases, and at each position, for a model in full doubt."""
    torch.manual_seed(0)
    model, features = Detector(SPEC), torch.zeros(1, SIDE, SIDE, 32, requires_grad=True)
    torch.nn.init.zeros_(model.classifier.bias)
    crop = Crop(np.zeros((0, 3)), np.reshape(boxes, (-1, 7)), np.array(classes, int), known)
    detection_loss(model, features, assign([crop], SPEC)).backward()
    return model.classifier.bias.grad, features.grad[0].abs().sum(dim=-1).numpy()


def test_unfinished_ground_and_doubtful_boxes_teach_nothing():
    known = np.ones((SIDE, SIDE, 2), bool)
    known[:8] = False
    _, taught = lesson(known, [10, 10, 1, 4, 2, 1.5, 0], [UNSURE])
    assert not taught[:8].any()
    assert not taught[16:24, 18:22].any()
    assert taught[8:, :16].all()


def test_a_tile_teaches_background_only_for_the_classes_that_it_is_done_for():
    def gradients(*done_for):
        return lesson(np.tile(done_for, (SIDE, SIDE, 1)))[0]

    first, second, background = gradients(True, False)
    assert first > 0 > second == background
    first, second, background = gradients(False, True)
    assert second > 0 > first == background
    first, second, background = gradients(True, True)
    assert first == second > 0 > background


def test_group_max_has_the_values_and_the_gradient_of_torchs_own():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(300, 5, dtype=torch.double, generator=generator, requires_grad=True)
    groups = torch.randint(0, 90, (300,), generator=generator)  # some stay empty
    rows = inputs.relu()  # so there are ties at 0, as in the encoder
    found = _GroupMax.apply(rows, groups, 100)
    expected = rows.new_zeros(100, 5).scatter_reduce(0, groups[:, None].expand(-1, 5), rows, "amax")
    torch.testing.assert_close(found, expected)
    upstream = torch.randn(100, 5, dtype=torch.double, generator=generator)
    ours, theirs = (
        torch.autograd.grad(out, inputs, upstream, retain_graph=True)[0]
        for out in (found, expected)
    )
    torch.testing.assert_close(ours, theirs)
    assert 0 < ours.count_nonzero() < ours.numel() / 2


def test_a_varied_object_still_fills_its_box_and_stands_on_the_ground():
    rng, box = np.random.default_rng(0), np.array([5, 5, 0.75, 4, 2, 1.5, 0])
    corners = np.array([(x, y, z) for x in (-2, 2) for y in (-1, 1) for z in (0, 1.5)], np.float32)
    lengths = []
    for _ in range(50):
        points, varied = vary(corners, box, rng)
        np.testing.assert_allclose(np.ptp(points[:, :2], axis=0), varied[3:5])
        assert not points[::2, 2].any()
        assert points[1::2, 2].mean() == pytest.approx(varied[5]) == 2 * varied[2]
        lengths.append(varied[3])
    assert min(lengths) < 3.5 < 4.5 < max(lengths)
