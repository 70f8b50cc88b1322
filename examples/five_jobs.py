"""Five jobs on scikit-learn's handwritten digits: on the GPU if there is one, else on the CPU."""

import monofold as mf
import numpy as np
from devices import CPU, Device, HostArray, find_gpu
from scipy.sparse import csr_array
from sklearn.datasets import load_digits


def class_scores(images: HostArray, labels: HostArray) -> HostArray:
    """Minus the squared distance from each image to the mean image of each digit."""
    means = np.stack([images[labels == digit].mean(axis=0) for digit in range(10)])
    scores: HostArray = -np.square(images[:, np.newaxis] - means).sum(axis=-1)
    return scores


def run_jobs(device: Device, images: HostArray, scores: HostArray) -> dict[str, HostArray]:
    put = device.put

    # 1. Each row's best column and its lead over the runner-up, in one pass.
    guess, margin = mf.argmax_margin(put(scores), axis=1)

    # 2. The position of the maximum of a whole array, in one kernel launch.
    best = mf.argmax(put(scores))

    # 3. Column sums of a column-major matrix. Any other layout would give the same bits.
    ink = mf.sum(put(np.asfortranarray(images)), axis=0)

    # 4. A running total, fed in chunks. Any other cuts would give the same bits.
    accumulator = mf.Accumulator("sum")
    chunks = [accumulator.scan(put(chunk)) for chunk in np.array_split(images.ravel(), 7)]

    # 5. A sparse matrix times a vector: each image's likeness to the first.
    stored = csr_array(images)
    arrays = put(stored.data), put(stored.indices), put(stored.indptr)
    likeness = mf.CsrMatrix(arrays, shape=stored.shape) @ put(images[0])

    results = {"guess": guess, "margin": margin, "best": best, "ink": ink, "likeness": likeness}
    fetched = {name: device.get(result) for name, result in results.items()}
    return fetched | {"running": np.concatenate([device.get(chunk) for chunk in chunks])}


def report(results: dict[str, HostArray], labels: HostArray) -> None:
    right, margin = results["guess"] == labels, results["margin"]
    print(
        f"1. argmax_margin  the nearest mean image is right for {right.mean():.1%}; "
        f"mean lead {margin[right].mean():.2f} when right, {margin[~right].mean():.2f} when wrong"
    )
    image, digit = divmod(int(results["best"]), 10)
    print(f"2. argmax         the most typical image is number {image}, a {digit}")
    ink = results["ink"]
    print(f"3. sum            pixel {ink.argmax()} has the most ink, {ink.max():.1f}")
    running = results["running"]
    half = np.searchsorted(running, running[-1] / 2) // 64
    print(f"4. cumsum         half of the ink, {running[-1]:.1f} in all, is used by image {half}")
    similar = np.argsort(-results["likeness"])[:5]
    print(f"5. spmv           the images most like the first, a 0, show {labels[similar].tolist()}")


def main() -> None:
    digits = load_digits()
    # Seventeenths are inexact in binary, so the order of a sum shows in its last bits.
    images = (digits.data / 17).astype(np.float32)
    scores = class_scores(images, digits.target)

    device = find_gpu() or CPU
    print(f"{len(images)} digits of 8 x 8 pixels, on {device.name}")
    results = run_jobs(device, images, scores)
    report(results, digits.target)

    if device is not CPU:
        on_cpu = run_jobs(CPU, images, scores)
        differing = [name for name in results if results[name].tobytes() != on_cpu[name].tobytes()]
        if differing:
            raise SystemExit(f"The GPU's bits differ from the CPU's in: {', '.join(differing)}")
        print("The GPU's bits equal the CPU's in all five.")


if __name__ == "__main__":
    main()
