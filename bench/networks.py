"""Networks of the kinds that pages run on pictures, which torchvision does not have."""

import torch
from torch import Tensor, nn


def unit(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class Partial(nn.Module):  # type: ignore[misc]  # PyTorch is not there to be checked.
    """Half of the channels go through a chain of blocks, and every link of it is kept."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1, residual: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.enter, self.leave = unit(inputs, outputs), unit((2 + blocks) * half, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(unit(half, half, 3), unit(half, half, 3)) for _ in range(blocks)
        )
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        links = list(self.enter(x).chunk(2, 1))
        for block in self.blocks:
            links.append(links[-1] + block(links[-1]) if self.residual else block(links[-1]))
        return self.leave(torch.cat(links, 1))


class Detector(nn.Module):  # type: ignore[misc]
    """The sizes of YOLOv8n: a box and 80 scores for each place of three grids."""

    BINS, CLASSES = 16, 80

    def __init__(self) -> None:
        super().__init__()

        def stage(width: int, blocks: int) -> nn.Module:
            return nn.Sequential(unit(width // 2, width, 3, 2), Partial(width, width, blocks, True))

        def head(inputs: int, width: int) -> nn.Module:
            last = nn.Conv2d(width, width, 1)
            return nn.Sequential(unit(inputs, width, 3), unit(width, width, 3), last)

        self.to_fine = nn.Sequential(unit(3, 16, 3, 2), stage(32, 1), stage(64, 2))
        self.to_middle = stage(128, 2)
        self.to_coarse = nn.Sequential(stage(256, 1), unit(256, 128))
        self.pool, self.pooled = nn.MaxPool2d(5, 1, 2), unit(512, 256)
        self.double_size = nn.Upsample(scale_factor=2)
        self.up = nn.ModuleList([Partial(384, 128), Partial(192, 64)])
        self.halve = nn.ModuleList([unit(64, 64, 3, 2), unit(128, 128, 3, 2)])
        self.down = nn.ModuleList([Partial(192, 128), Partial(384, 256)])
        self.boxes = nn.ModuleList(head(width, 4 * self.BINS) for width in (64, 128, 256))
        self.scores = nn.ModuleList(head(width, self.CLASSES) for width in (64, 128, 256))

    def forward(self, image: Tensor) -> Tensor:
        fine = self.to_fine(image)
        middle = self.to_middle(fine)
        pyramid = [self.to_coarse(middle)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        coarse = self.pooled(torch.cat(pyramid, 1))
        middle = self.up[0](torch.cat([self.double_size(coarse), middle], 1))
        fine = self.up[1](torch.cat([self.double_size(middle), fine], 1))
        middle = self.down[0](torch.cat([self.halve[0](fine), middle], 1))
        coarse = self.down[1](torch.cat([self.halve[1](middle), coarse], 1))

        def at_each_place(heads: nn.ModuleList) -> Tensor:
            grids = zip(heads, (fine, middle, coarse), strict=True)
            return torch.cat([head(grid).flatten(2) for head, grid in grids], 2)

        bins = at_each_place(self.boxes).reshape(len(image), 4, self.BINS, -1).softmax(2)
        sides = (bins * torch.arange(float(self.BINS))[:, None]).sum(2)
        return torch.cat([sides, at_each_place(self.scores).sigmoid()], 1)


class Upscaler(nn.Module):  # type: ignore[misc]
    """The sizes of Real-ESRGAN's compact network, which makes a picture four times as wide."""

    def __init__(self, width: int = 64, layers: int = 17, scale: int = 4) -> None:
        super().__init__()
        self.details = nn.Sequential()
        for inputs in [3] + [width] * (layers - 1):
            self.details.extend([nn.Conv2d(inputs, width, 3, padding=1), nn.PReLU(width)])
            nn.init.kaiming_normal_(self.details[-2].weight, a=0.25)
        self.details.extend([nn.Conv2d(width, 3 * scale**2, 3, padding=1), nn.PixelShuffle(scale)])
        self.enlarge = nn.Upsample(scale_factor=scale)

    def forward(self, image: Tensor) -> Tensor:
        return self.enlarge(image) + self.details(image)
