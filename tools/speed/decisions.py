"""One decision on a vector, against faiss and PyOD, on one thread."""

import faiss
import numpy as np
from pyod.models.knn import KNN
from threadpoolctl import threadpool_limits

import edge_osr
from edge_osr.training.methods.exact_search import exact_ratios
from tests.synthetic import blobs, save_vectors
from tools.speed.measuring import compared, median_ms

K = 5


def faiss_ratio(index, labels, breadth=None):
    """The k nearest, then the k nearest of other classes through faiss's own filter."""
    masks = [np.packbits(labels != label, bitorder="little") for label in range(labels.max() + 1)]
    selectors = [faiss.IDSelectorBitmap(mask) for mask in masks]
    kind, options = (
        (faiss.SearchParametersHNSW, {"efSearch": breadth}) if breadth else (faiss.SearchParameters, {})
    )
    everyone, others = kind(**options), [kind(sel=selector, **options) for selector in selectors]

    def ratio(query, keep_alive=(masks, selectors)):
        near, ids = index.search(query, K, params=everyone)
        found = labels[ids[0]].tolist()
        far, _ = index.search(query, K, params=others[max(found, key=found.count)])
        return np.sqrt(near).mean() / np.sqrt(far).mean()

    return ratio


def fastest_faiss(points, labels, queries, exact):
    flat, graph = faiss.IndexFlatL2(points.shape[1]), faiss.IndexHNSWFlat(points.shape[1], 16)
    flat.add(points)
    graph.add(points)
    with threadpool_limits(1):
        times = {"faiss flat": median_ms(faiss_ratio(flat, labels), queries[:50])}
        for breadth in (32, 64, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048):
            ratio = faiss_ratio(graph, labels, breadth)
            if np.mean(np.abs([ratio(query[None]) for query in queries] - exact) <= 0.01) >= 0.99:
                times["faiss HNSW"] = median_ms(ratio, queries)
                break
    return min(times.items(), key=lambda item: item[1])


def against_faiss_and_pyod(data, scratch):
    digits = np.load(data / "mnist" / "mnist.npz")
    queries = digits["x_test"][:500].reshape(-1, 784) / np.float32(255)
    for count in (1000, 10_000, 50_000):
        points, labels = (
            digits["x_train"][:count].reshape(-1, 784) / np.float32(255),
            digits["y_train"][:count].astype(int),
        )
        exact = exact_ratios(points, labels, [K], queries).ratio[0, 0]
        if count == 50_000:
            peer, theirs = fastest_faiss(points, labels, queries, exact)
        else:
            with threadpool_limits(1):
                peer, theirs = (
                    "PyOD KNN",
                    median_ms(KNN(n_neighbors=K).fit(points).decision_function, queries[:200]),
                )
        folder = save_vectors(scratch / str(count), points, labels)
        for method in ("k-osnn", "auto"):
            detector = edge_osr.build(folder, scratch / "a.osr", method=method, k=K)
            work = f"one decision, `{method}`, {count:,} x 784"
            if method == "k-osnn":
                work += f"; {np.mean(np.abs(detector.score(queries).score - exact) <= 0.01):.1%} within 0.01"
            with threadpool_limits(1):
                yield compared(work, median_ms(detector.score, queries), theirs, "ms", peer)


def few_and_many_classes(_, scratch):
    """With vectors as long as the picture extractor's, and 40 of each class."""
    times = []
    for count in (200, 10):
        folder = save_vectors(scratch / str(count), *blobs(0, (40,) * count, 2064))
        detector = edge_osr.build(folder, scratch / "a.osr")
        queries = np.random.default_rng(0).permutation(blobs(1, (600 // count,) * count, 2064)[0])
        with threadpool_limits(1):
            times.append(median_ms(detector.score, queries))
    yield compared("one decision, `auto`, 200 classes", *times, "ms", "with 10 classes")
