"""The peers that run as processes of their own. Each imports only what its author would."""

import os
import sys
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def session(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def usual_script(model, references, video):
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    import av
    import numpy as np
    from pyod.models.knn import KNN

    network, detector = session(model), KNN().fit(np.load(references))
    for frame in av.open(video).decode(video=0):
        picture = np.asarray(frame.to_image().resize((224, 224)))
        detector.decision_function(network.run(None, {"frames": picture[None]})[0])


def bare_loop(model, video):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import av

    network, scaler = session(model), av.video.reformatter.VideoReformatter()
    container = av.open(video)
    container.streams.video[0].thread_count = 1
    for frame in container.decode(video=0):
        network.run(None, {"frames": scaler.reformat(frame, 224, 224, "rgb24", threads=1).to_ndarray()[None]})


def log_mel_mahalanobis(sound):
    """Moments of 64 mel bands in each window of a 16 kHz WAV, and their distance. Its matrix is made up."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import wave

    import numpy as np
    from numpy.lib.stride_tricks import sliding_window_view

    mels = np.log1p(np.fft.rfftfreq(512, 1 / 16_000) / 700)
    corners = sliding_window_view(np.linspace(0, mels[-1], 66), 3)
    bank = np.array([np.interp(mels, each, [0, 1, 0]) for each in corners], "f4").T
    hann, precision, window = np.hanning(512).astype("f4"), np.eye(128), np.zeros(16_000, "f4")
    with wave.open(sound) as file:
        while len(fresh := np.frombuffer(file.readframes(8000), "<i2")) == 8000:
            window = np.append(window[8000:], fresh / np.float32(32768))
            power = np.abs(np.fft.rfft(sliding_window_view(window, 512)[::256] * hann)) ** 2
            levels = np.log(power @ bank + 1e-9)
            moments = np.append(levels.mean(axis=0), levels.std(axis=0))
            float(moments @ precision @ moments)


def faiss_folds(vectors):
    """Prints the seconds that the searches of 5-fold Algorithm 1 take."""
    import faiss
    import numpy as np

    points = np.load(vectors)
    began = time.perf_counter()
    for fold in range(5):
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points[np.arange(len(points)) % 5 != fold])
        index.search(points, 31)
    print(time.perf_counter() - began)


def extractor_alone(bundle, count):
    """Prints the seconds that a bundle's extractor takes for so many frames, on all cores."""
    import json
    import zipfile
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    network = session(zipfile.ZipFile(bundle).read("extractor.onnx"))
    taken = network.get_inputs()[0]
    window = json.loads(zipfile.ZipFile(bundle).read("manifest.json"))["frames"]["window"]
    shape = [window if size == "samples" else size for size in taken.shape[1:]]
    frame = np.random.default_rng(0).integers(0, 2, (1, *shape))
    feed = {"frames": frame.astype(np.uint8 if "uint8" in taken.type else np.float32)}
    began = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda _: network.run(None, feed) and None, range(int(count))))
    print(time.perf_counter() - began)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
